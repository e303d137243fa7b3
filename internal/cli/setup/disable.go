package setup

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
// StatefulSet may be gone already. Disable can be run again after any failure.
func Disable(ctx context.Context, client kubernetes.Interface, name types.NamespacedName, options DisableOptions) (*Result, error) {
	everything := !options.DeclareCount && !options.Failover
	var variables []string
	if options.DeclareCount || everything {
		variables = append(variables, compat.EnvReplicaCount, compat.ArgoReplicasVariable)
	}
	if options.Failover || everything {
		variables = append(variables, compat.EnvFailover)
	}
	var have grant
	if everything {
		var err error
		if have, err = readGrant(ctx, client, name.Namespace, name.Name); err != nil {
			return nil, err
		}
	}

	result := &Result{}
	var restored *appsv1.StatefulSet
	err := untilNoConflict(func() error {
		set, err := client.AppsV1().StatefulSets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) && have != (grant{}) {
			return nil
		} else if err != nil {
			return err
		}
		if restored, err = withoutVariables(set, variables); err != nil {
			return err
		}
		if have.givesLeases() && len(withFailover(&restored.Spec.Template.Spec)) > 0 {
			return fmt.Errorf("StatefulSet %s sets %s, which enable did not add, and with it pods that may not use Leases reconcile nothing: remove the variable first",
				name.Name, compat.EnvFailover)
		}
		steps := []step{patchStep(client, set, restored)}
		*result = Result{Changes: changes(steps), Notes: disableNotes(set, restored, variables)}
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
		steps = append(steps, deleteStep(client.RbacV1().RoleBindings(name.Namespace), "RoleBinding", have.binding))
	}
	if have.role != nil {
		steps = append(steps, deleteStep(client.RbacV1().Roles(name.Namespace), "Role", have.role))
	}
	result.Changes = append(result.Changes, changes(steps)...)
	if have.givesLeases() && restored != nil && argoContainer(&restored.Spec.Template.Spec, "") != nil {
		result.Notes = append(result.Notes, "without RBAC permission for Leases a cluster that moves can have two owners for a moment, and the pods log errors until they are restarted")
	} else if have.givesLeases() && restored != nil {
		result.Notes = append(result.Notes, "without RBAC permission for Leases each pod reconciles only its own bucket, as an unpatched pod does: check with everyshard status that every bucket still has an owner")
	}
	if options.DryRun {
		return result, nil
	}
	if have.givesLeases() && restored != nil {
		if err := awaitFailoverOff(ctx, client, restored, options); err != nil {
			return nil, err
		}
	}
	return result, perform(ctx, steps)
}

func disableNotes(set, restored *appsv1.StatefulSet, variables []string) []string {
	var notes []string
	before, after := &set.Spec.Template.Spec, &restored.Spec.Template.Spec
	if !equality.Semantic.DeepEqual(before, after) {
		notes = append(notes, rolloutNote(set))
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
func awaitFailoverOff(ctx context.Context, client kubernetes.Interface, set *appsv1.StatefulSet, options DisableOptions) error {
	var waitingFor string
	err := wait.PollUntilContextTimeout(ctx, time.Second, options.Timeout, true, func(context.Context) (bool, error) {
		pods, err := read.Pods(ctx, client, workload.OfStatefulSet(set))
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
			grantName(set.Name), waitingFor)
	}
	return err
}
