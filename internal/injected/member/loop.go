// Package member runs a state machine against the API server. It sends the
// machine's requests, feeds it their answers and the watches, and passes what it
// decides to the process's gates and to the operator.
//
// One goroutine steps the machine, and it never waits for a controller.
package member

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// firstCountWait is how long a starting pod waits for its StatefulSet's answer. If
// it joined without one, a restart would give away the loans that it inherits.
const firstCountWait = time.Second

// Config describes a process's part in its fleet.
type Config struct {
	Client    kubernetes.Interface
	Logger    report.Logger
	Namespace string
	Fleet     ordinal.FleetID
	// Pod needs no nonce or seed: each run makes its own.
	Pod ordinal.Config
}

// loop is the state that belongs to the member's own goroutine.
type loop[U comparable] struct {
	gates    *gate.Group[U]
	unitsOf  func(ordinal.Names) []U
	home     int
	machine  *ordinal.Machine
	reporter *report.Reporter

	// out is the machine's last output.
	out    ordinal.Output
	drains drains[U]
	// base is the Lease of the machine's snapshot, which a write modifies.
	base leaseObject
}

// Run takes part in the fleet until the gates are stopping and every claim is
// released. It takes no context, because the heartbeat must outlive the
// controllers'. unitsOf gives what the gates are to call each bucket.
func Run[U comparable](c Config, gates *gate.Group[U], unitsOf func(ordinal.Names) []U) {
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	spawn := func(work func()) {
		background.Add(1)
		go func() {
			defer background.Done()
			work()
		}()
	}

	c.Pod.Nonce, c.Pod.Seed = strconv.FormatUint(rand.Uint64(), 36), rand.Uint64()
	l := &loop[U]{
		gates: gates, unitsOf: unitsOf, home: c.Pod.Ordinal,
		drains:  drains[U]{gates: gates, patience: c.Pod.Timings.DrainPatience()},
		machine: ordinal.New(c.Pod), reporter: report.New(c.Logger, c.Namespace, c.Fleet, c.Pod),
	}
	defer l.reporter.Close()
	store := newLeaseStore(c)
	answers, leases, counts := make(chan answer, 1), make(chan leaseObject), make(chan ordinal.Scaled)
	spawn(func() { store.follow(ctx, leases) })
	spawn(func() { followStatefulSet(ctx, c, counts) })

	step := func(event ordinal.Event, about *leaseObject) {
		if request := l.step(event, about); request != nil {
			base := l.base
			spawn(func() { answers <- store.do(ctx, request, base) })
		}
	}
	select {
	case count := <-counts:
		step(count, nil)
	case <-time.After(firstCountWait):
		step(ordinal.Tick{}, nil)
	}

	timer := time.NewTimer(0)
	defer timer.Stop()
	for !l.out.Done {
		timer.Reset(time.Duration(min(l.out.WakeAt, l.drains.wakeAt(), l.reporter.WakeAt()) - l.now()))
		select {
		case a := <-answers:
			l.reporter.Answered(l.now(), a.attempt())
			step(a.event(), &a.lease)
		case lease := <-leases:
			step(ordinal.Watched{Lease: lease.snapshot}, &lease)
		case count := <-counts:
			step(count, nil)
		case <-timer.C:
			step(ordinal.Tick{}, nil)
		case <-gates.Progress():
			if gates.Stopping() {
				step(ordinal.Stop{}, nil)
			}
		}
		for event := l.drains.next(l.now()); event != nil && !l.out.Done; event = l.drains.next(l.now()) {
			step(event, nil)
		}
		l.reporter.Holdups(l.now(), gates.Holdups())
	}
}

func (l *loop[U]) now() ordinal.Time { return ordinal.Time(l.gates.Now()) }

// step gives the machine an event, which may be about a Lease, and acts on all of
// the output but the request.
func (l *loop[U]) step(event ordinal.Event, about *leaseObject) *ordinal.Request {
	now, names := l.now(), l.out.Names
	l.out = l.machine.Step(now, event)
	status := l.machine.Status(now)
	if about != nil && about.snapshot == status.Lease {
		l.base = *about
	}
	if l.out.Names != names {
		l.drains.rename(l.unitsOf(l.out.Names))
	}
	l.drains.follow(now, l.out.Phases)

	next := gate.Grant[U]{AdmitUntil: time.Duration(l.out.AdmitUntil)}
	for b, phase := range l.out.Phases {
		switch unit := l.drains.buckets[b].unit; {
		case phase == ordinal.Draining:
			next.Draining = append(next.Draining, unit)
		case phase == ordinal.Lapsed:
			next.Lapsed = append(next.Lapsed, unit)
		case phase == ordinal.Active && b == l.home:
			next.Active = slices.Insert(next.Active, 0, unit)
		case phase == ordinal.Active:
			next.Active = append(next.Active, unit)
		}
	}
	l.gates.Grant(next)
	l.reporter.Update(now, l.out, status)
	return l.out.Request
}
