// Package leasemode runs the state machine of package balance, for a program whose controllers each name their own Leases.
package leasemode

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/balance"
	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/claims/codec"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/handover"
	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/runner"
)

// Config describes a process in Lease mode.
type Config struct {
	machine.Timings
	Client    kubernetes.Interface
	Logger    report.Logger
	Namespace string
	// Fleet has no StatefulSet. It tells a pod's containers apart.
	Fleet report.Fleet
	Host  string
	// Build is the version of the program's source.
	Build string
	// GroupOf returns the group that a Lease's name shows, or the zero group.
	GroupOf func(name string) claims.GroupID
	Metrics report.Metrics
	// Tap follows the controllers' informers.
	Tap *caches.Tap
	// InformerWait, if set, is the longest that a gained unit waits for them, in place of a retry period.
	InformerWait time.Duration

	// Wrap, if set, returns what is stepped in place of the state machine. Inputs brings that one's own events.
	Wrap   func(*balance.Machine) Step
	Inputs <-chan machine.Event
	// EditMarks, if set, may add to what the release of a unit leaves for its next holder.
	EditMarks func(unit, marks string) string
}

// Step is that of a state machine.
type Step func(now time.Duration, event machine.Event) claims.Output

// Leases returns the client for the namespace's Leases.
func (c Config) Leases() runner.Leases[claims.Lease] {
	return runner.NewLeases(c.Client, c.Namespace, codec.Codec{GroupOf: c.GroupOf}, c.Timings)
}

type mode struct {
	*report.Reporter[string]
	config  Config
	machine *balance.Machine
	step    Step
	gates   *gate.Group[string]
	waits   handover.Waits[string]
	// granted is the machine's last grant, with the units that are still waiting for the informers.
	granted machine.Grant[string]
	// served has the units of each controller, as the machine was last told them.
	served [][]string
}

// Run holds a fair share of the Leases that the gates' controllers name as their
// units, until the gates are stopping and every Lease is released.
func Run(c Config, gates *gate.Group[string]) {
	pod := runner.OwnPod(c.Client, c.RetryPeriod)
	m := &mode{config: c, gates: gates, Reporter: newReporter(c), machine: balance.New(claims.Config{
		Timings: c.Timings, Host: c.Host, Nonce: runner.NewNonce(), Seed: rand.Uint64(), Version: label.Release,
		Container: runner.ContainerOf(pod, c.Host, c.Fleet.Component, c.Fleet.Group), Revision: revisionOf(c.Build, pod.Name, c.Host),
	})}
	defer m.Close()
	if m.step = m.machine.Step; c.Wrap != nil {
		m.step = c.Wrap(m.machine)
	}
	m.waits = handover.Waits[string]{
		Tap: c.Tap, RetryPeriod: c.RetryPeriod, Longest: c.InformerWait, Releases: m.releases, HasUnknownPredecessor: m.machine.HasPredecessor, GaveUp: m.StartedBehind,
	}
	loop := runner.Loop[string, claims.Lease]{
		Mode: m, Leases: c.Leases(), Gates: gates, Patience: m.machine.DrainPatience(), Inputs: c.Inputs, OnGates: m.serveIfChanged, Marks: m.marks,
	}
	loop.Run(machine.Tick{})
}

func (m *mode) Step(now time.Duration, event machine.Event) claims.Output {
	out := m.step(now, event)
	ready, again := m.waits.HoldBack(now, out.Grant)
	m.granted, out.Grant, out.WakeAt = out.Grant, ready, min(out.WakeAt, again)
	return out
}

func (m *mode) serveIfChanged() machine.Event {
	units := m.gates.Units()
	if slices.EqualFunc(units, m.served, slices.Equal) {
		return nil
	}
	m.served = units
	var serve balance.Serve
	for _, names := range units {
		serve.Groups = append(serve.Groups, m.config.groupOfUnits(names))
	}
	return serve
}

// groupOfUnits takes the first Lease's name for the family if the names do not show the group, since that name is likely to be there at every size.
func (c Config) groupOfUnits(names []string) claims.Group {
	id := c.GroupOf(names[0])
	if id.Size != len(names) {
		id = claims.GroupID{Family: names[0], Size: len(names)}
	}
	return claims.Group{GroupID: id, Units: names}
}

func (m *mode) releases(unit string) (seen []handover.Release) {
	for _, r := range m.machine.Releases(unit) {
		seen = append(seen, handover.Release{Marks: r.Marks, SeenAt: r.SeenAt, Early: r.Early})
	}
	return seen
}

func isRelease(request claims.Request) bool {
	return request.Verb == machine.Write && request.Lease.Holder == "" && request.Lease.Member == nil
}

func (m *mode) marks(now time.Duration, request claims.Request) func(context.Context) string {
	if !isRelease(request) {
		return nil
	}
	marks := m.waits.MarksFor(now, request.Name)
	if m.config.EditMarks == nil {
		return marks
	}
	return func(ctx context.Context) string { return m.config.EditMarks(request.Name, marks(ctx)) }
}
