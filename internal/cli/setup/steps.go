package setup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Change is what happens to one object.
type Change struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Action is created, configured, deleted or unchanged.
	Action string `json:"action"`
}

const (
	created    = "created"
	configured = "configured"
	deleted    = "deleted"
	unchanged  = "unchanged"
)

// step is one write. do is nil if there is nothing to write; undo is nil if it is not needed.
type step struct {
	Change
	do, undo func(context.Context) error
}

// perform runs the steps in order. If one fails, it undoes those before it.
func perform(ctx context.Context, steps []step) error {
	for i, s := range steps {
		if s.do == nil {
			continue
		}
		err := s.do(ctx)
		if err == nil {
			continue
		}
		for _, done := range slices.Backward(steps[:i]) {
			if done.undo == nil {
				continue
			}
			// An interrupt is one of the failures to clean up after.
			if undoErr := done.undo(context.WithoutCancel(ctx)); undoErr != nil {
				err = errors.Join(err, fmt.Errorf("%s %s stays %s: %w", done.Kind, done.Name, done.Action, undoErr))
			}
		}
		return err
	}
	return nil
}

func changes(steps []step) []Change {
	list := make([]Change, len(steps))
	for i, s := range steps {
		list[i] = s.Change
	}
	return list
}

// resource is the part of a typed client that steps use.
type resource[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

func createStep[T metav1.Object](client resource[T], kind string, object T) step {
	return step{
		Change: Change{Kind: kind, Name: object.GetName(), Action: created},
		do: func(ctx context.Context) error {
			_, err := client.Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
			return err
		},
		undo: deleteStep(client, kind, object).do,
	}
}

func updateStep[T metav1.Object](client resource[T], kind string, before, after T) step {
	s := step{Change: Change{Kind: kind, Name: before.GetName(), Action: unchanged}}
	if equality.Semantic.DeepEqual(before, after) {
		return s
	}
	s.Action = configured
	s.do = func(ctx context.Context) error {
		written, err := client.Update(ctx, after, metav1.UpdateOptions{FieldManager: manager})
		if err == nil {
			before.SetResourceVersion(written.GetResourceVersion())
		}
		return err
	}
	s.undo = func(ctx context.Context) error {
		_, err := client.Update(ctx, before, metav1.UpdateOptions{FieldManager: manager})
		return err
	}
	return s
}

func deleteStep[T metav1.Object](client resource[T], kind string, object T) step {
	return step{
		Change: Change{Kind: kind, Name: object.GetName(), Action: deleted},
		do:     func(ctx context.Context) error { return client.Delete(ctx, object.GetName(), metav1.DeleteOptions{}) },
	}
}

// grantSteps brings the grant that exists to the one wanted, comparing only rules and subjects.
func grantSteps(client kubernetes.Interface, have, want grant) []step {
	if want.role == nil {
		return nil
	}
	roles, bindings := client.RbacV1().Roles(want.role.Namespace), client.RbacV1().RoleBindings(want.role.Namespace)
	steps := []step{createStep(roles, "Role", want.role), createStep(bindings, "RoleBinding", want.binding)}
	if have.role != nil {
		after := have.role.DeepCopy()
		after.Rules = want.role.Rules
		steps[0] = updateStep(roles, "Role", have.role, after)
	}
	if have.binding != nil {
		after := have.binding.DeepCopy()
		after.Subjects = want.binding.Subjects
		steps[1] = updateStep(bindings, "RoleBinding", have.binding, after)
	}
	return steps
}

// patchStep writes the difference between a workload as read and an edited
// copy of it. Fields that the server defaulted are equal in both, and fields
// that this client does not know are in neither, so both kinds are left alone.
// A strategic merge patch cannot address one of two variables with one name.
func patchStep(client kubernetes.Interface, before, after *workload.Workload) step {
	s := step{Change: Change{Kind: string(before.Kind), Name: before.Name, Action: unchanged}}
	if equality.Semantic.DeepEqual(before, after) {
		return s
	}
	s.Action = configured
	s.do = func(ctx context.Context) error {
		from, fromErr := marshalEditable(before)
		to, toErr := marshalEditable(after)
		operations, diffErr := jsonpatch.CreatePatch(from, to)
		// The operations address list entries by position, so any other write must be a conflict.
		operations = append(operations, jsonpatch.NewOperation("replace", "/metadata/resourceVersion", before.ResourceVersion))
		text, err := json.Marshal(operations)
		if err := errors.Join(fromErr, toErr, diffErr, err); err != nil {
			return err
		}
		return patch(ctx, client, refOf(before), text)
	}
	return s
}

// marshalEditable encodes the metadata and the template, at the paths that they have in either kind.
func marshalEditable(w *workload.Workload) ([]byte, error) {
	type spec struct {
		Template *corev1.PodTemplateSpec `json:"template"`
	}
	return json.Marshal(struct {
		Metadata *metav1.ObjectMeta `json:"metadata"`
		Spec     spec               `json:"spec"`
	}{w.ObjectMeta, spec{w.Template}})
}

// untilNoConflict repeats attempt for longer than the burst of status updates that a rollout makes.
func untilNoConflict(attempt func() error) error {
	var last error
	// RetryOnConflict returns nil for an error that wraps a timeout or a cancellation.
	_ = retry.RetryOnConflict(wait.Backoff{Steps: 8, Duration: 20 * time.Millisecond, Factor: 2, Jitter: 0.5}, func() error {
		last = attempt()
		return last
	})
	return last
}
