package probe

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	configmapinformer "knative.dev/pkg/injection/clients/namespacedkube/informers/core/v1/configmap"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"

	"github.com/everyshard/everyshard/test/internal/journal"
)

const (
	// JobLabel marks the ConfigMaps that are to be acted on once.
	JobLabel = "probe-job"
	// ServerEntry of a job's data is its cluster, for the stand-in for Argo CD.
	ServerEntry = "server"
	doneEntry   = "done"
	idlePrefix  = "idle-"
)

// DoJob reports a job as done and marks it so, unless the given copy is marked.
func DoJob(ctx context.Context, client kubernetes.Interface, job *corev1.ConfigMap) error {
	if job.Data[doneEntry] != "" {
		return nil
	}
	Emit(journal.Event{Kind: DidJob, Work: journal.Work{Key: job.Name}})
	done := job.DeepCopy()
	done.ResourceVersion, done.Data[doneEntry] = "", "true"
	_, err := client.CoreV1().ConfigMaps(job.Namespace).Update(ctx, done, metav1.UpdateOptions{})
	return err
}

type jobs struct {
	reconciler.LeaderAwareFuncs
	client       kubernetes.Interface
	lister       listers.ConfigMapNamespaceLister
	idleDuration time.Duration
}

func (p *Probe) newJobController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	informer := configmapinformer.Get(ctx)
	r := &jobs{client: kubeclient.Get(ctx), lister: informer.Lister().ConfigMaps(system.Namespace()), idleDuration: p.IdleDuration}
	idle := make([]types.NamespacedName, p.IdleJobs)
	for i := range idle {
		idle[i] = types.NamespacedName{Namespace: system.Namespace(), Name: fmt.Sprint(idlePrefix, i)}
	}
	r.PromoteFunc = func(bucket reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
		all, err := r.lister.List(labels.SelectorFromSet(labels.Set{JobLabel: ""}))
		for _, job := range all {
			enqueue(bucket, types.NamespacedName{Namespace: job.Namespace, Name: job.Name})
		}
		for _, key := range idle {
			enqueue(bucket, key)
		}
		return err
	}
	impl := p.newImpl(ctx, "jobs", r)
	for _, key := range idle {
		impl.EnqueueKey(key)
	}
	if _, err := informer.Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: reconciler.LabelExistsFilterFunc(JobLabel),
		Handler:    controller.HandleAll(impl.Enqueue),
	}); err != nil {
		log.Fatal(err)
	}
	return impl
}

func (r *jobs) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	if strings.HasPrefix(name.Name, idlePrefix) {
		time.Sleep(r.idleDuration)
		Emit(journal.Event{Kind: Idled, Work: journal.Work{Key: name.Name}})
		return nil
	}
	job, err := r.lister.Get(name.Name)
	if err != nil {
		return err
	}
	return DoJob(ctx, r.client, job)
}
