package read

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

// found has the workloads of a query.
type found struct {
	// wanted are the workloads to judge: StatefulSets, then Argo CD's Deployments, then other Deployments.
	wanted []*workload.Workload
	// deployments includes those of another name, whose pods may hold the same Leases.
	sets, deployments []*workload.Workload
	deploymentsErr    error
}

func (r *Reader) find(ctx context.Context) (f found, err error) {
	q := r.query
	f.sets, err = r.findSets(ctx)
	if err != nil && !apierrors.IsNotFound(err) && (q.Kind != workload.Deployment || !apierrors.IsForbidden(err)) {
		return f, err
	}
	deployments, err := listAll[*appsv1.Deployment](ctx, r.client.AppsV1().Deployments(q.Namespace).List, metav1.ListOptions{})
	if f.deploymentsErr = err; err != nil && (q.Kind == workload.Deployment || !apierrors.IsForbidden(err)) {
		return f, err
	}
	var argo, others []*workload.Workload
	for _, object := range deployments {
		d := workload.OfDeployment(object)
		f.deployments = append(f.deployments, d)
		switch {
		case q.Name != "" && d.Name != q.Name:
		case d.RunsArgoCD():
			if q.Name == "" || q.Kind == workload.Deployment || len(f.sets) == 0 || f.sets[0].RunsArgoCD() {
				argo = append(argo, d)
			}
		case q.Kind != workload.StatefulSet:
			others = append(others, d)
		}
	}
	if q.Kind != workload.Deployment {
		f.wanted = withoutReplaced(f.sets, argo)
		argo = withoutReplaced(argo, f.wanted)
	}
	f.wanted = slices.Concat(f.wanted, argo, others)
	return f, nil
}

// withoutReplaced drops an Argo CD workload that is scaled to zero beside one of the other kind.
// Argo CD's overlay for dynamic distribution leaves the StatefulSet so.
func withoutReplaced(workloads, otherKind []*workload.Workload) []*workload.Workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w *workload.Workload) bool {
		return w.RunsArgoCD() && w.Replicas == 0 &&
			slices.ContainsFunc(otherKind, func(other *workload.Workload) bool { return other.Namespace == w.Namespace && other.RunsArgoCD() })
	})
}

func (r *Reader) findSets(ctx context.Context) ([]*workload.Workload, error) {
	if r.query.Name == "" {
		return r.listSets(ctx, r.query.Namespace)
	}
	set, err := r.client.AppsV1().StatefulSets(r.query.Namespace).Get(ctx, r.query.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return []*workload.Workload{workload.OfStatefulSet(set)}, nil
}

// listSets returns the StatefulSets that look sharded.
func (r *Reader) listSets(ctx context.Context, namespace string) (sets []*workload.Workload, err error) {
	all, err := listAll[*appsv1.StatefulSet](ctx, r.client.AppsV1().StatefulSets(namespace).List, metav1.ListOptions{})
	for _, object := range all {
		if set := workload.OfStatefulSet(object); set.RunsArgoCD() || isUnelectedSet(set) || slices.ContainsFunc(set.Template.Spec.Containers, workload.IsStateful) {
			sets = append(sets, set)
		}
	}
	return sets, err
}

// isUnelectedSet reports whether a StatefulSet is not in StatefulSet mode, and may have turned leader election off.
func isUnelectedSet(set *workload.Workload) bool {
	containers := set.Template.Spec.Containers
	return slices.ContainsFunc(containers, workload.MentionsDisableHA) && !slices.ContainsFunc(containers, workload.IsStateful)
}
