package probe

import (
	"context"
	"errors"
	"log"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	configmapinformer "knative.dev/pkg/injection/clients/namespacedkube/informers/core/v1/configmap"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
)

// worker is the reconciler of one controller.
type worker struct {
	reconciler.LeaderAwareFuncs
	name     string
	settings Settings
	keys     func() []types.NamespacedName

	mu       sync.Mutex
	failures map[string]int // by bucket, since its last successful Promote
}

func (p *Probe) newWorker(name string, keys func() []types.NamespacedName) *worker {
	return &worker{name: name, settings: p.Settings, keys: keys, failures: map[string]int{}}
}

func (p *Probe) newImpl(ctx context.Context, name string, r controller.Reconciler) *controller.Impl {
	return controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: name, Logger: logging.FromContext(ctx), Concurrency: p.Workers})
}

func (p *Probe) newController(ctx context.Context, name string) *controller.Impl {
	impl := p.newImpl(ctx, name, p.newWorker(name, func() []types.NamespacedName { return listKeys(ctx) }))
	if _, err := configmapinformer.Get(ctx).Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: reconciler.LabelExistsFilterFunc(KeyLabel),
		Handler:    controller.HandleAll(impl.Enqueue),
	}); err != nil {
		log.Fatal(err)
	}
	return impl
}

func listKeys(ctx context.Context) []types.NamespacedName {
	all, err := configmapinformer.Get(ctx).Lister().List(labels.Everything())
	if err != nil {
		log.Fatal(err)
	}
	var keys []types.NamespacedName
	for _, object := range all {
		if metav1.HasLabel(object.ObjectMeta, KeyLabel) {
			keys = append(keys, types.NamespacedName{Namespace: object.Namespace, Name: object.Name})
		}
	}
	return keys
}

func (w *worker) Reconcile(ctx context.Context, queued string) error {
	name, err := cache.ParseObjectName(queued)
	if err != nil {
		return err
	}
	key := name.AsNamespacedName()
	if !w.IsLeaderFor(key) {
		return controller.NewSkipKey(queued)
	}
	event := Event{Kind: Started, Controller: w.name, Key: key.String()}
	emit(event)
	select {
	case <-time.After(w.settings.Duration):
		event.Kind = Ended
	case <-ctx.Done():
		event.Kind = Cancelled
	}
	emit(event)
	return controller.NewRequeueImmediately()
}

func (w *worker) Promote(bucket reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
	if w.mustFail(bucket) {
		emit(Event{Kind: PromoteFailed, Controller: w.name, Bucket: bucket.Name()})
		return errors.New("the probe was told to fail this Promote")
	}
	emit(Event{Kind: Promoted, Controller: w.name, Bucket: bucket.Name(), Keys: w.keysOf(bucket)})
	time.Sleep(w.settings.PromoteDelay)
	if err := w.LeaderAwareFuncs.Promote(bucket, enqueue); err != nil || enqueue == nil {
		return err
	}
	for _, key := range w.keys() {
		enqueue(bucket, key)
	}
	return nil
}

func (w *worker) Demote(bucket reconciler.Bucket) {
	w.LeaderAwareFuncs.Demote(bucket)
	emit(Event{Kind: Demoted, Controller: w.name, Bucket: bucket.Name(), Keys: w.keysOf(bucket)})
}

func (w *worker) mustFail(bucket reconciler.Bucket) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	failures := (w.failures[bucket.Name()] + 1) % (w.settings.PromoteFailures + 1)
	w.failures[bucket.Name()] = failures
	return failures > 0
}

func (w *worker) keysOf(bucket reconciler.Bucket) []string {
	var keys []string
	for _, key := range w.keys() {
		if bucket.Has(key) {
			keys = append(keys, key.String())
		}
	}
	slices.Sort(keys)
	return keys
}
