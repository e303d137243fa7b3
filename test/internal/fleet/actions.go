package fleet

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// What an operator, or bad luck, does to a fleet.

func (f *Fleet) configMaps() typedcorev1.ConfigMapInterface {
	return f.Client.CoreV1().ConfigMaps(f.Workload.Namespace)
}

func (f *Fleet) setEntry(configMap, entry, value string) {
	patch := fmt.Appendf(nil, `{"data":{%q:%q}}`, entry, value)
	_, err := f.configMaps().Patch(f.Context(), configMap, types.MergePatchType, patch, metav1.PatchOptions{})
	f.Must(err)
}

// Pods returns the names of those with the given ordinals.
func (f *Fleet) Pods(ordinals ...int) (names []string) {
	for _, ordinal := range ordinals {
		names = append(names, f.Pod(ordinal))
	}
	return names
}

// Ordinal is that of a process's pod.
func (f *Fleet) Ordinal(p *kubelet.Process) int { return f.OrdinalOf(p.Pod) }

// Update changes the workload, and waits only until a StatefulSet's controller has seen that.
func (f *Fleet) Update(changes ...rig.Change) {
	f.Helper()
	f.Plane.RequireControllerManager(f.TB)
	f.Must(f.Run.Update(f.Context(), changes...))
	if f.Deployment {
		return
	}
	f.Await("the StatefulSet controller", func() bool {
		set, err := f.StatefulSet(f.Context())
		return err == nil && set.Status.ObservedGeneration == set.Generation
	})
}

// Scale is an Update of the replica count.
func (f *Fleet) Scale(replicas int) { f.Update(rig.WithReplicas(replicas)) }

// RollOut is Update and AwaitRollout.
func (f *Fleet) RollOut(changes ...rig.Change) {
	f.Helper()
	f.Update(changes...)
	f.AwaitRollout()
}

// AwaitRollout waits as `kubectl rollout status` does.
func (f *Fleet) AwaitRollout() {
	f.Helper()
	f.Plane.RequireControllerManager(f.TB)
	f.Await("the rollout", func() bool {
		done, err := f.RolledOut(f.Context())
		f.Must(err)
		return done
	})
}

// Uninstall deletes the StatefulSet and waits for its pods to go. It leaves the Lease, as Helm would.
func (f *Fleet) Uninstall() {
	f.Helper()
	f.Plane.RequireControllerManager(f.TB)
	f.Must(f.Client.AppsV1().StatefulSets(f.Workload.Namespace).Delete(f.Context(), f.Workload.Name, metav1.DeleteOptions{}))
	f.Await("the pods to go", func() bool {
		pods, err := f.Client.CoreV1().Pods(f.Workload.Namespace).List(f.Context(), metav1.ListOptions{})
		return err == nil && len(pods.Items) == 0
	})
}

// AddDeployment starts one more pod like the fleet's first, but for a change, in a Deployment of its own.
func (f *Fleet) AddDeployment(name string, change rig.Change) (remove func()) {
	w := f.Workload
	w.Name, w.Replicas, w.Edit = name, 1, func(set *appsv1.StatefulSet) {
		set.Spec.Template.Spec.ServiceAccountName = f.Workload.Name
		change(set)
	}
	f.Must(w.Launch(f.Context(), f.Plane))
	return func() {
		f.Must(f.Client.AppsV1().Deployments(w.Namespace).Delete(f.Context(), name, metav1.DeleteOptions{}))
	}
}

// WithImage builds the image if it must.
func (f *Fleet) WithImage(image string) rig.Change {
	builder.Probe(f.TB, image)
	return func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Image = image }
}

// SetBuckets changes the count that pods read when they start, and judges by it from now on.
func (f *Fleet) SetBuckets(buckets int) {
	f.setEntry(rig.LeaderElectionConfigMap, "buckets", fmt.Sprint(buckets))
	f.UseNames(buckets, 80)
}

// KeyIn returns one of a bucket's keys.
func (f *Fleet) KeyIn(bucket int) string {
	keys := slices.Sorted(maps.Keys(f.BucketOf))
	return keys[slices.IndexFunc(keys, func(key string) bool { return f.BucketOf[key] == bucket })]
}

// SetFault decides what a key's reconciles do from now on. For a hang or a slow key, it waits until one has begun.
// Layouts and pauses leave out a key with a fault.
func (f *Fleet) SetFault(key string, fault probe.Fault) {
	f.Helper()
	since := time.Now()
	f.faults[key] = fault
	f.setEntry(path.Base(key), probe.FaultEntry, string(fault))
	f.Await(key+" to hang", func() bool {
		return fault == probe.NoFault || fault == probe.Panic || len(f.Journal.Events(since, probe.Hanging)) > 0
	})
}

// Process waits until a pod has a running one.
func (f *Fleet) Process(ordinal int) (p *kubelet.Process) {
	f.Helper()
	f.Await(fmt.Sprint("a process of pod ", ordinal), func() bool {
		p, _ = f.Kubelet.Running(f.Pod(ordinal))
		return p != nil
	})
	return p
}

// Signal returns the process that it went to.
func (f *Fleet) Signal(ordinal int, signal os.Signal) *kubelet.Process {
	f.Helper()
	p := f.Process(ordinal)
	f.Must(p.Signal(signal))
	return p
}

// AwaitExit waits for a process to end.
func (f *Fleet) AwaitExit(p *kubelet.Process) (exit kubelet.Exit) {
	f.Helper()
	f.Await(p.Pod+" to exit", func() (exited bool) {
		exit, exited = p.Exit()
		return exited
	})
	return exit
}

// Crash is kill -9. The kubelet restarts the process.
func (f *Fleet) Crash(ordinal int) {
	f.Helper()
	f.AwaitExit(f.Signal(ordinal, syscall.SIGKILL))
}

// Kill is kill -9, with no restart until Revive.
func (f *Fleet) Kill(ordinals ...int) {
	f.Helper()
	f.Kubelet.Hold(f.Pods(ordinals...)...)
	for _, ordinal := range ordinals {
		f.Crash(ordinal)
	}
}

// Evict deletes a pod gracefully, and keeps its replacement Pending until Revive.
func (f *Fleet) Evict(ordinal int) *kubelet.Process {
	f.Plane.RequireControllerManager(f.TB)
	p := f.Process(ordinal)
	f.Kubelet.Hold(p.Pod)
	f.Must(f.DeletePod(f.Context(), p.Pod))
	return p
}

// Revive lets pods start.
func (f *Fleet) Revive(ordinals ...int) { f.Kubelet.Release(f.Pods(ordinals...)...) }

// Freeze stops a process in the middle of its reconciles. One that is just starting would be
// already running, which is not promised, and yet report its start after the thaw.
func (f *Fleet) Freeze(ordinal int) {
	f.Helper()
	p := f.Process(ordinal)
	f.Await("every reconcile of "+p.Pod+" to be far from its end", func() bool {
		latest := map[journal.Work]journal.Reconcile{}
		for _, r := range f.ReconcilesOf(p, time.Now().Add(-2*f.Probe.Duration)) {
			latest[r.Work] = r
		}
		for _, r := range latest {
			if !r.Running || f.Probe.Duration-time.Since(r.Start) < 100*time.Millisecond {
				return false
			}
		}
		return true
	})
	f.Must(p.Signal(syscall.SIGSTOP))
	f.frozenAt[p] = time.Now()
}

// Thaw undoes Freeze.
func (f *Fleet) Thaw(ordinal int) { f.Signal(ordinal, syscall.SIGCONT) }
