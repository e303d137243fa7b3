package read

import (
	"context"
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/cli/access"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

func (l *look) readControllers(ctx context.Context, set *workload.Workload) ([]*snapshot.Controller, error) {
	pods, err := l.pods(set)
	if err != nil {
		return nil, err
	}
	paired, spare, err := Knative(ctx, l.client, set, pods, l.sources, l.query.ClusterDomain)
	controllers := snapshot.Settle(paired, spare, func(c *snapshot.Controller) (stalled bool) {
		if err == nil {
			stalled, err = l.isStalled(ctx, c)
		}
		return stalled
	})
	for _, c := range paired {
		// Members say in the record what they can read. For other pods, the authorizer must.
		if err == nil && len(c.MemberPods()) == 0 {
			if c.MayUseLeases, err = l.review(ctx, set, access.UseLeases(set)); err == nil {
				c.MayWatchSet, err = l.review(ctx, set, access.Watch(set))
			}
		}
		if err == nil && c.Template.LeaseMode == nil {
			c.Election, err = l.electionWithPods(electionID{leaseNamespace: c.Namespace, podNamespace: set.Namespace}, false)
		}
	}
	return controllers, err
}

// review leaves unanswered what the server refuses to say, since a viewer may not ask.
func (r *Reader) review(ctx context.Context, set *workload.Workload, rule rbacv1.PolicyRule) (snapshot.Answer, error) {
	switch allowed, err := access.Allowed(ctx, r.client, set, rule); {
	case errors.As(err, new(*apierrors.StatusError)):
		return snapshot.Unanswered, nil
	case allowed:
		return snapshot.Granted, nil
	default:
		return snapshot.Denied, err
	}
}

// Knative reads a StatefulSet's Knative containers and their records, and returns them as [snapshot.Pair] does.
func Knative(ctx context.Context, client kubernetes.Interface, set *workload.Workload, pods []workload.Pod, sources workload.Sources, domain string) (
	paired []*snapshot.Controller, spare []*snapshot.Record, err error,
) {
	var containers []*snapshot.Container
	for _, name := range workload.Containers(&set.Template.Spec, workload.IsStateful) {
		c, err := snapshot.NewContainer(set, name, pods, sources, domain)
		if err == nil {
			c.ConfigMap, err = getConfigMap(ctx, client, c.Namespace, c.ConfigMapName)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("reading the settings of container %s: %w", name, err)
		}
		containers = append(containers, c)
	}
	var records []*snapshot.Record
	listed := map[string]bool{}
	for _, c := range containers {
		if !listed[c.Namespace] {
			found, err := listRecords(ctx, client, c.Namespace, set.Name)
			if err != nil {
				return nil, nil, err
			}
			records, listed[c.Namespace] = append(records, found...), true
		}
	}
	paired, spare = snapshot.Pair(containers, records)
	return paired, spare, nil
}

func listRecords(ctx context.Context, client kubernetes.Interface, namespace, set string) (records []*snapshot.Record, err error) {
	leases, err := Leases(ctx, client, namespace, metav1.ListOptions{LabelSelector: label.Key + "=" + label.Value})
	for _, lease := range leases {
		// The slots of Lease mode have the label too, and name no StatefulSet.
		if id := snapshot.FleetOf(lease); id.StatefulSet == set {
			record, err := decodeRecord(lease)
			if err != nil {
				return nil, err
			}
			records = append(records, &snapshot.Record{Record: record, ID: id, Lease: lease})
		}
	}
	return records, err
}

func decodeRecord(lease *coordinationv1.Lease) (*ordinal.Record, error) {
	record, err := ordinal.Decode(lease.Annotations[ordinal.RecordAnnotation])
	if errors.Is(err, ordinal.ErrUnknownVersion) {
		return nil, fmt.Errorf("reading Lease %s: %w: use the release of everyshard that patched the pods", lease.Name, err)
	} else if err != nil {
		return nil, fmt.Errorf("reading Lease %s: %w: patched pods replace it; if there are none, delete the Lease", lease.Name, err)
	}
	return record, nil
}
