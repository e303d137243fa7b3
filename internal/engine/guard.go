package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/bucket"
	"github.com/everyshard/everyshard/internal/protocol"
)

// errClaimLost is the cause of a reconcile's cancellation.
var errClaimLost = errors.New("this pod's claim on the key's bucket has lapsed")

// clock reads a membership's monotonic time.
type clock struct{ start time.Time }

func (c clock) now() protocol.Time { return protocol.Time(time.Since(c.start)) }

// grant is what a membership allows its controllers. It is never modified.
type grant struct {
	// active are the buckets to have promoted, the home first.
	active []*bucket.Bucket
	// lapsed are those whose running reconciles must be cancelled.
	lapsed     []*bucket.Bucket
	admitUntil protocol.Time
}

// guard stands between one controller's workers and its reconciler. It counts
// every reconcile, holds new ones back while ownership is in doubt, and delivers
// Promote and Demote (promoter.go). It must not be LeaderAware.
type guard struct {
	controller Controller
	clock      clock
	logger     *zap.SugaredLogger
	// progress tells the membership that a drain may have finished.
	progress func()
	// kick wakes the promoter, which closes finished when it ends.
	kick     signal
	finished chan struct{}

	mu sync.Mutex
	// opened is signalled when a held reconcile might be admitted.
	opened sync.Cond
	grant  grant
	// promoted has every bucket from just before its Promote until its Demote has returned.
	promoted []*bucket.Bucket
	// demoteDue: promoted has a bucket that the grant does not.
	demoteDue bool
	// started: the first grant has been acted on, so no early key is skipped for nothing.
	started bool
	stopped bool

	// running has the reconciles under way, and admitted counts all there have been.
	running  []reconcile
	admitted uint64
	// demotedAt has, for each bucket that is still draining here, admitted as of
	// its Demote. Any reconcile up to that number may have seen the bucket.
	demotedAt map[*bucket.Bucket]uint64
}

type reconcile struct {
	number uint64
	key    string
	ctx    *revocable
}

func newGuard(c Controller, clock clock, logger *zap.SugaredLogger, progress func()) *guard {
	g := &guard{
		controller: c, clock: clock, logger: logger, progress: progress,
		kick: newSignal(), finished: make(chan struct{}), demotedAt: map[*bucket.Bucket]uint64{},
	}
	g.opened.L = &g.mu
	return g
}

// Reconcile passes every key on, owned or not, since observers need them all.
func (g *guard) Reconcile(ctx context.Context, key string) error {
	own := &revocable{Context: ctx}
	number, ok := g.admit(key, own)
	if !ok {
		// Stock would work through its whole queue before it exits.
		return g.controller.Skip(key)
	}
	defer g.finish(number)
	return g.controller.Reconciler.Reconcile(own, key)
}

func (g *guard) admit(key string, ctx *revocable) (number uint64, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The clock is read here, not by a timer, because after a freeze the workers
	// may run before the membership does.
	for !g.stopped && (!g.started || g.demoteDue || g.clock.now() >= g.grant.admitUntil) {
		g.opened.Wait()
	}
	if g.stopped {
		return 0, false
	}
	g.admitted++
	g.running = append(g.running, reconcile{g.admitted, key, ctx})
	return g.admitted, true
}

func (g *guard) finish(number uint64) {
	g.mu.Lock()
	i := slices.IndexFunc(g.running, func(r reconcile) bool { return r.number == number })
	g.running = slices.Delete(g.running, i, i+1)
	awaited := len(g.demotedAt) > 0
	g.mu.Unlock()
	if awaited {
		g.progress()
	}
}

// set replaces the grant. It never waits for the reconciler.
func (g *guard) set(next grant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.grant = next
	for _, b := range next.lapsed {
		for _, r := range g.running {
			if g.mayOwn(r, b) && b.Has(parseKey(r.key)) {
				r.ctx.revoke(errClaimLost)
			}
		}
	}
	g.refresh()
}

// stop refuses all further reconciles and has every bucket demoted.
func (g *guard) stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopped = true
	g.refresh()
}

// refresh follows a change to the grant, to stopped or to promoted. mu is held.
func (g *guard) refresh() {
	g.demoteDue = g.nextDemotion() != nil
	g.opened.Broadcast()
	g.kick.notify()
}

// mayOwn reports whether a running reconcile can have found b promoted. mu is held.
func (g *guard) mayOwn(r reconcile, b *bucket.Bucket) bool {
	return r.number <= g.demotedAt[b] || slices.Contains(g.promoted, b)
}

// drained reports whether this controller is done with a bucket that is no longer
// granted. It goes by every reconcile whatever its key, since a reconciler may map
// one key to another before it asks IsLeaderFor.
func (g *guard) drained(b *bucket.Bucket) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.promoted, b) || slices.ContainsFunc(g.running, func(r reconcile) bool { return g.mayOwn(r, b) }) {
		return false
	}
	delete(g.demotedAt, b)
	return true
}

// parseKey undoes the work queue's form of a key, which for a cluster-scoped
// object is the bare name.
func parseKey(key string) types.NamespacedName {
	if namespace, name, scoped := strings.Cut(key, "/"); scoped {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Name: key}
}

// signal wakes one goroutine. Notifications never block, and merge.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
