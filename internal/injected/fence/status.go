package fence

import "github.com/everyshard/everyshard/internal/injected/machine"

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
}

// NeverAllowed reports whether a list of the Leases was forbidden, and none has succeeded.
func (m *Machine) NeverAllowed() bool { return m.neverAllowed }

// Status describes the machine as of its last step.
func (m *Machine) Status() Status {
	s := Status{Memberless: map[int]bool{}}
	for _, u := range m.visited {
		if u.Displaced() {
			s.Displaced = append(s.Displaced, u.Name)
		}
		switch {
		case u.phase == machine.Active && u.unclaimed:
			s.Unclaimed = append(s.Unclaimed, u.Name)
		case u.assigned && u.phase != machine.Active && !m.HasLiveHolder(u.Entry) && (m.isOwn(u) || m.beating()):
			if s.Unowned = append(s.Unowned, u.Name); !m.hasMember(u.shard) {
				s.Memberless[u.shard] = true
			}
		}
	}
	return s
}
