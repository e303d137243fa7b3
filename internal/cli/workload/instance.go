package workload

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Instance is one container of a pod that exists or should.
type Instance struct {
	// Name is the pod's.
	Name    string
	Ordinal int
	// Status and Running are as from [State]. If the status is Missing, Pod is made from the template.
	Status    string
	Running   bool
	Pod       *corev1.Pod
	Container *corev1.Container
}

const (
	// Missing is the status of a pod that does not exist.
	Missing = "Missing"
	// mostMissing bounds the instances of pods that do not exist.
	mostMissing = 10_000
)

// Instances returns the named container of each pod, and of each pod that a StatefulSet lacks, in order of ordinal.
func (w *Workload) Instances(pods []Pod, container string) (instances []Instance) {
	exists := map[int]bool{}
	for _, pod := range pods {
		exists[pod.Ordinal] = true
		if c := Container(&pod.Spec, container); c != nil {
			status, running := State(pod.Pod, container)
			instances = append(instances, Instance{pod.Name, pod.Ordinal, status, running, pod.Pod, c})
		} else if w.Kind == StatefulSet {
			instances = append(instances, w.FromTemplate(container, pod.Ordinal))
		}
	}
	for ordinal := w.Start; w.Kind == StatefulSet && ordinal < w.Start+min(w.Replicas, mostMissing); ordinal++ {
		if !exists[ordinal] {
			instances = append(instances, w.FromTemplate(container, ordinal))
		}
	}
	slices.SortStableFunc(instances, func(a, b Instance) int { return a.Ordinal - b.Ordinal })
	return instances
}

// FromTemplate returns the named container of the pod that the workload would create. A Deployment's pod has no name yet.
func (w *Workload) FromTemplate(container string, ordinal int) Instance {
	template := w.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = w.Namespace
	instance := Instance{Ordinal: ordinal, Status: Missing, Pod: pod, Container: Container(&pod.Spec, container)}
	if w.Kind == StatefulSet {
		instance.Name, pod.Name = w.PodName(ordinal), w.PodName(ordinal)
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetPodNameLabel, pod.Name)
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, strconv.Itoa(ordinal))
	}
	return instance
}

// StartedBefore reports whether the container has been running since before t.
func (i Instance) StartedBefore(t time.Time) bool {
	return slices.ContainsFunc(i.Pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == i.Container.Name && c.State.Running != nil && c.State.Running.StartedAt.Time.Before(t)
	})
}

// Doubt is [DoubtOf] the instance.
func (i Instance) Doubt(now time.Time) Doubt { return DoubtOf(i.Pod, i.Container.Name, now) }

// State says in a word whether the named container runs, as kubectl get pods would.
// It is "Running", "Terminating" while it runs towards deletion, or why it does not run.
func State(pod *corev1.Pod, container string) (state string, running bool) {
	for _, status := range pod.Status.ContainerStatuses {
		switch {
		case status.Name != container:
		case status.State.Waiting != nil && status.State.Waiting.Reason != "":
			return status.State.Waiting.Reason, false
		case status.State.Running == nil:
			return "NotRunning", false
		}
	}
	switch {
	case pod.Status.Phase != corev1.PodRunning:
		return string(pod.Status.Phase), false
	case pod.DeletionTimestamp != nil:
		return "Terminating", true
	}
	return "Running", true
}
