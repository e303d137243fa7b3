package knative

import (
	"context"
	"os"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/internal/injected/knative/env"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// Election is what everyshard reads of a ComponentConfig.
type Election struct {
	component string
	buckets   int
	timings   machine.Timings
	leaseName func(uint32) string
	identity  string
	prefixes  map[string]string
}

// NewElection takes the fields of a ComponentConfig, in their order.
func NewElection(
	component string, buckets uint32, leaseDuration, renewDeadline, retryPeriod time.Duration,
	leaseName func(uint32) string, identity string, leaseNamesPrefixMapping map[string]string,
) Election {
	timings := machine.Timings{LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod}
	return Election{component, int(buckets), timings, leaseName, identity, leaseNamesPrefixMapping}
}

// Install is the patched WithDynamicLeaderElectorBuilder. It starts nothing. It always leaves one of
// Knative's own builders on the context, since BuildElector gives every key to a context with any other.
func Install[ComponentConfig any](
	ctx context.Context, client kubernetes.Interface, cc ComponentConfig, election Election,
	unpatched func(context.Context, kubernetes.Interface, ComponentConfig) context.Context,
	withStatefulSetElectorBuilder func(context.Context, ComponentConfig, reconciler.Bucket) context.Context,
	hasLeaderElection func(context.Context) bool,
) context.Context {
	options, malformed := env.ParseOptions(os.LookupEnv)
	if options.Disable {
		return unpatched(ctx, client, cc)
	}
	logger := logging.FromContext(ctx)

	pod, err := env.ParseStateful(os.LookupEnv)
	if err == nil && election.buckets < 1 {
		err = checkBuckets(election.buckets)
	}
	if err != nil {
		markMentioned(err)
		logLeaseMode(logger, err)
		ctx = unpatched(ctx, client, cc)
		ctx = attach(ctx, leaseMode(client, logger, election, options.Group), hasLeaderElection)
		return ctx
	}
	for _, problem := range malformed {
		markMentioned(problem)
		logger.Errorf("everyshard: %v; until then this pod runs only its own bucket", problem)
	}

	if err := checkBuckets(election.buckets); err != nil {
		logger.Errorf("everyshard: %v", err)
		return attach(withStatefulSetElectorBuilder(ctx, cc, emptyBucket(pod.Pod)), func(context.Context, impl) error { return err }, hasLeaderElection)
	}

	// Operators look for this line of Knative's. The unpatched function is not called to log it,
	// since that would ask for a bucket as a direct caller does, and so might restart the process.
	logger.Info("Running with StatefulSet leader election")
	static, _ := staticBucket(pod, election.buckets, declaredDivision(election.buckets, options.Replicas))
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
	// Skipping these closures makes the log name the code that chose the line.
	plain := logger.Desugar().WithOptions(zap.AddCallerSkip(1))
	return report.Logger{
		Info:  func(line string) { plain.Info(prefix + line) },
		Warn:  func(line string) { plain.Warn(prefix + line) },
		Error: func(line string) { plain.Error(prefix + line) },
	}
}
