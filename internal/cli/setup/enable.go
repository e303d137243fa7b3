// Package setup gives the pods of a StatefulSet or a Deployment the permissions and
// variables that everyshard can use, and takes them back.
//
// It compares and writes only what it owns: a Role, a RoleBinding, its variables
// and one annotation. What the server defaults or drops elsewhere in the
// workload never causes a write. If a write fails, the earlier ones are undone.
//
// The Role is everyshard-NAME, or everyshard-deployment.NAME. One of that name that everyshard did not make is refused.
// Verbs that come from another workload's Role of ours count as lacking, so that to disable that workload takes nothing from this one.
package setup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/access"
	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/snapshot/read"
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
	// SetAtSource holds the variables that were not set because another controller owns the workload.
	SetAtSource *SetAtSource `json:"setAtSource,omitempty"`
	Notes       []string     `json:"notes,omitempty"`
}

// SetAtSource is what to configure in the object that owns a workload.
type SetAtSource struct {
	// Owner is KIND/NAME.
	Owner     string          `json:"owner"`
	Variables []corev1.EnvVar `json:"variables"`

	// source is where to set them, which may be a resource that the owner is made from.
	source string
	owned  workload.Kind
}

// Describe implements output.Result.
func (r *Result) Describe(page *output.Page) {
	for _, change := range r.Changes {
		page.Linef("%s/%s %s", strings.ToLower(change.Kind), change.Name, change.Action)
	}
	if r.SetAtSource != nil {
		page.Gap()
		page.Linef("%s owns the %s and would undo an edit. Set these variables in %s:", r.SetAtSource.Owner, r.SetAtSource.owned, r.SetAtSource.source)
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
	target
	have, want grant
	edited     *workload.Workload
	variables  []corev1.EnvVar // those that edited is to have
	// patched is the generation of the workload whose pods were seen to be patched members, or 0.
	patched int64
	result  Result
}

func (g *goal) note(format string, args ...any) {
	g.result.Notes = append(g.result.Notes, fmt.Sprintf(format, args...))
}

// Enable brings the workload and its grant to the state that options ask
// for. If a write fails, the earlier ones are undone.
func Enable(ctx context.Context, client kubernetes.Interface, ref Ref, options Options) (*Result, error) {
	g, err := newGoal(ctx, client, ref, options)
	if err != nil {
		return nil, err
	}
	edit := patchStep(client, g.Workload, g.edited)
	if edit.do != nil {
		edit.do = func(ctx context.Context) error { return g.writeVariables(ctx, client, options) }
		g.note("%s", g.rolloutNote())
	}
	// The grant comes first, so that the pods of the rollout start with it.
	steps := append(grantSteps(client, g.have, g.want), edit)
	g.result.Changes = changes(steps)
	return &g.result, perform(ctx, steps)
}

// writeVariables patches the workload as it is by now.
func (g *goal) writeVariables(ctx context.Context, client kubernetes.Interface, options Options) error {
	ref := refOf(g.Workload)
	return untilNoConflict(func() (err error) {
		if g.target, err = get(ctx, client, ref); err != nil {
			return err
		}
		if err := g.chooseVariables(ctx, client, options); err != nil {
			return err
		}
		return perform(ctx, []step{patchStep(client, g.Workload, g.edited)})
	})
}

func newGoal(ctx context.Context, client kubernetes.Interface, ref Ref, options Options) (*goal, error) {
	found, err := find(ctx, client, ref)
	if err != nil {
		return nil, err
	}
	g := &goal{target: found[0]}
	for _, other := range found[1:] {
		if other.Replicas > 0 {
			g.note("%s %s is left as it is: to enable that too, name it as %s", other.Kind, other.Name, other.Object())
		}
	}
	if err := g.chooseVariables(ctx, client, options); err != nil {
		return nil, err
	}
	if err := requireOwnNamespace(g.Workload, read.Sources(ctx, client)); err != nil {
		return nil, err
	}
	if g.have, err = readGrant(ctx, client, refOf(g.Workload)); err != nil {
		return nil, err
	}
	if g.want, err = wantedGrant(ctx, client, g.Workload, g.have); err != nil {
		return nil, err
	}

	if g.want.role == nil {
		g.note("ServiceAccount %s may use Leases already, and the pods of a Deployment need nothing else", access.ServiceAccount(g.Workload))
	} else if access.ServiceAccount(g.Workload) == "default" {
		g.note("the pods run as ServiceAccount default, so every other pod that does gets these permissions too")
	}
	if inLeaseMode(g.Workload) && g.want.givesLeases() && !g.have.givesLeases() && g.Replicas > 0 {
		g.note("a patched pod that started without these permissions runs as an unpatched one until it is restarted %s", restartCommand(g.Workload))
	}
	if g.Kind == workload.StatefulSet && inLeaseMode(g.Workload) {
		g.note("no container sets %s, so the pods are not in Knative's StatefulSet mode, and use only the permission for Leases", compat.EnvControllerOrdinal)
	}
	return g, nil
}

// requireOwnNamespace refuses a Deployment that keeps its Leases in another namespace, where a Role beside it would give nothing.
func requireOwnNamespace(w *workload.Workload, sources workload.Sources) error {
	if w.Kind != workload.Deployment {
		return nil
	}
	for _, container := range workload.Containers(&w.Template.Spec, workload.IsKnative) {
		// A value that cannot be looked up is empty, and is taken to be the usual one.
		if other := sources.Env(w.FromTemplate(container, 0)).Get(workload.SystemNamespace); other != "" && other != w.Namespace {
			return fmt.Errorf("container %s has %s=%q, so its Leases are not in the Deployment's namespace: give ServiceAccount %s the verbs %s on the Leases there, with a Role of your own",
				container, workload.SystemNamespace, other, access.ServiceAccount(w), strings.Join(access.UseLeases(w).Verbs, ", "))
		}
	}
	return nil
}

func (g *goal) chooseVariables(ctx context.Context, client kubernetes.Interface, options Options) error {
	settings := podtemplate.Settings{Failover: options.Failover, Container: options.Container}
	argo := argoContainer(g.Workload, options.Container)
	if argo != nil {
		settings.ArgoCD, settings.Container = true, argo.Name
	}
	if err := checkOptions(g.Workload, argo, options); err != nil {
		return err
	}
	if options.DeclareCount {
		settings.ReplicaCount = int32(g.Replicas)
	}
	var err error
	if g.edited, err = withVariables(g.Workload, settings); err != nil {
		return err
	}
	g.variables = settings.Variables()

	// Once failover is on, a second run must succeed even in the rollout that the first began.
	turnsOn := options.Failover && !slices.Equal(withFailover(&g.Template.Spec), withFailover(&g.edited.Template.Spec))
	if turnsOn && g.patched != g.Generation {
		if err := requirePatched(ctx, client, g.target, options.Progress); err != nil {
			return fmt.Errorf("not turning failover on: %w", err)
		}
		g.patched = g.Generation
	}
	if owner := metav1.GetControllerOf(g.ObjectMeta); owner != nil {
		if len(g.variables) > 0 {
			g.result.SetAtSource = &SetAtSource{Owner: owner.Kind + "/" + owner.Name, Variables: g.variables, source: workload.Source(g.ObjectMeta), owned: g.Kind}
		}
		g.edited, g.variables = g.Workload, nil
	}
	return nil
}

// checkOptions refuses a variable that would be wrong for the workload, or that its pods would not read. argo may be nil.
func checkOptions(w *workload.Workload, argo *corev1.Container, options Options) error {
	switch deployment := w.Kind == workload.Deployment; {
	case options.DeclareCount && argo != nil && workload.EntryIndex(argo, compat.ArgoShardVariable) >= 0:
		return fmt.Errorf("container %s sets %s, so other workloads may run the other shards: set %s yourself, to the number of shards in all of them",
			argo.Name, compat.ArgoShardVariable, compat.ArgoReplicasVariable)
	case options.DeclareCount && deployment && w.RunsArgoCD():
		return fmt.Errorf("%s has no count to declare, since under dynamic distribution Argo CD follows its replicas, and otherwise it has one shard: leave out --declare-count", w.Object())
	case options.DeclareCount && deployment:
		return fmt.Errorf("%s has no count to declare, since in Lease mode the pods that run share the buckets: leave out --declare-count", w.Object())
	case options.DeclareCount && w.Replicas == 0:
		return fmt.Errorf("StatefulSet %s has 0 replicas, which is no count to declare: scale it up first", w.Name)
	case options.Failover && deployment && !w.RunsArgoCD():
		return fmt.Errorf("%s has no failover to turn on, since in Lease mode the other pods always take over from a dead one: leave out --failover", w.Object())
	}
	return nil
}

// argoContainer returns the container to change, if that is Argo CD's controller.
func argoContainer(w *workload.Workload, name string) *corev1.Container {
	found := w.ArgoContainers()
	if name == "" && !hasEntry(&w.Template.Spec, compat.EnvControllerOrdinal) {
		name = cmp.Or(found...)
	}
	if !slices.Contains(found, name) {
		return nil
	}
	return workload.Container(&w.Template.Spec, name)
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
