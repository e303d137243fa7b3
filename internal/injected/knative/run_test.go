package knative

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/internal/injected/backlog"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

var errSkipped = errors.New("skipped")

type reconcileFunc func(context.Context) error

func (f reconcileFunc) Reconcile(ctx context.Context, _ string) error { return f(ctx) }

// behindOpenGate also returns a function that stops the gate.
func behindOpenGate(t testing.TB, r Reconciler) (Reconciler, func()) {
	c := &controller[*bucket.Bucket]{
		impl:     impl{reconciler: r, leaderAware: &reconciler.LeaderAwareFuncs{}, backlog: backlog.New[string](backlog.Queue[types.NamespacedName]{Len: func() int { return 0 }}), skip: func(string) error { return errSkipped }},
		bucketOf: itself,
	}
	gates := gate.NewGroup[*bucket.Bucket]()
	g := gates.Add(c)
	t.Cleanup(func() { gates.Remove(g) })
	gates.Grant(machine.Grant[*bucket.Bucket]{Active: mustSet([]string{"a", "b"}).Buckets(), AdmitUntil: time.Hour})
	return &gated[*bucket.Bucket]{c, g}, func() { gates.Stop(g) }
}

func TestGatedIsNotLeaderAware(t *testing.T) {
	if _, is := Reconciler(&gated[string]{}).(reconciler.LeaderAware); is {
		t.Fatal("unpatched would promote the home on it before any claim")
	}
}

func TestContextOutlivesItsReconcile(t *testing.T) {
	var kept context.Context
	r, _ := behindOpenGate(t, reconcileFunc(func(ctx context.Context) error {
		kept = ctx
		return nil
	}))
	if err := errors.Join(r.Reconcile(t.Context(), "k"), kept.Err()); err != nil {
		t.Errorf("work that a reconcile started would see %v", err)
	}
}

func TestStoppedGateSkipsKeys(t *testing.T) {
	r, stop := behindOpenGate(t, reconcileFunc(func(context.Context) error { return nil }))
	stop()
	if err := r.Reconcile(t.Context(), "k"); !errors.Is(err, errSkipped) {
		t.Errorf("got %v, want the key skipped", err)
	}
}

func TestQueueKeyIsInTheBucketOfItsObject(t *testing.T) {
	b := mustSet([]string{"a", "b"}).Bucket(0)
	for i := range 100 {
		name := strconv.Itoa(i)
		for key, object := range map[string]types.NamespacedName{
			name:         {Name: name},
			"ns/" + name: {Namespace: "ns", Name: name},
		} {
			if (reconcile[*bucket.Bucket]{key, itself}).In(b) != b.Has(object) {
				t.Errorf("queue key %q and object %q are in different buckets", key, object)
			}
		}
	}
}

func TestEveryRecordHasABucketSet(t *testing.T) {
	if got := mustSet(ordinal.Names{Buckets: ordinal.MaxBuckets}.List()).Len(); got != bucket.Max {
		t.Errorf("a record has up to %d buckets, and a set up to %d", got, bucket.Max)
	}
}

// BenchmarkGate gives the cost of a reconcile without the gate and with it. The
// reconcile does nothing, or only derives a context as any request would.
func BenchmarkGate(b *testing.B) {
	for _, derives := range []bool{false, true} {
		inner := reconcileFunc(func(ctx context.Context) error {
			if derives {
				_, cancel := context.WithCancel(ctx)
				cancel()
			}
			return nil
		})
		outer, _ := behindOpenGate(b, inner)
		// Like stock's, the context has a value and cannot end.
		ctx := context.WithValue(context.Background(), choiceKey{}, outer)

		for i, r := range []Reconciler{inner, outer} {
			b.Run(fmt.Sprintf("derives=%t/gated=%t", derives, i == 1), func(b *testing.B) {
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
