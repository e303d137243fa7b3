package knative

import (
	"cmp"
	"context"
	"errors"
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

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/leasemode"
	"github.com/everyshard/everyshard/internal/injected/leasename"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/runner"
)

var inLeaseMode = memberships[string]{byID: map[membershipID]*membership[string]{}}

// leaseMode gives each controller buckets of its own, which are named after their
// Leases. It returns nil where the unpatched code should elect, or should refuse the settings.
func leaseMode(client kubernetes.Interface, logger *zap.SugaredLogger, election Election, group string) runMode {
	host, err := os.Hostname()
	// A program that chooses its identity may read it back from the Leases, and ours would differ.
	if election.identity != "" || err != nil || isNil(client) || !claims.ValidTimings(election.timings) || checkBuckets(election.buckets) != nil {
		return nil
	}

	config := leasemode.Config{
		Client: client, Logger: linesTo(logger), Fleet: report.Fleet{Component: election.component, Group: group},
		Host: host, Build: changeset.Get(), Timings: election.timings, GroupOf: leasename.GroupOf, Tap: &caches.Process,
	}
	// This waits for the first controller, since an unpatched program makes no request and needs no namespace before then.
	var once sync.Once
	var usable bool
	return func(ctx context.Context, i impl) error {
		set := mustSet(election.leaseNames(i.name))
		names := set.Names()
		once.Do(func() {
			config.Namespace = system.Namespace()
			usable = canWatchLeases(ctx, config, names[0])
		})
		if !usable {
			return i.unpatched(i.reconciler)
		}
		c := &controller[string]{impl: i, logger: config.Logger, units: names, bucketOf: func(name string) *bucket.Bucket {
			b, _ := slices.BinarySearch(names, name)
			return set.Bucket(b)
		}}
		return c.runIn(ctx, &inLeaseMode, membershipID{namespace: config.Namespace, fleet: config.Fleet}, func(gates *gate.Group[string]) {
			config := config
			config.Metrics = report.NewMetrics(config.Fleet)
			leasemode.Run(config, gates)
		})
	}
}

func canWatchLeases(ctx context.Context, config leasemode.Config, lease string) bool {
	err := config.Leases().CheckAccess(ctx, lease)
	if err != nil && ctx.Err() == nil {
		fix := "check its connection to the API server, and restart it"
		if apierrors.IsForbidden(err) {
			fix = "grant its ServiceAccount RBAC permission to get, list, watch, create and update leases (everyshard enable), and restart it"
		} else if errors.Is(err, runner.ErrUnorderedVersions) {
			fix = "set EVERYSHARD_DISABLE=true on this cluster"
		}
		config.Logger.Warn(fmt.Sprintf("this pod cannot follow the Leases of namespace %s, so it elects leaders as an unpatched pod does, and buckets are not balanced; "+
			"%s. The error: %v", config.Namespace, fix, err))
	}
	return err == nil
}

// leaseNames returns the names that Knative gives the Leases of the controller with that work queue.
func (e Election) leaseNames(queue string) []string {
	prefix := e.component + "." + queue
	prefix = strings.ToLower(cmp.Or(e.prefixes[prefix], prefix))
	names := make([]string, e.buckets)
	for i := range names {
		if e.leaseName != nil {
			names[i] = e.leaseName(uint32(i))
		} else {
			names[i] = leasename.Of(claims.GroupID{Family: prefix + ".", Size: e.buckets}, i)
		}
	}
	return names
}
