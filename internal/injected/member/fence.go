package member

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// FenceConfig describes a process behind a fence.
type FenceConfig struct {
	Client    kubernetes.Interface
	Logger    report.Logger
	Observer  report.FenceObserver
	Namespace string
	Host      string
	// Name is set if no two running pods can have it, as in a StatefulSet. A process then
	// takes over from the last one of that name, and otherwise from the last in its own pod.
	Name     string
	Timings  leases.Timings
	Failover bool
}

// RunFence holds the Leases that the latest assignment gives this process, until the gates
// are stopping and have drained.
func RunFence(c FenceConfig, gates *gate.Group[string], first leases.Assign, later <-chan leases.Event) {
	container := digest(c.Name)
	if c.Name == "" {
		container = containerOf(OwnPod(c.Client, c.Timings.RetryPeriod), c.Host)
	}
	fence := leases.NewFence(leases.Config{Timings: c.Timings, Host: c.Host, Nonce: newNonce(), Seed: rand.Uint64(), Container: container}, c.Failover)
	loop := leaseLoop{
		gates: gates, machine: fence, store: c.store(), handover: atOnce{}, inputs: later, served: func() (leases.Event, bool) { return nil, false },
		reporter: report.NewFence(WithEvents(c.Logger, c.Client), c.Namespace, c.Timings, c.Failover, c.Observer, fence.Status),
	}
	loop.run(first)
}

// atOnce is the fence's handover. Its owner reads afresh what it gains, so it needs no marks.
type atOnce struct{}

func (atOnce) holdBack(_ time.Duration, next gate.Grant[string]) gate.Grant[string] { return next }
func (atOnce) wakeAt() time.Duration                                                { return never }
func (atOnce) marksFor(time.Duration, string) func(context.Context) string          { return noMarks }

// HasHadShards reports whether any slot shows a member, past or present, that counts so many shards.
func (c FenceConfig) HasHadShards(ctx context.Context, shards int) (bool, error) {
	listed, _, err := c.store().list(ctx)
	return slices.ContainsFunc(listed.Leases, func(l leases.Lease) bool {
		return l.Member != nil && l.Member.Shard != nil && l.Member.Shard.Of == shards
	}), err
}

func (c FenceConfig) store() namespaceStore {
	return namespaceStore{leaseClient(c.Client, c.Namespace), c.Timings}
}
