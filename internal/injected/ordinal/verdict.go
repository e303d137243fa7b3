package ordinal

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// judge writes into the draft what the passing of time has shown, and returns
// when it could next show something. The compare-and-swap makes a verdict safe:
// it commits only if the member has still not written.
func (m *Machine) judge(now time.Duration, draft *Record) (next time.Duration) {
	alarm := machine.NewAlarm(now)
	if draft.Settling != 0 && alarm.DueElseWake(m.view.settlingSince+time.Duration(draft.Settling)) {
		draft.Settling = 0
	}
	if draft.Gathering != 0 && alarm.DueElseWake(m.view.begunAt+time.Duration(draft.Gathering)) {
		draft.Gathering = 0
	}
	for _, lost := range m.view.lost {
		alarm.WakeBy(lost.until)
	}

	self := m.Ordinal
	kept := draft.Members[:0]
	for i := range draft.Members {
		member := &draft.Members[i]
		// After an outage this pod spares the others for a time, but not the borrower of its own bucket.
		holdsOwn := self < len(draft.Holders) && draft.Holders[self] == member.Ordinal
		if member.Ordinal != self && (holdsOwn || alarm.DueElseWake(m.markSilentFrom)) {
			if member.Live() && alarm.DueElseWake(m.view.silentAt(member)) {
				member.State, member.Draining, member.Holdups = Silent, nil, nil
			}
			if !member.Live() && alarm.DueElseWake(max(m.view.stillSince(member)+m.graceOf(member), m.markSilentFrom, m.removeFrom)) {
				continue
			}
		}
		kept = append(kept, *member)
	}
	draft.Members = kept
	return alarm.WakeAt
}

func (m *Machine) graceOf(member *Member) time.Duration {
	return max(time.Duration(member.Timings.AbsenceGrace), m.AbsenceGrace)
}

// endGathering ends the wait for higher pods if the count is not inferred, or if the
// members are the ordinals from 0 up, as in a fresh install.
func (r *Record) endGathering() {
	if r.Gathering == 0 {
		return
	}
	source, _ := r.count()
	highest := r.Members[len(r.Members)-1].Ordinal
	if source != Inferred && source != Pending || highest >= 1 && len(r.Members) == highest+1 {
		r.Gathering = 0
	}
}

// dismissScaledAway marks as left the silent members whose pods are gone.
func (m *Machine) dismissScaledAway(now time.Duration, draft *Record) {
	for i := range draft.Members {
		if member := &draft.Members[i]; member.State == Silent && !m.count.Range.Has(member.Ordinal) && m.statusCountsOnlyMembers(now) {
			member.State = Left
		}
	}
}

// statusCountsOnlyMembers reports whether the StatefulSet's status proves that there is no pod outside its
// range. The status gives only a number, and a surplus pod can stand in for a missing one. So every
// pod of the range must have been running when it was counted, which may be a renew deadline before
// this process heard of it: each must have joined that long before some moment, and written after it.
func (m *Machine) statusCountsOnlyMembers(now time.Duration) bool {
	record := m.view.lease.Record
	if record == nil || !m.count.settled || !m.count.Range.Has(m.Ordinal) {
		return false
	}
	from, until := m.count.settledAt, now
	for ordinal := m.count.Range.Start; ordinal < m.count.Range.End; ordinal++ {
		i, found := record.find(ordinal)
		if !found || record.Members[i].State != Running {
			return false
		}
		if from = max(from, m.view.joinedAt[i]+m.RenewDeadline); ordinal != m.Ordinal {
			until = min(until, m.view.movedAt[i])
		} else if record.Members[i].Nonce != m.Nonce {
			return false
		}
	}
	return from <= until
}

// evict frees the claims of members that are not live. A silent member without
// failover keeps its own bucket, since it may be running it still.
func (r *Record) evict() {
	for b, ordinal := range r.Holders {
		if ordinal == Nobody {
			continue
		}
		holder := r.Member(ordinal)
		if holder != nil && (holder.Live() || holder.State == Silent && b == ordinal && !holder.Failover) {
			continue
		}
		r.Holders[b] = Nobody
	}
}
