package setup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/snapshot/read"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// DisableOptions narrow what Disable takes back. With neither variable chosen, it takes back everything.
type DisableOptions struct {
	DeclareCount bool
	Failover     bool
	// DryRun reports the changes without making them.
	DryRun bool
	// Timeout bounds the wait for pods to restart without failover.
	Timeout time.Duration
	// Progress is told when that wait begins.
	Progress func(message string)
}

// Disable restores the variables that Enable set, then deletes the grant. The
// workload may be gone already. Disable can be run again after any failure.
func Disable(ctx context.Context, client kubernetes.Interface, ref Ref, options DisableOptions) (*Result, error) {
	refs, err := enabledAs(ctx, client, ref, options)
	if err != nil {
		return nil, err
	}
	all := &Result{}
	for _, ref := range refs {
		result, err := disable(ctx, client, ref, options)
		if err != nil {
			return nil, err
		}
		all.Changes, all.Notes = append(all.Changes, result.Changes...), append(all.Notes, result.Notes...)
	}
	return all, nil
}

func (o DisableOptions) everything() bool { return !o.DeclareCount && !o.Failover }

// enabledAs gives a plain name each kind that Enable has left its mark on, or else the kind that Enable
// would choose. Its choice goes by the replicas, which may have changed since it ran.
func enabledAs(ctx context.Context, client kubernetes.Interface, ref Ref, options DisableOptions) ([]Ref, error) {
	if ref.Kind != workload.EitherKind {
		return []Ref{ref}, nil
	}
	found, missing := find(ctx, client, ref)
	if missing != nil && !apierrors.IsNotFound(missing) {
		return nil, missing
	}
	var refs []Ref
	for _, kind := range []workload.Kind{workload.StatefulSet, workload.Deployment} {
		marked := slices.ContainsFunc(found, func(t target) bool { return t.Kind == kind && metav1.HasAnnotation(*t.ObjectMeta, journalAnnotation) })
		if !marked && options.everything() {
			have, err := readGrant(ctx, client, ref.as(kind))
			// An account may be allowed only the one Role that it needs.
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
			marked = have != grant{}
		}
		if marked {
			refs = append(refs, ref.as(kind))
		}
	}
	switch {
	case len(refs) > 0:
		return refs, nil
	case missing != nil:
		return nil, missing
	}
	return []Ref{refOf(found[0].Workload)}, nil
}

func disable(ctx context.Context, client kubernetes.Interface, ref Ref, options DisableOptions) (*Result, error) {
	var variables []string
	if options.DeclareCount || options.everything() {
		variables = append(variables, compat.EnvReplicaCount, compat.ArgoReplicasVariable)
	}
	if options.Failover || options.everything() {
		variables = append(variables, compat.EnvFailover)
	}
	var have grant
	if options.everything() {
		var err error
		if have, err = readGrant(ctx, client, ref); err != nil {
			return nil, err
		}
	}

	result := &Result{}
	var restored *workload.Workload
	err := untilNoConflict(func() error {
		t, err := get(ctx, client, ref)
		if apierrors.IsNotFound(err) && have != (grant{}) {
			return nil
		} else if err != nil {
			return err
		}
		if restored, err = withoutVariables(t.Workload, variables); err != nil {
			return err
		}
		if have.givesLeases() && !inLeaseMode(restored) && len(withFailover(&restored.Template.Spec)) > 0 {
			return fmt.Errorf("%s %s sets %s, which enable did not add, and with it pods that may not use Leases reconcile nothing: remove the variable first",
				ref.Kind, ref.Name, compat.EnvFailover)
		}
		steps := []step{patchStep(client, t.Workload, restored)}
		*result = Result{Changes: changes(steps), Notes: disableNotes(t, restored, variables)}
		if options.DryRun {
			return nil
		}
		return perform(ctx, steps)
	})
	if err != nil {
		return nil, err
	}

	var steps []step
	if have.binding != nil {
		steps = append(steps, deleteStep(client.RbacV1().RoleBindings(ref.Namespace), "RoleBinding", have.binding))
	}
	if have.role != nil {
		steps = append(steps, deleteStep(client.RbacV1().Roles(ref.Namespace), "Role", have.role))
	}
	result.Changes = append(result.Changes, changes(steps)...)
	losesLeases := have.givesLeases() && restored != nil
	if losesLeases {
		result.Notes = append(result.Notes, withoutLeasesNote(restored))
	}
	if options.DryRun {
		return result, nil
	}
	if losesLeases && !inLeaseMode(restored) {
		if err := awaitFailoverOff(ctx, client, restored, options); err != nil {
			return nil, err
		}
	}
	return result, perform(ctx, steps)
}

func withoutLeasesNote(w *workload.Workload) string {
	switch {
	case w.RunsArgoCD():
		return "without RBAC permission for Leases a cluster that moves can have two owners for a moment, and the pods log errors until they are restarted"
	case inLeaseMode(w):
		return "without RBAC permission to list and watch Leases, a running patched pod may not take over another's buckets: restart the pods " + restartCommand(w) +
			". They then elect leaders as unpatched pods do, if a Role of yours lets them get, create and update Leases"
	}
	return "without RBAC permission for Leases each pod reconciles only its own bucket, as an unpatched pod does: check with everyshard status that every bucket still has an owner"
}

func disableNotes(t target, restored *workload.Workload, variables []string) []string {
	var notes []string
	before, after := &t.Template.Spec, &restored.Template.Spec
	if !equality.Semantic.DeepEqual(before, after) {
		notes = append(notes, t.rolloutNote())
	}
	if !slices.Equal(withFailover(before), withFailover(after)) {
		notes = append(notes, "let every pod restart without failover before you roll back to an unpatched image")
	}
	for _, name := range variables {
		if hasEntry(after, name) {
			notes = append(notes, name+" stays in the pod template, as it was set without enable")
		}
	}
	return notes
}

// awaitFailoverOff waits until no pod has failover on. Such a pod would stop
// reconciling even its home if it lost the use of Leases.
func awaitFailoverOff(ctx context.Context, client kubernetes.Interface, w *workload.Workload, options DisableOptions) error {
	var waitingFor string
	err := wait.PollUntilContextTimeout(ctx, time.Second, options.Timeout, true, func(context.Context) (bool, error) {
		pods, err := read.Pods(ctx, client, w)
		if err != nil {
			return false, err
		}
		i := slices.IndexFunc(pods, func(pod workload.Pod) bool { return len(withFailover(&pod.Spec)) > 0 })
		if i < 0 {
			return true, nil
		}
		if waitingFor == "" {
			options.Progress("Waiting for the pods to restart without failover; until then they need their Leases.")
		}
		waitingFor = pods[i].Name
		return false, nil
	})
	if wait.Interrupted(err) && waitingFor != "" {
		return fmt.Errorf("the variables are taken back, but Role %s is kept because pod %s still has failover on: finish the rollout, then run disable again",
			grantName(refOf(w)), waitingFor)
	}
	return err
}
