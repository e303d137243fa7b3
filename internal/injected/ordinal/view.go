package ordinal

import "slices"

// view is what one process has seen of the Lease, and since when.
type view struct {
	lease Snapshot
	// remembered is the last valid record, kept when the Lease is lost.
	remembered *Record
	// lost is the record before the last loss, and losses counts the losses. A
	// process that finds a corrupt Lease has a loss and perhaps no record.
	lost   *Record
	losses int

	// movedAt has, for each member of remembered, when its heartbeat was first seen at
	// its present value. That is after the member sent it, which makes eviction safe.
	movedAt []Time
	// settlingSince is when remembered's Settling was first seen with its value.
	settlingSince Time
}

// update replaces the snapshot, and reports whether the history broke: the Lease
// was deleted, corrupted, started afresh or put back to an earlier state.
func (v *view) update(now Time, lease Snapshot) (lost bool) {
	before, record := v.lease, lease.Record
	v.lease = lease
	switch {
	case before.Record != nil:
		lost = record == nil || record.Epoch != before.Record.Epoch || record.Serial < before.Record.Serial
	case lease.Content == Corrupt:
		lost = before.Content != Corrupt
	}
	if lost {
		v.lost = v.remembered
		v.losses++
	}
	if record == nil {
		return lost
	}

	if before.Record == nil || lost || before.Record.Settling != record.Settling {
		v.settlingSince = now
	}
	movedAt := slices.Repeat([]Time{now}, len(record.Members))
	if before.Record != nil && !lost {
		for i := range record.Members {
			member := &record.Members[i]
			if old := before.Record.Member(member.Ordinal); old != nil && old.Nonce == member.Nonce && old.Beat == member.Beat {
				movedAt[i] = v.stillSince(old)
			}
		}
	}
	v.remembered, v.movedAt = record, movedAt
	return lost
}

// overtook reports whether, since a request was sent with the given snapshot in
// hand, the watch has delivered something newer than its answer.
func (v *view) overtook(atSend, answer Snapshot) bool {
	known := v.lease.Record
	if known == nil || answer.Record == nil || atSend.Record == nil {
		return false
	}
	return known.Epoch == answer.Record.Epoch && known.Serial > answer.Record.Serial && answer.Record.Serial >= atSend.Record.Serial
}

// stillSince returns when a member of the remembered record was last seen to write.
func (v *view) stillSince(member *Member) Time {
	i, _ := v.remembered.find(member.Ordinal)
	return v.movedAt[i]
}

// silentAt returns when that member's loans may be evicted, going by its own timings.
func (v *view) silentAt(member *Member) Time {
	return v.stillSince(member).add(member.Timings.LeaseDuration)
}
