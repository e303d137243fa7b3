package probe

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	configmapinformer "knative.dev/pkg/injection/clients/namespacedkube/informers/core/v1/configmap"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"

	"github.com/everyshard/everyshard/test/internal/journal"
)

// worker is the reconciler of one controller.
type worker struct {
	reconciler.LeaderAwareFuncs
	name     string
	settings Settings
	keys     func() []types.NamespacedName
	objects  listers.ConfigMapNamespaceLister

	mu       sync.Mutex
	failures map[string]int // by bucket, since its last successful Promote
}

func (p *Probe) newWorker(ctx context.Context, name string, keys func() []types.NamespacedName) *worker {
	objects := configmapinformer.Get(ctx).Lister().ConfigMaps(system.Namespace())
	return &worker{name: name, settings: p.Settings, keys: keys, objects: objects, failures: map[string]int{}}
}

func (p *Probe) newImpl(ctx context.Context, name string, r controller.Reconciler) *controller.Impl {
	return controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: name, Logger: logging.FromContext(ctx), Concurrency: p.Workers})
}

func (p *Probe) newController(ctx context.Context, name string) *controller.Impl {
	impl := p.newImpl(ctx, name, p.newWorker(ctx, name, func() []types.NamespacedName { return listKeys(ctx) }))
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
	event := journal.Event{Kind: journal.Started, Work: journal.Work{Controller: w.name, Key: key.String()}}
	Emit(event)
	for fault := w.fault(key); fault == Hang || fault == Panic; fault = w.fault(key) {
		if fault == Panic {
			panic(PanicMessage)
		}
		Emit(journal.Event{Kind: Hanging, Work: event.Work})
		time.Sleep(w.settings.Duration)
	}
	duration := w.settings.Duration
	if slow, err := time.ParseDuration(string(w.fault(key))); err == nil {
		Emit(journal.Event{Kind: Hanging, Work: event.Work})
		duration = slow
	}
	select {
	case <-time.After(duration):
		event.Kind = journal.Ended
	case <-ctx.Done():
		event.Kind = journal.Cancelled
	}
	Emit(event)
	return controller.NewRequeueImmediately()
}

func (w *worker) fault(key types.NamespacedName) Fault {
	object, err := w.objects.Get(key.Name)
	if err != nil {
		return NoFault // The webhook's key has no object.
	}
	return Fault(object.Data[FaultEntry])
}

func (w *worker) Promote(bucket reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
	if w.mustFail(bucket) {
		w.report(PromoteFailed, bucket)
		return errors.New("the probe was told to fail this Promote")
	}
	w.report(Promoted, bucket)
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
	w.report(Demoted, bucket)
}

func (w *worker) mustFail(bucket reconciler.Bucket) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	failures := (w.failures[bucket.Name()] + 1) % (w.settings.PromoteFailures + 1)
	w.failures[bucket.Name()] = failures
	return failures > 0
}

func (w *worker) report(kind journal.Kind, bucket reconciler.Bucket) {
	var keys []string
	for _, key := range w.keys() {
		if bucket.Has(key) {
			keys = append(keys, key.String())
		}
	}
	Emit(journal.Event{Kind: kind, Work: journal.Work{Controller: w.name}, Bucket: bucket.Name(), Keys: keys})
}
