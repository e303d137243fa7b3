package leases

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// group is the process's part in a [Group]. Its rivals are the groups of the same
// family and another size. Of two processes that claim in rival groups, the later one
// finds the other's claim in any view that is complete up to its own, and gives way.
type group struct {
	GroupID
	units []*unit
	// served: the process is to run it.
	served bool
	// rival is the size of a rival that may be running, or 0.
	rival int
	// retryAt is when to claim again after giving way.
	retryAt time.Duration
}

func (id GroupID) compare(other GroupID) int {
	return cmp.Or(strings.Compare(id.Family, other.Family), id.Size-other.Size)
}

// running reports whether the process works under a claim in the group. Then no rival
// of ours can have started, and to one of stock it would be no use to give way.
func (g *group) running() bool {
	return slices.ContainsFunc(g.units, func(u *unit) bool { return u.phase == active || u.phase == draining })
}

func (m *Machine) mayStart(g *group) bool {
	return m.wanted(g) && (g.running() || g.rival == 0 && m.reached(g.retryAt))
}

// checkRivals finds the rivals, and starts the claimed units that have none.
func (m *Machine) checkRivals() {
	for _, g := range m.groups {
		g.rival = 0
		for _, e := range m.view.leases {
			if g.served && e.Group.Size != g.Size && e.Group.Family == g.Family && m.contends(e) {
				g.rival = e.Group.Size
			}
		}
		for _, u := range g.units {
			switch {
			case u.phase != claimed:
			case g.running() || g.rival == 0 && m.view.complete >= u.written.Revision:
				u.phase = active
			case g.rival != 0:
				u.phase, g.retryAt = idle, m.now+m.upTo(m.config.turn())
			}
		}
	}
}

// contends reports whether a rival's Lease may have a worker. It clears a holder that
// has expired: that makes the verdict safe, and spares every later process the wait.
func (m *Machine) contends(e *entry) bool {
	m.view.noteOrphan(m.now, e)
	free := m.isFree(e)
	if e.Holder != "" {
		if free {
			m.release(e, "")
		}
		return true
	}
	// The rival keeps the work while its members pass a Lease between them.
	return !free || e.Successor != "" && !m.reached(e.since+m.config.turn())
}
