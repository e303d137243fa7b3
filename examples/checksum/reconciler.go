package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	configmapreconciler "knative.dev/pkg/client/injection/kube/reconciler/core/v1/configmap"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"
)

const (
	enabledLabel       = "checksum.example.com/enabled"
	checksumAnnotation = "checksum.example.com/sha256"
	podAnnotation      = "checksum.example.com/reconciled-by"
)

func newController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	enabled := reconciler.LabelExistsFilterFunc(enabledLabel)
	impl := configmapreconciler.NewImpl(ctx, &checksummer{client: kubeclient.Get(ctx)}, func(*controller.Impl) controller.Options {
		return controller.Options{PromoteFilterFunc: enabled}
	})
	if _, err := configmapinformer.Get(ctx).Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: enabled,
		Handler:    controller.HandleAll(impl.Enqueue),
	}); err != nil {
		logging.FromContext(ctx).Fatal("Watching ConfigMaps: ", err)
	}
	return impl
}

type checksummer struct {
	client kubernetes.Interface
}

// ReconcileKind is called only for the keys that this pod owns. Its logger carries the key.
func (c *checksummer) ReconcileKind(ctx context.Context, cm *corev1.ConfigMap) reconciler.Event {
	logger := logging.FromContext(ctx)
	logger.Info("Reconcile started")
	defer logger.Info("Reconcile ended")

	data, err := json.Marshal(corev1.ConfigMap{Data: cm.Data, BinaryData: cm.BinaryData})
	if err != nil {
		return err
	}
	checksum := fmt.Sprintf("%x", sha256.Sum256(data))
	if cm.Annotations[checksumAnnotation] == checksum {
		return nil
	}
	metav1.SetMetaDataAnnotation(&cm.ObjectMeta, checksumAnnotation, checksum)
	metav1.SetMetaDataAnnotation(&cm.ObjectMeta, podAnnotation, system.PodName())
	_, err = c.client.CoreV1().ConfigMaps(cm.Namespace).Update(ctx, cm, metav1.UpdateOptions{})
	return err
}
