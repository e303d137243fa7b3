package world

import (
	"cmp"
	"fmt"
	"slices"
)

// overlap is two holds, of different processes, that are working on the same keys.
type overlap struct{ earlier, later *Hold }

func (w *World) findOverlaps(h *Hold) {
	for _, p := range w.processes {
		for _, other := range p.holds {
			if p != h.Process && other.Working() && other.sharesKeys(h.Unit) && !slices.Contains(w.overlaps, overlap{other, h}) {
				w.overlaps = append(w.overlaps, overlap{other, h})
			}
		}
	}
}

// checkOverlaps requires each overlap to have an excuse for as long as it lasts.
func (w *World) checkOverlaps() {
	w.overlaps = slices.DeleteFunc(w.overlaps, func(o overlap) bool { return !o.earlier.Working() || !o.later.Working() })
	for _, o := range w.overlaps {
		a, b := o.earlier, o.later
		if limit := cmp.Or(a.excuse(), b.excuse(), w.Excuse(a, b), w.Excuse(b, a)); limit != "" {
			w.Reach(limit)
		} else {
			w.Fail(fmt.Sprintf("two owners: %s works on %s, and %s on %s", a.Process.Name, a.Unit, b.Process.Name, b.Unit))
		}
	}
}

// Overlapping reports whether any key has two owners now, with an excuse or without.
func (w *World) Overlapping() bool { return len(w.overlaps) > 0 }

func (h *Hold) excuse() Limit {
	switch p, t := h.Process, h.Process.task; {
	case h.busy && p.ClockTooSlow:
		return SlowClock
	case h.busy:
	case t.cancelled && !t.obeys, t.frozen && (t.cancelled || !p.admits()):
		// A process that has thawed admits nothing until it has asked what became of its claim.
		return OutlivedClaim
	case t.queued != h && p.world.Now-t.awaitedAt >= p.drains.Patience:
		return MappedKey
	}
	return ""
}
