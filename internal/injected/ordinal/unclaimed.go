package ordinal

// An unpatched pod needs no Lease to run its own bucket. So, unless failover is on,
// neither does a member that cannot write: it goes by what it can read.

// runHomeUnclaimed follows a read, sent at the given time, by a pod that cannot write.
// It runs the pod's own bucket unless there is evidence that another pod has it.
func (m *Machine) runHomeUnclaimed(at Time) {
	home := m.config.Ordinal
	if m.config.Failover || m.superseded && at < m.successorSilentAt() || m.stopping || m.view.lease.Content == UnknownVersion {
		return
	}
	// Names that nobody is writing under bind nobody, so the pod falls back on its own.
	names := m.config.Wants
	if m.view.inUse(at) {
		names = m.view.lease.Record.Names
	}
	if names != m.names {
		if !m.allVacant() {
			m.abandonAll()
			return
		}
		m.rename(names)
	}
	if home < len(m.phases) && m.vacant(home) && !m.homeTaken(at) && !m.heldInLostRecord(at, names, home) {
		m.phases[home], m.unclaimed = Active, true
	}
}

// homeTaken reports whether the record shows that another pod may be running keys
// of this pod's own bucket. Buckets of different names all share keys.
func (m *Machine) homeTaken(now Time) bool {
	record := m.view.lease.Record
	switch {
	case record == nil:
		return false
	case record.Names != m.names:
		return m.view.inUse(now)
	}
	holder := record.Holders[m.config.Ordinal]
	return holder != Nobody && holder != m.config.Ordinal && m.view.writing(now, record.Member(holder))
}

// heldInLostRecord reports whether another pod may be running keys of a bucket under
// a claim that was lost with its record.
func (m *Machine) heldInLostRecord(now Time, names Names, b int) bool {
	return m.view.recentlyLost(now, func(lost *Record) bool {
		if lost.Names != names {
			return heldByOthers(lost, m.config.Ordinal)
		}
		return lost.Holders[b] != Nobody && lost.Holders[b] != m.config.Ordinal
	})
}

// runsUnclaimed reports whether the pod is running its own bucket with no claim.
func (m *Machine) runsUnclaimed() bool {
	home := m.config.Ordinal
	return m.unclaimed && home < len(m.phases) && m.phases[home] == Active
}
