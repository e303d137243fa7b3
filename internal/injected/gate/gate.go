// Package gate holds work back while its ownership is in doubt, and tells package
// drain what work is under way.
//
// It cannot stop a task, only cancel its context. It does not know what a unit or
// a task is: the type parameter U is whatever is owned as a whole, such as a
// bucket of keys, and each [Task] says which units it belongs to.
//
// A process has one [Group], through which a state machine grants units, and in it
// a [Gate] for each [Controller].
package gate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/everyshard/everyshard/internal/injected/drain"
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
	// Queued counts the keys that are waiting for a worker. It must not call the gate.
	Queued() int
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
	// promoted has every unit from just before its Promote until its Demote has returned, with the ticket of that Promote.
	promoted map[U]Ticket
	isActive map[U]bool
	// toDemote has the promoted units that the grant does not have, and toPromote the opposite.
	toDemote, toPromote []U
	// started means that the first grant has been acted on. An earlier task would find nothing promoted, and be skipped.
	started bool
	stopped bool

	// running has the tasks under way, oldest first, and any call of Promote or Demote.
	running []admission[U]
	// cutoff has, for each demoted unit that is still draining here, the last ticket that may have found it promoted.
	cutoff map[U]Ticket
	held   []drain.Key
	// stalled means that no task has returned since [Group.Stalls] found keys waiting, at stalledSince.
	stalled      bool
	stalledSince time.Duration
}

// Ticket numbers the tasks that a group has admitted.
type Ticket = drain.Ticket

type admission[U comparable] struct {
	ticket Ticket
	task   Task[U]
	cancel context.CancelCauseFunc
	began  time.Duration
	// awaited means that a drain is to hear when the task returns.
	awaited bool
}

func newGate[U comparable](c Controller[U], group *Group[U]) *Gate[U] {
	g := &Gate[U]{controller: c, group: group, kick: newSignal(), finished: make(chan struct{}), promoted: map[U]Ticket{}, cutoff: map[U]Ticket{}}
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
	for !g.stopped && (!g.started || len(g.toDemote) > 0 || g.group.Now() >= g.grant.AdmitUntil || g.isHeld(task)) {
		g.opened.Wait()
	}
	if g.stopped {
		return 0, false
	}
	return g.admit(task, cancel), true
}

// admit counts a task as running. mu is held.
func (g *Gate[U]) admit(task Task[U], cancel context.CancelCauseFunc) Ticket {
	ticket := Ticket(g.group.admitted.Add(1))
	g.running = append(g.running, admission[U]{ticket: ticket, task: task, cancel: cancel, began: g.group.Now()})
	return ticket
}

// Exit says that a task has returned.
func (g *Gate[U]) Exit(ticket Ticket) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stalled = false
	g.dismiss(ticket)
}

// dismiss counts a task as running no longer. mu is held.
func (g *Gate[U]) dismiss(ticket Ticket) {
	i := g.indexOf(ticket)
	if g.running[i].awaited {
		g.group.progress.notify()
	}
	g.running = slices.Delete(g.running, i, i+1)
}

func (g *Gate[U]) indexOf(ticket Ticket) int {
	return slices.IndexFunc(g.running, func(a admission[U]) bool { return a.ticket == ticket })
}

// set replaces the grant. It never waits for the controller.
func (g *Gate[U]) set(next machine.Grant[U]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if units := g.controller.Units(); units != nil {
		next.Active, next.Draining, next.Lapsed = among(next.Active, units), among(next.Draining, units), among(next.Lapsed, units)
	}
	g.grant = next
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

// refresh must be called after a change to the grant or to stopped. mu is held.
func (g *Gate[U]) refresh() {
	if g.stopped {
		g.grant.Active = nil
	}
	g.isActive, g.toPromote = make(map[U]bool, len(g.grant.Active)), nil
	for _, unit := range g.grant.Active {
		if g.isActive[unit] = true; !g.isPromoted(unit) {
			g.toPromote = append(g.toPromote, unit)
		}
	}
	g.toDemote = slices.DeleteFunc(slices.Collect(maps.Keys(g.promoted)), func(unit U) bool { return g.isActive[unit] })
	slices.SortFunc(g.toDemote, func(a, b U) int { return cmp.Compare(g.promoted[a], g.promoted[b]) })
	g.opened.Broadcast()
	g.kick.notify()
}

func (g *Gate[U]) isPromoted(unit U) bool { return g.promoted[unit] != 0 }

// signal wakes one goroutine. Notifications never block, and merge.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
