package read

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// leaseReader returns a function that gives a namespace's Leases. For all namespaces one list serves;
// if that list fails, each namespace is asked for alone, and reports its own error.
func (r *Reader) leaseReader(ctx context.Context) func(namespace string) (*snapshot.Leases, error) {
	if r.query.Namespace == metav1.NamespaceAll {
		now := r.conn.ServerTime()
		if all, err := Leases(ctx, r.client, metav1.NamespaceAll, metav1.ListOptions{FieldSelector: "metadata.namespace!=" + corev1.NamespaceNodeLease}); err == nil {
			return once(func(namespace string) (*snapshot.Leases, error) { return snapshot.NewLeases(namespace, all, now), nil })
		}
	}
	return func(namespace string) (*snapshot.Leases, error) {
		now := r.conn.ServerTime()
		all, err := Leases(ctx, r.client, namespace, metav1.ListOptions{})
		return snapshot.NewLeases(namespace, all, now), err
	}
}

type electionID struct{ leaseNamespace, podNamespace string }

func (l *look) readElection(ctx context.Context, id electionID) (*snapshot.Election, error) {
	leases, err := l.leases(id.leaseNamespace)
	if err != nil {
		return nil, err
	}
	e := &snapshot.Election{Leases: leases, PodNamespace: id.podNamespace, Deployments: map[string]*workload.Workload{}}
	if len(leases.Buckets) == 0 {
		return e, nil
	}
	for _, d := range l.deployments {
		if d.Namespace == id.podNamespace {
			e.Deployments[d.Name] = d
		}
	}
	e.Pods, err = listPods(ctx, l.client, id.podNamespace, "")
	return e, err
}

// electionOf returns the election that a Deployment would take part in. It returns nil if
// the account may not read that, and nothing suggests that the Deployment is Knative's.
func (l *look) electionOf(d *workload.Workload) (*snapshot.Election, error) {
	id := electionID{leaseNamespace: d.Namespace, podNamespace: d.Namespace}
	containers := workload.Containers(&d.Template.Spec, workload.IsKnative)
	if len(containers) > 0 {
		env := l.sources.Env(d.FromTemplate(containers[0], 0))
		if id.leaseNamespace = cmp.Or(env.Get(workload.SystemNamespace), d.Namespace); env.Err() != nil {
			return nil, env.Err()
		}
	}
	e, err := l.election(id)
	if apierrors.IsForbidden(err) && len(containers) == 0 && l.query.Name == "" {
		return nil, nil
	}
	return e, err
}
