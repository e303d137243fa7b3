package leaderelection

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/hash"
	knative "knative.dev/pkg/leaderelection"
	"knative.dev/pkg/network"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"

	"github.com/everyshard/everyshard/internal/engine"
	"github.com/everyshard/everyshard/internal/telemetry"
)

var site = engine.Site{Namespace: system.Namespace, ClusterDomain: network.GetClusterDomainName}

func init() {
	engine.NewMetrics = telemetry.New
}

// NewStatefulSetBucketAndSet returns this pod's one bucket and the set that it
// belongs to. It takes no part in handoffs.
//
// Without STATEFUL_REPLICA_COUNT the result is Knative's, error included, so the
// keys of buckets that have no pod are lost. With it, the set has only the names
// of pods that exist, each pod's bucket has that pod's name, and a pod outside the
// set gets an empty bucket. Either way bucket.Has(key) is true exactly when
// set.Owner(key.String()) is bucket.Name(), until the caller updates the set.
//
// Nothing fences a change of the count: while pods disagree on it, a key may have
// two owners. Above ten buckets the same holds beside stock pods. More than 1,024
// buckets is an error.
func NewStatefulSetBucketAndSet(buckets int) (reconciler.Bucket, *hash.BucketSet, error) {
	return engine.NewBucketAndSet(buckets, site, knative.NewStatefulSetBucketAndSet)
}

// WithDynamicLeaderElectorBuilder chooses between ordinal mode and Lease mode as
// Knative's function of that name does, except that a pod whose ordinal is beyond
// the buckets stays in ordinal mode. It reads the environment and starts nothing.
func WithDynamicLeaderElectorBuilder(ctx context.Context, kc kubernetes.Interface, cc knative.ComponentConfig) context.Context {
	return engine.Install(ctx, engine.Setup{
		Client: kc, Component: cc.Component, Buckets: int(cc.Buckets),
		LeaseDuration: cc.LeaseDuration, RenewDeadline: cc.RenewDeadline, RetryPeriod: cc.RetryPeriod,
		Site: site,
		Stock: func(ctx context.Context) context.Context {
			return knative.WithDynamicLeaderElectorBuilder(ctx, kc, cc)
		},
		WithBucket: func(ctx context.Context, b reconciler.Bucket) context.Context {
			return knative.WithStatefulSetElectorBuilder(ctx, cc, b)
		},
	})
}

// RunContext runs a controller with the given number of workers until the context
// ends. In ordinal mode it promotes and demotes buckets as this pod gains and loses
// them, and at the end waits for the running reconciles but not for the queue.
// Otherwise, and for a reconciler that is not LeaderAware, it is impl.RunContext.
func RunContext(ctx context.Context, impl *controller.Impl, threadiness int) error {
	e := engine.From(ctx)
	leaderAware, ok := impl.Reconciler.(engine.LeaderAwareReconciler)
	if e == nil || !ok {
		return impl.RunContext(ctx, threadiness)
	}
	return e.Run(ctx, engine.Controller{
		Name: impl.Name, Reconciler: leaderAware, Enqueue: impl.MaybeEnqueueBucketKey, Skip: controller.NewSkipKey,
		Work: func(ctx context.Context, guarded engine.Reconciler) error {
			// The copy shares the queue. The original keeps its reconciler, whose type others inspect.
			shadow := *impl
			shadow.Reconciler = guarded
			return shadow.RunContext(ctx, threadiness)
		},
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
