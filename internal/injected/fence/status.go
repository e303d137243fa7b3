package fence

import (
	"slices"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Status describes a machine, for logs and metrics.
type Status struct {
	// Unclaimed has the units that the process runs without a claim.
	Unclaimed []string
	// Unowned has the units that nobody is known to work on. While the process cannot write, it
	// counts only its own, since the others may be running theirs without a claim.
	Unowned []string
	// Memberless has the shards of the unowned units that have no member.
	Memberless map[int]bool
	// Displaced names the Leases that were deleted or edited under their holders.
	Displaced []string
	// Warming has the wholes that the process should get ready for, since it would then ask for them or for a part.
	Warming []string
	// Undivided has what keeps each unit from being divided.
	Undivided map[string]Obstacle
}

// NeverAllowed reports whether a list of the Leases was forbidden, and none has succeeded.
func (m *Machine) NeverAllowed() bool { return m.neverAllowed }

// Status describes the machine as of its last step.
func (m *Machine) Status() Status {
	s := Status{Memberless: map[int]bool{}, Undivided: map[string]Obstacle{}}
	for _, whole := range m.divisible {
		if obstacle := m.obstacleTo(whole); obstacle != NoObstacle {
			s.Undivided[whole.Name] = obstacle
		}
	}
	for _, u := range m.visited {
		if m.isWarming(u) {
			if whole, _ := WholeOf(u.Name); len(s.Warming) == 0 || s.Warming[len(s.Warming)-1] != whole {
				s.Warming = append(s.Warming, whole)
			}
		}
		if u.Displaced() {
			s.Displaced = append(s.Displaced, u.Name)
		}
		switch {
		case u.phase == machine.Active && u.unclaimed:
			s.Unclaimed = append(s.Unclaimed, u.Name)
		case u.whole != nil:
		case u.assigned && !m.isServed(u) && (m.isOwn(u) || m.beating()):
			if s.Unowned = append(s.Unowned, u.Name); !m.hasMember(u.shard) {
				s.Memberless[u.shard] = true
			}
		}
	}
	return s
}

// isServed reports whether this process or a live one works on a unit, or on every part of it.
func (m *Machine) isServed(u *unit) bool {
	if u.phase != machine.Active && u.isDivided() {
		return !slices.ContainsFunc(u.parts, func(p *unit) bool { return !m.isServed(p) })
	}
	return u.phase == machine.Active || m.HasLiveHolder(u.Entry)
}
