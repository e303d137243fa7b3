package balance

import (
	"slices"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Status describes a machine, for logs and metrics.
type Status struct {
	// Peers counts the other members that run any of the process's groups.
	Peers int
	// Units counts the units of those groups, and Unowned names the ones that nobody is known to work on.
	Units   int
	Unowned []string
	// Waiting has the groups whose work is with a rival.
	Waiting []Rivalry
	// Displaced names the Leases that were deleted or edited under their holders.
	Displaced []string
}

// Rivalry is a group, and the size of a rival that keeps it from starting.
type Rivalry struct {
	claims.GroupID
	RivalSize int
}

// Status describes the machine as of its last step.
func (m *Machine) Status() (s Status) {
	for _, e := range m.Slots {
		if m.IsPeer(e) && slices.ContainsFunc(m.groups, func(g *group) bool { return g.runBy(e.Member) }) {
			s.Peers++
		}
	}
	for _, g := range m.groups {
		if !m.runs(g) {
			continue
		}
		s.Units += len(g.units)
		if g.rivalSize != 0 && !g.running() {
			s.Waiting = append(s.Waiting, Rivalry{g.GroupID, g.rivalSize})
			continue
		}
		for _, u := range g.units {
			if u.Displaced() {
				s.Displaced = append(s.Displaced, u.Name)
			}
			if u.phase != machine.Active && !m.HasLiveHolder(u.Entry) {
				s.Unowned = append(s.Unowned, u.Name)
			}
		}
	}
	return s
}
