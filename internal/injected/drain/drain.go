// Package drain decides when a unit that is being given up has drained, and keeps a slow key
// from stopping the rest of its unit. Like a state machine, it does no I/O and reads no clock.
//
// A drain has a short patience, and does not begin beside a task that is older than that. The unit
// is then served again until its tasks have returned. Their keys are held back meanwhile, so that
// the next drain ends at once. Each attempt that fails doubles the patience, for a unit whose keys are all slow.
//
// The patience starts at a fifth of a retry period. It ends at half a renew deadline, or half a lease duration in
// StatefulSet mode, and a task that holds a drain up for that long is named in the log. A key is held back no longer
// than it ran. Between two attempts, the unit is served for at least as long as it was stopped.
package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Drains stands between a state machine and the gates. It is not safe for concurrent use.
type Drains[U comparable] struct {
	// Alarm has the time at which to call [Drains.Next] if nothing else happens.
	machine.Alarm
	gates             Gates[U]
	shortest, longest time.Duration

	// handoffs is in the order of their beginnings, and byUnit indexes it.
	handoffs []*handoff[U]
	byUnit   map[U]*handoff[U]
	// watched has the running tasks that any drain has waited for.
	watched []watched
	// held and admitUntil are as the gates were last told.
	held       []Key
	admitUntil time.Duration
}

// handoff is the attempts to drain one unit.
type handoff[U comparable] struct {
	unit U
	// phase is Draining or Lapsed during an attempt, and Idle between two.
	phase, lastPhase machine.Phase
	// An attempt is refused if the gates are not to hear of it.
	refused             bool
	began, patientUntil time.Duration

	// stuck means that the machine has had a Stuck, and not yet the Drained after it, which waits for pausedUntil.
	stuck       bool
	pausedUntil time.Duration
	failures    int
	obstacles   []obstacle
}

// New returns the drains of a process. A drain's patience grows from a fifth of the retry period to the longest.
func New[U comparable](gates Gates[U], retryPeriod, longest time.Duration) *Drains[U] {
	return &Drains[U]{Alarm: machine.NewAlarm(0), gates: gates, shortest: min(retryPeriod/5, longest), longest: longest, byUnit: map[U]*handoff[U]{}}
}

// Follow takes the grant of each of the machine's steps, and returns the grant for the gates.
// The caller must then give the machine the events of [Drains.Next], before any other.
func (d *Drains[U]) Follow(now time.Duration, grant machine.Grant[U]) machine.Grant[U] {
	d.Now = now
	for _, h := range d.handoffs {
		h.lastPhase, h.phase = h.phase, machine.Idle
	}
	for _, unit := range grant.Lapsed {
		d.leave(unit, machine.Lapsed)
	}
	var draining, refused []U
	for _, unit := range grant.Draining {
		if d.leave(unit, machine.Draining).refused {
			refused = append(refused, unit)
		} else {
			draining = append(draining, unit)
		}
	}
	d.forget(func(h *handoff[U]) bool {
		return h.phase == machine.Idle && !h.stuck && !slices.Contains(grant.Due, h.unit)
	})

	if len(refused) > 0 {
		// The machine's deadline no longer covers the refused units, so the last one stands.
		grant.Active, grant.Draining, grant.AdmitUntil = slices.Concat(grant.Active, refused), draining, min(grant.AdmitUntil, d.admitUntil)
	}
	d.admitUntil = grant.AdmitUntil
	return grant
}

// leave notes that the machine wants a unit drained, and begins an attempt if none is under way.
func (d *Drains[U]) leave(unit U, phase machine.Phase) *handoff[U] {
	h := d.byUnit[unit]
	if h == nil {
		h = &handoff[U]{unit: unit}
		d.handoffs, d.byUnit[unit] = append(d.handoffs, h), h
	}
	if h.phase = phase; h.lastPhase == machine.Idle {
		patience := min(d.shortest<<min(h.failures, 8), d.longest)
		h.began, h.patientUntil = d.Now, d.Now+patience
		tasks, promoted := d.awaited(h)
		// The longest patience outwaits the tasks of other units.
		h.refused = promoted && slices.ContainsFunc(tasks, func(t Task) bool { return d.Now-t.Began > patience && (t.Own || patience < d.longest) })
	}
	h.refused = h.refused && phase == machine.Draining
	return h
}

func (d *Drains[U]) forget(ended func(*handoff[U]) bool) {
	d.handoffs = slices.DeleteFunc(d.handoffs, func(h *handoff[U]) bool {
		if !ended(h) {
			return false
		}
		delete(d.byUnit, h.unit)
		return true
	})
}

// Next returns the event for drains that have ended or for one that is stuck, or nil if there is none.
func (d *Drains[U]) Next(now time.Duration) machine.Event {
	d.Alarm = machine.NewAlarm(now)
	d.watched = slices.DeleteFunc(d.watched, func(w watched) bool { return !d.gates.Running(w.Ticket) })
	defer d.holdBack()

	if i := slices.IndexFunc(d.handoffs, func(h *handoff[U]) bool { return h.refused && h.phase == machine.Draining }); i >= 0 {
		return d.fail(d.handoffs[i])
	}
	var drained []U
	d.forget(func(h *handoff[U]) bool {
		if h.phase == machine.Idle && !h.stuck || !d.hasDrained(h) {
			return false
		}
		// A unit that is being served keeps its failures and its obstacles, in case the machine tries again.
		drained, h.stuck = append(drained, h.unit), false
		return h.phase != machine.Idle
	})
	if len(drained) > 0 {
		return machine.Drained[U]{Units: drained}
	}
	for _, h := range d.handoffs {
		if h.phase != machine.Idle && d.DueElseWake(h.patientUntil) {
			return d.fail(h)
		}
	}
	for _, w := range d.watched {
		d.WakeBy(w.overdueAt)
	}
	return nil
}

func (d *Drains[U]) hasDrained(h *handoff[U]) bool {
	if h.phase == machine.Idle {
		return !slices.ContainsFunc(h.obstacles, func(o obstacle) bool { return d.gates.Running(o.Ticket) && d.mustWaitFor(o.Task) }) && d.DueElseWake(h.pausedUntil)
	}
	tasks, promoted := d.awaited(h)
	return !promoted && len(tasks) == 0
}

// fail ends an attempt. The unit is then served for at least as long as the attempt stopped it.
func (d *Drains[U]) fail(h *handoff[U]) machine.Stuck[U] {
	h.refused, h.stuck, h.patientUntil, h.pausedUntil = false, true, machine.Never, d.Now+(d.Now-h.began)
	h.failures++
	stuck := machine.Stuck[U]{Unit: h.unit}
	tasks, _ := d.awaited(h)
	for _, t := range tasks {
		h.obstacles = append(h.obstacles, obstacle{t, machine.Never})
	}
	if len(tasks) > 0 {
		stuck.Task = slices.MinFunc(tasks, func(a, b Task) int { return cmp.Compare(a.Began, b.Began) }).Name
	}
	return stuck
}
