package leaderelection_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/leaderelection"
)

// pacedReconciler hands each key that it leads to the test, and waits until the test has taken it.
type pacedReconciler struct {
	reconciler.LeaderAwareFuncs
	keys  chan string
	ended <-chan struct{}
}

func (r *pacedReconciler) Reconcile(_ context.Context, key string) error {
	if !r.IsLeaderFor(types.NamespacedName{Name: key}) {
		return controller.NewSkipKey(key)
	}
	select {
	case r.keys <- key:
	case <-r.ended:
	}
	return nil
}

// This runs Knative's real queue. The reconciler keeps the function that Promote gave it, and calls that afterwards.
func TestNewKeyGoesBeforeTheKeysOfAPromote(t *testing.T) {
	for mode, become := range map[string]func(*testing.T){"Lease": beDeploymentPod, "StatefulSet": func(t *testing.T) { bePod(t, 0) }} {
		t.Run(mode, func(t *testing.T) {
			become(t)
			ctx, _ := install(t, fake.NewClientset(), config(1))
			r, promoted := &pacedReconciler{keys: make(chan string), ended: ctx.Done()}, make(chan func(types.NamespacedName), 1)
			r.PromoteFunc = func(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
				promoted <- func(key types.NamespacedName) { enqueue(b, key) }
				return nil
			}
			impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "keys", Logger: zap.NewNop().Sugar()})
			ended := make(chan error)
			go func() { ended <- leaderelection.RunContext(ctx, impl, 1) }()
			t.Cleanup(func() {
				if err := <-ended; err != nil {
					t.Error(err)
				}
			})

			enqueue, old := <-promoted, someKeys()
			for _, key := range old {
				enqueue(key)
			}
			order := []string{<-r.keys}
			impl.EnqueueKey(types.NamespacedName{Name: "new"})
			for range old {
				// The queue's own goroutines pass each key on, and the worker must not outrun them.
				time.Sleep(time.Millisecond)
				order = append(order, <-r.keys)
			}
			if place := slices.Index(order, "new"); place < 0 || place > len(old)/4 {
				t.Errorf("the new key was number %d of %d", place, len(order))
			}
			if distinct := len(slices.Compact(slices.Sorted(slices.Values(order)))); distinct != len(order) {
				t.Errorf("%d reconciles were of %d keys", len(order), distinct)
			}
		})
	}
}
