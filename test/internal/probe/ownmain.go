package probe

import (
	"context"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/hash"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/logging"
	k8sruntime "knative.dev/pkg/observability/runtime/k8s"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/test/internal/journal"
)

// Route is the sharding API of a program with its own main: Knative's, or everyshard's library.
type Route struct {
	NewStatefulSetBucketAndSet      func(int) (reconciler.Bucket, *hash.BucketSet, error)
	WithDynamicLeaderElectorBuilder func(context.Context, kubernetes.Interface, leaderelection.ComponentConfig) context.Context
	StartAll                        func(context.Context, ...*controller.Impl) error
	// FollowWatches is nil where package injection does that, or nothing does.
	FollowWatches func(*rest.Config)
}

func (p *Probe) runOwnMain(ctx context.Context) {
	restConfig := injection.ParseAndGetRESTConfigOrDie()
	if p.route.FollowWatches != nil && !p.Unfollowed {
		p.route.FollowWatches(restConfig)
	}
	ctx, startInformers := injection.EnableInjectionOrDie(ctx, restConfig)
	logger, _ := sharedmain.SetupLoggerOrDie(ctx, Component)
	ctx = logging.WithLogger(ctx, logger)
	sharedmain.SetupObservabilityOrDie(ctx, Component, logger, k8sruntime.NewProfilingServer(logger))
	config, err := sharedmain.GetLeaderElectionConfig(ctx)
	if err != nil {
		logger.Fatal(err)
	}
	startInformers()
	if component := config.GetComponentConfig(Component); p.Direct {
		ctx = p.callDirectly(ctx, component)
	} else {
		ctx = p.route.WithDynamicLeaderElectorBuilder(ctx, kubeclient.Get(ctx), component)
	}
	var controllers []*controller.Impl
	for _, construct := range p.constructors() {
		controllers = append(controllers, construct(ctx, nil))
	}
	logger.Info("Starting controllers...")
	if err := p.route.StartAll(ctx, controllers...); err != nil {
		logger.Fatal(err)
	}
}

// callDirectly reconciles the bucket from one call, and forwards by the set from a second call
// that is given the size of the first set.
func (p *Probe) callDirectly(ctx context.Context, component leaderelection.ComponentConfig) context.Context {
	bucket, first, err := p.route.NewStatefulSetBucketAndSet(int(component.Buckets))
	if err != nil {
		logging.FromContext(ctx).Fatal(err)
	}
	_, second, err := p.route.NewStatefulSetBucketAndSet(len(first.Buckets()))
	if err != nil {
		logging.FromContext(ctx).Fatal(err)
	}
	for _, key := range listKeys(ctx) {
		Emit(journal.Event{Kind: Forwarded, Work: journal.Work{Key: key.String()}, Bucket: second.Owner(key.String())})
	}
	return leaderelection.WithStatefulSetElectorBuilder(ctx, component, bucket)
}
