package knative

import (
	"context"
	"os"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// Election is what everyshard reads of a ComponentConfig.
type Election struct {
	component string
	buckets   int

	leaseDuration, renewDeadline, retryPeriod time.Duration

	leaseName func(uint32) string
	identity  string
	prefixes  map[string]string
}

// NewElection takes the fields of a ComponentConfig, in their order.
func NewElection(
	component string, buckets uint32, leaseDuration, renewDeadline, retryPeriod time.Duration,
	leaseName func(uint32) string, identity string, leaseNamesPrefixMapping map[string]string,
) Election {
	return Election{component, int(buckets), leaseDuration, renewDeadline, retryPeriod, leaseName, identity, leaseNamesPrefixMapping}
}

// Install is WithDynamicLeaderElectorBuilder, and stock the unpatched one. It always
// leaves one of stock's builders on the context, since BuildElector gives every key
// to a context with any other. It starts nothing.
func Install[ComponentConfig any](
	ctx context.Context, client kubernetes.Interface, cc ComponentConfig, election Election,
	stock func(context.Context, kubernetes.Interface, ComponentConfig) context.Context,
	withStatefulSetElectorBuilder func(context.Context, ComponentConfig, reconciler.Bucket) context.Context,
	hasLeaderElection func(context.Context) bool,
) context.Context {
	options, malformed := compat.ParseOptions(os.LookupEnv)
	if options.Disable {
		return stock(ctx, client, cc)
	}
	logger := logging.FromContext(ctx)

	pod, err := compat.ParseStateful(os.LookupEnv)
	if err == nil && election.buckets < 1 {
		err = checkBuckets(election.buckets)
	}
	if err != nil {
		firstTime(err)
		logLeaseMode(logger, err)
		ctx = stock(ctx, client, cc)
		ctx = attach(ctx, leaseMode(client, logger, election, options.Group), hasLeaderElection)
		return ctx
	}
	for _, problem := range malformed {
		firstTime(problem)
		logger.Errorf("everyshard: %v; until then this pod runs only its own bucket", problem)
	}

	if err := checkBuckets(election.buckets); err != nil {
		logger.Errorf("everyshard: %v", err)
		return attach(withStatefulSetElectorBuilder(ctx, cc, emptyBucket(pod.Pod)), func(context.Context, impl) error { return err }, hasLeaderElection)
	}

	// Operators look for stock's line. Stock is not called for it, since it would
	// ask for a bucket as a direct caller does, and draw that caller's warning.
	logger.Info("Running with StatefulSet leader election")
	static, _ := staticBucket(pod, election.buckets, options.Replicas)
	ctx = withStatefulSetElectorBuilder(ctx, cc, static)
	if isNil(client) {
		logger.Warnf("everyshard: StatefulSet mode with no Kubernetes client, so this pod holds only %q", static.Name())
		return ctx
	}

	return attach(ctx, statefulSetMode(client, logger, election, pod, options, len(malformed) > 0), hasLeaderElection)
}

func isNil(client kubernetes.Interface) bool {
	clientset, typed := client.(*kubernetes.Clientset)
	return client == nil || typed && clientset == nil
}

func linesTo(logger *zap.SugaredLogger) report.Logger {
	const prefix = "everyshard: "
	// The caller worth naming is the one that chose the line.
	plain := logger.Desugar().WithOptions(zap.AddCallerSkip(1))
	return report.Logger{
		Info:  func(line string) { plain.Info(prefix + line) },
		Warn:  func(line string) { plain.Warn(prefix + line) },
		Error: func(line string) { plain.Error(prefix + line) },
	}
}
