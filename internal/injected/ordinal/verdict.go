package ordinal

import (
	"slices"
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
			grace := max(time.Duration(member.Timings.AbsenceGrace), m.AbsenceGrace)
			if !member.Live() && alarm.DueElseWake(max(m.view.stillSince(member)+grace, m.markSilentFrom, m.removeFrom)) {
				continue
			}
		}
		kept = append(kept, *member)
	}
	draft.Members = kept
	return alarm.WakeAt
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

// dismissScaledAway marks as left the silent members whose pods are gone. The
// StatefulSet gives only a number of pods, and a surplus pod can stand in for a
// missing one, so that number is proof only when live members make up all of it.
func (m *Machine) dismissScaledAway(draft *Record) {
	if !m.count.settled || !m.count.Range.Has(m.Ordinal) {
		return
	}
	for ordinal := m.count.Range.Start; ordinal < m.count.Range.End; ordinal++ {
		if member := draft.Member(ordinal); member == nil || member.State != Running {
			return
		}
	}
	for i := range draft.Members {
		if member := &draft.Members[i]; member.State == Silent {
			member.State = Left
		}
	}
}

// dismissFormerFleet deletes the entries that are not live once every live member
// wants other names, since otherwise a dead fleet's record would hold up the next fleet for the
// absence grace. Entries that were just carried over wait until the record has settled.
func (m *Machine) dismissFormerFleet(draft *Record) {
	if draft.Settling != 0 || m.stopping || m.Wants == draft.Names {
		return
	}
	dissents := func(member Member) bool {
		return member.Live() && member.Ordinal != m.Ordinal && member.Wants != m.Wants
	}
	if !slices.ContainsFunc(draft.Members, dissents) {
		draft.Members = slices.DeleteFunc(draft.Members, func(member Member) bool { return !member.Live() })
	}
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
