package knative

import (
	"context"
	"os"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/network"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/injected/member"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// Election is what everyshard reads of a ComponentConfig.
type Election struct {
	component string
	buckets   int
	timings   ordinal.Timings
}

// NewElection takes the fields of a ComponentConfig.
func NewElection(component string, buckets uint32, leaseDuration, renewDeadline, retryPeriod time.Duration) Election {
	return Election{component, int(buckets), ordinal.Timings{
		LeaseDuration: ordinal.Duration(leaseDuration), RenewDeadline: ordinal.Duration(renewDeadline), RetryPeriod: ordinal.Duration(retryPeriod),
	}}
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
		return stock(ctx, client, cc)
	}
	for _, problem := range malformed {
		firstTime(problem)
		logger.Errorf("everyshard: %v; until then this pod runs only its own bucket", problem)
	}

	if err := checkBuckets(election.buckets); err != nil {
		logger.Errorf("everyshard: %v", err)
		return attach(withStatefulSetElectorBuilder(ctx, cc, emptyBucket(pod.Pod)), settings{refusal: err}, hasLeaderElection)
	}

	// Operators look for stock's line. Stock is not called for it, since it would
	// ask for a bucket as a direct caller does, and draw that caller's warning.
	logger.Info("Running with StatefulSet leader election")
	static, _ := staticBucket(pod, election.buckets, options.Replicas)
	ctx = withStatefulSetElectorBuilder(ctx, cc, static)
	if clientset, typed := client.(*kubernetes.Clientset); client == nil || typed && clientset == nil {
		logger.Warnf("everyshard: StatefulSet mode with no Kubernetes client, so this pod holds only %q", static.Name())
		return ctx
	}

	prefix, suffix := pod.NameParts(system.Namespace(), network.GetClusterDomainName())
	return attach(ctx, settings{Config: member.Config{
		Client:    client,
		Logger:    linesTo(logger),
		Namespace: system.Namespace(),
		Fleet:     ordinal.FleetID{StatefulSet: pod.StatefulSet, Component: election.component, Group: options.Group},
		Pod: ordinal.Config{
			Pod:           pod.Pod,
			Ordinal:       pod.Ordinal,
			Timings:       usableTimings(logger, election.timings, options.AbsenceGrace),
			Wants:         ordinal.Names{Prefix: prefix, Suffix: suffix, Buckets: election.buckets},
			Declared:      options.Replicas,
			Failover:      options.Failover,
			Misconfigured: len(malformed) > 0,
		},
	}}, hasLeaderElection)
}

// usableTimings falls back to Knative's defaults, because stock StatefulSet mode
// ignores these settings and so has never refused a bad one.
func usableTimings(logger *zap.SugaredLogger, given ordinal.Timings, grace time.Duration) ordinal.Timings {
	unset := given == ordinal.Timings{}
	given.AbsenceGrace = ordinal.Duration(grace)
	err := given.Validate()
	if err == nil {
		return given
	}
	defaults := ordinal.Timings{
		LeaseDuration: ordinal.Duration(60 * time.Second),
		RenewDeadline: ordinal.Duration(40 * time.Second),
		RetryPeriod:   ordinal.Duration(10 * time.Second),
		AbsenceGrace:  given.AbsenceGrace,
	}
	if !unset {
		logger.Errorf("everyshard: %v; using %s, %s and %s until the leader election config is corrected",
			err, defaults.RetryPeriod, defaults.RenewDeadline, defaults.LeaseDuration)
	}
	return defaults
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
