package draft

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

// RunPatched is the fix that everyshard itself is.
const RunPatched = "run a patched image (everyshard patch)"

// Kubectl returns a kubectl command for an object in the fleet's namespace.
func (f *Fleet) Kubectl(verb, object string, flags ...string) string {
	return strings.Join(append([]string{"kubectl", verb, object, "-n", f.Namespace}, flags...), " ")
}

// KubectlWorkload returns a kubectl command for the fleet's workload.
func (f *Fleet) KubectlWorkload(verb string, flags ...string) string {
	return f.Kubectl(verb, f.Workload.Object(), flags...)
}

// Everyshard returns an everyshard command for the fleet's workload.
func (f *Fleet) Everyshard(verb string, flags ...string) string {
	name := f.Workload.Name
	if f.Workload.Kind == workload.Deployment {
		name = f.Workload.Object()
	}
	return strings.Join(append([]string{"everyshard", verb, name, "-n", f.Namespace}, flags...), " ")
}

// Logs returns the command that prints the log of one of the fleet's pods.
func (f *Fleet) Logs(pod string) string {
	if f.Container == "" {
		return f.Kubectl("logs", "pod/"+pod, "--all-containers")
	}
	return f.Kubectl("logs", "pod/"+pod, "-c", f.Container)
}

// Restart says how to have every pod start anew. A restart in the middle of a rollout would begin that again.
func (f *Fleet) Restart() string {
	switch w := f.Workload; {
	case w.RollingOut:
		return f.FinishRollout() + ", and then look again"
	case w.Strategy.Type == appsv1.OnDeleteStatefulSetStrategyType || w.Partition() > 0:
		return "delete the pods one at a time, since the update strategy keeps a rollout from restarting them all"
	}
	return "restart the pods (" + f.KubectlWorkload("rollout restart") + ")"
}

// Scale returns the command that scales a workload.
func Scale(w *workload.Workload, replicas int) string {
	return fmt.Sprintf("kubectl scale %s -n %s --replicas=%d", w.Object(), w.Namespace, replicas)
}

// OrAtSource says what to do and gives the command for it, unless another controller would undo that.
func OrAtSource(object metav1.Object, what, command string) string {
	if source := workload.Source(object); source != "" {
		return fmt.Sprintf("%s in %s, which would undo an edit of %s", what, source, object.GetName())
	}
	return what + " (" + command + ")"
}

// ScaleUp is the fix for a workload with no replicas.
func (f *Fleet) ScaleUp(replicas int) string {
	return OrAtSource(f.Workload, "scale it up", Scale(f.Workload, replicas))
}

// GetPodsRunning is the fix for pods that do not run.
func (f *Fleet) GetPodsRunning() string {
	return "get the pods running (" + f.KubectlWorkload("describe") + ")"
}

// FinishRollout says how to get every pod onto the workload's present template.
func (f *Fleet) FinishRollout() string {
	switch {
	case f.Workload.Strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return "finish the rollout: the update strategy is OnDelete, so delete each pod that has the old template"
	case f.Workload.Partition() > 0:
		return "finish the rollout, which a partition holds back (" +
			f.KubectlWorkload("patch", `-p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}'`) + ")"
	}
	return "let the rollout finish (" + f.KubectlWorkload("rollout status") + ")"
}
