// Package workload understands a StatefulSet or a Deployment, its pods and their environment,
// as Kubernetes itself does. It sends no request.
package workload

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Kind is a kind of workload.
type Kind string

// The kinds. A plain name has EitherKind.
const (
	EitherKind  Kind = ""
	StatefulSet Kind = "StatefulSet"
	Deployment  Kind = "Deployment"
)

// Workload is a StatefulSet or a Deployment.
type Workload struct {
	*metav1.ObjectMeta
	Kind     Kind
	Replicas int
	Selector *metav1.LabelSelector
	Template *corev1.PodTemplateSpec
	// Start is the first ordinal. Start and Strategy are zero in a Deployment.
	Start    int
	Strategy appsv1.StatefulSetUpdateStrategy
	// RollingOut means that Kubernetes has yet to see the last change, or has pods still to replace by itself.
	RollingOut bool
}

// OfStatefulSet returns the StatefulSet as a Workload.
func OfStatefulSet(set *appsv1.StatefulSet) *Workload {
	w := &Workload{
		ObjectMeta: &set.ObjectMeta, Kind: StatefulSet, Replicas: int(ptr.Deref(set.Spec.Replicas, 1)), Selector: set.Spec.Selector, Template: &set.Spec.Template,
		Start: int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start), Strategy: set.Spec.UpdateStrategy,
	}
	status := set.Status
	replacing := w.Strategy.Type != appsv1.OnDeleteStatefulSetStrategyType && status.UpdateRevision != status.CurrentRevision && int(status.UpdatedReplicas) < w.Replicas-w.Partition()
	w.RollingOut = status.ObservedGeneration < set.Generation || replacing
	return w
}

// OfDeployment returns the Deployment as a Workload.
func OfDeployment(d *appsv1.Deployment) *Workload {
	return &Workload{
		ObjectMeta: &d.ObjectMeta, Kind: Deployment, Replicas: int(ptr.Deref(d.Spec.Replicas, 1)), Selector: d.Spec.Selector, Template: &d.Spec.Template,
		RollingOut: d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas,
	}
}

// Partition is the number of a StatefulSet's pods that a rollout leaves as they are.
func (w *Workload) Partition() int {
	return int(ptr.Deref(ptr.Deref(w.Strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0))
}

// Object returns KIND/NAME, as kubectl takes it.
func (w *Workload) Object() string { return strings.ToLower(string(w.Kind)) + "/" + w.Name }

// PodName returns the name of the StatefulSet's pod with the given ordinal.
func (w *Workload) PodName(ordinal int) string { return w.Name + "-" + strconv.Itoa(ordinal) }

// HasOrdinal reports whether the StatefulSet should have a pod with the given ordinal.
func (w *Workload) HasOrdinal(ordinal int) bool {
	return ordinal >= w.Start && ordinal < w.Start+w.Replicas
}

// Pod is a pod of a workload.
type Pod struct {
	*corev1.Pod
	// Ordinal is -1 in a Deployment.
	Ordinal int
}

// Own returns the pods that the workload controls, in order of ordinal.
func (w *Workload) Own(pods []*corev1.Pod) (own []Pod) {
	for _, pod := range pods {
		ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, w.Name+"-"))
		if w.Kind == StatefulSet && err == nil && metav1.IsControlledBy(pod, w) {
			own = append(own, Pod{pod, ordinal})
		} else if w.Kind == Deployment && DeploymentOf(pod) == w.Name {
			own = append(own, Pod{pod, -1})
		}
	}
	slices.SortStableFunc(own, func(a, b Pod) int { return a.Ordinal - b.Ordinal })
	return own
}

// Source names the resource to edit in place of an object that an operator would
// overwrite. It is empty if no controller owns the object.
func Source(object metav1.Object) string {
	switch owner := metav1.GetControllerOf(object); {
	case owner == nil:
		return ""
	case owner.Kind == "TektonInstallerSet":
		// The Tekton operator overwrites its installer sets too.
		return "the Tekton operator's TektonConfig"
	default:
		return owner.Kind + "/" + owner.Name
	}
}
