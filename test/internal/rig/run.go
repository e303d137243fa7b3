package rig

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
)

const (
	// PollPeriod is the time between two looks at a condition.
	PollPeriod = 200 * time.Millisecond
	// RolloutTimeout allows for a loaded machine, and for each pod to use up its termination grace period.
	RolloutTimeout = 4 * time.Minute
)

// UntilWritten retries a write that competes with the StatefulSet controller or with the pods.
var UntilWritten = wait.Backoff{Duration: 20 * time.Millisecond, Jitter: 1, Steps: 500}

// Run is a workload with a kubelet for its pods, and a journal of what they print.
type Run struct {
	Workload Workload
	Plane    *controlplane.ControlPlane
	Kubelet  *kubelet.Kubelet
	Journal  *journal.Journal
}

// Start prepares the namespace and starts its kubelet, which the caller must stop. There are no pods
// until Launch. Of the options it sets Namespace and OnLine.
func (w Workload) Start(ctx context.Context, plane *controlplane.ControlPlane, opts kubelet.Options, parse journal.Parser) (_ *Run, err error) {
	if err := w.Prepare(ctx, plane); err != nil {
		return nil, err
	}
	r := &Run{Workload: w, Plane: plane, Journal: journal.New(parse)}
	opts.Namespace, opts.OnLine = w.Namespace, r.Journal.Read
	if r.Kubelet, err = kubelet.Start(plane, opts); err != nil {
		return nil, err
	}
	return r, nil
}

// StatefulSet reads the workload's object.
func (r *Run) StatefulSet(ctx context.Context) (*appsv1.StatefulSet, error) {
	return r.Plane.Client().AppsV1().StatefulSets(r.Workload.Namespace).Get(ctx, r.Workload.Name, metav1.GetOptions{})
}

// Update makes the changes in one write.
func (r *Run) Update(ctx context.Context, changes ...Change) error {
	return retry.RetryOnConflict(UntilWritten, func() error {
		if r.Workload.Deployment {
			return r.updateDeployment(ctx, changes)
		}
		set, err := r.StatefulSet(ctx)
		if err != nil {
			return err
		}
		for _, change := range changes {
			change(set)
		}
		_, err = r.Plane.Client().AppsV1().StatefulSets(set.Namespace).Update(ctx, set, metav1.UpdateOptions{})
		return err
	})
}

// DeletePod deletes a pod gracefully.
func (r *Run) DeletePod(ctx context.Context, pod string) error {
	return r.Plane.Client().CoreV1().Pods(r.Workload.Namespace).Delete(ctx, pod, metav1.DeleteOptions{})
}

// RolledOut reports what `kubectl rollout status` waits for.
func (r *Run) RolledOut(ctx context.Context) (bool, error) {
	if r.Workload.Deployment {
		return r.deploymentRolledOut(ctx)
	}
	set, err := r.StatefulSet(ctx)
	if err != nil {
		return false, err
	}
	want, status := *set.Spec.Replicas, set.Status
	return status.ObservedGeneration == set.Generation && status.Replicas == want && status.ReadyReplicas == want &&
		status.UpdatedReplicas >= want-*set.Spec.UpdateStrategy.RollingUpdate.Partition, nil
}

// Await polls for up to RolloutTimeout, and gives up at once on a program that cannot stay up.
func (r *Run) Await(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	err := wait.PollUntilContextTimeout(ctx, PollPeriod, RolloutTimeout, true, func(ctx context.Context) (bool, error) {
		if err := r.CrashLoop(); err != nil {
			return false, err
		}
		return done(ctx)
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

// CrashLoop reports a pod whose process has ended more often than a few rollouts account for.
func (r *Run) CrashLoop() error {
	const most = 3
	exits := map[string]int{}
	for _, p := range r.Kubelet.Processes() {
		if exit, exited := p.Exit(); exited {
			if exits[p.Pod]++; exits[p.Pod] > most {
				return fmt.Errorf("the program keeps exiting, last in pod %s with status %d", p.Pod, exit.Code)
			}
		}
	}
	return nil
}
