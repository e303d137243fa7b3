package world

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/drain"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Drains is how a patched process drains its units.
type Drains struct {
	// Patience is the longest that a drain waits. Drained and Stuck tell the state machine how it went.
	Patience time.Duration
	Drained  func([]Unit)
	Stuck    func(unit Unit, task string)
	// Confined: a drain waits only for the tasks of its own unit.
	Confined bool
}

// drains runs the real package drain, by the world's clock, over the modelled gate.
type drains struct {
	Drains
	process *Process
	real    *drain.Drains[named]
	// grant has the holds' asked phases, unless it is outdated.
	grant    machine.Grant[named]
	outdated bool
	held     []drain.Key
	alarmAt  time.Duration
}

// named is a hold until its state machine forgets it.
type named struct {
	hold    *Hold
	renames int
}

func (n named) current() bool { return n.renames == n.hold.renames }

// Patch makes the process a patched one.
func (p *Process) Patch(config Drains) {
	p.drains = &drains{Drains: config, process: p, alarmAt: Never}
	p.drains.real = drain.New[named](p.drains, RetryPeriod, config.Patience)
}

// Ask notes the unit's phase in a state machine's output, for [Process.Grant] to act on.
func (h *Hold) Ask(phase Phase) {
	if phase == h.asked {
		return
	}
	h.asked, h.Process.drains.outdated = phase, true
	if t := h.longTask(); t != nil && (phase == Draining || phase == Lapsed) {
		t.awaitedAt = min(t.awaitedAt, h.Process.world.Now)
	}
}

// AskDue notes whether that output has the unit as due.
func (h *Hold) AskDue(due bool) {
	if due != h.due {
		h.due, h.Process.drains.outdated = due, true
	}
}

// Grant shifts each unit to the phase that was asked for, if the drains agree, and admits
// tasks until a reading of the clock. It calls a function just before each shift.
func (p *Process) Grant(until time.Duration, beforeShift func(*Hold, Phase)) {
	d, outdated := p.drains, p.drains.outdated
	if outdated {
		d.grant, d.outdated = machine.Grant[named]{}, false
		for _, h := range p.holds {
			if d.grant.Add(named{h, h.renames}, h.asked); h.due {
				d.grant.Due = append(d.grant.Due, named{h, h.renames})
			}
		}
		p.After(0, p.report)
	}
	d.grant.AdmitUntil = until
	granted := d.real.Follow(p.world.Now, d.grant)
	for _, h := range p.holds {
		if h.Phase == h.asked {
			continue
		}
		if phase := PhaseIn(granted, named{h, h.renames}); phase != h.Phase {
			beforeShift(h, phase)
			h.Shift(phase)
		}
	}
	p.Admit(granted.AdmitUntil)
}

// report tells the state machine of the drains that have ended or are stuck.
func (p *Process) report() {
	d, w := p.drains, p.world
	for d != nil && !p.Dead && !p.Exiting() {
		if p.Frozen() {
			p.Deliver(p.report)
			return
		}
		switch event := d.real.Next(w.Now).(type) {
		case machine.Drained[named]:
			var units []Unit
			for _, n := range slices.DeleteFunc(event.Units, func(n named) bool { return !n.current() }) {
				n.hold.unheard, n.hold.stuck, units = false, false, append(units, n.hold.Unit)
			}
			d.Drained(units)
		case machine.Stuck[named]:
			h := event.Unit.hold
			h.unheard, h.stuck = false, true
			d.Stuck(h.Unit, event.Task)
		default:
			d.setAlarm()
			p.runSlowKey()
			return
		}
	}
}

func (d *drains) setAlarm() {
	if p, at := d.process, d.real.WakeAt; at != Never && at != d.alarmAt {
		d.alarmAt = at
		p.After(at-p.world.Now, p.report)
	}
}

// Awaited takes a unit's short tasks for a Demote that has yet to return.
func (d *drains) Awaited(n named) (tasks []drain.Task, promoted bool) {
	h, t := n.hold, n.hold.awaits
	if h.Phase == Active {
		t = h.longTask()
	}
	if t != nil {
		tasks = append(tasks, t.Task)
		tasks[0].Own = t.queued == h
	}
	return tasks, h.Phase == Active || h.busy
}

func (d *drains) Running(ticket drain.Ticket) bool {
	return d.process.task != nil && d.process.task.Ticket == ticket
}

func (d *drains) HoldBack(keys []drain.Key) { d.held = keys }
