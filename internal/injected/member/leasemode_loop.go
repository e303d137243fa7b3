package member

import (
	"context"
	"time"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/leases"
)

// leaseLoop runs a state machine of package leases. It belongs to one goroutine.
type leaseLoop struct {
	gates   *gate.Group[string]
	machine interface {
		Step(time.Duration, leases.Event) leases.Output
	}
	store    namespaceStore
	handover handover
	reporter leaseReporter
	// inputs brings what the machine is to run. So does served, whenever the gates may have changed.
	inputs <-chan leases.Event
	served func() (event leases.Event, changed bool)

	drains drains[string]
	tasks  *background
	out    leases.Output
	// results has, for each request that has ended, what the loop is to do about it.
	results chan func()
	// watched brings the events that follow the last list, until stopWatching.
	watched      chan leases.Event
	stopWatching context.CancelFunc
}

// handover is what passes from a unit's old owner to its new one, beside the claim.
type handover interface {
	// holdBack takes out of a grant the units that are not ready, and wakeAt is when to ask again.
	holdBack(now time.Duration, next gate.Grant[string]) gate.Grant[string]
	wakeAt() time.Duration
	// marksFor returns what gives the marks for a unit's release.
	marksFor(now time.Duration, unit string) func(context.Context) string
}

func noMarks(context.Context) string { return "" }

type leaseReporter interface {
	Failed(now time.Duration, request leases.Request, err error)
	ListFailed(now time.Duration, err error)
	Released(now time.Duration, lease string)
	Holdups(now time.Duration, holdups []gate.Holdup)
	Update(now time.Duration, out leases.Output)
	WakeAt() time.Duration
}

// run returns once the gates are stopping and the machine is done.
func (l *leaseLoop) run(first leases.Event) {
	ctx, tasks := newBackground()
	defer tasks.end()
	l.tasks, l.results, l.stopWatching = tasks, make(chan func()), func() {}
	l.drains = drains[string]{gates: l.gates, patience: l.store.timings.DrainPatience()}
	l.step(ctx, first)

	timer := time.NewTimer(0)
	defer timer.Stop()
	for !l.out.Done {
		timer.Reset(min(l.out.WakeAt, l.drains.wakeAt(), l.handover.wakeAt(), l.reporter.WakeAt()) - l.gates.Now())
		select {
		case handle := <-l.results:
			handle()
		case event := <-l.watched:
			l.step(ctx, event)
		case event := <-l.inputs:
			l.step(ctx, event)
		case <-timer.C:
			l.step(ctx, leases.Tick{})
		case <-l.gates.Progress():
			if l.gates.Stopping() {
				l.step(ctx, leases.Stop{})
			} else if event, changed := l.served(); changed {
				l.step(ctx, event)
			}
		}
		for drain, found := l.drains.next(l.gates.Now()); found && !l.out.Done; drain, found = l.drains.next(l.gates.Now()) {
			if drain.stuck {
				l.step(ctx, leases.Stuck{Unit: drain.unit})
			} else {
				l.step(ctx, leases.Drained{Unit: drain.unit})
			}
		}
		l.reporter.Holdups(l.gates.Now(), l.gates.Holdups())
	}
}

// step gives the machine an event, and acts on its output.
func (l *leaseLoop) step(ctx context.Context, event leases.Event) {
	now := l.gates.Now()
	l.out = l.machine.Step(now, event)
	l.drains.grant(now, l.handover.holdBack(now, gate.Grant[string]{Active: l.out.Active, Draining: l.out.Draining, Lapsed: l.out.Lapsed, AdmitUntil: l.out.AdmitUntil}))
	for _, request := range l.out.Requests {
		marks := noMarks
		if lease := request.Lease; request.Write && lease.Holder == "" && lease.Member == nil {
			marks = l.handover.marksFor(now, lease.Name)
		}
		l.tasks.spawn(func() {
			request.Lease.Marks = marks(ctx)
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
	l.reporter.Update(now, l.out)
}

func (l *leaseLoop) answered(ctx context.Context, request leases.Request, answer leases.Answered, err error) {
	if err != nil {
		l.reporter.Failed(l.gates.Now(), request, err)
	} else if request.Write && answer.Outcome == leases.OK && answer.Lease.Holder == "" {
		l.reporter.Released(l.gates.Now(), answer.Name)
	}
	l.step(ctx, answer)
}

func (l *leaseLoop) listed(ctx context.Context, listed leases.Listed, version string, err error) {
	if err == nil {
		l.stopWatching()
		watchCtx, cancel := context.WithCancel(ctx)
		events := make(chan leases.Event)
		l.watched, l.stopWatching = events, cancel
		l.tasks.spawn(func() { l.store.follow(watchCtx, version, events) })
	}
	l.step(ctx, listed)
	if err != nil {
		l.reporter.ListFailed(l.gates.Now(), err)
	}
}
