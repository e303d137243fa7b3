package knative

import (
	"context"

	"github.com/everyshard/everyshard/internal/injected/member"
)

// settings are what [Install] leaves on the context for [RunContext].
type settings struct {
	member.Config
	// refusal, if set, is why no controller may run.
	refusal error
	// current reports whether a context still has the builder that came with them.
	current func(context.Context) bool
}

type settingsKey struct{}

// attach returns a context that has the settings beside the builder already there.
func attach(ctx context.Context, s settings, hasLeaderElection func(context.Context) bool) context.Context {
	s.current = func(later context.Context) bool { return hasLeaderElection(sameValues{later, ctx}) }
	return context.WithValue(ctx, settingsKey{}, &s)
}

// settingsFrom returns nil if the context has none, or if the program has since
// chosen a builder of its own.
func settingsFrom(ctx context.Context) *settings {
	if s, _ := ctx.Value(settingsKey{}).(*settings); s != nil && s.current(ctx) {
		return s
	}
	return nil
}

// sameValues is a context that has only the values on which two contexts agree.
// Stock keeps the key of its builder private, so this is how to compare builders.
type sameValues struct {
	context.Context
	other context.Context
}

func (c sameValues) Value(key any) any {
	if value := c.Context.Value(key); value == c.other.Value(key) {
		return value
	}
	return nil
}
