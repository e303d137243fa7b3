package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// reviewRetries spans three seconds. A pod does no work until it has asked, and some clusters never answer.
var reviewRetries = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Steps: 5}

// OwnPod asks the API server which pod the client's token names, which needs no permission.
// A host name would not do: a pod on the host's network has its node's. The result is
// empty if the token names no pod, or no answer comes in time.
func OwnPod(client kubernetes.Interface, timeout time.Duration) (pod corev1.ObjectReference) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var user authenticationv1.UserInfo
	_ = wait.ExponentialBackoffWithContext(ctx, reviewRetries, func(ctx context.Context) (bool, error) {
		review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		if err == nil {
			user = review.Status.UserInfo
		}
		// Servers before 1.28 have no such resource.
		return err == nil || apierrors.IsNotFound(err), nil
	})
	name, uid := user.Extra["authentication.kubernetes.io/pod-name"], user.Extra["authentication.kubernetes.io/pod-uid"]
	if len(name) == 0 || len(uid) == 0 {
		return pod
	}
	namespace, _, _ := strings.Cut(strings.TrimPrefix(user.Username, "system:serviceaccount:"), ":")
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name[0], UID: types.UID(uid[0])}
}

// ContainerOf returns an ID that only the processes of this container have, or "" if the API server
// has not named the pod. The names must tell the containers of one pod apart.
func ContainerOf(pod corev1.ObjectReference, names ...string) string {
	if pod.UID == "" {
		return ""
	}
	return Digest(append([]string{string(pod.UID)}, names...)...)
}

// Digest returns a short ID for some names.
func Digest(names ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", names))
	return hex.EncodeToString(sum[:12])
}

// NewNonce returns an ID that differs between any two processes.
func NewNonce() string { return strconv.FormatUint(rand.Uint64(), 36) }
