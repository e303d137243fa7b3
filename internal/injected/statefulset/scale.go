package statefulset

import (
	"context"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/runner"
)

// followStatefulSet sends the state of the pod's StatefulSet until the context ends.
func followStatefulSet(ctx context.Context, c Config, counts chan<- machine.Event) {
	var scale scaleReader
	see := func(ctx context.Context, set *appsv1.StatefulSet) {
		runner.Send[machine.Event](ctx, counts, scale.read(set))
	}
	if c.Fleet.StatefulSet == "" {
		see(ctx, nil)
		return
	}
	runner.WatchStatefulSet(ctx, c.Client.AppsV1().StatefulSets(c.Namespace), c.Fleet.StatefulSet, c.Pod.RetryPeriod, see)
}

// scaleReader turns the states of a StatefulSet into events.
type scaleReader struct {
	// uniform is the last state whose status showed one template, while that still holds.
	uniform *appsv1.StatefulSet
}

func (r *scaleReader) read(set *appsv1.StatefulSet) ordinal.Scaled {
	if set == nil {
		return ordinal.Scaled{Unavailable: true}
	}
	if runner.OneTemplate(set) {
		r.uniform = set
	} else if r.uniform != nil && !makesTheSamePods(r.uniform, set) {
		r.uniform = nil
	}
	start, replicas := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start), int(ptr.Deref(set.Spec.Replicas, 1))
	return ordinal.Scaled{
		Range:       ordinal.Range{Start: start, End: start + replicas},
		Settled:     set.Status.ObservedGeneration >= set.Generation && int(set.Status.Replicas) <= replicas,
		OneTemplate: r.uniform != nil,
	}
}

// makesTheSamePods compares the specs as well as the revisions, since the status is behind just after
// an edit, and one edit may both scale a StatefulSet and roll it back.
func makesTheSamePods(before, after *appsv1.StatefulSet) bool {
	return before.UID == after.UID && before.Status.UpdateRevision == after.Status.UpdateRevision &&
		reflect.DeepEqual(before.Spec.Template, after.Spec.Template) && reflect.DeepEqual(before.Spec.UpdateStrategy, after.Spec.UpdateStrategy)
}
