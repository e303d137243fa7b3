package ordinal

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// view is what one process has seen of the Lease, and since when.
type view struct {
	lease Snapshot
	// remembered is the last valid record, kept when the Lease is lost.
	remembered *Record
	// movedAt has, for each member of remembered, when its heartbeat was first seen at
	// its present value. That is after the member sent it, which makes eviction safe.
	// joinedAt has when its process was first seen.
	movedAt, joinedAt []time.Duration
	// begunAt is when remembered's history was first seen, and settlingSince when its
	// Settling was first seen with its present value.
	begunAt, settlingSince time.Duration

	// lost has the records that were last seen before a loss, oldest first. losses
	// counts the losses, and a corrupt Lease is one even if no record came before it.
	lost   []lostRecord
	losses int
}

// lostRecord is a record that the Lease no longer has. Pods that have not noticed may
// act on its claims until a lease duration after the loss.
type lostRecord struct {
	*Record
	until time.Duration
}

// update replaces the snapshot, and reports whether the history broke: the Lease
// was deleted, corrupted, started afresh or put back to an earlier state.
func (v *view) update(now time.Duration, lease Snapshot, knownToBeACopy bool) (lost bool) {
	before, record := v.lease, lease.Record
	v.lease = lease
	switch {
	case before.Record != nil:
		if lost = knownToBeACopy || record == nil || !record.follows(before.Record); lost {
			v.lose(now, before.Record)
		}
	case lease.Content == Corrupt:
		lost = before.Content != Corrupt
	}
	if lost {
		v.losses++
	}
	if record == nil {
		return lost
	}

	movedAt := slices.Repeat([]time.Duration{now}, len(record.Members))
	joinedAt := slices.Clone(movedAt)
	if before.Record == nil || lost {
		v.begunAt, v.settlingSince = now, now
	} else {
		if before.Record.Settling != record.Settling {
			v.settlingSince = now
		}
		for i := range record.Members {
			member := &record.Members[i]
			switch j, found := before.Record.find(member.Ordinal); {
			case member.Nonce == "":
				// However late the entry was carried over, its member last wrote before this history began.
				movedAt[i] = v.begunAt
			case found && before.Record.Members[j].Nonce == member.Nonce:
				if joinedAt[i] = v.joinedAt[j]; before.Record.Members[j].Beat == member.Beat {
					movedAt[i] = v.movedAt[j]
				}
			}
		}
	}
	v.remembered, v.movedAt, v.joinedAt = record, movedAt, joinedAt
	return lost
}

// follows reports whether r can be a later state of the same history. A copy that was
// put back may have been written to since, so each heartbeat counts as well as the serial.
func (r *Record) follows(earlier *Record) bool {
	return r.Epoch == earlier.Epoch && r.Serial >= earlier.Serial && !slices.ContainsFunc(r.Members, func(member Member) bool {
		old := earlier.Member(member.Ordinal)
		return old != nil && old.Nonce != "" && old.Nonce == member.Nonce && old.Beat > member.Beat
	})
}

func (v *view) lose(now time.Duration, record *Record) {
	v.lost = slices.DeleteFunc(v.lost, func(l lostRecord) bool { return now >= l.until })
	v.lost = append(v.lost, lostRecord{record, now + time.Duration(record.longestLease())})
}

// recentlyLost reports whether a lost record whose claims may still be acted on passes the test.
func (v *view) recentlyLost(now time.Duration, test func(*Record) bool) bool {
	return slices.ContainsFunc(v.lost, func(l lostRecord) bool { return now < l.until && test(l.Record) })
}

// isAheadOf reports whether the watch has delivered something newer than the answer to a
// request. atSend is what was known when the request was sent.
func (v *view) isAheadOf(atSend, answer Snapshot) bool {
	known := v.lease.Record
	if known == nil || answer.Record == nil || atSend.Record == nil {
		return false
	}
	return known.Epoch == answer.Record.Epoch && known.Serial > answer.Record.Serial && answer.Record.Serial >= atSend.Record.Serial
}

// stillSince returns when a member of the remembered record was last seen to write.
func (v *view) stillSince(member *Member) time.Duration {
	i, _ := v.remembered.find(member.Ordinal)
	return v.movedAt[i]
}

// silentAt returns when a member's loans may be evicted, going by its own timings.
func (v *view) silentAt(member *Member) time.Duration {
	return v.stillSince(member) + time.Duration(member.Timings.LeaseDuration)
}

// isWriting reports whether a member of the remembered record has been seen to write
// within its lease duration.
func (v *view) isWriting(now time.Duration, member *Member) bool {
	return member.Live() && now < v.silentAt(member)
}

// holderIsOverdue reports whether a live member other than the given one has a bucket, and is halfway to being silent.
func (v *view) holderIsOverdue(now time.Duration, self int) bool {
	record := v.lease.Record
	return record != nil && slices.ContainsFunc(record.Members, func(m Member) bool {
		return m.Ordinal != self && m.Live() && now >= v.stillSince(&m)+time.Duration(m.Timings.LeaseDuration)/2 && slices.Contains(record.Holders, m.Ordinal)
	})
}

// nextSilence is when a member that is taken to be writing next ceases to be, or Never.
func (v *view) nextSilence(now time.Duration) time.Duration {
	alarm := machine.NewAlarm(now)
	if record := v.lease.Record; record != nil {
		for i := range record.Members {
			alarm.WakeBy(v.silentAt(&record.Members[i]))
		}
	}
	return alarm.WakeAt
}

// inUse reports whether the Lease has a record that some member is writing.
func (v *view) inUse(now time.Duration) bool {
	return v.lease.Record != nil && slices.ContainsFunc(v.lease.Record.Members, func(m Member) bool { return v.isWriting(now, &m) })
}
