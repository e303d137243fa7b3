package member

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// followStatefulSet sends the state of the pod's StatefulSet until the context
// ends. Only Forbidden and NotFound make it unavailable: on any other error it
// says nothing, and the last answer stands.
func followStatefulSet(ctx context.Context, c Config, counts chan<- ordinal.Scaled) {
	client, name := c.Client.AppsV1().StatefulSets(c.Namespace), c.Fleet.StatefulSet
	unavailable := ordinal.Scaled{Unavailable: true}
	if name == "" {
		send(ctx, counts, unavailable)
		return
	}

	var newest *appsv1.StatefulSet
	report := func(ctx context.Context, set *appsv1.StatefulSet) {
		// The watch opens before the read, so it may replay an older spec.
		if newest == nil || newest.UID != set.UID || newest.Generation <= set.Generation {
			newest = set
			send(ctx, counts, scaleOf(set))
		}
	}
	watchOnce := func(ctx context.Context) error {
		w, err := client.Watch(ctx, watchOptions(name))
		if err != nil {
			return err
		}
		defer w.Stop()
		// A watch of something that does not exist is silent, so ask.
		switch set, err := client.Get(ctx, name, metav1.GetOptions{}); {
		case err == nil:
			newest = nil
			report(ctx, set)
		case apierrors.IsNotFound(err):
			send(ctx, counts, unavailable)
		default:
			return err
		}
		return consume(ctx, w, func(event watch.Event) {
			set, ok := event.Object.(*appsv1.StatefulSet)
			switch {
			case !ok || set.Name != name:
			case event.Type == watch.Deleted:
				send(ctx, counts, unavailable)
			default:
				report(ctx, set)
			}
		})
	}

	keepWatching(ctx, time.Duration(c.Pod.Timings.RetryPeriod), func(ctx context.Context) error {
		err := watchOnce(ctx)
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			send(ctx, counts, unavailable)
		}
		return err
	})
}

func scaleOf(set *appsv1.StatefulSet) ordinal.Scaled {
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
