package runner

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/utils/ptr"
)

// OneTemplate reports whether a StatefulSet's status shows that every pod has one template, as will the next.
func OneTemplate(set *appsv1.StatefulSet) bool {
	status, rolling := set.Status, set.Spec.UpdateStrategy.RollingUpdate
	onlyNew := status.CurrentRevision == status.UpdateRevision || rolling == nil || ptr.Deref(rolling.Partition, 0) == 0
	// UpdatedReplicas leaves out the pods that are terminating, but a rollout also ends the current revision.
	allUpdated := status.UpdatedReplicas == status.Replicas || status.CurrentRevision == status.UpdateRevision && status.UpdatedReplicas >= ptr.Deref(set.Spec.Replicas, 1)
	return status.ObservedGeneration >= set.Generation && onlyNew && allUpdated
}

// WatchStatefulSet calls see with each state of a StatefulSet, until the context ends.
// The state is nil after Forbidden or NotFound. After any other error, see is not called.
func WatchStatefulSet(ctx context.Context, client appsclient.StatefulSetInterface, name string, period time.Duration, see func(context.Context, *appsv1.StatefulSet)) {
	var newest *appsv1.StatefulSet
	report := func(ctx context.Context, set *appsv1.StatefulSet) {
		// The watch opens before the read, so it may replay an older spec.
		if newest == nil || newest.UID != set.UID || newest.Generation <= set.Generation {
			newest = set
			see(ctx, set)
		}
	}
	watchOnce := func(ctx context.Context) error {
		w, err := client.Watch(ctx, selectOne(name))
		if err != nil {
			return err
		}
		defer w.Stop()
		// A watch of something that does not exist is silent, so a read must tell.
		switch set, err := client.Get(ctx, name, metav1.GetOptions{}); {
		case err == nil:
			newest = nil
			report(ctx, set)
		case apierrors.IsNotFound(err):
			see(ctx, nil)
		default:
			return err
		}
		return consume(ctx, w, func(event watch.Event) {
			set, ok := event.Object.(*appsv1.StatefulSet)
			switch {
			case !ok || set.Name != name:
			case event.Type == watch.Deleted:
				see(ctx, nil)
			default:
				report(ctx, set)
			}
		})
	}

	keepWatching(ctx, period, func(ctx context.Context) error {
		err := watchOnce(ctx)
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			see(ctx, nil)
		}
		return err
	})
}
