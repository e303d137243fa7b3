// Package setup gives a StatefulSet's pods the permissions and variables that
// everyshard can use, and takes them back.
//
// It compares and writes only what it owns: a Role, a RoleBinding, its variables
// and one annotation. What the server defaults or drops elsewhere in the
// StatefulSet never causes a write.
package setup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/access"
	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/podtemplate"
)

// Options choose the variables to set. Those not chosen are left as they are.
type Options struct {
	DeclareCount bool
	Failover     bool
	// Container is as in podtemplate.Settings.
	Container string
	// Progress is told when the wait for the pods' writes begins.
	Progress func(message string)
}

// Result is what Enable or Disable did.
type Result struct {
	Changes []Change `json:"changes"`
	// SetAtSource holds the variables that were not set because another controller owns the StatefulSet.
	SetAtSource *SetAtSource `json:"setAtSource,omitempty"`
	Notes       []string     `json:"notes,omitempty"`
}

// SetAtSource is what to configure in the object that owns a StatefulSet.
type SetAtSource struct {
	// Owner is KIND/NAME.
	Owner     string          `json:"owner"`
	Variables []corev1.EnvVar `json:"variables"`

	// source is where to set them, which may be a resource that the owner is made from.
	source string
}

// Describe implements output.Result.
func (r *Result) Describe(page *output.Page) {
	for _, change := range r.Changes {
		page.Linef("%s/%s %s", strings.ToLower(change.Kind), change.Name, change.Action)
	}
	if r.SetAtSource != nil {
		page.Gap()
		page.Linef("%s owns the StatefulSet and would undo an edit. Set these variables in %s:", r.SetAtSource.Owner, r.SetAtSource.source)
		for _, variable := range r.SetAtSource.Variables {
			page.Linef("  %s=%s", variable.Name, variable.Value)
		}
	}
	for _, note := range r.Notes {
		page.Gap()
		page.Linef("Note: %s.", note)
	}
}

// goal is the state that Enable wants, beside the state that it found.
type goal struct {
	have, want  grant
	set, edited *appsv1.StatefulSet
	variables   []corev1.EnvVar // those that edited is to have
	// patched is the generation of the StatefulSet whose pods were seen to be patched members, or 0.
	patched int64
	result  Result
}

// Enable brings the StatefulSet and its grant to the state that options ask
// for. If a write fails, the earlier ones are undone.
func Enable(ctx context.Context, client kubernetes.Interface, name types.NamespacedName, options Options) (*Result, error) {
	g, err := newGoal(ctx, client, name, options)
	if err != nil {
		return nil, err
	}
	patch := patchStep(client, g.set, g.edited)
	if patch.do != nil {
		patch.do = func(ctx context.Context) error { return g.writeVariables(ctx, client, options) }
		g.result.Notes = append(g.result.Notes, rolloutNote(g.set))
	}
	// The grant comes first, so that the pods of the rollout start with it.
	steps := append(grantSteps(client, g.have, g.want), patch)
	g.result.Changes = changes(steps)
	return &g.result, perform(ctx, steps)
}

