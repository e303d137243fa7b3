package knative

import "context"

// runMode runs a controller in the mode that [Install] has chosen.
type runMode func(context.Context, impl) error

// choice is what [Install] leaves on the context for [RunContext].
type choice struct {
	run runMode
	// current reports whether a context still has the builder that came with it.
	current func(context.Context) bool
}

type choiceKey struct{}

// attach returns a context that has the mode beside the builder already there.
func attach(ctx context.Context, run runMode, hasLeaderElection func(context.Context) bool) context.Context {
	return context.WithValue(ctx, choiceKey{}, choice{run, func(later context.Context) bool { return hasLeaderElection(sameValues{later, ctx}) }})
}

// chosenMode returns nil if the context has none, or if the program has since
// chosen a builder of its own.
func chosenMode(ctx context.Context) runMode {
	if c, found := ctx.Value(choiceKey{}).(choice); found && c.current(ctx) {
		return c.run
	}
	return nil
}

// sameValues is a context that has only the values on which two contexts agree.
// Knative keeps the key of its builder private, so this is how to compare builders.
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
