package world

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/drain"
)

const slowKeyName = "the slow key"

// slowKey is a key that times out on whichever patched process has its unit, and is retried at once.
type slowKey struct {
	Unit
	timeout, until time.Duration
}

// SlowKey gives the unit such a key for a time.
func (h *Hold) SlowKey(timeout, length time.Duration) {
	w := h.Process.world
	w.slow = append(w.slow, slowKey{h.Unit, timeout, w.Now + length})
	h.Process.runSlowKey()
}

func (p *Process) runSlowKey() {
	w := p.world
	if p.drains == nil || slices.Contains(p.drains.held, drain.Key{Name: slowKeyName}) {
		return
	}
	for _, key := range w.slow {
		for _, h := range p.holds {
			if w.Now < key.until && h.Unit == key.Unit && h.Serving() {
				h.begin(slowKeyName, h, key.timeout, true)
			}
		}
	}
}

// slowStops counts the runs of the slow key that have stopped a unit in vain, one after the other. lastRun is the last of them.
type slowStops struct {
	inARow  int
	lastRun drain.Ticket
}

// checkSlowStop is called when a unit becomes active. A handoff may be called off and come due
// again, so one key can stop a unit a few times. Five in a row are a loop.
func (h *Hold) checkSlowStop(before Phase) {
	t := h.awaits
	if before != Draining || t == nil || t.Name != slowKeyName || t.Ticket == h.lastRun {
		return
	}
	if t.Ticket != h.lastRun+1 {
		h.inARow = 0
	}
	if h.inARow, h.lastRun = h.inARow+1, t.Ticket; h.inARow == 5 {
		h.Process.world.Fail(fmt.Sprintf("stopped: one slow key keeps stopping %s on %s", h.Unit, h.Process.Name))
	}
}
