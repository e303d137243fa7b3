package knative

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/internal/injected/backlog"
)

// Reconciler is controller.Reconciler.
type Reconciler interface {
	Reconcile(ctx context.Context, key string) error
}

// RunContext runs a controller.Impl until the context ends and its reconciles have
// returned. The last controller of a process also waits for the release of its claims.
//
// unpatched is the original RunContext of a copy of the Impl that has the given
// reconciler. The copy shares the queue. The original must keep its reconciler, by
// whose type sharedmain finds admission webhooks.
func RunContext(
	ctx context.Context, name string, r Reconciler,
	enqueueSlowKey func(types.NamespacedName), queueLen func() int, threadiness int,
	newSkipKey func(key string) error,
	unpatched func(Reconciler) error,
) error {
	run := chosenMode(ctx)
	leaderAware, ok := r.(reconciler.LeaderAware)
	if run == nil || !ok {
		return unpatched(r)
	}
	queue := backlog.Queue[types.NamespacedName]{Add: enqueueSlowKey, Len: queueLen, Workers: threadiness}
	return run(ctx, impl{name, r, leaderAware, backlog.New[string](queue), newSkipKey, unpatched})
}

// impl is the parts of a controller.Impl whose reconciler is LeaderAware.
type impl struct {
	name        string
	reconciler  Reconciler
	leaderAware reconciler.LeaderAware
	backlog     *backlog.Backlog[string, types.NamespacedName]
	skip        func(key string) error
	unpatched   func(Reconciler) error
}
