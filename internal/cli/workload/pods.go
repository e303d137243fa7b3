// Package workload reads a workload's pods, their environment and their permissions, as
// Kubernetes itself would find them.
package workload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// Pod is a pod of a StatefulSet or a Deployment.
type Pod struct {
	*corev1.Pod
	// Ordinal is -1 in a Deployment.
	Ordinal int
}

// Pods returns the pods that match the whole selector of set and are controlled
// by it, in order of ordinal. Selectors may overlap, so neither test is enough alone.
func Pods(ctx context.Context, client kubernetes.Interface, set *appsv1.StatefulSet) ([]Pod, error) {
	list, err := selected(ctx, client, set, set.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var pods []Pod
	for _, pod := range list {
		ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
		if err == nil && metav1.IsControlledBy(pod, set) {
			pods = append(pods, Pod{Pod: pod, Ordinal: ordinal})
		}
	}
	slices.SortFunc(pods, func(a, b Pod) int { return a.Ordinal - b.Ordinal })
	return pods, nil
}

// DeploymentPods is like Pods. It knows the Deployment's ReplicaSets by their names, and so need not read them.
func DeploymentPods(ctx context.Context, client kubernetes.Interface, d *appsv1.Deployment) ([]Pod, error) {
	list, err := selected(ctx, client, d, d.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var pods []Pod
	for _, pod := range list {
		if DeploymentOf(pod) == d.Name {
			pods = append(pods, Pod{Pod: pod, Ordinal: -1})
		}
	}
	return pods, nil
}

func selected(ctx context.Context, client kubernetes.Interface, owner metav1.Object, labels *metav1.LabelSelector) ([]*corev1.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(labels)
	if err != nil {
		return nil, fmt.Errorf("reading the selector of %s: %w", owner.GetName(), err)
	}
	return ListAll[*corev1.Pod](ctx, client.CoreV1().Pods(owner.GetNamespace()).List, metav1.ListOptions{LabelSelector: selector.String()})
}

// Ordinals returns the first ordinal of set, and its number of replicas.
func Ordinals(set *appsv1.StatefulSet) (start, replicas int) {
	if set.Spec.Ordinals != nil {
		start = int(set.Spec.Ordinals.Start)
	}
	return start, int(ptr.Deref(set.Spec.Replicas, 1))
}

// PodName returns the name of the pod of set with the given ordinal.
func PodName(set *appsv1.StatefulSet, ordinal int) string {
	return set.Name + "-" + strconv.Itoa(ordinal)
}

// Container returns the container of spec with the given name, or nil.
func Container(spec *corev1.PodSpec, name string) *corev1.Container {
	i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 {
		return nil
	}
	return &spec.Containers[i]
}

// EntryIndex returns the position in container.Env of the entry that sets name, or -1.
// Of several, the last counts.
func EntryIndex(container *corev1.Container, name string) int {
	for i, entry := range slices.Backward(container.Env) {
		if entry.Name == name {
			return i
		}
	}
	return -1
}

// State says in a word whether the named container runs, as kubectl get pods would.
// It is "Running", "Terminating" while it runs towards deletion, or why it does not run.
func (p Pod) State(container string) (state string, running bool) {
	for _, status := range p.Status.ContainerStatuses {
		switch {
		case status.Name != container:
		case status.State.Waiting != nil && status.State.Waiting.Reason != "":
			return status.State.Waiting.Reason, false
		case status.State.Running == nil:
			return "NotRunning", false
		}
	}
	switch {
	case p.Status.Phase != corev1.PodRunning:
		return string(p.Status.Phase), false
	case p.DeletionTimestamp != nil:
		return "Terminating", true
	}
	return "Running", true
}
