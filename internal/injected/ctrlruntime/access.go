package ctrlruntime

import (
	"context"
	"errors"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/everyshard/everyshard/internal/injected/leasemode"
)

// checkAccess returns an error unless the pod may use every Lease of the namespace. Many Roles allow only the leader's,
// and a pod that could create a bucket's Lease and not renew it would stop work. An API server that is starting
// forbids everything, so a refusal is believed only once the leader's Lease may be read.
func checkAccess(ctx context.Context, c leasemode.Config, leader, bucket string) error {
	var denied []string
	var last error
	allowed := func(ctx context.Context, verb, name string) bool {
		review, err := c.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: c.Namespace, Verb: verb, Group: coordinationv1.GroupName, Resource: "leases", Name: name,
			}},
		}, metav1.CreateOptions{})
		last = errors.Join(last, err)
		return err == nil && review.Status.Allowed
	}
	err := wait.PollUntilContextTimeout(ctx, c.RetryPeriod/2, c.RenewDeadline, true, func(ctx context.Context) (bool, error) {
		if denied, last = nil, nil; !allowed(ctx, "get", leader) {
			denied = []string{"get"}
			return false, nil
		}
		for _, verb := range []string{"get", "list", "watch", "create", "update"} {
			if !allowed(ctx, verb, "") {
				denied = append(denied, verb)
			}
		}
		return last == nil, nil
	})
	if last == nil && len(denied) > 0 {
		return fmt.Errorf("it may not %s every Lease of namespace %s; grant its ServiceAccount RBAC permission to get, list, watch, create and update leases (everyshard enable), and restart it",
			strings.Join(denied, " or "), c.Namespace)
	}
	if err = errors.Join(last, err); err == nil {
		err = c.Leases().CheckAccess(ctx, bucket)
	}
	if err != nil {
		return fmt.Errorf("it cannot follow the Leases of namespace %s; check its connection to the API server, and restart it. The error: %w", c.Namespace, err)
	}
	return nil
}
