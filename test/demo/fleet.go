package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
// It is twice the default retry period, for which new patched pods wait before they share out the buckets.
const patience = 20 * time.Second

// owners has, for each key that was reconciled, the ordinals of the pods that did it.
type owners map[journal.Work][]int

// variant is a way to run the controller.
type variant struct{ image, kind string }

var variants = [...]variant{{"unpatched", "StatefulSet"}, {"patched", "StatefulSet"}, {"unpatched", "Deployment"}, {"patched", "Deployment"}}

func (v variant) String() string { return v.image + " " + v.kind }

// run starts the pods at the default timings, in a namespace of their own, and counts from their logs.
func (v variant) run(ctx context.Context, show progress, plane *controlplane.ControlPlane, images map[string]string) (_ owners, err error) {
	w := workload
	w.Namespace, w.Image, w.Deployment = strings.ToLower(v.image+"-"+v.kind), v.image, v.kind == "Deployment"
	run, err := w.Start(ctx, plane, kubelet.Options{Images: images, ReadyLine: rig.ReadyLine}, journal.KnativeLog("Reconcile started", "Reconcile ended"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Kubelet.Stop()) }()
	show.step("%s: starting %d pods", v, replicas)
	if err := launch(ctx, run); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, run.Journal.Tail())
	}

	show.step("%s: creating %d ConfigMaps", v, keys)
	if err := prepare(ctx, plane, w); err != nil {
		return nil, err
	}
	var reconciled map[journal.Work][]string
	changed := time.Now()
	if err := run.Await(ctx, "the "+v.String(), func(context.Context) (bool, error) {
		before := len(reconciled)
		if reconciled = judge.Owners(run.Journal.Reconciles(journal.Ever)); len(reconciled) > before {
			changed = time.Now()
		}
		return len(reconciled) == keys || time.Since(changed) > patience, nil
	}); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, run.Journal.Tail())
	}
	show.step("%s: %d of them are reconciled", v, len(reconciled))

	result := owners{}
	for work, pods := range reconciled {
		for _, pod := range pods {
			result[work] = append(result[work], run.OrdinalOf(pod))
		}
	}
	return result, nil
}

// launch returns once the pods have had time to share out the buckets. A Deployment's
// first pod starts before the others, as in an install that is scaled up later.
func launch(ctx context.Context, run *rig.Run) error {
	first := run.Workload
	if first.Deployment {
		first.Replicas = 1
	}
	if err := first.Launch(ctx, run.Plane); err != nil {
		return err
	}
	ready := func(pods int32) error {
		return run.Await(ctx, "the pods", func(context.Context) (bool, error) {
			lines := slices.DeleteFunc(run.Journal.Lines(journal.Ever), func(line journal.Line) bool { return line.Message != rig.ReadyLine })
			return len(lines) >= int(pods), nil
		})
	}
	if err := ready(first.Replicas); err != nil || !first.Deployment {
		return err
	}
	if err := run.Update(ctx, rig.WithReplicas(replicas)); err != nil {
		return err
	}
	if err := ready(replicas); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		return nil
	}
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
