package ordinal

import (
	"slices"
	"strconv"
)

// proposal is the record that a member would write now.
type proposal struct {
	draft *Record
	// urgent: the draft differs from the record by more than a heartbeat.
	urgent bool
	// gains are the Idle buckets that the draft claims.
	gains []int
	// nextVerdict is when the passing of time alone could next change the draft.
	nextVerdict Time
}

// propose drafts the record that this member would write now.
func (m *Machine) propose(now Time) proposal {
	base, p := m.view.lease.Record, proposal{nextVerdict: Never}
	if base == nil {
		p.draft = m.startRecord()
	} else {
		p.draft = base.clone()
		p.nextVerdict = m.judge(now, p.draft)
	}
	draft := p.draft
	if !m.joined {
		m.carryOver(draft)
	}
	draft.put(m.entry(draft))
	m.dismissScaledAway(draft)
	draft.evict()

	plan := draft.Plan()
	if plan.Agreed != nil && m.idle() && !heldByOthers(draft, m.config.Ordinal) {
		draft.rename(*plan.Agreed)
		plan = draft.Plan()
	}
	p.gains = m.claim(draft, plan)
	p.urgent = base == nil || len(p.gains) > 0 || !equivalent(base, draft)
	return p
}

// seal turns the draft into the record to send.
func (m *Machine) seal(record *Record) *Record {
	record.Serial++
	m.beat++
	self := record.Member(m.config.Ordinal)
	self.Beat = m.beat
	for b, phase := range m.phases {
		if (phase == Draining || phase == Lapsed) && record.Names == m.names && record.Holders[b] == self.Ordinal {
			self.Draining = append(self.Draining, b)
		}
	}
	return record
}

// entry returns what this member would publish in place of its entry in the record.
func (m *Machine) entry(record *Record) Member {
	self := Member{
		Pod: m.config.Pod, Ordinal: m.config.Ordinal, Nonce: m.config.Nonce, State: Running,
		Timings: m.config.Timings, Wants: m.config.Wants, Count: m.count,
		Failover: m.config.Failover, Misconfigured: m.config.Misconfigured,
	}
	if m.stopping {
		self.State = Leaving
		if m.idle() {
			self.State = Left
		}
	}
	if old := record.Member(self.Ordinal); old != nil {
		self.unknown = old.unknown
	}
	return self
}

// startRecord drafts a record in place of a missing or corrupt one.
func (m *Machine) startRecord() *Record {
	draft := &Record{
		Version:  Version,
		Epoch:    m.config.Nonce + "." + strconv.FormatUint(m.beat, 10),
		Settling: m.config.Timings.RetryPeriod,
	}
	if m.view.remembered != nil {
		draft.rename(m.view.remembered.Names)
	} else {
		draft.rename(m.config.Wants)
	}
	return draft
}

// carryOver adds to a record what a process knows from before that record began:
// that others may hold claims which it does not list, and which pods there were.
func (m *Machine) carryOver(draft *Record) {
	if m.view.losses == 0 && !m.unclaimed {
		return
	}
	draft.Settling = max(draft.Settling, m.config.Timings.LeaseDuration)
	if m.view.lost == nil {
		return
	}
	for _, member := range m.view.lost.Members {
		if member.Live() {
			draft.Settling = max(draft.Settling, member.Timings.LeaseDuration)
		}
		if draft.Member(member.Ordinal) == nil {
			if member.Live() {
				member.State = Silent
			}
			member.Nonce, member.Draining = "", nil
			draft.put(member)
		}
	}
}

// judge writes into the draft what the passing of time has shown, and returns
// when it could next show something. The compare-and-swap makes a verdict safe:
// it commits only if the member has still not written.
func (m *Machine) judge(now Time, draft *Record) (next Time) {
	next = Never
	reached := func(at Time) bool {
		if at > now {
			next = min(next, at)
		}
		return at <= now
	}

	if draft.Settling != 0 && reached(m.view.settlingSince.add(draft.Settling)) {
		draft.Settling = 0
	}
	kept := draft.Members[:0]
	for i := range draft.Members {
		member := &draft.Members[i]
		if member.Ordinal != m.config.Ordinal && reached(m.judgeFrom) {
			if member.Live() && reached(m.view.silentAt(member)) {
				member.State, member.Draining = Silent, nil
			}
			grace := max(member.Timings.AbsenceGrace, m.config.Timings.AbsenceGrace)
			if !member.Live() && reached(m.view.stillSince(member).add(grace)) {
				continue
			}
		}
		kept = append(kept, *member)
	}
	draft.Members = kept
	return next
}

// dismissScaledAway marks as left the silent members whose pods are gone. The
// StatefulSet gives only a number of pods, and a surplus pod can stand in for a
// missing one, so that number is proof only when live members make up all of it.
func (m *Machine) dismissScaledAway(draft *Record) {
	if !m.settled || !m.count.Range.Has(m.config.Ordinal) {
		return
	}
	present := 0
	for i := range draft.Members {
		if member := &draft.Members[i]; member.State == Running && m.count.Range.Has(member.Ordinal) {
			present++
		}
	}
	if present < m.count.Range.Len() {
		return
	}
	for i := range draft.Members {
		if member := &draft.Members[i]; member.State == Silent {
			member.State = Left
		}
	}
}

// evict frees the claims of members that are not live, but for a home that fails open.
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

// claim makes the draft list exactly what this member runs or should start to,
// and returns the latter. A claim that is inherited, or left by an ambiguous
// write, is thus kept only if it would be made afresh.
func (m *Machine) claim(draft *Record, plan *Plan) (gains []int) {
	self, sameNames := m.config.Ordinal, draft.Names == m.names
	mayGain := !m.stopping && plan.Agreed == nil && (sameNames || m.idle())
	for b, holder := range draft.Holders {
		switch {
		case holder != self && holder != Nobody:
		case sameNames && m.phases[b] != Idle:
			// A claim is reasserted only to a record that never knew of it, and only
			// if it still stands: a lapsed one may be another's by now.
			if !m.joined && m.phases[b] != Lapsed {
				draft.Holders[b] = self
			}
		case mayGain && plan.Targets[b] == self && (holder == self || m.settledFor(draft, b)):
			draft.Holders[b] = self
			gains = append(gains, b)
		default:
			draft.Holders[b] = Nobody
		}
	}
	return gains
}

// settledFor reports whether a free bucket can be taken to have no holder that
// the record has yet to hear of.
func (m *Machine) settledFor(draft *Record, b int) bool {
	if draft.Settling == 0 {
		return true
	}
	if b != m.config.Ordinal {
		return false
	}
	lost := m.view.lost
	return lost == nil || lost.Names == draft.Names && (lost.Holders[b] == b || lost.Holders[b] == Nobody)
}

func heldByOthers(record *Record, self int) bool {
	return slices.ContainsFunc(record.Holders, func(holder int) bool { return holder != self && holder != Nobody })
}

// equivalent reports whether a draft says nothing that its base does not, beats
// and what is only for display aside.
func equivalent(base, draft *Record) bool {
	if base.Settling != draft.Settling || base.Names != draft.Names ||
		!slices.Equal(base.Holders, draft.Holders) || len(base.Members) != len(draft.Members) {
		return false
	}
	for i := range base.Members {
		a, b := &base.Members[i], &draft.Members[i]
		if a.Ordinal != b.Ordinal || a.Nonce != b.Nonce || a.State != b.State || a.Count != b.Count {
			return false
		}
	}
	return true
}
