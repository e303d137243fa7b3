package rig

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// A workload may be a Deployment. Its changes are still written for a StatefulSet, of
// which it takes the replica count, the template and minReadySeconds. Its pods stand in
// for ordinals in the order in which they first started.

func (w Workload) launchDeployment(ctx context.Context, client kubernetes.Interface) error {
	set := w.statefulSet()
	deployment := &appsv1.Deployment{ObjectMeta: set.ObjectMeta, Spec: appsv1.DeploymentSpec{Selector: set.Spec.Selector}}
	copySpec(deployment, set)
	_, err := client.AppsV1().Deployments(w.Namespace).Create(ctx, deployment, metav1.CreateOptions{})
	return err
}

func copySpec(to *appsv1.Deployment, from *appsv1.StatefulSet) {
	to.Spec.Replicas, to.Spec.Template, to.Spec.MinReadySeconds = from.Spec.Replicas, from.Spec.Template, from.Spec.MinReadySeconds
}

func (r *Run) deployment(ctx context.Context) (*appsv1.Deployment, error) {
	return r.Plane.Client().AppsV1().Deployments(r.Workload.Namespace).Get(ctx, r.Workload.Name, metav1.GetOptions{})
}

func (r *Run) updateDeployment(ctx context.Context, changes []Change) error {
	deployment, err := r.deployment(ctx)
	if err != nil {
		return err
	}
	spec := deployment.Spec
	set := &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: spec.Replicas, Template: spec.Template, MinReadySeconds: spec.MinReadySeconds}}
	for _, change := range changes {
		change(set)
	}
	copySpec(deployment, set)
	_, err = r.Plane.Client().AppsV1().Deployments(deployment.Namespace).Update(ctx, deployment, metav1.UpdateOptions{})
	return err
}

// deploymentRolledOut also waits for the old pods to go, which the status does not count.
func (r *Run) deploymentRolledOut(ctx context.Context) (bool, error) {
	deployment, err := r.deployment(ctx)
	if err != nil {
		return false, err
	}
	pods, err := r.Plane.Client().CoreV1().Pods(deployment.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
	want, status := *deployment.Spec.Replicas, deployment.Status
	return err == nil && len(pods.Items) == int(want) && status.ObservedGeneration == deployment.Generation &&
		status.UpdatedReplicas == want && status.ReadyReplicas == want, err
}

func (r *Run) startedPods() (pods []string) {
	for _, p := range r.Kubelet.Processes() {
		if !slices.Contains(pods, p.Pod) {
			pods = append(pods, p.Pod)
		}
	}
	return pods
}

// Pod is the name of the pod with that ordinal. It is empty for a Deployment's that has yet to start.
func (r *Run) Pod(ordinal int) string {
	if !r.Workload.Deployment {
		return r.Workload.Pod(ordinal)
	}
	if pods := r.startedPods(); ordinal < len(pods) {
		return pods[ordinal]
	}
	return ""
}

// OrdinalOf is the inverse of Pod.
func (r *Run) OrdinalOf(pod string) int {
	if !r.Workload.Deployment {
		return r.Workload.Ordinal(pod)
	}
	return slices.Index(r.startedPods(), pod)
}
