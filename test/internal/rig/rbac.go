package rig

import (
	"context"
	"errors"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

func (w Workload) grantAll(ctx context.Context, client kubernetes.Interface) error {
	if !w.NoLeases {
		if err := w.GrantLeases(ctx, client); err != nil {
			return err
		}
	}
	if w.CreatesEvents {
		if err := w.grant(ctx, client, "", "events", "", "get", "create"); err != nil {
			return err
		}
	}
	if w.ArgoCD {
		if err := errors.Join(w.grant(ctx, client, "", "secrets", "", "get", "list", "watch"), w.grant(ctx, client, "apps", "deployments", "", "get", "list", "watch")); err != nil {
			return err
		}
	}
	if w.ReadsStatefulSet {
		if err := w.grant(ctx, client, "apps", "statefulsets", w.Name, "get", "list", "watch"); err != nil {
			return err
		}
	}
	return w.grant(ctx, client, "", "configmaps", "", "get", "list", "watch", "update")
}

// GrantLeases gives the verbs on Leases that Knative's, Tekton's and their downstreams' roles all give.
func (w Workload) GrantLeases(ctx context.Context, client kubernetes.Interface) error {
	verbs := w.LeaseVerbs
	if verbs == nil {
		verbs = []string{"get", "list", "watch", "create", "update", "patch"}
	}
	if w.ArgoCD {
		verbs = append(verbs, "delete")
	}
	return w.grant(ctx, client, "coordination.k8s.io", "leases", "", verbs...)
}

// grant makes a Role and a RoleBinding named after the resource, and waits until they are in effect.
// An empty name stands for every object.
func (w Workload) grant(ctx context.Context, client kubernetes.Interface, group, resource, name string, verbs ...string) error {
	rule := rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	if name != "" {
		rule.ResourceNames = []string{name}
	}
	meta := metav1.ObjectMeta{Name: resource}
	if _, err := client.RbacV1().Roles(w.Namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	if _, err := client.RbacV1().RoleBindings(w.Namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: w.Namespace, Name: w.Name}},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return w.CanGet(ctx, client, group, resource, name)
	})
}

// CanGet asks the API server whether the workload's ServiceAccount may get an object of its namespace.
func (w Workload) CanGet(ctx context.Context, client kubernetes.Interface, group, resource, name string) (bool, error) {
	review, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               fmt.Sprintf("system:serviceaccount:%s:%s", w.Namespace, w.Name),
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: w.Namespace, Verb: "get", Group: group, Resource: resource, Name: name},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
