package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const (
	enabledLabel       = "checksum.example.com/enabled"
	checksumAnnotation = "checksum.example.com/sha256"
	podAnnotation      = "checksum.example.com/reconciled-by"
)

type checksummer struct{ client.Client }

// setupWithManager makes a controller that is named after its kind: "configmap".
func (c *checksummer) setupWithManager(mgr ctrl.Manager) error {
	enabled := predicate.NewPredicateFuncs(func(o client.Object) bool { return o.GetLabels()[enabledLabel] != "" })
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}, builder.WithPredicates(enabled)).Complete(c)
}

// Reconcile is called only for the keys that this pod owns. Its logger carries the key.
func (c *checksummer) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	logger := ctrl.LoggerFrom(ctx)
	logger.Info("Reconcile started")
	defer logger.Info("Reconcile ended")

	var cm corev1.ConfigMap
	if err := c.Get(ctx, request.NamespacedName, &cm); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	data, err := json.Marshal(corev1.ConfigMap{Data: cm.Data, BinaryData: cm.BinaryData})
	checksum := fmt.Sprintf("%x", sha256.Sum256(data))
	if err != nil || cm.Annotations[checksumAnnotation] == checksum {
		return ctrl.Result{}, err
	}
	pod, err := os.Hostname()
	if err != nil {
		return ctrl.Result{}, err
	}
	metav1.SetMetaDataAnnotation(&cm.ObjectMeta, checksumAnnotation, checksum)
	metav1.SetMetaDataAnnotation(&cm.ObjectMeta, podAnnotation, pod)
	return ctrl.Result{}, c.Update(ctx, &cm)
}
