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

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// ErrClaimLost is the cause of a task's cancellation.
var ErrClaimLost = errors.New("this pod's claim on the work has lapsed")

// Controller is told which units it owns. A gate makes one call at a time, from a
// goroutine of its own, so a slow controller holds up no other.
type Controller[U comparable] interface {
	Name() string
	// Units lists the units that the controller can be given, or is nil if it takes all.
	Units() []U
	// Confined reports whether each task works only on its own unit. A drain then waits for no other tasks.
	Confined() bool
	// Promote gives the controller a unit. Demote follows even if it fails.
	Promote(U) error
	// PromoteFailed says that Promote will be called again after the wait.
	PromoteFailed(unit U, err error, wait time.Duration)
	Demote(U)
}

// Task is one piece of a controller's work.
type Task[U comparable] interface {
	// In reports whether the task belongs to the unit.
	In(U) bool
	// String names the task for the operator.
	String() string
}

// Gate stands between one controller's workers and its work.
type Gate[U comparable] struct {
	controller Controller[U]
	group      *Group[U]
	// kick wakes the goroutine of promote, which closes finished when it ends.
	kick     signal
	finished chan struct{}

	mu sync.Mutex
	// opened is signalled when a held task might be admitted.
	opened sync.Cond
	grant  machine.Grant[U]
	// promoted has every unit from just before its Promote until its Demote has returned.
	promoted []U
	// isActive and isPromoted index grant.Active and promoted, which can have a thousand units.
	isActive, isPromoted map[U]bool
	// demoteDue means that promoted has a unit that the grant does not.
	demoteDue bool
	// started means that the first grant has been acted on. An earlier task would find nothing promoted, and be skipped.
	started bool
	stopped bool

	// running has the tasks under way, oldest first, and any call of Promote or Demote.
	// admitted counts all that there have been.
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
	// overdue means that a drain has run out of patience with the task.
	overdue bool
}

func newGate[U comparable](c Controller[U], group *Group[U]) *Gate[U] {
	g := &Gate[U]{controller: c, group: group, kick: newSignal(), finished: make(chan struct{}), isPromoted: map[U]bool{}, cutoff: map[U]Ticket{}}
	g.opened.L = &g.mu
	return g
}

// Enter waits until a task may start, whoever owns it, and returns false if the gate
// has stopped. Otherwise the caller must give the ticket to [Gate.Exit], and until
// then the gate calls cancel if the task may be working on a unit whose claim has lapsed.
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
func (g *Gate[U]) set(next machine.Grant[U]) {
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

// refresh must be called after a change to the grant, to stopped or to promoted. mu is held.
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
