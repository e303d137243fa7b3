package argocd

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/injected/argocd/env"
	"github.com/everyshard/everyshard/internal/injected/runner"
)

// Size is what the controller's StatefulSet or Deployment says of the fleet.
type Size struct {
	Replicas int
	// Uniform means that every pod has one template, as will the next. So all are patched, as this one is.
	Uniform bool
}

// SizeOfDeployment returns a Deployment's size, unless the status is behind the spec. At zero every pod is
// on its way out, and shard 0 must not take over from the others.
func SizeOfDeployment(d *appsv1.Deployment) (Size, bool) {
	size := Size{int(ptr.Deref(d.Spec.Replicas, 1)), d.Status.UpdatedReplicas == d.Status.Replicas}
	return size, size.Replicas > 0 && d.Status.ObservedGeneration >= d.Generation
}

func sizeOfStatefulSet(set *appsv1.StatefulSet) Size {
	return Size{int(*set.Spec.Replicas), runner.OneTemplate(set)}
}

// followStatefulSet takes the StatefulSet's size, and this pod's place in it. A nil set cannot be read, so the last size stands.
func (f *follower) followStatefulSet(ctx context.Context, set *appsv1.StatefulSet) {
	first := !f.sized
	f.sized = true
	// A status that is behind the spec cannot say whether the pods are uniform, and is about to change.
	if set == nil || *set.Spec.Replicas == 0 || !first && set.Status.ObservedGeneration < set.Generation {
		return
	}
	size, declared := sizeOfStatefulSet(set), f.replica.settings.Replicas
	if !f.byStatefulSet && !size.Uniform && size.Replicas != declared && f.othersGoByVariable(ctx, size) {
		return
	}
	if size.Replicas != declared && (!f.byStatefulSet || size.Replicas != f.size.Replicas) {
		f.log.Warnf("everyshard: StatefulSet %s has %d replicas, which wins over %s=%q; set the variable to match, since unpatched pods would go by it",
			set.Name, size.Replicas, env.ReplicasVariable, f.pod.Getenv(env.ReplicasVariable))
	}
	f.byStatefulSet = true
	_, ordinal, _ := env.SplitPodName(f.pod.Hostname)
	f.cache.UpdateShard(ordinal - int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start))
	f.resize(size)
}

// othersGoByVariable reports whether the rollout under way may be the first of a patched image.
// The other pods then go by the variable, and to differ from them would give clusters two owners.
func (f *follower) othersGoByVariable(ctx context.Context, size Size) bool {
	followed, err := f.fence.hasHadShards(ctx, size.Replicas)
	return err == nil && !followed
}

func (f *follower) resize(size Size) {
	if _, err := f.cache.UpdateReplicas(size.Replicas); err != nil {
		f.log.Errorf("everyshard: the replica count stays %d: %v", f.size.Replicas, err)
		return
	}
	f.size = size
}
