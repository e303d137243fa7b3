package knative

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// controller is an impl as a gate sees it. U is what the mode calls a bucket.
type controller[U comparable] struct {
	impl
	logger report.Logger
	// units is nil if all controllers share their buckets.
	units    []U
	bucketOf func(U) *bucket.Bucket
}

// runIn runs the controller behind a gate of the membership.
func (c *controller[U]) runIn(ctx context.Context, all *memberships[U], id membershipID, run func(*gate.Group[U])) error {
	m, g := all.join(id, run, c)
	defer m.leave(g)
	defer context.AfterFunc(ctx, func() { m.gates.Stop(g) })()
	return c.unpatched(&gated[U]{c, g})
}

func (c *controller[U]) Name() string { return c.name }
func (c *controller[U]) Units() []U   { return c.units }

// Queued counts the keys that wait for a worker. Any goroutine may call it.
func (c *controller[U]) Queued() int { return c.backlog.Len() }

// Confined is false, because a reconciler may map its key to another, as the webhooks do.
func (*controller[U]) Confined() bool { return false }
func (c *controller[U]) Promote(unit U) error {
	return c.leaderAware.Promote(c.bucketOf(unit), c.enqueue)
}

// enqueue is the function that Promote is given. Knative's slow lane would not do as
// a backlog, since it empties at once into the queue that the workers read.
func (c *controller[U]) enqueue(b reconciler.Bucket, key types.NamespacedName) {
	if b.Has(key) {
		c.backlog.Add(b.Name(), strings.TrimPrefix(key.String(), "/"), key)
	}
}

func (c *controller[U]) Demote(unit U) {
	c.backlog.Drop(c.bucketOf(unit).Name())
	c.leaderAware.Demote(c.bucketOf(unit))
}

func (c *controller[U]) PromoteFailed(unit U, err error, wait time.Duration) {
	c.logger.Error(fmt.Sprintf("controller %q failed to promote %q, so its keys may not be queued; trying again in %s: %v", c.name, c.bucketOf(unit).Name(), wait, err))
}

// gated is a reconciler behind a gate. It is not LeaderAware, so the unpatched RunContext promotes nothing on it.
type gated[U comparable] struct {
	controller *controller[U]
	gate       *gate.Gate[U]
}

// Reconcile passes every key on, owned or not, since observers need them all.
func (r *gated[U]) Reconcile(ctx context.Context, key string) error {
	backlog := r.controller.backlog
	if !backlog.Take(key) {
		return r.controller.skip(key)
	}
	// The context does not end when the reconcile returns, because Knative's never does and
	// reconcilers hand it to goroutines. Knative's has no Done channel, so nothing leaks.
	ctx, cancel := context.WithCancelCause(ctx)
	ticket, ok := r.gate.Enter(reconcile[U]{key, r.controller.bucketOf}, cancel)
	backlog.Begin(key)
	if !ok {
		// An unpatched controller would work through its whole queue before it exits.
		return r.controller.skip(key)
	}
	defer r.gate.Exit(ticket)
	err := r.controller.reconciler.Reconcile(ctx, key)
	if err == nil || !errors.Is(err, r.controller.skip(key)) {
		backlog.Finish()
	}
	return err
}

// reconcile is a gate's task.
type reconcile[U comparable] struct {
	// key has the work queue's form, which for a cluster-scoped object is the bare name.
	key      string
	bucketOf func(U) *bucket.Bucket
}

func (r reconcile[U]) String() string { return fmt.Sprintf("the reconcile of key %q", r.key) }

func (r reconcile[U]) In(unit U) bool {
	if namespace, name, scoped := strings.Cut(r.key, "/"); scoped {
		return r.bucketOf(unit).Has(types.NamespacedName{Namespace: namespace, Name: name})
	}
	return r.bucketOf(unit).Has(types.NamespacedName{Name: r.key})
}
