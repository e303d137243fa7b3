// Package runner runs a state machine against the API server. It sends the machine's requests,
// feeds it their answers and the watch, and passes what it decides to the process's gates.
// It also makes the few other requests that every mode needs.
//
// One goroutine steps the machine, and it never waits for a controller.
package runner

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/everyshard/everyshard/internal/injected/drain"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Mode is a state machine, with what is particular to running it. Only the loop's goroutine calls it.
type Mode[U comparable, L any] interface {
	Step(now time.Duration, event machine.Event) machine.Output[U, L]
	// Report tells the operator of the last step, and returns when it next has something to say. The gates have the step's grant by then.
	Report(now time.Duration) (again time.Duration)
	ReportHoldups(now time.Duration, holdups []drain.Holdup)
	ReportStalls(now time.Duration, stalls []gate.Stall)
	// ReportRequest tells the operator how a request ended. The machine has its answer by then.
	ReportRequest(now time.Duration, request machine.Request[L], outcome machine.Outcome, err error)
}

// Codec converts Leases to a machine's form and back. It is called from many goroutines.
type Codec[L any] interface {
	Decode(*coordinationv1.Lease) L
	// Missing stands for a Lease that does not exist. The resource version is that of its deletion, or empty.
	Missing(name, resourceVersion string) L
	// Encode puts a state and any marks into a Lease, and keeps the rest of the Lease as it is.
	Encode(state L, marks string, into *coordinationv1.Lease) error
}

// Loop runs one process's state machine.
type Loop[U comparable, L any] struct {
	Mode   Mode[U, L]
	Leases Leases[L]
	Gates  *gate.Group[U]
	// Patience is the longest that a drain waits before the machine hears that it is stuck.
	Patience time.Duration

	// OnlyLease, if set, is watched from the start. Otherwise every Lease is watched, from each list on.
	OnlyLease string
	// Inputs, if set, brings the mode's own events.
	Inputs <-chan machine.Event
	// OnGates, if set, is called when a controller may have come or gone. It returns an event, or nil.
	OnGates func() machine.Event
	// Marks, if set, is called for each request. If the request gives up a unit, it returns a function that
	// gives the marks to write. That function may wait for a moment, so it runs with the request.
	Marks func(now time.Duration, request machine.Request[L]) func(context.Context) string

	out    machine.Output[U, L]
	drains *drain.Drains[U]
	// background counts the loop's other goroutines.
	background sync.WaitGroup
	// results has, for each request that has ended, what the loop is to do about it.
	results chan func()
	// watched brings the events of the current watch, until stopWatching.
	watched      chan machine.Event
	stopWatching context.CancelFunc
}

// Run starts with an event, and returns once the gates are stopping and the machine is done.
func (l *Loop[U, L]) Run(first machine.Event) {
	// This derives from no controller's context, because the heartbeat must outlive those.
	ctx, cancel := context.WithCancel(context.Background())
	defer l.background.Wait()
	defer cancel()
	l.drains, l.results, l.stopWatching = drain.New[U](l.Gates, l.Leases.timings.RetryPeriod, l.Patience), make(chan func()), func() {}
	if l.OnlyLease != "" {
		l.watch(ctx, fromCache)
	}
	l.step(ctx, first)

	timer := time.NewTimer(0)
	defer timer.Stop()
	for !l.out.Done {
		timer.Reset(min(l.out.WakeAt, l.drains.WakeAt) - l.Gates.Now())
		select {
		case handle := <-l.results:
			handle()
		case event := <-l.watched:
			l.step(ctx, event)
		case event := <-l.Inputs:
			l.step(ctx, event)
		case <-timer.C:
			l.step(ctx, machine.Tick{})
		case <-l.Gates.Progress():
			if l.Gates.Stopping() {
				l.step(ctx, machine.Stop{})
			} else if l.OnGates != nil {
				l.step(ctx, l.OnGates())
			}
		}
		for event := l.drains.Next(l.Gates.Now()); event != nil && !l.out.Done; event = l.drains.Next(l.Gates.Now()) {
			l.step(ctx, event)
		}
		l.Mode.ReportHoldups(l.Gates.Now(), l.drains.Holdups())
		l.Mode.ReportStalls(l.Gates.Now(), l.Gates.Stalls())
	}
}

// step gives the machine an event, unless that is nil, and acts on the output.
func (l *Loop[U, L]) step(ctx context.Context, event machine.Event) {
	if event == nil {
		return
	}
	now := l.Gates.Now()
	l.out = l.Mode.Step(now, event)
	l.Gates.Grant(l.drains.Follow(now, l.out.Grant))
	for _, request := range l.out.Requests {
		var marks func(context.Context) string
		if l.Marks != nil {
			marks = l.Marks(now, request)
		}
		l.spawn(func() { Send(ctx, l.results, l.perform(ctx, request, marks)) })
	}
	l.out.WakeAt = min(l.out.WakeAt, l.Mode.Report(now))
}

// perform makes a request, and returns what the loop's goroutine is to do about its end.
func (l *Loop[U, L]) perform(ctx context.Context, request machine.Request[L], marks func(context.Context) string) func() {
	if request.Verb == machine.List {
		listed, resourceVersion, err := l.Leases.List(ctx, request.Timeout)
		return func() {
			if err == nil {
				l.watch(ctx, resourceVersion)
			}
			l.step(ctx, listed)
			l.Mode.ReportRequest(l.Gates.Now(), request, listed.Outcome, err)
		}
	}
	answer, err := l.Leases.Do(ctx, request, marks)
	return func() {
		l.step(ctx, answer)
		l.Mode.ReportRequest(l.Gates.Now(), request, answer.Outcome, err)
	}
}

// watch replaces the current watch.
func (l *Loop[U, L]) watch(ctx context.Context, resourceVersion string) {
	l.stopWatching()
	ctx, cancel := context.WithCancel(ctx)
	events := make(chan machine.Event)
	l.watched, l.stopWatching = events, cancel
	l.spawn(func() { l.Leases.follow(ctx, l.OnlyLease, resourceVersion, events) })
}

func (l *Loop[U, L]) spawn(work func()) {
	l.background.Add(1)
	go func() {
		defer l.background.Done()
		work()
	}()
}

// Send sends a value, unless the context ends first.
func Send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
