package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const (
	// patience is how long a fleet may reconcile no new key before the rest count as lost.
	// It is twice the default retry period, for which a new fleet holds only its homes.
	patience     = 20 * time.Second
	startTimeout = 3 * time.Minute
)

// runFleet runs one image at the default timings, in a namespace of its name, and counts from the pods' logs.
func runFleet(ctx context.Context, show progress, plane *controlplane.ControlPlane, image string, images map[string]string) (_ *tally, err error) {
	workload := rig.Workload{
		Namespace: image, Name: "checksum", Image: image, Buckets: buckets, Replicas: replicas,
		Env: map[string]string{"KUBE_API_QPS": "100", "KUBE_API_BURST": "100"},
	}
	show.step("%s: creating %d ConfigMaps, and a StatefulSet of %d replicas with %d buckets", image, keys, replicas, buckets)
	if err := prepare(ctx, plane, workload); err != nil {
		return nil, err
	}
	count := newTally(workload)
	node, err := kubelet.Start(plane, kubelet.Options{Namespace: workload.Namespace, Images: images, ReadyLine: rig.ReadyLine, OnLine: count.read})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, node.Stop()) }()
	if err := workload.Launch(ctx, plane); err != nil {
		return nil, err
	}

	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(context.Context) (bool, error) {
		return count.readyPods() == replicas, nil
	}); err != nil {
		return nil, fmt.Errorf("waiting for the %s pods to start: %w; their last line was: %s", image, err, count.last())
	}
	show.step("%s: all pods are up; their ServiceAccount can read neither StatefulSets nor pods", image)

	lost, changed := keys, time.Now()
	err = wait.PollUntilContextCancel(ctx, time.Second, false, func(context.Context) (bool, error) {
		if now := count.lost(); now != lost {
			lost, changed = now, time.Now()
			show.step("%s: %d of %d keys reconciled", image, keys-lost, keys)
		}
		return lost == 0 || time.Since(changed) > patience, nil
	})
	if err == nil && lost > 0 {
		show.step("%s: no further key in %v", image, patience)
	}
	return count, err
}

func prepare(ctx context.Context, plane *controlplane.ControlPlane, workload rig.Workload) error {
	if err := workload.Prepare(ctx, plane); err != nil {
		return err
	}
	for _, object := range []struct{ group, resource, name string }{{"apps", "statefulsets", workload.Name}, {"", "pods", workload.Pod(0)}} {
		if allowed, err := workload.CanGet(ctx, plane.Client(), object.group, object.resource, object.name); err != nil {
			return err
		} else if allowed {
			return fmt.Errorf("the ServiceAccount can read %s, and the demo is meant to do without", object.resource)
		}
	}
	for i := range keys {
		if _, err := plane.Client().CoreV1().ConfigMaps(workload.Namespace).Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("settings-", i), Labels: map[string]string{"checksum.example.com/enabled": "true"}},
			Data:       map[string]string{"number": fmt.Sprint(i)},
		}, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}
