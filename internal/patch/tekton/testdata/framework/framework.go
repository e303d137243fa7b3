// Package framework stands in for either resolver framework of Tekton. It has
// the names that the patch relies on, and both faults that the patch mends:
// Promote queues requests of every type, and Reconcile never asks who leads.
//
// A request is a ConfigMap with the label "type". Its data gets an "outcome".
package framework

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
)

type resolver string

func (r resolver) GetSelector(context.Context) map[string]string {
	return map[string]string{"type": string(r)}
}

type lister struct{ listers.ConfigMapLister }

func (l lister) ResolutionRequests(namespace string) listers.ConfigMapNamespaceLister {
	return l.ConfigMaps(namespace)
}

type Reconciler struct {
	reconciler.LeaderAwareFuncs
	client                  kubernetes.Interface
	resolver                resolver
	resolutionRequestLister lister
}

func NewController(ctx context.Context, kind string) *controller.Impl {
	informer := configmap.Get(ctx)
	r := &Reconciler{client: kubeclient.Get(ctx), resolver: resolver(kind), resolutionRequestLister: lister{informer.Lister()}}
	r.PromoteFunc = func(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
		return cache.ListAll(informer.Informer().GetStore(), labels.Everything(), func(object any) {
			enqueue(b, cache.MetaObjectToName(object.(*corev1.ConfigMap)).AsNamespacedName())
		})
	}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: kind, Logger: logging.FromContext(ctx)})
	if _, err := informer.Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: reconciler.LabelFilterFunc("type", kind, false),
		Handler:    controller.HandleAll(impl.Enqueue),
	}); err != nil {
		panic(err)
	}
	return impl
}

func (r *Reconciler) Reconcile(ctx context.Context, key string) error {
	id, _ := cache.ParseObjectName(key)
	request, err := r.resolutionRequestLister.ResolutionRequests(id.Namespace).Get(id.Name)
	if err != nil || request.Labels["type"] == "" || request.Data["outcome"] != "" {
		return nil
	}
	logging.FromContext(ctx).Info("Resolving")
	defer logging.FromContext(ctx).Info("Resolved")
	request = request.DeepCopy()
	request.Data = map[string]string{"outcome": "resolved"}
	if request.Labels["type"] != string(r.resolver) {
		request.Data["outcome"] = "failed"
	}
	_, err = r.client.CoreV1().ConfigMaps(id.Namespace).Update(ctx, request, metav1.UpdateOptions{})
	return err
}
