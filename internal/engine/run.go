package engine

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/reconciler"
)

// Reconciler is controller.Reconciler.
type Reconciler interface {
	Reconcile(ctx context.Context, key string) error
}

// LeaderAwareReconciler is a reconciler that buckets can be promoted on.
type LeaderAwareReconciler interface {
	Reconciler
	reconciler.LeaderAware
}

// Controller is what the engine needs of a controller.Impl.
type Controller struct {
	Name       string
	Reconciler LeaderAwareReconciler
	// Enqueue is its MaybeEnqueueBucketKey, and Skip is controller.NewSkipKey.
	Enqueue func(reconciler.Bucket, types.NamespacedName)
	Skip    func(key string) error
	// Work is the stock RunContext of a copy of the Impl that has the given
	// reconciler. That reconciler is not LeaderAware, so stock promotes nothing.
	Work func(ctx context.Context, guarded Reconciler) error
}

// Run runs a controller until the context ends and its reconciles have returned.
// The last controller of a process also waits for the release of its claims.
func (e *Engine) Run(ctx context.Context, c Controller) error {
	if e.refusal != nil {
		return e.refusal
	}
	m, g := e.join(c)
	defer m.remove(g)
	defer context.AfterFunc(ctx, func() { m.stop(g) })()
	return c.Work(ctx, g)
}

// seat is one pod's place in one fleet.
type seat struct {
	namespace, lease string
	ordinal          int
}

// memberships holds the running memberships. It is global because a program may build
// several contexts for one component, and two memberships in one seat would each
// take the other for its replacement.
var memberships = struct {
	sync.Mutex
	bySeat map[seat]*membership
}{bySeat: map[seat]*membership{}}

// join adds a controller to the running membership, or to a new one.
func (e *Engine) join(c Controller) (*membership, *guard) {
	place := seat{e.namespace, e.fleet.LeaseName(), e.config.Ordinal}
	for {
		memberships.Lock()
		m := memberships.bySeat[place]
		if m == nil {
			m = newMembership(e)
			memberships.bySeat[place] = m
			go func() {
				m.run()
				memberships.Lock()
				delete(memberships.bySeat, place)
				memberships.Unlock()
				close(m.ended)
			}()
		}
		memberships.Unlock()

		if g := m.add(c); g != nil {
			return m, g
		}
		<-m.ended
	}
}
