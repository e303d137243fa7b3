package observe

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

// access is what RBAC would let the pods do, were they patched.
type access struct{ leases, statefulSet answer }

type answer int

const (
	unanswered answer = iota
	granted
	denied
)

// readAccess leaves unanswered what the server refuses to say, since a viewer may not ask.
func readAccess(ctx context.Context, client kubernetes.Interface, set *appsv1.StatefulSet) (access, error) {
	ask := func(p workload.Permission) (answer, error) {
		switch allowed, err := workload.Allowed(ctx, client, set, p); {
		case errors.As(err, new(*apierrors.StatusError)):
			return unanswered, nil
		case allowed:
			return granted, nil
		default:
			return denied, err
		}
	}
	leases, err := ask(workload.UseLeases(set))
	if err != nil {
		return access{}, err
	}
	statefulSet, err := ask(workload.Watch(set))
	return access{leases, statefulSet}, err
}
