package gate

import (
	"slices"

	"github.com/everyshard/everyshard/internal/injected/drain"
)

// Awaited returns the running tasks that may be working on a unit, and whether any controller still
// has it promoted. A reconciler may map its key to another key before it asks whether it is the owner.
// So unless its controller is confined, any task that began before the unit was demoted may be.
func (p *Group[U]) Awaited(unit U) (tasks []drain.Task, promoted bool) {
	p.eachGate(func(g *Gate[U]) {
		promoted = promoted || g.isPromoted(unit)
		before := len(tasks)
		for i := range g.running {
			if a := &g.running[i]; g.mayWorkOn(unit, a) {
				a.awaited = true
				tasks = append(tasks, drain.Task{Key: g.keyOf(a.task), Ticket: a.ticket, Began: a.began, Own: a.task.In(unit)})
			}
		}
		if len(tasks) == before {
			delete(g.cutoff, unit)
		}
	})
	return tasks, promoted
}

// mayWorkOn reports whether a task may have found a unit promoted, and be working on it. mu is held.
func (g *Gate[U]) mayWorkOn(unit U, a *admission[U]) bool {
	return (g.isPromoted(unit) || a.ticket <= g.cutoff[unit]) && (!g.controller.Confined() || a.task.In(unit))
}

func (g *Gate[U]) keyOf(task Task[U]) drain.Key {
	return drain.Key{Controller: g.controller.Name(), Name: task.String()}
}

// Running reports whether a task has yet to return.
func (p *Group[U]) Running(ticket Ticket) (running bool) {
	p.eachGate(func(g *Gate[U]) { running = running || g.indexOf(ticket) >= 0 })
	return running
}

// HoldBack makes the tasks with these keys wait at their gates, until the next call.
// Each then occupies a worker, as it would if it ran.
func (p *Group[U]) HoldBack(keys []drain.Key) {
	p.eachGate(func(g *Gate[U]) {
		g.held = keys
		g.opened.Broadcast()
	})
}

// isHeld reports whether a task is being held back. mu is held.
func (g *Gate[U]) isHeld(task Task[U]) bool {
	return len(g.held) > 0 && slices.Contains(g.held, g.keyOf(task))
}

// cancelLapsed cancels the tasks that may be working on a lapsed unit. It spares the tasks
// of units that are still held, which an unpatched process would let finish. mu is held.
func (g *Gate[U]) cancelLapsed() {
	for i := range g.running {
		a := &g.running[i]
		if slices.ContainsFunc(g.grant.Lapsed, func(unit U) bool { return g.mayWorkOn(unit, a) }) &&
			!slices.ContainsFunc(g.grant.Active, a.task.In) && !slices.ContainsFunc(g.grant.Draining, a.task.In) {
			a.cancel(ErrClaimLost)
		}
	}
}
