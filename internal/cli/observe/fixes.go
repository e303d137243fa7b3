package observe

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

const runPatched = "run a patched image (everyshard patch)"

// kubectl returns a kubectl command for an object in the fleet's namespace.
func (f *Fleet) kubectl(verb, object string, flags ...string) string {
	return strings.Join(append([]string{"kubectl", verb, object, "-n", f.Namespace}, flags...), " ")
}

// everyshard returns an everyshard command for the fleet's StatefulSet.
func (f *Fleet) everyshard(verb string, flags ...string) string {
	return strings.Join(append([]string{"everyshard", verb, f.StatefulSet, "-n", f.Namespace}, flags...), " ")
}

// object is the fleet's workload, as kubectl takes it.
func (f *Fleet) object() string {
	if f.Deployment != "" {
		return "deployment/" + f.Deployment
	}
	return "statefulset/" + f.StatefulSet
}

func (f *Fleet) restart() string { return f.kubectl("rollout restart", f.object()) }

func (f *Fleet) scale(replicas int) string {
	return f.kubectl("scale", f.object(), fmt.Sprint("--replicas=", replicas))
}

// orAtSource says what to do and gives the command for it, unless another controller would undo that.
func (*Fleet) orAtSource(object metav1.Object, what, command string) string {
	if source := workload.Source(object); source != "" {
		return fmt.Sprintf("%s in %s, which would undo an edit of %s", what, source, object.GetName())
	}
	return what + " (" + command + ")"
}

func (f *Fleet) scaleUp(object metav1.Object, replicas int) string {
	return f.orAtSource(object, "scale it up", f.scale(replicas))
}

// finishRollout says how to get every pod of set onto its present template.
func (f *Fleet) finishRollout(set *appsv1.StatefulSet) string {
	switch strategy := set.Spec.UpdateStrategy; {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return "finish the rollout: the update strategy is OnDelete, so delete each pod that has the old template"
	case strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0:
		return "finish the rollout, which a partition holds back (" +
			f.kubectl("patch", f.object(), `-p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}'`) + ")"
	}
	return "let the rollout finish (" + f.kubectl("rollout status", f.object()) + ")"
}

// setBuckets says how to change the bucket count so that the change lasts.
func (a *assessment) setBuckets(buckets int) string {
	if a.configMap == nil {
		return fmt.Sprintf("set buckets to %d and restart the pods (kubectl create configmap %s -n %s --from-literal=buckets=%[1]d && %[4]s)",
			buckets, a.configMapName, a.namespace, a.fleet.restart())
	}
	if source := workload.Source(a.configMap); source != "" {
		return fmt.Sprintf("set buckets to %d in %s, which would undo an edit of ConfigMap %s, and restart the pods", buckets, source, a.configMapName)
	}
	return fmt.Sprintf(`set buckets to %d and restart the pods (kubectl patch configmap/%s -n %s -p '{"data":{"buckets":"%[1]d"}}' && %[4]s)`,
		buckets, a.configMapName, a.namespace, a.fleet.restart())
}

// setReplicas is like setBuckets.
func (a *assessment) setReplicas(replicas int) string {
	if source := workload.Source(a.set); source != "" {
		return fmt.Sprintf("set replicas to %d in %s, which would undo an edit of the StatefulSet", replicas, source)
	}
	return fmt.Sprintf("scale to %s (%s)", counted(replicas, "replica"), a.fleet.scale(replicas))
}
