package gate

import (
	"slices"
	"time"
)

// A reconciler may map its key to another key before it asks whether it is the owner. So any task
// that began while a unit was promoted may be working on that unit, and a drain waits for all such
// tasks. After [Group.StopWaiting], or if the controller is confined, it waits only for the unit's own.

// Holdup is a task that a drain has run out of patience with, and that still runs.
type Holdup struct {
	Controller, Task string
	Age              time.Duration
}

// Drained reports whether a unit that was taken out of the grant has been demoted
// everywhere, and the tasks that its drain waits for have returned.
//
// A unit may be granted again before it has drained. Drained then says when the
// tasks that held it up have returned.
func (p *Group[U]) Drained(unit U) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !slices.ContainsFunc(p.gates, func(g *Gate[U]) bool { return !g.drained(unit) })
}

func (g *Gate[U]) drained(unit U) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	awaited := func(a admission[U]) bool { return g.awaits(unit, a) }
	if g.isPromoted[unit] && g.unwanted(unit) || slices.ContainsFunc(g.running, awaited) {
		return false
	}
	delete(g.cutoff, unit)
	return true
}

// awaits reports whether a unit's drain is waiting for a task. mu is held.
func (g *Gate[U]) awaits(unit U, a admission[U]) bool {
	return a.ticket <= g.cutoff[unit] && (!a.overdue && !g.controller.Confined() || a.task.In(unit))
}

// StopWaiting makes a holdup of every task that the unit's drain is waiting for.
func (p *Group[U]) StopWaiting(unit U) {
	p.eachAdmission(func(g *Gate[U], a *admission[U]) { a.overdue = a.overdue || g.awaits(unit, *a) })
}

// Holdups lists the holdups by controller, oldest first.
func (p *Group[U]) Holdups() (holdups []Holdup) {
	p.eachAdmission(func(g *Gate[U], a *admission[U]) {
		if a.overdue {
			holdups = append(holdups, Holdup{g.controller.Name(), a.task.String(), p.Now() - a.began})
		}
	})
	return holdups
}

func (p *Group[U]) eachAdmission(visit func(*Gate[U], *admission[U])) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.gates {
		g.mu.Lock()
		for i := range g.running {
			visit(g, &g.running[i])
		}
		g.mu.Unlock()
	}
}

// cancelLapsed cancels the tasks that may be working on a lapsed unit. It spares the tasks
// of units that are still held, which an unpatched process would let finish. mu is held.
func (g *Gate[U]) cancelLapsed() {
	for _, unit := range g.grant.Lapsed {
		for _, a := range g.running {
			if a.ticket <= g.cutoff[unit] && !slices.ContainsFunc(g.grant.Active, a.task.In) && !slices.ContainsFunc(g.grant.Draining, a.task.In) {
				a.cancel(ErrClaimLost)
			}
		}
	}
}
