package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// workloads are the objects to judge. The Deployments all run Argo CD's controller.
type workloads struct {
	sets        []*appsv1.StatefulSet
	deployments []*appsv1.Deployment
}

func (o *Observer) find(ctx context.Context) (workloads, error) {
	sets, setsErr := o.statefulSets(ctx)
	if setsErr != nil && !apierrors.IsNotFound(setsErr) {
		return workloads{}, setsErr
	}
	found := workloads{sets: sets}
	var deploymentsErr error
	if o.Name == "" || len(sets) == 0 || runsArgoCD(sets[0]) {
		// An account need not be able to read Deployments to judge a StatefulSet.
		if found.deployments, deploymentsErr = o.deployments(ctx); deploymentsErr != nil && !apierrors.IsForbidden(deploymentsErr) {
			return workloads{}, deploymentsErr
		}
	}
	if len(found.sets)+len(found.deployments) > 0 {
		return found.withoutReplaced(), nil
	}

	err := fmt.Errorf("%w in namespace %s: check the name and -n", setsErr, o.Namespace)
	if o.Name == "" {
		where := "namespace " + o.Namespace + ": choose another with -n, or all with -A"
		if o.Namespace == metav1.NamespaceAll {
			where = "any namespace"
		}
		err = errors.New("no StatefulSet runs a Knative controller in StatefulSet mode or Argo CD's controller in " + where)
	}
	if deploymentsErr != nil {
		err = fmt.Errorf("%w. Argo CD's controller may be a Deployment, which this account may not read", err)
	}
	return workloads{}, err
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
	err = pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if set := item.(*appsv1.StatefulSet); runsArgoCD(set) || slices.ContainsFunc(set.Spec.Template.Spec.Containers, isKnative) {
			sets = append(sets, set.DeepCopy())
		}
		return nil
	})
	return sets, err
}

func (o *Observer) deployments(ctx context.Context) (deployments []*appsv1.Deployment, err error) {
	var options metav1.ListOptions
	if o.Name != "" {
		options.FieldSelector = "metadata.name=" + o.Name
	}
	err = pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return o.Connection.Client.AppsV1().Deployments(o.Namespace).List(ctx, options)
	}).EachListItem(ctx, options, func(item runtime.Object) error {
		if d := item.(*appsv1.Deployment); slices.ContainsFunc(d.Spec.Template.Spec.Containers, workload.NamesArgoCD) {
			deployments = append(deployments, d.DeepCopy())
		}
		return nil
	})
	return deployments, err
}

func runsArgoCD(set *appsv1.StatefulSet) bool {
	return slices.ContainsFunc(set.Spec.Template.Spec.Containers, workload.IsArgoCD)
}

// isKnative looks at env alone: a pod's own name cannot come from envFrom.
func isKnative(c corev1.Container) bool {
	_, err := compat.ParseStateful(func(name string) (string, bool) { return "", workload.EntryIndex(&c, name) >= 0 })
	return !errors.Is(err, compat.ErrNotStateful)
}
