package knative

import (
	"context"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/network"
	"knative.dev/pkg/system"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/member"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

var inStatefulSetMode = memberships[*bucket.Bucket]{byID: map[membershipID]*membership[*bucket.Bucket]{}}

// statefulSetMode gives all of a process's controllers the same buckets, which are named after pods.
func statefulSetMode(client kubernetes.Interface, logger *zap.SugaredLogger, election Election, pod compat.Stateful, options compat.Options, misconfigured bool) runner {
	prefix, suffix := pod.NameParts(system.Namespace(), network.GetClusterDomainName())
	config := member.Config{
		Client:    client,
		Logger:    linesTo(logger),
		Namespace: system.Namespace(),
		Fleet:     ordinal.FleetID{StatefulSet: pod.StatefulSet, Component: election.component, Group: options.Group},
		Pod: ordinal.Config{
			Pod:           pod.Pod,
			Ordinal:       pod.Ordinal,
			Timings:       usableTimings(logger, election, options.AbsenceGrace),
			Wants:         ordinal.Names{Prefix: prefix, Suffix: suffix, Buckets: election.buckets},
			Declared:      options.Replicas,
			Failover:      options.Failover,
			Misconfigured: misconfigured,
		},
	}
	run := func(gates *gate.Group[*bucket.Bucket]) {
		member.Run(config, gates, func(names ordinal.Names) []*bucket.Bucket { return mustSet(names.List()).Buckets() })
	}
	return func(ctx context.Context, i impl) error {
		c := &controller[*bucket.Bucket]{impl: i, logger: config.Logger, bucketOf: itself}
		return c.runIn(ctx, &inStatefulSetMode, membershipID{config.Namespace, config.Fleet, pod.Ordinal}, run)
	}
}

func itself(b *bucket.Bucket) *bucket.Bucket { return b }

// usableTimings falls back to Knative's defaults, because stock StatefulSet mode
// ignores these settings and so has never refused a bad one.
func usableTimings(logger *zap.SugaredLogger, e Election, grace time.Duration) ordinal.Timings {
	given := ordinal.Timings{
		LeaseDuration: ordinal.Duration(e.leaseDuration), RenewDeadline: ordinal.Duration(e.renewDeadline), RetryPeriod: ordinal.Duration(e.retryPeriod),
	}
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
