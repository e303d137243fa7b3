package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Permission is something that patched pods can make use of.
type Permission struct {
	group, resource string
	// name is empty for every object of the namespace.
	name  string
	verbs []string
}

// UseLeases names no Lease: RBAC cannot limit create by name, and the name
// depends on the component, which only the controller knows. Argo CD also deletes
// the Leases of clusters that are removed.
func UseLeases(set *appsv1.StatefulSet) Permission {
	p := Permission{group: coordinationv1.GroupName, resource: "leases", verbs: []string{"get", "list", "watch", "create", "update"}}
	if slices.ContainsFunc(set.Spec.Template.Spec.Containers, IsArgoCD) {
		p.verbs = append(p.verbs, "delete")
	}
	return p
}

// Watch lets the pods of set follow its scaling.
func Watch(set *appsv1.StatefulSet) Permission {
	return Permission{group: appsv1.GroupName, resource: "statefulsets", name: set.Name, verbs: []string{"get", "list", "watch"}}
}

// Rule returns the rule of a Role that grants the permission.
func (p Permission) Rule() rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{APIGroups: []string{p.group}, Resources: []string{p.resource}, Verbs: p.verbs}
	if p.name != "" {
		rule.ResourceNames = []string{p.name}
	}
	return rule
}

// ServiceAccount returns the name of the account that the pods of set run as.
func ServiceAccount(set *appsv1.StatefulSet) string {
	return cmp.Or(set.Spec.Template.Spec.ServiceAccountName, "default")
}

// Allowed asks the server's authorizer whether the pods of set have all of a permission.
func Allowed(ctx context.Context, client kubernetes.Interface, set *appsv1.StatefulSet, p Permission) (bool, error) {
	for _, verb := range p.verbs {
		review, err := client.AuthorizationV1().LocalSubjectAccessReviews(set.Namespace).Create(ctx, &authorizationv1.LocalSubjectAccessReview{
			ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace},
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:   "system:serviceaccount:" + set.Namespace + ":" + ServiceAccount(set),
				Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + set.Namespace, "system:authenticated"},
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: set.Namespace, Verb: verb, Group: p.group, Resource: p.resource, Name: p.name,
				},
			},
			// A review stores nothing. The option makes that plain in an audit log.
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return false, fmt.Errorf("asking whether ServiceAccount %s may %s %s: %w", ServiceAccount(set), verb, p.resource, err)
		}
		if !review.Status.Allowed {
			return false, nil
		}
	}
	return true, nil
}
