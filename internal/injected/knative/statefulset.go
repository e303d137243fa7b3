package knative

import (
	"context"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/network"
	"knative.dev/pkg/system"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/knative/env"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/statefulset"
)

var inStatefulSetMode = memberships[*bucket.Bucket]{byID: map[membershipID]*membership[*bucket.Bucket]{}}

// statefulSetMode gives all of a process's controllers the same buckets, which are named after pods.
func statefulSetMode(client kubernetes.Interface, logger *zap.SugaredLogger, election Election, pod env.Stateful, options env.Options, misconfigured bool) runMode {
	prefix, suffix := pod.NameParts(system.Namespace(), network.GetClusterDomainName())
	config := statefulset.Config{
		Client:    client,
		Logger:    linesTo(logger),
		Namespace: system.Namespace(),
		Fleet:     ordinal.FleetID{StatefulSet: pod.StatefulSet, Component: election.component, Group: options.Group},
		Pod: ordinal.Config{
			Pod:           pod.Pod,
			Ordinal:       pod.Ordinal,
			Timings:       usableTimings(logger, election.timings, options.AbsenceGrace),
			AbsenceGrace:  options.AbsenceGrace,
			Wants:         ordinal.Names{Prefix: prefix, Suffix: suffix, Buckets: election.buckets},
			Declared:      options.Replicas,
			Failover:      options.Failover,
			Misconfigured: misconfigured,
		},
	}
	run := func(gates *gate.Group[*bucket.Bucket]) {
		statefulset.Run(config, gates, func(names ordinal.Names) []*bucket.Bucket { return mustSet(names.List()).Buckets() })
	}
	return func(ctx context.Context, i impl) error {
		c := &controller[*bucket.Bucket]{impl: i, logger: config.Logger, bucketOf: itself}
		return c.runIn(ctx, &inStatefulSetMode, membershipID{config.Namespace, report.Fleet(config.Fleet), pod.Ordinal}, run)
	}
}

func itself(b *bucket.Bucket) *bucket.Bucket { return b }

// usableTimings falls back to Knative's defaults, because an unpatched StatefulSet ignores
// these settings and so has never refused a bad one.
func usableTimings(logger *zap.SugaredLogger, given machine.Timings, grace time.Duration) machine.Timings {
	config := ordinal.Config{Timings: given, AbsenceGrace: grace}
	err := config.StoredTimings().Validate()
	if err == nil {
		return given
	}
	defaults := machine.Timings{LeaseDuration: 60 * time.Second, RenewDeadline: 40 * time.Second, RetryPeriod: 10 * time.Second}
	if given != (machine.Timings{}) {
		logger.Errorf("everyshard: %v; using %s, %s and %s until the leader election config is corrected",
			err, defaults.RetryPeriod, defaults.RenewDeadline, defaults.LeaseDuration)
	}
	return defaults
}
