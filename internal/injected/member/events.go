package member

import (
	"context"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/report"
)

const eventTimeout = 30 * time.Second

// ownPod asks the API server which pod the client's token names. That needs no permission.
func ownPod(ctx context.Context, client kubernetes.Interface) (pod corev1.ObjectReference, named bool) {
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return pod, false
	}
	user := review.Status.UserInfo
	name, uid := user.Extra["authentication.kubernetes.io/pod-name"], user.Extra["authentication.kubernetes.io/pod-uid"]
	if len(name) == 0 || len(uid) == 0 {
		return pod, false
	}
	namespace, _, _ := strings.Cut(strings.TrimPrefix(user.Username, "system:serviceaccount:"), ":")
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name[0], UID: types.UID(uid[0])}, true
}

// withEvents returns a logger whose Events go to the process's own pod.
func withEvents(logger report.Logger, client kubernetes.Interface) report.Logger {
	logger.Event = func(reason, message string) { go warn(client, reason, message) }
	return logger
}

// warn asks first, so that a pod which may not create Events leaves no refusals in the
// audit log. It drops any error, since the log says all that the Event would.
func warn(client kubernetes.Interface, reason, message string) {
	ctx, cancel := context.WithTimeout(context.Background(), eventTimeout)
	defer cancel()
	pod, named := ownPod(ctx, client)
	if !named {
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
