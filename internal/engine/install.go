package engine

import (
	"context"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/protocol"
)

// Setup is what WithDynamicLeaderElectorBuilder was given, and the stock
// functions that this package cannot import.
type Setup struct {
	Client    kubernetes.Interface
	Component string
	Buckets   int

	LeaseDuration, RenewDeadline, RetryPeriod time.Duration

	Site Site
	// Stock is the unpatched WithDynamicLeaderElectorBuilder.
	Stock func(context.Context) context.Context
	// WithBucket is WithStatefulSetElectorBuilder.
	WithBucket func(context.Context, reconciler.Bucket) context.Context
	// SameBuilder, if set, reports whether two contexts hold the same stock builder.
	SameBuilder func(a, b context.Context) bool
}

// Engine is a pod's settings in ordinal mode. It starts nothing until [Engine.Run].
type Engine struct {
	client    kubernetes.Interface
	logger    *zap.SugaredLogger
	namespace string
	fleet     protocol.Fleet
	config    protocol.Config
	// refusal, if set, is why no controller may run.
	refusal error
	// overridden reports whether a context has been given another builder since.
	overridden func(context.Context) bool
}

type engineKey struct{}

// From returns the engine that [Install] put on the context. It returns nil if
// there is none, or if the program has since chosen a builder of its own.
func From(ctx context.Context) *Engine {
	e, _ := ctx.Value(engineKey{}).(*Engine)
	if e == nil || e.overridden(ctx) {
		return nil
	}
	return e
}

// attach returns a context that has the engine beside the builder already there.
func (e *Engine) attach(ctx context.Context, setup Setup) context.Context {
	e.overridden = func(later context.Context) bool { return setup.SameBuilder != nil && !setup.SameBuilder(ctx, later) }
	return context.WithValue(ctx, engineKey{}, e)
}

// Install is WithDynamicLeaderElectorBuilder. It always leaves one of stock's
// builders on the context, since BuildElector gives every key to a context with
// any other, and in ordinal mode it adds an engine.
func Install(ctx context.Context, setup Setup) context.Context {
	options, malformed := compat.ParseOptions(os.LookupEnv)
	if options.Disable {
		return setup.Stock(ctx)
	}
	logger := logging.FromContext(ctx)
	if From(ctx) != nil {
		ctx = context.WithValue(ctx, engineKey{}, (*Engine)(nil))
	}

	pod, err := compat.ParseStateful(os.LookupEnv)
	if err == nil && setup.Buckets < 1 {
		err = checkBuckets(setup.Buckets)
	}
	if err != nil {
		firstTime(err)
		logLeaseMode(logger, err)
		return setup.Stock(ctx)
	}
	for _, problem := range malformed {
		firstTime(problem)
		logger.Errorf("everyshard: %v; until then this pod borrows no bucket", problem)
	}

	e := &Engine{client: setup.Client, logger: logger}
	if e.refusal = checkBuckets(setup.Buckets); e.refusal != nil {
		logger.Errorf("everyshard: %v", e.refusal)
		return e.attach(setup.WithBucket(ctx, emptyBucket(pod.Pod)), setup)
	}

	if pod.Ordinal < setup.Buckets {
		// Stock agrees on the mode here, and operators look for its log line.
		ctx = setup.Stock(ctx)
	}
	static, _, err := staticBucket(pod, setup.Buckets, options.Replicas, setup.Site)
	if err != nil {
		e.refusal, static = err, emptyBucket(pod.Pod)
	}
	ctx = setup.WithBucket(ctx, static)
	if clientset, typed := setup.Client.(*kubernetes.Clientset); setup.Client == nil || typed && clientset == nil {
		logger.Warnf("everyshard: ordinal mode with no Kubernetes client, so this pod holds only %q", static.Name())
		return ctx
	}

	e.namespace = setup.Site.Namespace()
	e.fleet = protocol.Fleet{StatefulSet: pod.StatefulSet, Component: setup.Component, Group: options.Group}
	prefix, suffix := pod.NameParts(e.namespace, setup.Site.ClusterDomain())
	e.config = protocol.Config{
		Pod:           pod.Pod,
		Ordinal:       pod.Ordinal,
		Timings:       timings(logger, setup, options.AbsenceGrace),
		Wants:         protocol.Names{Prefix: prefix, Suffix: suffix, Buckets: setup.Buckets},
		Declared:      options.Replicas,
		Failover:      options.Failover,
		Misconfigured: len(malformed) > 0,
	}
	return e.attach(ctx, setup)
}

// timings falls back to Knative's defaults, because stock ordinal mode ignores
// these settings and so has never refused a bad one.
func timings(logger *zap.SugaredLogger, setup Setup, grace time.Duration) protocol.Timings {
	given := protocol.Timings{
		LeaseDuration: protocol.Duration(setup.LeaseDuration),
		RenewDeadline: protocol.Duration(setup.RenewDeadline),
		RetryPeriod:   protocol.Duration(setup.RetryPeriod),
		AbsenceGrace:  protocol.Duration(grace),
	}
	err := given.Validate()
	if err == nil {
		return given
	}
	defaults := protocol.Timings{
		LeaseDuration: protocol.Duration(60 * time.Second),
		RenewDeadline: protocol.Duration(40 * time.Second),
		RetryPeriod:   protocol.Duration(10 * time.Second),
		AbsenceGrace:  given.AbsenceGrace,
	}
	if given != (protocol.Timings{AbsenceGrace: given.AbsenceGrace}) {
		logger.Errorf("everyshard: %v; using %s, %s and %s until the leader election config is corrected",
			err, defaults.RetryPeriod, defaults.RenewDeadline, defaults.LeaseDuration)
	}
	return defaults
}

// newMachine returns the machine of a new membership, under a nonce of its own.
func (e *Engine) newMachine() *protocol.Machine {
	config := e.config
	config.Nonce, config.Seed = strconv.FormatUint(rand.Uint64(), 36), rand.Uint64()
	return protocol.New(config)
}
