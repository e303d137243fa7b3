package leases

// Status describes a machine, for logs and metrics.
type Status struct {
	// Joined: the process has a slot. Peers counts the other members that run any of its groups.
	Joined bool
	Peers  int
	// Units counts those of the groups that it serves, and Unowned names the ones among
	// them on which it knows nobody to be working.
	Units   int
	Unowned []string
	// Waiting has the groups whose work is with a rival.
	Waiting []Rivalry
	// Displaced names the Leases that were deleted or edited under their holders.
	Displaced []string
}

// Rivalry is a group, and the size of a rival that keeps it from starting.
type Rivalry struct {
	GroupID
	RivalSize int
}

// Status describes the machine as of its last step.
func (m *Machine) Status() Status {
	s := Status{Joined: m.slot.joined()}
	for _, e := range m.view.slots {
		for _, g := range m.groups {
			if m.isPeer(e) && e.Member.runs(g) {
				s.Peers++
				break
			}
		}
	}
	for _, g := range m.groups {
		if !g.served {
			continue
		}
		s.Units += len(g.units)
		if g.rival != 0 && !g.running() {
			s.Waiting = append(s.Waiting, Rivalry{g.GroupID, g.rival})
			continue
		}
		for _, u := range g.units {
			if u.displaced.Holder != "" {
				s.Displaced = append(s.Displaced, u.Name)
			}
			if u.phase != active && (m.holds(u.entry) || m.inherits(u.entry) || u.Holder == "" || m.now >= u.freeAt(m.config.Timings)) {
				s.Unowned = append(s.Unowned, u.Name)
			}
		}
	}
	return s
}
