package world

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Unit is what is owned as a whole. Each layout of a family divides the same keys in another way.
type Unit struct{ Family, Layout, Index int }

func (u Unit) sharesKeys(other Unit) bool {
	return u.Family == other.Family && (u.Layout != other.Layout || u.Index == other.Index)
}

func (u Unit) String() string {
	return fmt.Sprintf("unit %d (layout %d, family %d)", u.Index, u.Layout, u.Family)
}

// Phase is what a gate has been told to do with a unit.
type Phase = machine.Phase

// The phases, as the state machines have them.
const (
	Idle     = machine.Idle
	Active   = machine.Active
	Draining = machine.Draining
	Lapsed   = machine.Lapsed
)

// Names returns what a state machine calls some units.
func Names[U comparable](units []Unit, nameOf func(Unit) U) (names []U) {
	for _, u := range units {
		names = append(names, nameOf(u))
	}
	return names
}

// PhaseIn returns what a grant says of a unit.
func PhaseIn[U comparable](grant machine.Grant[U], unit U) Phase {
	for phase, units := range [...][]U{Active: grant.Active, Draining: grant.Draining, Lapsed: grant.Lapsed} {
		if slices.Contains(units, unit) {
			return Phase(phase)
		}
	}
	return Idle
}

// Gate is a process's gate, and the work behind it.
type Gate struct {
	holds      []*Hold
	admitUntil time.Duration
	// task is the long task that is running, if any.
	task *task
	// drains is nil in an unpatched process.
	drains *drains
	// exit is set once its state machine has stopped.
	exit func()
}

// Hold is a process's part in one unit.
type Hold struct {
	Process *Process
	Unit
	Phase Phase
	// PromotedAt is when it last became active, and DemotedAt when it last lapsed or was abandoned.
	PromotedAt, DemotedAt time.Duration

	// asked is the phase in the state machine's last output. The drains may keep it from the gate.
	asked Phase
	due   bool
	// renames counts the times that the state machine has forgotten the unit.
	renames int
	// busy: short tasks are running.
	busy bool
	// unheard: the state machine has yet to hear how the drain went. stuck: it has heard that a task is in the way.
	unheard, stuck bool
	// awaits is the long task that was running when it was demoted.
	awaits *task
	slowStops
}

// Hold returns the process's hold on a unit, which is idle at first.
func (p *Process) Hold(unit Unit) *Hold {
	for _, h := range p.holds {
		if h.Unit == unit {
			return h
		}
	}
	p.holds = append(p.holds, &Hold{Process: p, Unit: unit})
	return p.holds[len(p.holds)-1]
}

// Holds lists every hold that it has had.
func (p *Process) Holds() []*Hold { return p.holds }

// Serving reports whether a task on the unit could start now.
func (h *Hold) Serving() bool { return h.Phase == Active && h.Process.admits() }

func (p *Process) admits() bool { return !p.Frozen() && p.Clock() < p.admitUntil }

// Working reports whether a task on the unit is running.
func (h *Hold) Working() bool {
	p := h.Process
	return !p.Dead && (h.busy || p.task != nil && p.task.worked == h)
}

// IsStuck reports whether a task of the unit has outlasted a drain, and still runs.
func (h *Hold) IsStuck() bool { return h.stuck }

// Shift gives the unit another phase. A patched process uses [Hold.Ask] instead.
func (h *Hold) Shift(phase Phase) {
	p, w, before := h.Process, h.Process.world, h.Phase
	if phase == before {
		return
	}
	h.Phase, w.LastChange = phase, w.Now
	if w.Tracing() {
		w.Log(fmt.Sprintf("%s: %s is %s", p.Name, h.Unit, phase))
	}

	switch {
	case phase == Active || phase == Idle:
		// A process that is shutting down gives a cancelled task only a moment.
		if before == Active || h.unheard && !h.stuck && (before != Lapsed || w.Now-h.DemotedAt < cancelTime) {
			w.Fail(fmt.Sprintf("%s ended the drain of %s before it was over", p.Name, h.Unit))
		}
		if h.unheard = false; phase == Active {
			h.PromotedAt = w.Now
			h.checkSlowStop(before)
		}
	case before == Active || before == Idle:
		h.demote()
	}
	if phase == Lapsed {
		h.DemotedAt = w.Now
	}
	if t := h.awaits; phase == Lapsed && t != nil && t.queued.Phase != Active && t.queued.Phase != Draining {
		if t.cancelled = true; t.obeys {
			p.After(w.Between(0, cancelTime), func() { p.finish(t) })
		}
	}
}

func (h *Hold) demote() {
	p, w := h.Process, h.Process.world
	w.Handoffs++
	if w.Mishap(0.1) {
		h.Prolong(w.Between(0, 2*LeaseDuration), true)
	}
	h.unheard, h.awaits = true, h.longTask()
	p.After(w.Between(0, shortTask), func() {
		h.busy = h.busy && h.Phase == Active
		p.report()
	})
}

// Forget drops a unit that is idle or stuck, of which the state machine will hear no more.
func (h *Hold) Forget() {
	if h.Phase != Idle && (h.Phase != Lapsed || !h.stuck) {
		h.Process.world.Fail(fmt.Sprintf("%s forgot %s while it was %s", h.Process.Name, h.Unit, h.Phase))
	}
	h.Ask(Idle)
	h.Phase, h.unheard, h.stuck, h.awaits = Idle, false, false, nil
	h.renames++
}

// Abandon drops a unit as a process with no gate does: its running tasks go on.
func (h *Hold) Abandon() {
	p, w := h.Process, h.Process.world
	h.Phase, h.DemotedAt, w.LastChange = Idle, w.Now, w.Now
	p.After(w.Between(0, shortTask), func() { h.busy = h.busy && h.Phase == Active })
}

// Admit lets tasks start until a reading of the clock, and starts one on every active
// unit. Nothing else adds an owner, so this is where two are found.
func (p *Process) Admit(until time.Duration) {
	if p.admitUntil = until; p.Clock() >= until {
		return
	}
	for _, h := range p.holds {
		if h.Phase == Active && !h.busy {
			h.busy = true
			p.world.findOverlaps(h)
		}
	}
	p.runSlowKey()
}
