package knative

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/changeset"
	"knative.dev/pkg/system"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/internal/injected/member"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

var inLeaseMode = memberships[string]{byID: map[membershipID]*membership[string]{}}

// leaseMode gives each controller buckets of its own, which are named after their
// Leases. It returns nil where stock should elect, or should refuse the settings.
func leaseMode(client kubernetes.Interface, logger *zap.SugaredLogger, election Election, group string) runner {
	timings := leases.Timings{LeaseDuration: election.leaseDuration, RenewDeadline: election.renewDeadline, RetryPeriod: election.retryPeriod}
	host, err := os.Hostname()
	// A program that chooses its identity reads it back from the Leases.
	if election.identity != "" || err != nil || isNil(client) || !timings.Valid() || checkBuckets(election.buckets) != nil {
		return nil
	}

	config := member.LeaseConfig{
		Client: client, Logger: linesTo(logger), Fleet: ordinal.FleetID{Component: election.component, Group: group},
		Host: host, Build: changeset.Get(), Timings: timings,
	}
	// This waits for the first controller, since stock makes no request and needs no namespace before then.
	var once sync.Once
	var usable bool
	return func(ctx context.Context, i impl) error {
		once.Do(func() {
			config.Namespace = system.Namespace()
			usable = canWatchLeases(ctx, config)
		})
		if !usable {
			return i.stock(i.reconciler)
		}
		set := mustSet(election.leaseNames(i.name))
		names := set.Names()
		c := &controller[string]{impl: i, logger: config.Logger, units: names, bucketOf: func(name string) *bucket.Bucket {
			b, _ := slices.BinarySearch(names, name)
			return set.Bucket(b)
		}}
		return c.runIn(ctx, &inLeaseMode, membershipID{namespace: config.Namespace, fleet: config.Fleet}, func(gates *gate.Group[string]) { member.RunLeases(config, gates) })
	}
}

func canWatchLeases(ctx context.Context, config member.LeaseConfig) bool {
	err := config.CanWatchLeases(ctx)
	if err != nil && ctx.Err() == nil {
		fix := "check its connection to the API server"
		if apierrors.IsForbidden(err) {
			fix = "grant its ServiceAccount RBAC permission to list and watch leases"
		}
		config.Logger.Warn(fmt.Sprintf("this pod cannot follow the Leases of namespace %s, so it elects leaders as an unpatched pod does, and buckets are not balanced; "+
			"%s, and restart it. The error: %v", config.Namespace, fix, err))
	}
	return err == nil
}

// leaseNames returns the names that stock gives the Leases of the controller with that work queue.
func (e Election) leaseNames(queue string) []string {
	prefix := e.component + "." + queue
	prefix = strings.ToLower(cmp.Or(e.prefixes[prefix], prefix))
	names := make([]string, e.buckets)
	for i := range names {
		if e.leaseName != nil {
			names[i] = e.leaseName(uint32(i))
		} else {
			names[i] = fmt.Sprintf("%s.%02d-of-%02d", prefix, i, e.buckets)
		}
	}
	return names
}
