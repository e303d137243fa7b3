package setup

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Manifests returns the state that Enable would bring about, whether or not it
// holds already, and writes nothing. The result has no changes.
func Manifests(ctx context.Context, client kubernetes.Interface, name types.NamespacedName, options Options) (kube.Manifests, *Result, error) {
	g, err := newGoal(ctx, client, name, options)
	if err != nil {
		return nil, nil, err
	}
	if len(g.variables) == 0 {
		manifests, err := kube.NewManifests(g.want.role, g.want.binding)
		return manifests, &g.result, err
	}
	g.result.Notes = append(g.result.Notes, "the StatefulSet is a patch, not a whole manifest: give it to kustomize, or merge it into the manifest in git")
	manifests, err := kube.NewManifests(g.want.role, g.want.binding, ownFields(g.edited, g.variables))
	return manifests, &g.result, err
}

// ownFields returns set with nothing but the given variables, the journal, and the
// selector, which validation requires and nobody can change.
func ownFields(set *appsv1.StatefulSet, variables []corev1.EnvVar) *appsapply.StatefulSetApplyConfiguration {
	pod := coreapply.PodSpec()
	for _, container := range set.Spec.Template.Spec.Containers {
		ours := coreapply.Container().WithName(container.Name)
		for i, entry := range container.Env {
			if slices.Contains(variables, entry) && i == workload.EntryIndex(&container, entry.Name) {
				ours.WithEnv(coreapply.EnvVar().WithName(entry.Name).WithValue(entry.Value))
			}
		}
		if len(ours.Env) > 0 {
			pod.WithContainers(ours)
		}
	}
	selector := metaapply.LabelSelector().WithMatchLabels(set.Spec.Selector.MatchLabels)
	for _, e := range set.Spec.Selector.MatchExpressions {
		selector.WithMatchExpressions(metaapply.LabelSelectorRequirement().WithKey(e.Key).WithOperator(e.Operator).WithValues(e.Values...))
	}
	partial := appsapply.StatefulSet(set.Name, set.Namespace).
		WithSpec(appsapply.StatefulSetSpec().WithSelector(selector).WithTemplate(coreapply.PodTemplateSpec().WithSpec(pod)))
	if journal, ok := set.Annotations[journalAnnotation]; ok {
		partial.WithAnnotations(map[string]string{journalAnnotation: journal})
	}
	return partial
}
