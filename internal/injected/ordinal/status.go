package ordinal

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Status describes a machine, for logs and metrics.
type Status struct {
	// Lease is the newest snapshot that the machine trusts.
	Lease Snapshot
	// HeardAt has, for each member of the Lease's record, when its heartbeat was last seen to move.
	HeardAt []time.Duration
	// Phases has one entry per bucket, and is valid until the next step.
	Phases []machine.Phase
	// Count is this member's own. CountStale means that the member can no longer read its StatefulSet, so Count is what it last learnt.
	Count      Count
	CountStale bool
	// Renewed means that the last successful write is younger than the renew deadline.
	Renewed bool
	// Superseded means that another live process has this pod's entry.
	Superseded bool
	// Unclaimed means that the pod runs its own bucket without a claim.
	Unclaimed bool
	// Starved means that every write has ended in a conflict for a renew deadline.
	Starved bool
	// Losses counts the times that the record was found deleted, corrupt or replaced.
	Losses int
}

// Status describes the machine as of its last step, which was at now.
func (m *Machine) Status(now time.Duration) Status {
	return Status{
		Lease: m.view.lease, HeardAt: m.view.movedAt, Phases: m.phases, Count: m.count.Count, CountStale: m.count.stale, Renewed: now < m.renewedUntil,
		Superseded: m.superseded, Unclaimed: m.runsUnclaimed(), Starved: m.pacer.starved, Losses: m.view.losses,
	}
}
