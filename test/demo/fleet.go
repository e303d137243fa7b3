package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// patience is how long a fleet may reconcile no new key before the rest count as lost.
// It is twice the default retry period, for which new patched pods run only their own buckets.
const patience = 20 * time.Second

// owners has, for each key that was reconciled, the pods that did it.
type owners map[journal.Work][]string

// runFleet runs one image at the default timings, in a namespace of its name, and counts from the pods' logs.
func runFleet(ctx context.Context, show progress, plane *controlplane.ControlPlane, image string, images map[string]string) (result owners, err error) {
	w := workload
	w.Namespace, w.Image = image, image
	run, err := w.Start(ctx, plane, kubelet.Options{Images: images, ReadyLine: rig.ReadyLine}, journal.KnativeLog("Reconcile started", "Reconcile ended"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Kubelet.Stop()) }()
	show.step("%s: starting %d pods, with %d ConfigMaps to reconcile", image, replicas, keys)
	if err := prepare(ctx, plane, w); err != nil {
		return nil, err
	}
	if err := w.Launch(ctx, plane); err != nil {
		return nil, err
	}

	changed := time.Now()
	err = run.Await(ctx, "the "+image+" pods", func(context.Context) (bool, error) {
		now, ready := judge.Owners(run.Journal.Reconciles(journal.Ever)), 0
		for _, line := range run.Journal.Lines(journal.Ever) {
			if line.Message == rig.ReadyLine {
				ready++
			}
		}
		if ready < replicas || len(now) > len(result) {
			changed = time.Now()
		}
		result = now
		return len(result) == keys || time.Since(changed) > patience, nil
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w\n%s", err, run.Journal.Tail())
	case len(result) < keys:
		show.step("%s: all pods are ready, yet only %d ConfigMaps are reconciled, and no more after %v", image, len(result), patience)
	default:
		show.step("%s: all %d ConfigMaps are reconciled", image, keys)
	}
	return result, nil
}

func prepare(ctx context.Context, plane *controlplane.ControlPlane, w rig.Workload) error {
	for _, object := range []struct{ group, resource, name string }{{"apps", "statefulsets", w.Name}, {"", "pods", w.Pod(0)}} {
		if allowed, err := w.CanGet(ctx, plane.Client(), object.group, object.resource, object.name); err != nil {
			return err
		} else if allowed {
			return fmt.Errorf("the ServiceAccount can read %s, and the demo is meant to do without", object.resource)
		}
	}
	for i := range keys {
		if _, err := plane.Client().CoreV1().ConfigMaps(w.Namespace).Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("settings-", i), Labels: map[string]string{"checksum.example.com/enabled": "true"}},
			Data:       map[string]string{"number": fmt.Sprint(i)},
		}, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}
