// Package gate holds work back while its ownership is in doubt, counts the work
// under way, and tells when none is left on a unit that is being given up.
//
// It cannot stop a task, only cancel its context. It does not know what a unit or
// a task is: the type parameter U is whatever is owned as a whole, such as a
// bucket of keys, and each [Task] says which units it belongs to.
//
// A process has one [Group], through which a state machine grants units, and in it
// a [Gate] for each [Controller].
package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrClaimLost is the cause of a task's cancellation.
var ErrClaimLost = errors.New("this pod's claim on the work has lapsed")

// Controller is told which units it owns. A gate makes one call at a time, from a
// goroutine of its own, so a slow controller holds up no other.
type Controller[U comparable] interface {
	Name() string
	// Units lists those that it can be given, or is nil if it takes all.
	Units() []U
	// Confined reports whether its tasks work only on the units that they are in. A drain then waits for no other.
	Confined() bool
	// Promote gives it a unit. Demote follows even if it fails.
	Promote(U) error
	// PromoteFailed says that Promote will be called again after the wait.
	PromoteFailed(unit U, err error, wait time.Duration)
	Demote(U)
}

// Task is one piece of a controller's work.
type Task[U comparable] interface {
	// In reports whether the task belongs to the unit.
	In(U) bool
	// String names it for the operator.
	String() string
}

// Grant is what the process may do. It is never modified.
type Grant[U comparable] struct {
	// Active are the units to have promoted, in that order.
	Active []U
	// Draining are being given up under a claim that stands, so their tasks may finish.
	Draining []U
	// Lapsed are being given up with no claim, so their tasks must be cancelled.
	Lapsed []U
	// AdmitUntil is the reading of [Group.Now] from which no task may start.
	AdmitUntil time.Duration
}

// Gate stands between one controller's workers and its work.
type Gate[U comparable] struct {
	controller Controller[U]
	group      *Group[U]
	// kick wakes the promoter, which closes finished when it ends.
	kick     signal
	finished chan struct{}

	mu sync.Mutex
	// opened is signalled when a held task might be admitted.
	opened sync.Cond
	grant  Grant[U]
	// promoted has every unit from just before its Promote until its Demote has returned.
	promoted []U
	// isActive and isPromoted index grant.Active and promoted, which can have a thousand units.
	isActive, isPromoted map[U]bool
	// demoteDue: promoted has a unit that the grant does not.
	demoteDue bool
	// started: the first grant has been acted on, so no early task is skipped for nothing.
	started bool
	stopped bool

	// running has the tasks and the call under way, oldest first, and admitted counts
	// all there have been.
	running  []admission[U]
	admitted Ticket
	// cutoff has, for each unit that is still draining here, the last ticket that
	// may have found it promoted.
	cutoff map[U]Ticket
}

// Ticket numbers the tasks that a gate has admitted.
type Ticket uint64

type admission[U comparable] struct {
	ticket Ticket
	task   Task[U]
	cancel context.CancelCauseFunc
	began  time.Duration
	// overdue: a drain has run out of patience with it.
	overdue bool
}

func newGate[U comparable](c Controller[U], group *Group[U]) *Gate[U] {
	g := &Gate[U]{controller: c, group: group, kick: newSignal(), finished: make(chan struct{}), isPromoted: map[U]bool{}, cutoff: map[U]Ticket{}}
	g.opened.L = &g.mu
	return g
}

// Enter waits until a task may start, whoever owns it, and returns false if the gate
// has stopped. Otherwise the caller must give the ticket to [Gate.Exit], and until
// then the gate calls cancel if it may be working on a unit whose claim has lapsed.
func (g *Gate[U]) Enter(task Task[U], cancel context.CancelCauseFunc) (Ticket, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The clock is read here, not by a timer, because after a freeze the workers
	// may run before the state machine does.
	for !g.stopped && (!g.started || g.demoteDue || g.group.Now() >= g.grant.AdmitUntil) {
		g.opened.Wait()
	}
	if g.stopped {
		return 0, false
	}
	return g.admit(task, cancel), true
}

// admit counts a task as running. mu is held.
func (g *Gate[U]) admit(task Task[U], cancel context.CancelCauseFunc) Ticket {
	g.admitted++
	g.running = append(g.running, admission[U]{ticket: g.admitted, task: task, cancel: cancel, began: g.group.Now()})
	return g.admitted
}

// Exit says that a task has returned.
func (g *Gate[U]) Exit(ticket Ticket) {
	g.mu.Lock()
	i := slices.IndexFunc(g.running, func(a admission[U]) bool { return a.ticket == ticket })
	awaited := len(g.cutoff) > 0 || g.running[i].overdue
	g.running = slices.Delete(g.running, i, i+1)
	g.mu.Unlock()
	if awaited {
		g.group.progress.notify()
	}
}

// set replaces the grant. It never waits for the controller.
func (g *Gate[U]) set(next Grant[U]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if units := g.controller.Units(); units != nil {
		next.Active, next.Draining, next.Lapsed = among(next.Active, units), among(next.Draining, units), among(next.Lapsed, units)
	}
	g.grant, g.isActive = next, make(map[U]bool, len(next.Active))
	for _, unit := range next.Active {
		g.isActive[unit] = true
	}
	g.refresh()
	g.cancelLapsed()
}

func among[U comparable](granted, units []U) []U {
	return slices.DeleteFunc(slices.Clone(granted), func(unit U) bool { return !slices.Contains(units, unit) })
}

// stop refuses all further tasks and has every unit demoted.
func (g *Gate[U]) stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopped = true
	g.refresh()
}

// refresh follows a change to the grant, to stopped or to promoted. mu is held.
func (g *Gate[U]) refresh() {
	g.demoteDue = false
	for _, unit := range g.promoted {
		if g.unwanted(unit) {
			g.demoteDue, g.cutoff[unit] = true, g.admitted
		}
	}
	g.opened.Broadcast()
	g.kick.notify()
}

// unwanted reports whether a unit should not be promoted. mu is held.
func (g *Gate[U]) unwanted(unit U) bool { return g.stopped || !g.isActive[unit] }

// signal wakes one goroutine. Notifications never block, and merge.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
