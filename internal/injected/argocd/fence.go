package argocd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/internal/injected/argocd/env"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/claims/codec"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/runner"
	"github.com/everyshard/everyshard/sharding"
)

const withoutFence = "Until then this pod manages its own clusters without waiting for their last owner to finish"

// fenceMode runs the state machine of package fence for an Owner.
type fenceMode struct {
	*report.Reporter[string]
	owner    *Owner
	leases   runner.Leases[claims.Lease]
	failover bool

	machine *fence.Machine
	granted machine.Grant[string]
	// saidForbidden keeps the log from repeating that Leases are forbidden, since many installs mean them to be.
	saidForbidden bool
}

func newFenceMode(o *Owner, logger report.Logger, options env.Options) *fenceMode {
	timings := timingsOf(options)
	return &fenceMode{
		owner: o, leases: runner.NewLeases(o.pod.Client, o.pod.Namespace, codec.Codec{}, timings), failover: options.Failover,
		Reporter: report.New[string](report.Config{
			Timings: timings, Output: logger, Metrics: o.metrics, Namespace: o.pod.Namespace,
			Unit: "cluster", WhileStuck: "An app's cluster is not handed over until then",
		}),
	}
}

func timingsOf(options env.Options) machine.Timings {
	lease := options.LeaseDuration
	return machine.Timings{LeaseDuration: lease, RenewDeadline: lease * 2 / 3, RetryPeriod: lease / 6}
}

// run holds the Leases that the latest assignment gives this replica, until the gates are stopping and have drained.
func (m *fenceMode) run(first fence.Assign, later <-chan machine.Event) {
	m.machine = fence.New(claims.Config{
		Timings: m.Timings, Host: m.owner.pod.Hostname, Nonce: runner.NewNonce(), Seed: rand.Uint64(), Container: m.container(), Version: label.Release,
	}, m.failover, sharding.Parts)
	loop := runner.Loop[string, claims.Lease]{Mode: m, Leases: m.leases, Gates: m.owner.gates, Patience: m.machine.DrainPatience(), Inputs: later}
	loop.Run(first)
}

// container says whose Leases this process inherits. No two running pods of a StatefulSet have
// one name, so there it takes over from the last pod of its name, and elsewhere only within its own pod.
func (m *fenceMode) container() string {
	pod := m.owner.pod
	if _, _, ok := env.SplitPodName(pod.Hostname); ok {
		// The name may be a node's, which pods with different shards can share.
		return runner.Digest(pod.Hostname + " " + pod.Getenv(env.ShardVariable))
	}
	return runner.ContainerOf(runner.OwnPod(pod.Client, m.RetryPeriod), pod.Hostname)
}

// hasHadShards reports whether any slot shows a member, past or present, that counts so many shards.
func (m *fenceMode) hasHadShards(ctx context.Context, shards int) (bool, error) {
	listed, _, err := m.leases.List(ctx, m.RenewDeadline)
	return slices.ContainsFunc(listed.Leases, func(l claims.Lease) bool {
		return l.Member != nil && l.Member.Shard != nil && l.Member.Shard.Of == shards
	}), err
}

func (m *fenceMode) Step(now time.Duration, event machine.Event) claims.Output {
	out := m.machine.Step(now, event)
	m.granted = out.Grant
	return out
}

func (m *fenceMode) Report(now time.Duration) (again time.Duration) {
	status := m.machine.Status()
	m.owner.noteGrant(m.granted)
	m.owner.noteWarming(status.Warming)
	m.owner.metrics.update(m.granted, status)
	if lapsed := m.BeginStep(now, m.granted); len(lapsed) > 0 {
		m.Lapsed("holds "+report.FormatLeases(lapsed), "starts no more work on those clusters")
	}
	// A handoff ends with its drain, since there may be no Lease to release.
	draining := sets.New(m.granted.Draining...)
	m.CountHandoffs(func(lease string) bool { return !draining.Has(lease) })
	m.Displaced(status.Displaced)
	if unowned := m.UnownedLeases(status.Unowned); len(unowned) > 0 {
		cause := "look in the pods' logs for a write that fails or for work that has not returned"
		if len(status.Memberless) > 0 {
			cause = fmt.Sprintf("no pod with Leases has the shards %v, so they are down, missing or unpatched; run everyshard status", slices.Sorted(maps.Keys(status.Memberless)))
		}
		m.Repeat(now, "unowned", m.Error, "no known owner for "+report.FormatLeases(unowned)+", so those clusters may not be managed; "+cause)
	}
	m.reportUndivided(now, status.Undivided)
	return m.WakeAt
}

var obstacles = map[fence.Obstacle]string{
	fence.NoLeases:           "this pod cannot write its Leases; grant its ServiceAccount RBAC permission for leases (everyshard enable), and leave quota for 60 more",
	fence.MemberKnowsNoParts: "a replica runs everyshard 0.2.0, which cannot split a cluster; finish the rollout",
	fence.ShardHasNoMember:   "a shard has no pod with Leases, so it is down, missing or unpatched; run everyshard status",
}

// reportUndivided logs why clusters are not split, once that has lasted longer than a start takes.
func (m *fenceMode) reportUndivided(now time.Duration, undivided map[string]fence.Obstacle) {
	if len(undivided) > 0 && m.DueElseWake(m.Since("undivided")+2*m.RetryPeriod) {
		leases := slices.Sorted(maps.Keys(undivided))
		m.Repeat(now, "undivided", m.Warn, fmt.Sprintf("%s waits for the cluster of %s, whose own shard has all its apps meanwhile: %s",
			sharding.SplitAnnotation, report.FormatLeases(leases), obstacles[undivided[leases[0]]]))
	}
}

func (m *fenceMode) ReportRequest(now time.Duration, request claims.Request, _ machine.Outcome, err error) {
	meanwhile := withoutFence
	if m.failover {
		meanwhile = "Until then this pod may manage no cluster, because EVERYSHARD_FAILOVER is on"
	}
	saidForbidden := m.saidForbidden
	if request.Verb == machine.List {
		m.saidForbidden = m.machine.NeverAllowed()
	}
	switch {
	case err == nil:
	case request.Verb == machine.Delete:
		m.Repeat(now, "delete", m.Warn, fmt.Sprintf("Lease %s/%s is of a cluster that was removed or is no longer split, and this pod cannot delete it; "+
			"grant its ServiceAccount RBAC permission to delete leases (everyshard enable). The error: %v", m.Namespace, request.Name, err))
	case request.Verb != machine.List:
		m.RequestFailed(now, request.Name, err, report.OurLeases, meanwhile)
	case m.saidForbidden && saidForbidden:
	case errors.Is(err, runner.ErrUnorderedVersions):
		m.Warn(fmt.Sprintf("%v, so this pod runs without the fence, as an unpatched one does", err))
	case m.saidForbidden:
		m.Warn(fmt.Sprintf("this pod may not use the Leases of namespace %s, so it runs without the fence; "+
			"grant its ServiceAccount RBAC permission for leases (everyshard enable). %s, and there is no failover", m.Namespace, withoutFence))
	default:
		m.Repeat(now, "list", m.Error, fmt.Sprintf("this pod cannot list the Leases of namespace %s; "+
			"check its connection to the API server, and its RBAC permission to list and watch leases. %s. The error: %v", m.Namespace, meanwhile, err))
	}
}
