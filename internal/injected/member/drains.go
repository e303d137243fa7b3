package member

import (
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// drains watches the buckets that are being given up, and tells the machine how that goes.
type drains[U comparable] struct {
	gates    *gate.Group[U]
	patience ordinal.Duration
	// buckets has an entry for each bucket of the machine's names.
	buckets []drain[U]
}

type drain[U comparable] struct {
	unit U
	// patientUntil is 0 unless the bucket is draining, and Never once patience is over.
	patientUntil ordinal.Time
	// stuck: the machine has been told so, and has yet to hear that it has drained.
	stuck bool
}

func (d *drains[U]) rename(units []U) {
	d.buckets = make([]drain[U], len(units))
	for b, unit := range units {
		d.buckets[b].unit = unit
	}
}

// follow starts and stops the clocks by the phases of a step.
func (d *drains[U]) follow(now ordinal.Time, phases []ordinal.Phase) {
	for b, phase := range phases {
		switch bucket := &d.buckets[b]; {
		case phase != ordinal.Draining && phase != ordinal.Lapsed:
			bucket.patientUntil = 0
		case bucket.patientUntil == 0:
			bucket.patientUntil = now + ordinal.Time(d.patience)
		}
	}
}

// next returns what the machine should hear of a drain now, or nil.
func (d *drains[U]) next(now ordinal.Time) ordinal.Event {
	for b := range d.buckets {
		bucket := &d.buckets[b]
		if bucket.patientUntil == 0 && !bucket.stuck {
			continue
		}
		expired := bucket.patientUntil != 0 && now >= bucket.patientUntil
		if expired {
			d.gates.StopWaiting(bucket.unit)
		}
		switch {
		case d.gates.Drained(bucket.unit):
			bucket.patientUntil, bucket.stuck = 0, false
			return ordinal.Drained{Bucket: b}
		case expired:
			bucket.patientUntil, bucket.stuck = ordinal.Never, true
			return ordinal.Stuck{Bucket: b}
		}
	}
	return nil
}

// wakeAt is when patience with a drain next runs out.
func (d *drains[U]) wakeAt() ordinal.Time {
	at := ordinal.Never
	for _, bucket := range d.buckets {
		if bucket.patientUntil != 0 {
			at = min(at, bucket.patientUntil)
		}
	}
	return at
}
