package leaderelection

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/hash"
	stock "knative.dev/pkg/leaderelection"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/internal/injected/knative"
	_ "github.com/everyshard/everyshard/internal/injected/report/telemetry" // Sends the metrics through OpenTelemetry.
)

// NewStatefulSetBucketAndSet returns this pod's one bucket and the set that it
// belongs to. It takes no part in handoffs.
//
// The replica count is STATEFUL_REPLICA_COUNT or, without that, the StatefulSet's, which is read
// through KUBECONFIG or the in-cluster config. With a count, the set has only the names of pods
// that exist, each pod's bucket has that pod's name, and a pod outside the set gets an empty bucket.
// With none the result is Knative's, error included, so the keys of buckets that have no pod are lost.
// Either way bucket.Has(key) is true exactly when set.Owner(key.String()) is bucket.Name(), until the
// caller updates the set.
//
// When the StatefulSet calls for another set, the bucket becomes empty and the process sends itself
// SIGTERM, to be restarted. docs/knative.md says when that is, and when a key may have two owners.
// More than 1,024 buckets is an error.
func NewStatefulSetBucketAndSet(buckets int) (reconciler.Bucket, *hash.BucketSet, error) {
	return knative.NewBucketAndSet(buckets, stock.NewStatefulSetBucketAndSet)
}

// FollowWatches changes a config, so that a bucket which passes to this process waits until the
// informers have what its last owner wrote. Call it before any client is made from the config.
// Without it, each such bucket waits for half a retry period instead.
func FollowWatches(config *rest.Config) { knative.FollowWatches(config) }

// WithDynamicLeaderElectorBuilder chooses between StatefulSet mode and Lease mode as
// Knative's function of that name does, except that a pod whose ordinal is beyond
// the buckets stays in StatefulSet mode. It reads the environment and starts nothing.
func WithDynamicLeaderElectorBuilder(ctx context.Context, kc kubernetes.Interface, cc stock.ComponentConfig) context.Context {
	return knative.Install(ctx, kc, cc,
		knative.NewElection(cc.Component, cc.Buckets, cc.LeaseDuration, cc.RenewDeadline, cc.RetryPeriod, cc.LeaseName, cc.Identity, cc.LeaseNamesPrefixMapping),
		stock.WithDynamicLeaderElectorBuilder, stock.WithStatefulSetElectorBuilder, stock.HasLeaderElection)
}

// RunContext runs a controller with the given number of workers until the context
// ends. It promotes and demotes buckets as this pod gains and loses them, and at the end
// waits for the running reconciles but not for the queue. On a context that is not from
// [WithDynamicLeaderElectorBuilder], and for a reconciler that is not LeaderAware, it is impl.RunContext.
func RunContext(ctx context.Context, impl *controller.Impl, threadiness int) error {
	return knative.RunContext(ctx, impl.Name, impl.Reconciler, impl.EnqueueSlowKey, impl.WorkQueue().Len, threadiness, controller.NewSkipKey, func(r knative.Reconciler) error {
		shadow := *impl
		shadow.Reconciler = r
		return shadow.RunContext(ctx, threadiness)
	})
}

// StartAll runs the controllers with [RunContext], each at its own concurrency,
// until the context ends or one of them fails.
func StartAll(ctx context.Context, controllers ...*controller.Impl) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, impl := range controllers {
		group.Go(func() error { return RunContext(ctx, impl, impl.Concurrency) })
	}
	return group.Wait()
}
