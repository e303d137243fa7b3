// Package access names the permissions that patched pods can use, and asks whether pods have them.
package access

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

// UseLeases names no Lease: RBAC cannot limit create by name, and the name
// depends on the component, which only the controller knows. Argo CD also deletes
// the Leases of clusters that are removed.
func UseLeases(set *workload.Workload) rbacv1.PolicyRule {
	verbs := []string{"get", "list", "watch", "create", "update"}
	if set.RunsArgoCD() {
		verbs = append(verbs, "delete")
	}
	return rbacv1.PolicyRule{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, Verbs: verbs}
}

// Watch lets the pods of set follow its scaling.
func Watch(set *workload.Workload) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{appsv1.GroupName}, Resources: []string{"statefulsets"}, ResourceNames: []string{set.Name}, Verbs: []string{"get", "list", "watch"}}
}

// ServiceAccount returns the name of the account that the pods of set run as.
func ServiceAccount(set *workload.Workload) string {
	return cmp.Or(set.Template.Spec.ServiceAccountName, "default")
}

// Allowed asks the server's authorizer whether the pods of set have every verb of a rule from this package.
func Allowed(ctx context.Context, client kubernetes.Interface, set *workload.Workload, rule rbacv1.PolicyRule) (bool, error) {
	for _, verb := range rule.Verbs {
		review, err := client.AuthorizationV1().LocalSubjectAccessReviews(set.Namespace).Create(ctx, &authorizationv1.LocalSubjectAccessReview{
			ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace},
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:   "system:serviceaccount:" + set.Namespace + ":" + ServiceAccount(set),
				Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + set.Namespace, "system:authenticated"},
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: set.Namespace, Verb: verb, Group: rule.APIGroups[0], Resource: rule.Resources[0], Name: cmp.Or(rule.ResourceNames...),
				},
			},
			// A review stores nothing. The option makes that plain in an audit log.
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return false, fmt.Errorf("asking whether ServiceAccount %s may %s %s: %w", ServiceAccount(set), verb, rule.Resources[0], err)
		}
		if !review.Status.Allowed {
			return false, nil
		}
	}
	return true, nil
}
