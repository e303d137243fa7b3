package balance

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// group is the process's part in a [claims.Group]. Its rivals are the groups of the same family
// and another size. If two processes claim in rival groups, the later one waits for its view to be
// complete up to its own claim. It then finds the earlier claim, and gives way.
type group struct {
	claims.GroupID
	units []*unit
	// served means that the process is to run the group.
	served bool
	// rivalSize is the size of a rival that may be running, or 0.
	rivalSize int
	// retryAt is when to claim again after giving way.
	retryAt time.Duration
}

func (g *group) compare(other claims.GroupID) int {
	return cmp.Or(strings.Compare(g.Family, other.Family), g.Size-other.Size)
}

// running reports whether the process works under a claim in the group. It then gives way to no
// rival: a patched rival cannot have started, and an unpatched one would go on in any case.
func (g *group) running() bool {
	return slices.ContainsFunc(g.units, func(u *unit) bool { return u.phase == machine.Active || u.phase == machine.Draining })
}

// runBy reports whether a member, which may be nil, would take a unit of the group.
func (g *group) runBy(member *claims.Member) bool {
	return member != nil && member.State != claims.Leaving && member.State != claims.Gone && slices.Contains(member.Groups, g.GroupID)
}

func (m *Machine) runs(g *group) bool { return g.served && !m.StandsBy }

func (m *Machine) wanted(g *group) bool { return m.runs(g) && !m.Stopping }

func (m *Machine) mayStart(g *group) bool {
	return m.wanted(g) && (g.rivalSize == 0 && m.DueElseWake(g.retryAt) || g.running())
}

// checkRivals finds the rivals, and starts the claimed units that have none.
func (m *Machine) checkRivals() {
	rivals := m.rivalEntries()
	for _, g := range m.groups {
		g.rivalSize = 0
		for _, e := range rivals {
			if g.hasRival(e.Group) {
				if m.releaseIfExpired(e); m.mayBeInUse(e) {
					g.rivalSize = e.Group.Size
				}
			}
		}
		for _, u := range g.units {
			switch {
			case u.phase != claimed:
			case g.running() || g.rivalSize == 0 && m.CompleteTo >= u.written.ResourceVersion:
				u.phase = machine.Active
			case g.rivalSize != 0:
				u.phase, g.retryAt = machine.Idle, m.Now+m.UpTo(m.Turn())
			}
		}
	}
}

func (g *group) hasRival(other claims.GroupID) bool {
	return g.served && other.Size != g.Size && other.Family == g.Family
}

// rivalEntries returns the Leases of any group's rivals. A group's Leases lie together, so each group is looked up once.
func (m *Machine) rivalEntries() (rivals []*claims.Entry) {
	var isRival bool
	for i, e := range m.Entries {
		if i == 0 || e.Group != m.Entries[i-1].Group {
			isRival = slices.ContainsFunc(m.groups, func(g *group) bool { return g.hasRival(e.Group) })
		}
		if isRival {
			rivals = append(rivals, e)
		}
	}
	return rivals
}

// releaseIfExpired clears the dead holder of a rival's Lease. The write proves
// that the holder has not renewed, and spares every later process the wait.
func (m *Machine) releaseIfExpired(e *claims.Entry) {
	if m.NoteOrphan(m.Now, e); m.FreeElseWake(e) && e.Holder != "" {
		m.Release(e, "")
	}
}

// mayBeInUse reports whether a rival's Lease has a holder, or is passing between the rival's members.
func (m *Machine) mayBeInUse(e *claims.Entry) bool {
	if e.Abandoned && !e.Displaced() {
		return false
	}
	return e.Holder != "" || !m.FreeElseWake(e) || e.Successor != "" && !m.DueElseWake(e.Since+m.Turn())
}
