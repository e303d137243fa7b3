package knative

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// Reconciler is controller.Reconciler.
type Reconciler interface {
	Reconcile(ctx context.Context, key string) error
}

// RunContext runs a controller.Impl until the context ends and its reconciles have
// returned. The last controller of a process also waits for the release of its claims.
//
// stock is the unpatched RunContext of a copy of the Impl that has the given
// reconciler. The copy shares the queue. The original must keep its reconciler, by
// whose type sharedmain finds admission webhooks.
func RunContext(
	ctx context.Context, name string, r Reconciler,
	maybeEnqueueBucketKey func(reconciler.Bucket, types.NamespacedName),
	newSkipKey func(key string) error,
	stock func(Reconciler) error,
) error {
	s := settingsFrom(ctx)
	leaderAware, ok := r.(reconciler.LeaderAware)
	if s == nil || !ok {
		return stock(r)
	}
	if s.refusal != nil {
		return s.refusal
	}
	m, g := join(s.Config, promotions{name, leaderAware, maybeEnqueueBucketKey, s.Logger})
	defer m.leave(g)
	defer context.AfterFunc(ctx, func() { m.gates.Stop(g) })()
	return stock(&gated{g, r, newSkipKey})
}

// gated is a reconciler behind a gate. It is not LeaderAware, so stock promotes nothing on it.
type gated struct {
	gate  *gate.Gate[*bucket.Bucket]
	inner Reconciler
	skip  func(key string) error
}

// Reconcile passes every key on, owned or not, since observers need them all.
func (r *gated) Reconcile(ctx context.Context, key string) error {
	// The context does not end when the reconcile returns, for stock's never does and
	// reconcilers hand it to goroutines. Stock's has no Done channel, so nothing leaks.
	ctx, cancel := context.WithCancelCause(ctx)
	ticket, ok := r.gate.Enter(queueKey(key), cancel)
	if !ok {
		// Stock would work through its whole queue before it exits.
		return r.skip(key)
	}
	defer r.gate.Exit(ticket)
	return r.inner.Reconcile(ctx, key)
}

// queueKey is the work queue's form of a key, which for a cluster-scoped object is the bare name.
type queueKey string

func (k queueKey) String() string { return fmt.Sprintf("the reconcile of key %q", string(k)) }

func (k queueKey) In(b *bucket.Bucket) bool {
	if namespace, name, scoped := strings.Cut(string(k), "/"); scoped {
		return b.Has(types.NamespacedName{Namespace: namespace, Name: name})
	}
	return b.Has(types.NamespacedName{Name: string(k)})
}

// promotions passes a gate's calls on to a LeaderAware reconciler.
type promotions struct {
	controller string
	reconciler reconciler.LeaderAware
	enqueue    func(reconciler.Bucket, types.NamespacedName)
	logger     report.Logger
}

func (p promotions) Name() string                   { return p.controller }
func (p promotions) Promote(b *bucket.Bucket) error { return p.reconciler.Promote(b, p.enqueue) }
func (p promotions) Demote(b *bucket.Bucket)        { p.reconciler.Demote(b) }

func (p promotions) PromoteFailed(b *bucket.Bucket, err error, wait time.Duration) {
	p.logger.Error(fmt.Sprintf("controller %q failed to promote %q, so its keys may not be queued; trying again in %s: %v", p.controller, b.Name(), wait, err))
}
