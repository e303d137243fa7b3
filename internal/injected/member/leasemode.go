package member

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// LeaseConfig describes a process in Lease mode.
type LeaseConfig struct {
	Client    kubernetes.Interface
	Logger    report.Logger
	Namespace string
	// Fleet has no StatefulSet. It labels the metrics, and tells a pod's containers apart.
	Fleet   ordinal.FleetID
	Host    string
	Timings leases.Timings
}

// leaseLoop is the state that belongs to the member's own goroutine.
type leaseLoop struct {
	gates    *gate.Group[string]
	machine  *leases.Machine
	store    namespaceStore
	reporter *report.LeaseMode
	drains   drains[string]
	tasks    *background

	out leases.Output
	// served is what the machine last heard of the controllers' units.
	served [][]string
	// results has, for each request that has ended, what the loop is to do about it.
	results chan func()
	// watched brings the events that follow the last list, until stopWatching.
	watched      chan leases.Event
	stopWatching context.CancelFunc
}

// RunLeases holds a fair share of the Leases that the gates' controllers name as their
// units, until the gates are stopping and every Lease is released.
func RunLeases(c LeaseConfig, gates *gate.Group[string]) {
	ctx, tasks := newBackground()
	defer tasks.end()
	l := &leaseLoop{
		gates: gates, tasks: tasks, results: make(chan func()), stopWatching: func() {},
		machine: leases.New(leases.Config{
			Timings: c.Timings, Host: c.Host, Nonce: newNonce(), Seed: rand.Uint64(), Container: c.container(ctx), Placement: leases.Balance,
		}),
		store:    namespaceStore{leaseClient(c.Client, c.Namespace), c.Timings},
		reporter: report.NewLeaseMode(c.Logger, c.Namespace, c.Fleet, c.Timings),
		drains:   drains[string]{gates: gates, patience: c.Timings.DrainPatience()},
	}
	defer l.reporter.Close()

	timer := time.NewTimer(0)
	defer timer.Stop()
	for !l.out.Done {
		timer.Reset(min(l.out.WakeAt, l.drains.wakeAt(), l.reporter.WakeAt()) - gates.Now())
		select {
		case handle := <-l.results:
			handle()
		case event := <-l.watched:
			l.step(ctx, event)
		case <-timer.C:
			l.step(ctx, leases.Tick{})
		case <-gates.Progress():
			l.followControllers(ctx)
		}
		for drain, found := l.drains.next(gates.Now()); found && !l.out.Done; drain, found = l.drains.next(gates.Now()) {
			if drain.stuck {
				l.step(ctx, leases.Stuck{Unit: drain.unit})
			} else {
				l.step(ctx, leases.Drained{Unit: drain.unit})
			}
		}
		l.reporter.Holdups(gates.Now(), gates.Holdups())
	}
}

func (l *leaseLoop) followControllers(ctx context.Context) {
	if l.gates.Stopping() {
		l.step(ctx, leases.Stop{})
		return
	}
	units := l.gates.Units()
	if slices.EqualFunc(units, l.served, slices.Equal) {
		return
	}
	l.served = units
	var serve leases.Serve
	for _, names := range units {
		serve.Groups = append(serve.Groups, leases.NewGroup(names))
	}
	l.step(ctx, serve)
}

// step gives the machine an event, and acts on its output.
func (l *leaseLoop) step(ctx context.Context, event leases.Event) {
	now := l.gates.Now()
	l.out = l.machine.Step(now, event)
	l.drains.grant(now, gate.Grant[string]{Active: l.out.Active, Draining: l.out.Draining, Lapsed: l.out.Lapsed, AdmitUntil: l.out.AdmitUntil})
	for _, request := range l.out.Requests {
		l.tasks.spawn(func() {
			answer, err := l.store.do(ctx, request)
			send(ctx, l.results, func() { l.answered(ctx, request, answer, err) })
		})
	}
	if l.out.List {
		l.tasks.spawn(func() {
			listed, version, err := l.store.list(ctx)
			send(ctx, l.results, func() { l.listed(ctx, listed, version, err) })
		})
	}
	l.reporter.Update(now, l.out, l.machine.Status())
}

func (l *leaseLoop) answered(ctx context.Context, request leases.Request, answer leases.Answered, err error) {
	if err != nil {
		l.reporter.Failed(l.gates.Now(), answer.Name, err)
	} else if request.Write && answer.Outcome == leases.OK && answer.Lease.Holder == "" {
		l.reporter.Released(l.gates.Now(), answer.Name)
	}
	l.step(ctx, answer)
}

func (l *leaseLoop) listed(ctx context.Context, listed leases.Listed, version string, err error) {
	if err != nil {
		l.reporter.ListFailed(l.gates.Now(), err)
	} else {
		l.stopWatching()
		watchCtx, cancel := context.WithCancel(ctx)
		events := make(chan leases.Event)
		l.watched, l.stopWatching = events, cancel
		l.tasks.spawn(func() { l.store.follow(watchCtx, version, events) })
	}
	l.step(ctx, listed)
}
