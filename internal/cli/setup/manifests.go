package setup

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Manifests returns the state that Enable would bring about, whether or not it
// holds already, and writes nothing. The result has no changes.
func Manifests(ctx context.Context, client kubernetes.Interface, ref Ref, options Options) (kube.Manifests, *Result, error) {
	g, err := newGoal(ctx, client, ref, options)
	if err != nil {
		return nil, nil, err
	}
	var objects []any
	if g.want.role != nil {
		objects = append(objects, g.want.role, g.want.binding)
	}
	if len(g.variables) > 0 {
		objects = append(objects, ownFields(g.edited, g.variables))
		g.note("the %s is a patch, not a whole manifest: give it to kustomize, or merge it into the manifest in git", g.Kind)
	}
	manifests, err := kube.NewManifests(objects...)
	return manifests, &g.result, err
}

// ownFields returns w with nothing but the given variables, the journal, and the
// selector, which validation requires and nobody can change. A Deployment has these fields where a StatefulSet does.
func ownFields(w *workload.Workload, variables []corev1.EnvVar) *appsapply.StatefulSetApplyConfiguration {
	pod := coreapply.PodSpec()
	for _, container := range w.Template.Spec.Containers {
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
	selector := metaapply.LabelSelector().WithMatchLabels(w.Selector.MatchLabels)
	for _, e := range w.Selector.MatchExpressions {
		selector.WithMatchExpressions(metaapply.LabelSelectorRequirement().WithKey(e.Key).WithOperator(e.Operator).WithValues(e.Values...))
	}
	partial := appsapply.StatefulSet(w.Name, w.Namespace).WithKind(string(w.Kind)).
		WithSpec(appsapply.StatefulSetSpec().WithSelector(selector).WithTemplate(coreapply.PodTemplateSpec().WithSpec(pod)))
	if journal, ok := w.Annotations[journalAnnotation]; ok {
		partial.WithAnnotations(map[string]string{journalAnnotation: journal})
	}
	return partial
}
