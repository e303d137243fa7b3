package runner

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// drains passes a machine's grants to the gates, and watches the units that are being given up.
type drains[U comparable] struct {
	gates    *gate.Group[U]
	patience time.Duration
	watched  []drain[U]
}

type drain[U comparable] struct {
	unit U
	// patientUntil is 0 unless the unit is draining, and Never once patience is over.
	patientUntil time.Duration
	// stuck means that the machine has had a Stuck for the unit, and not yet the Drained after it.
	stuck bool
}

func (d *drains[U]) grant(now time.Duration, next machine.Grant[U]) {
	d.gates.Grant(next)
	leaving := slices.Concat(next.Draining, next.Lapsed)
	for _, unit := range leaving {
		if !slices.ContainsFunc(d.watched, func(w drain[U]) bool { return w.unit == unit }) {
			d.watched = append(d.watched, drain[U]{unit: unit})
		}
	}
	for i := range d.watched {
		switch w := &d.watched[i]; {
		case !slices.Contains(leaving, w.unit):
			w.patientUntil = 0
		case w.patientUntil == 0:
			w.patientUntil = now + d.patience
		}
	}
	d.watched = slices.DeleteFunc(d.watched, func(w drain[U]) bool { return w.patientUntil == 0 && !w.stuck })
}

// next returns the event for a drain that has ended or is stuck, or nil if there is none.
func (d *drains[U]) next(now time.Duration) machine.Event {
	for i := range d.watched {
		w := &d.watched[i]
		expired := w.patientUntil != 0 && now >= w.patientUntil
		if expired {
			d.gates.StopWaiting(w.unit)
		}
		switch {
		case d.gates.Drained(w.unit):
			drained := machine.Drained[U]{Units: []U{w.unit}}
			d.watched = slices.Delete(d.watched, i, i+1)
			return drained
		case expired:
			w.patientUntil, w.stuck = machine.Never, true
			return machine.Stuck[U]{Unit: w.unit}
		}
	}
	return nil
}

// wakeAt is when patience with a drain next runs out.
func (d *drains[U]) wakeAt() time.Duration {
	at := machine.Never
	for _, w := range d.watched {
		if w.patientUntil != 0 {
			at = min(at, w.patientUntil)
		}
	}
	return at
}
