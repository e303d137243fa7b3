package rig

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Change is an edit of a StatefulSet.
type Change = func(*appsv1.StatefulSet)

// FieldVar is a variable that holds a field of the pod.
func FieldVar(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

// SetVar makes v the container's last variable, in place of any other of its name.
func SetVar(set *appsv1.StatefulSet, v corev1.EnvVar) {
	container := &set.Spec.Template.Spec.Containers[0]
	container.Env = append(slices.DeleteFunc(container.Env, func(old corev1.EnvVar) bool { return old.Name == v.Name }), v)
}

// WithVar sets a variable.
func WithVar(name, value string) Change {
	return func(set *appsv1.StatefulSet) { SetVar(set, corev1.EnvVar{Name: name, Value: value}) }
}

// WithReplicas scales.
func WithReplicas(replicas int) Change {
	return func(set *appsv1.StatefulSet) { set.Spec.Replicas = new(int32(replicas)) }
}

// WithPartition keeps a rollout to the pods from that ordinal up.
func WithPartition(partition int32) Change {
	return func(set *appsv1.StatefulSet) { set.Spec.UpdateStrategy.RollingUpdate.Partition = &partition }
}

// WithStart sets the lowest ordinal.
func WithStart(start int32) Change {
	return func(set *appsv1.StatefulSet) { set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: start} }
}

// WithGracePeriod sets the time from SIGTERM to SIGKILL.
func WithGracePeriod(seconds int64) Change {
	return func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.TerminationGracePeriodSeconds = &seconds }
}

// WithMinReadySeconds slows a rollout down.
func WithMinReadySeconds(seconds int32) Change {
	return func(set *appsv1.StatefulSet) { set.Spec.MinReadySeconds = seconds }
}

// OnDelete gives the new template only to pods that are deleted.
func OnDelete(set *appsv1.StatefulSet) {
	set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
}

// OrderedReady starts and stops one pod at a time.
func OrderedReady(set *appsv1.StatefulSet) {
	set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
}

// Restarted is the change that `kubectl rollout restart` makes.
func Restarted(set *appsv1.StatefulSet) {
	metav1.SetMetaDataAnnotation(&set.Spec.Template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339Nano))
}