// writeVariables patches the StatefulSet as it is by now.
func (g *goal) writeVariables(ctx context.Context, client kubernetes.Interface, options Options) error {
	return untilNoConflict(func() error {
		set, err := client.AppsV1().StatefulSets(g.set.Namespace).Get(ctx, g.set.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		g.set = set
		if err := g.chooseVariables(ctx, client, options); err != nil {
			return err
		}
		return perform(ctx, []step{patchStep(client, g.set, g.edited)})
	})
}

func newGoal(ctx context.Context, client kubernetes.Interface, name types.NamespacedName, options Options) (*goal, error) {
	set, err := client.AppsV1().StatefulSets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	g := &goal{set: set}
	if err := g.chooseVariables(ctx, client, options); err != nil {
		return nil, err
	}
	if g.have, err = readGrant(ctx, client, set.Namespace, set.Name); err != nil {
		return nil, err
	}
	w := workload.OfStatefulSet(set)
	// Once our Role gives Leases, the authorizer cannot say whether they were lacking.
	leases := g.have.givesLeases()
	if !leases {
		allowed, err := access.Allowed(ctx, client, w, access.UseLeases(w))
		if err != nil {
			return nil, err
		}
		leases = !allowed
	}
	g.want = newGrant(w, leases)

	if access.ServiceAccount(w) == "default" {
		g.result.Notes = append(g.result.Notes, "the pods run as ServiceAccount default, so every other pod that does gets these permissions too")
	}
	if spec := &set.Spec.Template.Spec; !hasEntry(spec, compat.EnvControllerOrdinal) && argoContainer(spec, "") == nil {
		g.result.Notes = append(g.result.Notes, fmt.Sprintf("no container sets %s, so the pods are not in Knative's StatefulSet mode, and do not use these permissions", compat.EnvControllerOrdinal))
	}
	return g, nil
}

func (g *goal) chooseVariables(ctx context.Context, client kubernetes.Interface, options Options) error {
	settings := podtemplate.Settings{Failover: options.Failover, Container: options.Container}
	argo := argoContainer(&g.set.Spec.Template.Spec, options.Container)
	if argo != nil {
		settings.ArgoCD, settings.Container = true, argo.Name
	}
	if options.DeclareCount {
		replicas := workload.OfStatefulSet(g.set).Replicas
		if replicas == 0 {
			return fmt.Errorf("StatefulSet %s has 0 replicas, which is no count to declare: scale it up first", g.set.Name)
		}
		settings.ReplicaCount = int32(replicas)
		if argo != nil && workload.EntryIndex(argo, compat.ArgoShardVariable) >= 0 {
			return fmt.Errorf("container %s sets %s, so other workloads may run the other shards: set %s yourself, to the number of shards in all of them",
				argo.Name, compat.ArgoShardVariable, compat.ArgoReplicasVariable)
		}
	}
	var err error
	if g.edited, err = withVariables(g.set, settings); err != nil {
		return err
	}
	g.variables = settings.Variables()

	// Once failover is on, a second run must succeed even in the rollout that the first began.
	turnsOn := options.Failover && !slices.Equal(withFailover(&g.set.Spec.Template.Spec), withFailover(&g.edited.Spec.Template.Spec))
	if turnsOn && g.patched != g.set.Generation {
		if err := requirePatched(ctx, client, g.set, options.Progress); err != nil {
			return fmt.Errorf("not turning failover on: %w", err)
		}
		g.patched = g.set.Generation
	}
	if owner := metav1.GetControllerOf(g.set); owner != nil {
		if len(g.variables) > 0 {
			g.result.SetAtSource = &SetAtSource{Owner: owner.Kind + "/" + owner.Name, Variables: g.variables, source: workload.Source(g.set)}
		}
		g.edited, g.variables = g.set, nil
	}
	return nil
}

// argoContainer returns the container to change, if that is Argo CD's controller.
func argoContainer(spec *corev1.PodSpec, name string) *corev1.Container {
	if name == "" && hasEntry(spec, compat.EnvControllerOrdinal) {
		return nil
	}
	found := workload.Containers(spec, func(c corev1.Container) bool { return workload.IsArgoCD(c) && (name == "" || c.Name == name) })
	return workload.Container(spec, cmp.Or(found...))
}

func rolloutNote(set *appsv1.StatefulSet) string {
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return "the pod template changed, and the update strategy is OnDelete: each pod gets the change when you delete it"
	}
	return fmt.Sprintf("the pod template changed, so the pods restart: kubectl rollout status statefulset/%s -n %s", set.Name, set.Namespace)
}

func hasEntry(spec *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool { return workload.EntryIndex(&c, name) >= 0 })
}

// withFailover returns the names of the containers that turn failover on with a literal value.
func withFailover(spec *corev1.PodSpec) []string {
	return workload.Containers(spec, func(c corev1.Container) bool {
		options, _ := compat.ParseOptions(func(name string) (string, bool) {
			if i := workload.EntryIndex(&c, name); i >= 0 {
				return c.Env[i].Value, true
			}
			return "", false
		})
		return options.Failover
	})
}
