package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	nodeName = "stand-in"
	podIP    = "127.0.0.1"
)

func (w *worker) pods() typedcorev1.PodInterface {
	return w.kubelet.plane.Client().CoreV1().Pods(w.pod.Namespace)
}

// persist calls write with the current pod until it succeeds, the pod is gone or the kubelet stops.
func (w *worker) persist(ctx context.Context, write func(*corev1.Pod) error) {
	_ = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pod, err := w.pods().Get(ctx, w.pod.Name, metav1.GetOptions{})
		if err != nil {
			return apierrors.IsNotFound(err), nil
		}
		return pod.UID != w.pod.UID || write(pod) == nil, nil
	})
}

func (w *worker) bind(ctx context.Context) {
	w.persist(ctx, func(pod *corev1.Pod) error {
		if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
			return nil
		}
		return w.pods().Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}, metav1.CreateOptions{})
	})
}

// remove completes a deletion, once the process is gone.
func (w *worker) remove(ctx context.Context) {
	w.persist(ctx, func(pod *corev1.Pod) error {
		return w.pods().Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)),
			Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
		})
	})
}

func (w *worker) reportRunning(ctx context.Context, p *Process, ready bool) {
	w.report(ctx, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(p.Started)}}, ready)
}

func (w *worker) reportWaiting(ctx context.Context, reason, message string) {
	w.report(ctx, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}, false)
}

func (w *worker) report(ctx context.Context, state corev1.ContainerState, ready bool) {
	w.persist(ctx, func(pod *corev1.Pod) error {
		if w.starts > 0 {
			pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, podIP
		}
		condition, now := corev1.ConditionFalse, metav1.Now()
		if ready {
			condition = corev1.ConditionTrue
		}
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp},
			{Type: corev1.ContainersReady, Status: condition, LastTransitionTime: now},
			{Type: corev1.PodReady, Status: condition, LastTransitionTime: now},
		}
		container := pod.Spec.Containers[0]
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: container.Name, Image: container.Image, State: state, Ready: ready, RestartCount: max(0, w.starts-1),
		}}
		_, err := w.pods().UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}
