package world

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// shortTask is the longest that an ordinary task takes, or a cancelled one that obeys.
const shortTask = 200 * time.Millisecond

// Unit is what is owned as a whole. Each layout of a family divides the same keys in another way.
type Unit struct{ Family, Layout, Index int }

func (u Unit) sharesKeys(other Unit) bool {
	return u.Family == other.Family && (u.Layout != other.Layout || u.Index == other.Index)
}

func (u Unit) String() string {
	return fmt.Sprintf("unit %d (layout %d, family %d)", u.Index, u.Layout, u.Family)
}

// Phase is what a gate has been told to do with a unit.
type Phase uint8

// The phases, as the state machines have them.
const (
	Idle Phase = iota
	Active
	Draining
	Lapsed
)

func (p Phase) String() string { return [...]string{"idle", "active", "draining", "lapsed"}[p] }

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
	// Patience is how long a drain waits. Drained and Stuck tell the state machine how it went.
	Patience       time.Duration
	Drained, Stuck func(Unit)
	// Confined: a drain waits only for the tasks of its own unit.
	Confined bool

	holds      []*Hold
	admitUntil time.Duration
	// task is the long task that is running, if any.
	task *task
}

// Hold is a process's part in one unit.
type Hold struct {
	Process *Process
	Unit
	Phase Phase
	// PromotedAt is when it last became active, and DemotedAt when it last lapsed or was abandoned.
	PromotedAt, DemotedAt time.Duration

	// busy: short tasks are running.
	busy bool
	// patientUntil is 0 unless it is draining, and Never once patience is over.
	patientUntil time.Duration
	stuck        bool
	// awaits is the long task that was running when it was demoted.
	awaits *task
}

type task struct {
	// queued is the unit of its key, and worked the one that it works on.
	queued, worked *Hold
	// obeys: it returns when it is cancelled.
	obeys                      bool
	cancelled, overdue, frozen bool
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

// Shift acts on the unit's phase in a state machine's output.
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
		if before == Active || before != Idle && h.patientUntil != 0 && !h.stuck {
			w.Fail(fmt.Sprintf("%s ended the drain of %s before it was over", p.Name, h.Unit))
		}
		if h.patientUntil = 0; phase == Active {
			h.PromotedAt = w.Now
		}
	case before == Active || before == Idle:
		w.Handoffs++
		if w.Mishap(0.1) {
			h.Prolong(w.Between(0, 2*LeaseDuration), true)
		}
		if h.awaits, h.patientUntil = p.task, w.Now+p.Patience; p.Confined && p.task != nil && p.task.queued != h {
			h.awaits = nil
		}
		p.After(p.Patience, p.report)
		p.After(w.Between(0, shortTask), func() {
			h.busy = h.busy && h.Phase == Active
			p.report()
		})
	}
	if phase == Lapsed {
		h.DemotedAt = w.Now
	}
	if t := h.awaits; phase == Lapsed && t != nil && t.queued.Phase != Active && t.queued.Phase != Draining {
		if t.cancelled = true; t.obeys {
			p.After(w.Between(0, shortTask), func() { p.finish(t) })
		}
	}
}

// Forget drops a unit that is idle or stuck, of which the state machine will hear no more.
func (h *Hold) Forget() {
	if h.Phase != Idle && (h.Phase != Lapsed || !h.stuck) {
		h.Process.world.Fail(fmt.Sprintf("%s forgot %s while it was %s", h.Process.Name, h.Unit, h.Phase))
	}
	h.Phase, h.patientUntil, h.stuck, h.awaits = Idle, 0, false, nil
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
}

// Prolong makes one of the unit's running tasks last, if the process has no long task yet.
func (h *Hold) Prolong(length time.Duration, obeys bool) { h.ProlongFor(h, length, obeys) }

// ProlongFor is the same for a task that was queued under a key of another unit.
func (h *Hold) ProlongFor(queued *Hold, length time.Duration, obeys bool) {
	p := h.Process
	if p.task != nil || !h.busy {
		return
	}
	t := &task{queued: queued, worked: h, obeys: obeys}
	p.task = t
	if p.world.Tracing() {
		p.world.Log(fmt.Sprintf("%s: a task of %s takes %s, and obeys: %t", p.Name, h.Unit, length.Round(time.Millisecond), obeys))
	}
	p.After(length, func() { p.finish(t) })
}

func (p *Process) finish(t *task) {
	if p.task != t {
		return
	}
	p.task = nil
	for _, h := range p.holds {
		if h.awaits == t {
			h.awaits = nil
		}
	}
	p.report()
}

// report tells the state machine of the drains that have ended or are stuck.
func (p *Process) report() {
	for i := 0; i < len(p.holds) && !p.Dead; i++ {
		if p.Frozen() {
			p.Deliver(p.report)
			return
		}
		h := p.holds[i]
		if h.patientUntil == 0 && !h.stuck {
			continue
		}
		t, expired := h.awaits, h.patientUntil != 0 && p.world.Now >= h.patientUntil
		if expired && t != nil {
			t.overdue = true
		}
		switch {
		case h.busy && h.Phase != Active:
		case t == nil || t.overdue && t.queued != h:
			h.patientUntil, h.stuck, h.awaits = 0, false, nil
			p.Drained(h.Unit)
			i = -1
		case expired:
			h.patientUntil, h.stuck = Never, true
			p.Stuck(h.Unit)
			i = -1
		}
	}
}
