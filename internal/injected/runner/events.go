package runner

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/report"
)

const eventTimeout = 30 * time.Second

// WithEvents returns a logger whose Events go to the process's own pod.
func WithEvents(logger report.Logger, client kubernetes.Interface) report.Logger {
	logger.Event = func(reason, message string) { go createWarning(client, reason, message) }
	return logger
}

// createWarning asks first whether it may, so that a pod without the permission leaves no refusals in the
// audit log. client-go's recorder cannot do that, and logs each refusal. Errors are dropped, since
// the log says all that the Event would.
func createWarning(client kubernetes.Interface, reason, message string) {
	ctx, cancel := context.WithTimeout(context.Background(), eventTimeout)
	defer cancel()
	pod := OwnPod(client, eventTimeout)
	if pod.Name == "" {
		return
	}
	review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: pod.Namespace, Verb: "create", Resource: "events"}},
	}, metav1.CreateOptions{})
	if err != nil || !review.Status.Allowed {
		return
	}
	now := metav1.Now()
	_, _ = client.CoreV1().Events(pod.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: pod.Name + "-"},
		InvolvedObject: pod, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: label.Value}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
}
