package member

import (
	"math"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/gate"
)

const never time.Duration = math.MaxInt64

// drains passes a machine's grants to the gates, and watches the units that are being given up.
type drains[U comparable] struct {
	gates    *gate.Group[U]
	patience time.Duration
	watched  []drain[U]
}

type drain[U comparable] struct {
	unit U
	// patientUntil is 0 unless the unit is draining, and never once patience is over.
	patientUntil time.Duration
	// stuck: the machine has been told so, and has yet to hear that it has drained.
	stuck bool
}

func (d *drains[U]) grant(now time.Duration, next gate.Grant[U]) {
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

// next finds a drain that the machine should hear of now: one that has ended, or is stuck.
func (d *drains[U]) next(now time.Duration) (news drain[U], found bool) {
	for i := range d.watched {
		w := &d.watched[i]
		expired := w.patientUntil != 0 && now >= w.patientUntil
		if expired {
			d.gates.StopWaiting(w.unit)
		}
		switch {
		case d.gates.Drained(w.unit):
			news.unit = w.unit
			d.watched = slices.Delete(d.watched, i, i+1)
			return news, true
		case expired:
			w.patientUntil, w.stuck = never, true
			return *w, true
		}
	}
	return news, false
}

// wakeAt is when patience with a drain next runs out.
func (d *drains[U]) wakeAt() time.Duration {
	at := never
	for _, w := range d.watched {
		if w.patientUntil != 0 {
			at = min(at, w.patientUntil)
		}
	}
	return at
}
