package member

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// followStatefulSet sends the state of the pod's StatefulSet until the context ends.
func followStatefulSet(ctx context.Context, c Config, counts chan<- ordinal.Scaled) {
	if c.Fleet.StatefulSet == "" {
		send(ctx, counts, scaleOf(nil))
		return
	}
	WatchStatefulSet(ctx, c.Client.AppsV1().StatefulSets(c.Namespace), c.Fleet.StatefulSet, time.Duration(c.Pod.Timings.RetryPeriod),
		func(ctx context.Context, set *appsv1.StatefulSet) { send(ctx, counts, scaleOf(set)) })
}

func scaleOf(set *appsv1.StatefulSet) ordinal.Scaled {
	if set == nil {
		return ordinal.Scaled{Unavailable: true}
	}
	start, replicas := 0, 1
	if set.Spec.Ordinals != nil {
		start = int(set.Spec.Ordinals.Start)
	}
	if set.Spec.Replicas != nil {
		replicas = int(*set.Spec.Replicas)
	}
	return ordinal.Scaled{
		Range:   ordinal.Range{Start: start, End: start + replicas},
		Settled: set.Status.ObservedGeneration >= set.Generation && int(set.Status.Replicas) <= replicas,
	}
}
