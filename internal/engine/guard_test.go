package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/internal/bucket"
	"github.com/everyshard/everyshard/internal/protocol"
)

var errSkipped = errors.New("skipped")

// recorder is a reconciler that notes its calls, and lets a test hold each one up.
type recorder struct {
	mu    sync.Mutex
	calls []string
	// hook, if set, runs inside every call, and its error is the call's.
	hook func(ctx context.Context, call string) error
}

func (r *recorder) note(ctx context.Context, call string) error {
	r.mu.Lock()
	r.calls = append(r.calls, call)
	hook := r.hook
	r.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(ctx, call)
}

func (r *recorder) Reconcile(ctx context.Context, key string) error {
	return r.note(ctx, "reconcile "+key)
}

func (r *recorder) Promote(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
	if enqueue == nil {
		return r.note(context.Background(), "promote without enqueue "+b.Name())
	}
	return r.note(context.Background(), "promote "+b.Name())
}

func (r *recorder) Demote(b reconciler.Bucket) { _ = r.note(context.Background(), "demote "+b.Name()) }

// holdUp makes the given calls wait until the returned function is called.
func (r *recorder) holdUp(calls ...string) (release func()) {
	released := make(chan struct{})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hook = func(ctx context.Context, call string) error {
		if slices.Contains(calls, call) {
			select {
			case <-released:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	}
	return sync.OnceFunc(func() { close(released) })
}

// want requires the calls since it was last called, once everything has come to rest.
func (r *recorder) want(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if diff := cmp.Diff(want, r.calls); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
	r.calls = nil
}

func controllerOf(r LeaderAwareReconciler) Controller {
	return Controller{
		Name: "test", Reconciler: r,
		Enqueue: func(reconciler.Bucket, types.NamespacedName) {},
		Skip:    func(string) error { return errSkipped },
	}
}

func twoBuckets(t testing.TB) (a, b *bucket.Bucket) {
	set, err := bucket.NewSet([]string{"a", "b"})
	if err != nil {
		t.Fatal(err)
	}
	return set.Bucket(0), set.Bucket(1)
}

func open(buckets ...*bucket.Bucket) grant { return grant{active: buckets, admitUntil: protocol.Never} }

func startGuard(t testing.TB, r LeaderAwareReconciler) *guard {
	g := newGuard(controllerOf(r), clock{time.Now()}, zap.NewNop().Sugar(), func() {})
	go g.promote()
	t.Cleanup(func() {
		g.stop()
		<-g.finished
	})
	return g
}

func reconcileInBackground(g *guard, key string) <-chan error {
	result := make(chan error, 1)
	go func() { result <- g.Reconcile(context.Background(), key) }()
	synctest.Wait()
	return result
}

// guardTest runs a test on a guard that has promoted buckets a and b.
func guardTest(t *testing.T, test func(t *testing.T, g *guard, r *recorder, a, b *bucket.Bucket)) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{}
		g := startGuard(t, r)
		a, b := twoBuckets(t)
		g.set(open(a, b))
		r.want(t, "promote a", "promote b")
		test(t, g, r, a, b)
	})
}

func TestGuardIsNotLeaderAware(t *testing.T) {
	if _, is := Reconciler(&guard{}).(reconciler.LeaderAware); is {
		t.Fatal("stock would promote the home on it before any claim")
	}
}

func TestFirstReconcileWaitsForTheFirstPromote(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{}
		g := startGuard(t, r)
		a, _ := twoBuckets(t)
		reconcileInBackground(g, "k")
		r.want(t)
		g.set(open(a))
		r.want(t, "promote a", "reconcile k")
	})
}

func TestPodWithNoBucketStillObserves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{}
		g := startGuard(t, r)
		g.set(open())
		reconcileInBackground(g, "k")
		r.want(t, "reconcile k")
	})
}

func TestDrainWaitsForEarlierReconcilesOnly(t *testing.T) {
	guardTest(t, func(t *testing.T, g *guard, r *recorder, a, b *bucket.Bucket) {
		releaseEarly := r.holdUp("reconcile early")
		reconcileInBackground(g, "early")
		g.set(open(a))
		r.want(t, "reconcile early", "demote b")

		defer r.holdUp("reconcile late")()
		reconcileInBackground(g, "late")
		if g.drained(b) {
			t.Fatal("drained while an earlier reconcile runs")
		}
		releaseEarly()
		if r.want(t, "reconcile late"); !g.drained(b) {
			t.Fatal("the drain waits for a reconcile that began after the Demote")
		}
	})
}

func TestReconcileWaitsForADueDemote(t *testing.T) {
	guardTest(t, func(t *testing.T, g *guard, r *recorder, a, b *bucket.Bucket) {
		release := r.holdUp("demote b")
		g.set(open(a))
		reconcileInBackground(g, "k")
		if r.want(t, "demote b"); g.drained(b) {
			t.Error("drained before Demote returned")
		}
		release()
		r.want(t, "reconcile k")
	})
}

