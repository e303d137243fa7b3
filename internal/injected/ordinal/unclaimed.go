package ordinal

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// An unpatched pod needs no Lease to run its own bucket. So, unless failover is on,
// neither does a member that cannot write: it goes by what it can read.

// runOwnUnclaimed starts the pod's own bucket, unless there is evidence that another pod has it.
// A pod that cannot write calls it after each read, with the read's send time. A pod that may not read calls it in every step.
func (m *Machine) runOwnUnclaimed(at time.Duration) {
	own := m.Ordinal
	if m.Failover || m.superseded && at < m.replacementSilentAt() || m.stopping || m.view.lease.Content == UnknownVersion {
		return
	}
	// If no member is writing the record, the pod goes by its own settings and not by the record's names.
	names := m.Wants
	if m.view.inUse(at) {
		names = m.view.lease.Record.Names
	}
	if names != m.names {
		// The gates must hear of a lapse before its bucket is forgotten, or they would cancel nothing.
		if !m.allVacant() || m.working {
			m.lapseAll()
			return
		}
		m.rename(names)
	}
	if own < len(m.phases) && m.vacant(own) && !m.ownIsTaken(at) && !m.heldInLostRecord(at, names, own) {
		m.phases[own], m.unclaimed = machine.Active, true
	}
}

// ownIsTaken reports whether the record shows that another pod may be running keys
// of this pod's own bucket. Buckets of different names all share keys.
func (m *Machine) ownIsTaken(now time.Duration) bool {
	record := m.view.lease.Record
	switch {
	case record == nil:
		return false
	case record.Names != m.names:
		return m.view.inUse(now)
	}
	holder := record.Holders[m.Ordinal]
	return holder != Nobody && holder != m.Ordinal && m.view.isWriting(now, record.Member(holder))
}

// heldInLostRecord reports whether another pod may be running keys of a bucket under
// a claim that was lost with its record.
func (m *Machine) heldInLostRecord(now time.Duration, names Names, b int) bool {
	return m.view.recentlyLost(now, func(lost *Record) bool {
		if lost.Names != names {
			return heldByOthers(lost, m.Ordinal)
		}
		return lost.Holders[b] != Nobody && lost.Holders[b] != m.Ordinal
	})
}

// runsUnclaimed reports whether the pod is running its own bucket with no claim.
func (m *Machine) runsUnclaimed() bool {
	own := m.Ordinal
	return m.unclaimed && own < len(m.phases) && m.phases[own] == machine.Active
}
