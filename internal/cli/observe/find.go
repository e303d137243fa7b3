package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// workloads are the objects to judge.
type workloads struct {
	sets []*appsv1.StatefulSet
	// deployments run Argo CD's controller. Whether the others are Knative's depends on the Leases.
	deployments, others []*appsv1.Deployment
	// everyDeployment includes those of another name, whose pods may hold the same Leases.
	everyDeployment []*appsv1.Deployment
	// deploymentsErr is why they may not be read. An account need not be able to, to judge a StatefulSet.
	deploymentsErr error
}

func (o *Observer) find(ctx context.Context) (workloads, error) {
	var found workloads
	var err error
	found.sets, err = o.statefulSets(ctx)
	if err != nil && !apierrors.IsNotFound(err) && (o.Kind != kube.Deployment || !apierrors.IsForbidden(err)) {
		return workloads{}, err
	}
	found.everyDeployment, err = workload.ListAll[*appsv1.Deployment](ctx, o.Connection.Client.AppsV1().Deployments(o.Namespace).List, metav1.ListOptions{})
	if found.deploymentsErr = err; err != nil && (o.Kind == kube.Deployment || !apierrors.IsForbidden(err)) {
		return workloads{}, err
	}
	for _, d := range found.everyDeployment {
		switch {
		case o.Name != "" && d.Name != o.Name:
		case slices.ContainsFunc(d.Spec.Template.Spec.Containers, workload.NamesArgoCD):
			if o.Name == "" || o.Kind == kube.Deployment || len(found.sets) == 0 || runsArgoCD(found.sets[0]) {
				found.deployments = append(found.deployments, d)
			}
		case o.Kind != kube.StatefulSet:
			found.others = append(found.others, d)
		}
	}
	if o.Kind == kube.Deployment {
		return found, nil
	}
	return found.withoutReplaced(), nil
}

// errNotFound says why there is no fleet among what was found.
func (o *Observer) errNotFound(found workloads) error {
	var err error
	switch {
	case o.Name != "" && len(found.others) > 0:
		return errNoLeases(found.others[0])
	case o.Name != "":
		err = fmt.Errorf("%s %q not found in namespace %s: check the name and -n", cmp.Or(o.Kind, "StatefulSet or Deployment"), o.Name, o.Namespace)
	default:
		where := "namespace " + o.Namespace + ": choose another with -n, or all with -A"
		if o.Namespace == metav1.NamespaceAll {
			where = "any namespace"
		}
		err = errors.New("no StatefulSet runs a Knative controller or Argo CD's, and no Deployment is seen to, in " + where)
	}
	if found.deploymentsErr != nil {
		err = fmt.Errorf("%w. The controller may be a Deployment, which this account may not read", err)
	}
	return err
}

// withoutReplacedSets drops a StatefulSet that has no pods beside a Deployment of its name in Lease mode.
// The advice to scale it up would have every key reconciled twice.
func withoutReplacedSets(fleets []*Fleet) []*Fleet {
	return slices.DeleteFunc(slices.Clone(fleets), func(set *Fleet) bool {
		return set.StatefulSet != "" && set.Replicas == 0 && len(set.Pods) == 0 && slices.ContainsFunc(fleets, func(d *Fleet) bool {
			return d.Namespace == set.Namespace && d.Deployment == set.StatefulSet && len(d.Reconcilers) > 0
		})
	})
}

// withoutReplaced drops an Argo CD workload that is scaled to zero beside one of the other kind that is not.
// Argo CD's overlay for dynamic distribution leaves the StatefulSet so.
func (w workloads) withoutReplaced() workloads {
	w.sets = slices.DeleteFunc(w.sets, func(set *appsv1.StatefulSet) bool {
		return runsArgoCD(set) && ptr.Deref(set.Spec.Replicas, 1) == 0 && slices.ContainsFunc(w.deployments, func(d *appsv1.Deployment) bool {
			return d.Namespace == set.Namespace
		})
	})
	w.deployments = slices.DeleteFunc(w.deployments, func(d *appsv1.Deployment) bool {
		return ptr.Deref(d.Spec.Replicas, 1) == 0 && slices.ContainsFunc(w.sets, func(set *appsv1.StatefulSet) bool {
			return set.Namespace == d.Namespace && runsArgoCD(set)
		})
	})
	return w
}

func (o *Observer) statefulSets(ctx context.Context) (sets []*appsv1.StatefulSet, err error) {
	client := o.Connection.Client.AppsV1().StatefulSets(o.Namespace)
	if o.Name != "" {
		set, err := client.Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return []*appsv1.StatefulSet{set}, nil
	}
	sets, err = workload.ListAll[*appsv1.StatefulSet](ctx, client.List, metav1.ListOptions{})
	return slices.DeleteFunc(sets, func(set *appsv1.StatefulSet) bool {
		return !runsArgoCD(set) && !slices.ContainsFunc(set.Spec.Template.Spec.Containers, isKnative)
	}), err
}

func runsArgoCD(set *appsv1.StatefulSet) bool {
	return slices.ContainsFunc(set.Spec.Template.Spec.Containers, workload.IsArgoCD)
}

// isKnative looks at env alone: a pod's own name cannot come from envFrom.
func isKnative(c corev1.Container) bool {
	_, err := compat.ParseStateful(func(name string) (string, bool) { return "", workload.EntryIndex(&c, name) >= 0 })
	return !errors.Is(err, compat.ErrNotStateful)
}
