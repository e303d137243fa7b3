package leases

// FenceStatus describes a [Fence], for logs and metrics.
type FenceStatus struct {
	// Forbidden: it has never been allowed to list the Leases.
	Forbidden bool
	// Unclaimed has the units that it runs without a claim.
	Unclaimed []string
	// Unowned has those on which it knows nobody to be working. While it cannot write
	// it goes only by its own, since the others may be running theirs without a claim.
	Unowned []string
	// Memberless has the shards of those units that have no member.
	Memberless map[int]bool
	// Displaced names the Leases that were deleted or edited under their holders.
	Displaced []string
}

// Status describes the fence as of its last step.
func (f *Fence) Status() FenceStatus {
	s := FenceStatus{Forbidden: f.barred, Memberless: map[int]bool{}}
	for _, u := range f.units {
		if u.displaced.Holder != "" {
			s.Displaced = append(s.Displaced, u.Name)
		}
		vacant := u.Holder == "" || f.holds(u.entry) || f.inherits(u.entry) || f.now >= u.freeAt(f.config.Timings)
		switch {
		case u.phase == active && u.unclaimed:
			s.Unclaimed = append(s.Unclaimed, u.Name)
		case u.assigned && u.phase != active && vacant && (f.owns(u) || f.beating()):
			if s.Unowned = append(s.Unowned, u.Name); !f.hasMember(u.home) {
				s.Memberless[u.home] = true
			}
		}
	}
	return s
}
