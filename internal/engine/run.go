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
	s, g := e.join(c)
	defer s.remove(g)
	defer context.AfterFunc(ctx, func() { s.stop(g) })()
	return c.Work(ctx, g)
}

// seat is one pod's place in one fleet.
type seat struct {
	namespace, lease string
	ordinal          int
}

// sessions holds the running sessions. It is global because a program may build
// several contexts for one component, and two sessions in one seat would each
// take the other for its replacement.
var sessions = struct {
	sync.Mutex
	bySeat map[seat]*session
}{bySeat: map[seat]*session{}}

// join adds a controller to the running session, or to a new one.
func (e *Engine) join(c Controller) (*session, *guard) {
	place := seat{e.namespace, e.fleet.LeaseName(), e.config.Ordinal}
	for {
		sessions.Lock()
		s := sessions.bySeat[place]
		if s == nil {
			s = newSession(e)
			sessions.bySeat[place] = s
			go func() {
				s.run()
				sessions.Lock()
				delete(sessions.bySeat, place)
				sessions.Unlock()
				close(s.ended)
			}()
		}
		sessions.Unlock()

		if g := s.add(c); g != nil {
			return s, g
		}
		<-s.ended
	}
}
