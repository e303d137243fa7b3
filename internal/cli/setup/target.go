package setup

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Ref names a workload. Its Kind is workload.EitherKind where the user gave a plain name.
type Ref struct {
	Kind            workload.Kind
	Namespace, Name string
}

// Connect connects, and names the workload that a command's argument stands for.
func Connect(flags *kube.Flags, arg string) (*kube.Connection, Ref, error) {
	kind, name, err := kube.WorkloadName(arg)
	if err != nil {
		return nil, Ref{}, err
	}
	conn, err := flags.Connect()
	if err != nil {
		return nil, Ref{}, err
	}
	return conn, Ref{kind, conn.Namespace, name}, nil
}

func refOf(w *workload.Workload) Ref { return Ref{w.Kind, w.Namespace, w.Name} }

func (r Ref) as(kind workload.Kind) Ref { return Ref{kind, r.Namespace, r.Name} }

// target is a workload as it was read, with all that depends on its kind.
type target struct {
	*workload.Workload
	// isCurrent reports whether a pod is known to be made from the present template.
	isCurrent func(*corev1.Pod) bool
	// held says what keeps a new template from restarting the pods, if anything does.
	held string
}

func ofStatefulSet(set *appsv1.StatefulSet) target {
	t := target{Workload: workload.OfStatefulSet(set), isCurrent: func(pod *corev1.Pod) bool {
		return set.Status.ObservedGeneration == set.Generation && pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
	}}
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		t.held = "the update strategy is OnDelete: each pod gets the change when you delete it"
	}
	return t
}

func ofDeployment(d *appsv1.Deployment) target {
	t := target{Workload: workload.OfDeployment(d), isCurrent: func(pod *corev1.Pod) bool {
		// The status leaves out the pods that are terminating.
		return d.Status.ObservedGeneration == d.Generation && d.Status.UpdatedReplicas == d.Status.Replicas && pod.DeletionTimestamp == nil
	}}
	if d.Spec.Paused {
		t.held = fmt.Sprintf("the Deployment is paused: the pods get the change when you resume it (kubectl rollout resume %s -n %s)", t.Object(), t.Namespace)
	}
	return t
}

// get reads a workload whose kind is known.
func get(ctx context.Context, client kubernetes.Interface, ref Ref) (target, error) {
	if ref.Kind == workload.Deployment {
		d, err := client.AppsV1().Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return target{}, err
		}
		return ofDeployment(d), nil
	}
	set, err := client.AppsV1().StatefulSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return target{}, err
	}
	return ofStatefulSet(set), nil
}

// find returns the workloads that ref can mean, the likeliest first. A plain name means the StatefulSet,
// unless that is scaled to zero beside a Deployment that is not, as Argo CD's dynamic distribution leaves it.
func find(ctx context.Context, client kubernetes.Interface, ref Ref) ([]target, error) {
	if ref.Kind != workload.EitherKind {
		t, err := get(ctx, client, ref)
		if err != nil {
			return nil, err
		}
		return []target{t}, nil
	}
	set, setErr := get(ctx, client, ref.as(workload.StatefulSet))
	noSet := apierrors.IsNotFound(setErr)
	if setErr != nil && !noSet {
		return nil, setErr
	}
	switch d, err := get(ctx, client, ref.as(workload.Deployment)); {
	case !noSet && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)):
		return []target{set}, nil
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%w, and %w", setErr, err)
	case err != nil:
		return nil, err
	case noSet:
		return []target{d}, nil
	case set.Replicas == 0 && d.Replicas > 0:
		return []target{d, set}, nil
	default:
		return []target{set, d}, nil
	}
}

// patch sends a JSON patch to a workload whose kind is known.
func patch(ctx context.Context, client kubernetes.Interface, ref Ref, operations []byte) (err error) {
	options := metav1.PatchOptions{FieldManager: manager}
	if ref.Kind == workload.Deployment {
		_, err = client.AppsV1().Deployments(ref.Namespace).Patch(ctx, ref.Name, types.JSONPatchType, operations, options)
	} else {
		_, err = client.AppsV1().StatefulSets(ref.Namespace).Patch(ctx, ref.Name, types.JSONPatchType, operations, options)
	}
	return err
}

func (t target) rolloutNote() string {
	if t.held != "" {
		return "the pod template changed, and " + t.held
	}
	return fmt.Sprintf("the pod template changed, so the pods restart: kubectl rollout status %s -n %s", t.Object(), t.Namespace)
}

// restartCommand is in brackets, as status prints its fixes.
func restartCommand(w *workload.Workload) string {
	return fmt.Sprintf("(kubectl rollout restart %s -n %s)", w.Object(), w.Namespace)
}

// inLeaseMode reports whether the pods elect a leader for each bucket, if they are Knative's.
func inLeaseMode(w *workload.Workload) bool {
	return !w.RunsArgoCD() && len(workload.Containers(&w.Template.Spec, workload.IsStateful)) == 0
}
