package setup

import (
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

// grant is the Role and RoleBinding of one StatefulSet. Either is nil where it does not exist.
type grant struct {
	role    *rbacv1.Role
	binding *rbacv1.RoleBinding
}

func grantName(statefulSet string) string { return "everyshard-" + statefulSet }

func newGrant(set *workload.Workload, leases bool) grant {
	meta := metav1.ObjectMeta{Name: grantName(set.Name), Namespace: set.Namespace, Labels: map[string]string{label.Key: label.Value}}
	rules := []rbacv1.PolicyRule{access.Watch(set)}
	if leases {
		rules = append(rules, access.UseLeases(set))
	}
	version := rbacv1.SchemeGroupVersion.String()
	return grant{
		role: &rbacv1.Role{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "Role"}, ObjectMeta: meta, Rules: rules},
		binding: &rbacv1.RoleBinding{
			TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "RoleBinding"},
			ObjectMeta: meta,
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: access.ServiceAccount(set), Namespace: set.Namespace}},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		},
	}
}

// readGrant returns what exists of a StatefulSet's grant. It refuses objects of that name that are not ours.
func readGrant(ctx context.Context, client kubernetes.Interface, namespace, statefulSet string) (grant, error) {
	name := grantName(statefulSet)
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
