// Package statefulset runs the state machine of package ordinal, for a pod of a StatefulSet.
package statefulset

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/handover"
	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/runner"
)

// firstCountWait is how long a starting pod waits for its StatefulSet's state. If
// the pod joined without it, a restart would give away the loans that the pod inherits.
const firstCountWait = time.Second

// Config describes a process's part in its fleet.
type Config struct {
	Client    kubernetes.Interface
	Logger    report.Logger
	Namespace string
	Fleet     ordinal.FleetID
	// Pod needs no nonce, seed or release, since [Run] sets those.
	Pod ordinal.Config
}

// mode gives the gates units of type U in place of the machine's indexes, which mean other buckets when the names change.
type mode[U comparable] struct {
	*reporter
	machine *ordinal.Machine
	unitsOf func(ordinal.Names) []U
	// units has a unit for each bucket of names.
	names    ordinal.Names
	units    []U
	releases releaseLog
	waits    handover.Waits[U]
	// granted is the machine's last grant, with the buckets that are still waiting for the informers.
	granted machine.Grant[int]
}

// Run takes part in the fleet until the gates are stopping and every claim is
// released. unitsOf gives what the gates are to call each bucket.
func Run[U comparable](c Config, gates *gate.Group[U], unitsOf func(ordinal.Names) []U) {
	c.Pod.Nonce, c.Pod.Seed, c.Pod.Release = runner.NewNonce(), rand.Uint64(), label.Release
	m := &mode[U]{
		reporter: newReporter(c, runner.WithEvents(c.Logger, c.Client), report.NewMetrics(report.Fleet(c.Fleet))),
		machine:  ordinal.New(c.Pod), unitsOf: unitsOf, releases: releaseLog{pod: c.Pod},
	}
	defer m.Close()
	m.waits = handover.Waits[U]{
		Tap: &caches.Process, RetryPeriod: c.Pod.RetryPeriod, GaveUp: m.StartedBehind,
		Releases:              func(U) []handover.Release { return m.releases.recent },
		HasUnknownPredecessor: func() bool { return !m.releases.cleanStart },
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	counts := make(chan machine.Event)
	go followStatefulSet(ctx, c, counts)
	var first machine.Event = machine.Tick{}
	select {
	case first = <-counts:
	case <-time.After(firstCountWait):
	}

	loop := runner.Loop[U, ordinal.Snapshot]{
		Mode: m, Leases: runner.NewLeases(c.Client, c.Namespace, codec{c.Fleet}, c.Pod.Timings), Gates: gates,
		Patience: c.Pod.DrainPatience(), OnlyLease: m.lease, Inputs: counts, Marks: m.marks,
	}
	loop.Run(first)
}

func (m *mode[U]) Step(now time.Duration, event machine.Event) machine.Output[U, ordinal.Snapshot] {
	out := m.machine.Step(now, m.withIndex(event))
	if answer, ok := event.(ordinal.Answered); ok {
		m.reportDefect(now, answer.Lease)
	}
	m.releases.see(now, m.machine.Status(now).Lease)
	if names := m.machine.Names(); names != m.names {
		m.names, m.units = names, m.unitsOf(names)
	}
	for i := range out.Requests {
		out.Requests[i].Name = m.lease
	}
	m.granted = out.Grant
	ready, again := m.waits.HoldBack(now, machine.Grant[U]{
		Active: m.unitsAt(out.Active), Draining: m.unitsAt(out.Draining), Lapsed: m.unitsAt(out.Lapsed), Due: m.unitsAt(out.Due), AdmitUntil: out.AdmitUntil,
	})
	return machine.Output[U, ordinal.Snapshot]{Grant: ready, Requests: out.Requests, WakeAt: min(out.WakeAt, again), Done: out.Done}
}

func (m *mode[U]) Report(now time.Duration) (again time.Duration) {
	m.reportStep(now, m.names, m.granted, m.machine.Status(now))
	return m.WakeAt
}

// withIndex turns an event about a unit into one about its index. The machine has no use for news of a unit with earlier names.
func (m *mode[U]) withIndex(event machine.Event) machine.Event {
	switch e := event.(type) {
	case machine.Drained[U]:
		var drained ordinal.Drained
		for _, unit := range e.Units {
			if b := slices.Index(m.units, unit); b >= 0 {
				drained.Units = append(drained.Units, b)
			}
		}
		return drained
	case machine.Stuck[U]:
		if b := slices.Index(m.units, e.Unit); b >= 0 {
			return ordinal.Stuck{Unit: b, Task: e.Task}
		}
	default:
		return event
	}
	return machine.Tick{}
}

func (m *mode[U]) unitsAt(buckets []int) (units []U) {
	for _, b := range buckets {
		units = append(units, m.units[b])
	}
	return units
}

func (m *mode[U]) marks(now time.Duration, request ordinal.Request) func(context.Context) string {
	base, next := m.machine.Status(now).Lease.Record, request.Lease.Record
	if base == nil || next == nil || !givesUp(base, next, m.machine.Ordinal) {
		return nil
	}
	marks := m.waits.MarksFor(now, m.units[0])
	return func(ctx context.Context) string { return m.releases.signature(next) + " " + marks(ctx) }
}
