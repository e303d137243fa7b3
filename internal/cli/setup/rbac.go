package setup

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/cli/access"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/label"
)

// manager is our name in managed fields.
const manager = "everyshard"

// grant is the Role and RoleBinding of one workload. Either is nil where it does not exist.
type grant struct {
	role    *rbacv1.Role
	binding *rbacv1.RoleBinding
}

// grantName differs between a Deployment and every StatefulSet, since the name of a StatefulSet has no dot.
func grantName(ref Ref) string {
	if ref.Kind == workload.Deployment {
		return "everyshard-deployment." + ref.Name
	}
	return "everyshard-" + ref.Name
}

// wantedGrant returns the grant that gives the pods what they lack. It is empty if they lack nothing.
func wantedGrant(ctx context.Context, client kubernetes.Interface, w *workload.Workload, have grant) (grant, error) {
	var rules []rbacv1.PolicyRule
	if w.Kind == workload.StatefulSet {
		rules = append(rules, access.Watch(w))
	}
	if lacking, err := lacksLeases(ctx, client, w, have); err != nil {
		return grant{}, err
	} else if lacking {
		rules = append(rules, access.UseLeases(w))
	}
	if len(rules) == 0 {
		return grant{}, nil
	}
	return newGrant(w, rules), nil
}

// lacksLeases reports whether the pods would be refused their Leases but for everyshard's grants.
func lacksLeases(ctx context.Context, client kubernetes.Interface, w *workload.Workload, have grant) (bool, error) {
	// Once a Role of ours gives Leases, the authorizer cannot say whether they were lacking.
	if have.givesLeases() {
		return true, nil
	}
	if allowed, err := access.Allowed(ctx, client, w, access.UseLeases(w)); err != nil || !allowed {
		return true, err
	}
	// Workloads can share a ServiceAccount, and to disable one must not take the Leases from another.
	ours := metav1.ListOptions{LabelSelector: label.Key + "=" + label.Value}
	roles, rolesErr := client.RbacV1().Roles(w.Namespace).List(ctx, ours)
	bindings, bindingsErr := client.RbacV1().RoleBindings(w.Namespace).List(ctx, ours)
	if err := cmp.Or(rolesErr, bindingsErr); apierrors.IsForbidden(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return slices.ContainsFunc(bindings.Items, func(binding rbacv1.RoleBinding) bool {
		return slices.Contains(binding.Subjects, subjectOf(w)) &&
			slices.ContainsFunc(roles.Items, func(role rbacv1.Role) bool {
				return role.Name == binding.RoleRef.Name && grant{role: &role}.givesLeases()
			})
	}), nil
}

func subjectOf(w *workload.Workload) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: access.ServiceAccount(w), Namespace: w.Namespace}
}

func newGrant(w *workload.Workload, rules []rbacv1.PolicyRule) grant {
	meta := metav1.ObjectMeta{Name: grantName(refOf(w)), Namespace: w.Namespace, Labels: map[string]string{label.Key: label.Value}}
	version := rbacv1.SchemeGroupVersion.String()
	return grant{
		role: &rbacv1.Role{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "Role"}, ObjectMeta: meta, Rules: rules},
		binding: &rbacv1.RoleBinding{
			TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "RoleBinding"},
			ObjectMeta: meta,
			Subjects:   []rbacv1.Subject{subjectOf(w)},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		},
	}
}

// readGrant returns what exists of a workload's grant. It refuses objects of that name that are not ours.
func readGrant(ctx context.Context, client kubernetes.Interface, ref Ref) (grant, error) {
	namespace, name := ref.Namespace, grantName(ref)
	notOurs := func(kind string) error {
		return fmt.Errorf("%s %s/%s was not made by everyshard, so it is left alone: rename or delete it", kind, namespace, name)
	}
	var found grant
	switch role, err := client.RbacV1().Roles(namespace).Get(ctx, name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return grant{}, err
	case role.Labels[label.Key] != label.Value:
		return grant{}, notOurs("Role")
	default:
		found.role = role
	}
	switch binding, err := client.RbacV1().RoleBindings(namespace).Get(ctx, name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return grant{}, err
	case binding.Labels[label.Key] != label.Value || binding.RoleRef.Kind != "Role" || binding.RoleRef.Name != name:
		return grant{}, notOurs("RoleBinding")
	default:
		found.binding = binding
	}
	return found, nil
}

func (g grant) givesLeases() bool {
	return g.role != nil && slices.ContainsFunc(g.role.Rules, func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Resources, "leases")
	})
}
