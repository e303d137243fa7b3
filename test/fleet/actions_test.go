package fleet

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// What an operator, or bad luck, does to a fleet.

func (f *fleet) configMaps() typedcorev1.ConfigMapInterface {
	return f.plane.Client().CoreV1().ConfigMaps(f.workload.Namespace)
}

func (f *fleet) statefulSets() typedappsv1.StatefulSetInterface {
	f.plane.RequireControllerManager(f.TB)
	return f.plane.Client().AppsV1().StatefulSets(f.workload.Namespace)
}

func (f *fleet) statefulSet() *appsv1.StatefulSet {
	set, err := f.statefulSets().Get(f.Context(), f.workload.Name, metav1.GetOptions{})
	f.must(err)
	return set
}

func (f *fleet) leases() typedcoordinationv1.LeaseInterface {
	return f.plane.Client().CoordinationV1().Leases(f.workload.Namespace)
}

func (f *fleet) listLeases() []coordinationv1.Lease {
	list, err := f.leases().List(f.Context(), metav1.ListOptions{})
	f.must(err)
	return list.Items
}

func (f *fleet) pods(ordinals ...int) []string {
	names := make([]string, len(ordinals))
	for i, ordinal := range ordinals {
		names[i] = f.workload.Pod(ordinal)
	}
	return names
}

func ordinalOf(p *kubelet.Process) int {
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(p.Pod, "probe-")) // The StatefulSet controller names them.
	return ordinal
}

// scale goes through the scale subresource, as kubectl and autoscalers do.
func (f *fleet) scale(replicas int) {
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	f.plane.RequireControllerManager(f.TB)
	f.must(f.plane.Client().AppsV1().RESTClient().Patch(types.MergePatchType).Namespace(f.workload.Namespace).
		Resource("statefulsets").Name(f.workload.Name).SubResource("scale").Body(patch).Do(f.Context()).Error())
}

// untilWritten retries a write that competes with the StatefulSet controller or with the pods.
var untilWritten = wait.Backoff{Duration: 20 * time.Millisecond, Jitter: 1, Steps: 500}

type change = func(*appsv1.StatefulSet)

func (f *fleet) update(changes ...change) {
	f.must(retry.RetryOnConflict(untilWritten, func() error {
		set := f.statefulSet()
		for _, apply := range changes {
			apply(set)
		}
		_, err := f.statefulSets().Update(f.Context(), set, metav1.UpdateOptions{})
		return err
	}))
}

// rollOut updates the StatefulSet and waits as `kubectl rollout status` does.
func (f *fleet) rollOut(changes ...change) {
	f.Helper()
	f.update(changes...)
	f.awaitRollout()
}

func (f *fleet) awaitRollout() {
	f.Helper()
	f.await("the rollout", func() bool {
		set := f.statefulSet()
		want, status := *set.Spec.Replicas, set.Status
		return status.ObservedGeneration == set.Generation && status.Replicas == want && status.ReadyReplicas == want &&
			status.UpdatedReplicas >= want-*set.Spec.UpdateStrategy.RollingUpdate.Partition
	})
}

func (f *fleet) withImage(image string) change {
	f.must(builds[image]())
	return func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Image = image }
}

func withVar(name, value string) change {
	return func(set *appsv1.StatefulSet) { rig.SetVar(set, corev1.EnvVar{Name: name, Value: value}) }
}

func withPartition(partition int32) change {
	return func(set *appsv1.StatefulSet) { set.Spec.UpdateStrategy.RollingUpdate.Partition = &partition }
}

func withStart(start int32) change {
	return func(set *appsv1.StatefulSet) { set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: start} }
}

func withGracePeriod(seconds int64) change {
	return func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.TerminationGracePeriodSeconds = &seconds }
}

func withMinReadySeconds(seconds int32) change {
	return func(set *appsv1.StatefulSet) { set.Spec.MinReadySeconds = seconds }
}

func onDelete(set *appsv1.StatefulSet) {
	set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
}

func orderedReady(set *appsv1.StatefulSet) {
	set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
}

// restarted is the change that `kubectl rollout restart` makes.
func restarted(set *appsv1.StatefulSet) {
	metav1.SetMetaDataAnnotation(&set.Spec.Template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339Nano))
}

// setBuckets changes the count that pods read when they start.
func (f *fleet) setBuckets(buckets int) {
	patch := fmt.Appendf(nil, `{"data":{"buckets":"%d"}}`, buckets)
	_, err := f.configMaps().Patch(f.Context(), rig.LeaderElectionConfigMap, types.MergePatchType, patch, metav1.PatchOptions{})
	f.must(err)
	f.useNames(buckets, 80)
}

func (f *fleet) process(ordinal int) *kubelet.Process {
	f.Helper()
	var p *kubelet.Process
	f.await("a process of "+f.workload.Pod(ordinal), func() bool {
		var err error
		p, err = f.kubelet.Running(f.workload.Pod(ordinal))
		return err == nil
	})
	return p
}

func (f *fleet) signal(ordinal int, signal os.Signal) *kubelet.Process {
	f.Helper()
	p := f.process(ordinal)
	f.must(p.Signal(signal))
	return p
}

func (f *fleet) awaitExit(p *kubelet.Process) (exit kubelet.Exit) {
	f.Helper()
	f.await(p.Pod+" to exit", func() (exited bool) {
		exit, exited = p.Exit()
		return exited
	})
	return exit
}

// crash is kill -9. The kubelet restarts the process.
func (f *fleet) crash(ordinal int) {
	f.Helper()
	f.awaitExit(f.signal(ordinal, syscall.SIGKILL))
}

// kill is kill -9, with no restart until revive.
func (f *fleet) kill(ordinal int) {
	f.Helper()
	f.kubelet.Hold(f.workload.Pod(ordinal))
	f.crash(ordinal)
}

// evict deletes a pod gracefully, and keeps its replacement Pending until revive.
func (f *fleet) evict(ordinal int) *kubelet.Process {
	f.plane.RequireControllerManager(f.TB)
	p := f.process(ordinal)
	f.kubelet.Hold(p.Pod)
	f.must(f.plane.Client().CoreV1().Pods(f.workload.Namespace).Delete(f.Context(), p.Pod, metav1.DeleteOptions{}))
	return p
}

func (f *fleet) revive(ordinals ...int) { f.kubelet.Release(f.pods(ordinals...)...) }

// freeze stops a process in the middle of its reconciles. One that is just starting would be
// already running, which is not promised, and yet report its start after the thaw.
func (f *fleet) freeze(ordinal int) {
	f.Helper()
	p := f.process(ordinal)
	f.await("every reconcile of "+p.Pod+" to be far from its end", func() bool {
		latest := map[judge.Work]judge.Reconcile{}
		for _, r := range f.reconcilesOf(p, time.Now().Add(-2*f.probe.Duration)) {
			latest[r.Work] = r
		}
		for _, r := range latest {
			if !r.Running || f.probe.Duration-time.Since(r.Start) < 100*time.Millisecond {
				return false
			}
		}
		return true
	})
	f.must(p.Signal(syscall.SIGSTOP))
	f.frozenAt[p] = time.Now()
}

func (f *fleet) thaw(ordinal int) { f.signal(ordinal, syscall.SIGCONT) }