func TestNothingStartsPastTheDeadline(t *testing.T) {
	guardTest(t, func(t *testing.T, g *guard, r *recorder, a, b *bucket.Bucket) {
		g.set(grant{active: []*bucket.Bucket{a, b}, admitUntil: protocol.Time(time.Second)})
		time.Sleep(time.Second)
		reconcileInBackground(g, "k")
		r.want(t)
		g.set(open(a))
		r.want(t, "demote b", "reconcile k")
	})
}

func TestLapseCancelsOnlyThatBucketsReconciles(t *testing.T) {
	guardTest(t, func(t *testing.T, g *guard, r *recorder, a, b *bucket.Bucket) {
		keyOf := func(b *bucket.Bucket, namespace string) string {
			for i := 0; ; i++ {
				if name := strconv.Itoa(i); b.Has(types.NamespacedName{Namespace: namespace, Name: name}) {
					return name
				}
			}
		}
		kept, lost, clusterScoped := "ns/"+keyOf(a, "ns"), "ns/"+keyOf(b, "ns"), keyOf(b, "")
		release := r.holdUp("reconcile "+kept, "reconcile "+lost, "reconcile "+clusterScoped)
		results := map[string]<-chan error{}
		for _, key := range []string{kept, lost, clusterScoped} {
			results[key] = reconcileInBackground(g, key)
		}

		g.set(grant{active: []*bucket.Bucket{a}, lapsed: []*bucket.Bucket{b}, admitUntil: protocol.Never})
		synctest.Wait()
		release()
		for key, want := range map[string]error{kept: nil, lost: errClaimLost, clusterScoped: errClaimLost} {
			if got := <-results[key]; !errors.Is(got, want) {
				t.Errorf("%s: got %v, want %v", key, got, want)
			}
		}
	})
}

func TestContextOutlivesItsReconcile(t *testing.T) {
	guardTest(t, func(t *testing.T, g *guard, r *recorder, _, _ *bucket.Bucket) {
		contexts := make(chan context.Context, 10)
		r.hook = func(ctx context.Context, _ string) error {
			contexts <- ctx
			return nil
		}
		<-reconcileInBackground(g, "k")
		if err := (<-contexts).Err(); err != nil {
			t.Errorf("work that a reconcile started would see %v", err)
		}
	})
}

func TestFailedPromoteIsRetriedAndStillDemoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{hook: func(_ context.Context, call string) error {
			if call == "promote a" {
				return errors.New("no list")
			}
			return nil
		}}
		g := startGuard(t, r)
		a, b := twoBuckets(t)
		g.set(open(a, b))
		r.want(t, "promote a", "promote b")
		time.Sleep(3 * firstPromoteRetry)
		r.want(t, "promote a", "promote a")
		g.set(open(b))
		time.Sleep(time.Minute)
		r.want(t, "demote a")
	})
}

func TestSlowPromoteKeepsTheOrder(t *testing.T) {
	guardTest(t, func(t *testing.T, g *guard, r *recorder, a, b *bucket.Bucket) {
		g.set(open(a))
		r.want(t, "demote b")
		release := r.holdUp("promote b")
		g.set(open(a, b))
		reconcileInBackground(g, "k")
		r.mu.Lock()
		slices.Sort(r.calls)
		r.mu.Unlock()
		r.want(t, "promote b", "reconcile k")

		g.set(open(a))
		if r.want(t); g.drained(b) {
			t.Error("drained during its Promote")
		}
		release()
		r.want(t, "demote b")
	})
}

func TestStopSkipsTheBacklog(t *testing.T) {
	guardTest(t, func(t *testing.T, g *guard, r *recorder, _, _ *bucket.Bucket) {
		g.stop()
		if err := <-reconcileInBackground(g, "k"); !errors.Is(err, errSkipped) {
			t.Errorf("got %v, want the key skipped", err)
		}
		r.want(t, "demote a", "demote b")
	})
}

// idleReconciler does nothing, or only derives a context as any request would.
type idleReconciler struct {
	reconciler.LeaderAwareFuncs
	derives bool
}

func (r *idleReconciler) Reconcile(ctx context.Context, _ string) error {
	if r.derives {
		_, cancel := context.WithCancel(ctx)
		cancel()
	}
	return nil
}

// BenchmarkGuard gives the cost of a reconcile without the guard and with it.
func BenchmarkGuard(b *testing.B) {
	for _, derives := range []bool{false, true} {
		inner := &idleReconciler{derives: derives}
		g := startGuard(b, inner)
		first, second := twoBuckets(b)
		g.set(grant{active: []*bucket.Bucket{first, second}, admitUntil: protocol.Time(time.Hour)})
		// Like stock's, the context has a value and cannot end.
		ctx := context.WithValue(context.Background(), engineKey{}, g)

		for i, r := range []Reconciler{inner, g} {
			b.Run(fmt.Sprintf("derives=%t/guarded=%t", derives, i == 1), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := r.Reconcile(ctx, "namespace/name"); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
