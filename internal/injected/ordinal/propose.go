package ordinal

import (
	"slices"
	"strconv"
)

// proposal describes the draft that [Machine.propose] has left in the machine.
type proposal struct {
	// urgent: the draft differs from the record by more than a heartbeat.
	urgent bool
	// gains are the Idle buckets that the draft claims.
	gains []int
	// nextVerdict is when the passing of time alone could next change the draft.
	nextVerdict Time
}

// propose drafts the record that this member would write now.
func (m *Machine) propose(now Time) proposal {
	draft, base := &m.draft, m.view.lease.Record
	p := proposal{nextVerdict: Never}
	if base == nil {
		m.startRecord()
	} else {
		base.copyTo(draft)
		p.nextVerdict = m.judge(now)
	}
	if !m.joined {
		m.carryOver()
	}
	draft.put(m.entry(draft))
	m.dismissScaledAway()
	m.evict()

	plan := m.drafted.plan(draft)
	if plan.Agreed != nil && m.idle() && !heldByOthers(draft, m.config.Ordinal) {
		draft.rename(*plan.Agreed)
		plan = m.drafted.plan(draft)
	}
	p.gains = m.claim(plan)
	p.urgent = base == nil || len(p.gains) > 0 || !equivalent(base, draft)
	return p
}

// seal turns the draft into the record to send.
func (m *Machine) seal() *Record {
	record := new(Record)
	m.draft.copyTo(record)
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
func (m *Machine) startRecord() {
	m.draft = Record{
		Version:  Version,
		Epoch:    m.config.Nonce + "." + strconv.FormatUint(m.beat, 10),
		Settling: m.config.Timings.RetryPeriod,
	}
	if m.view.remembered != nil {
		m.draft.rename(m.view.remembered.Names)
	} else {
		m.draft.rename(m.config.Wants)
	}
}

// carryOver adds to a record what a process knows from before that record began:
// that others may hold claims which it does not list, and which pods there were.
func (m *Machine) carryOver() {
	if m.view.losses == 0 && !m.unclaimed {
		return
	}
	m.draft.Settling = max(m.draft.Settling, m.config.Timings.LeaseDuration)
	if m.view.lost == nil {
		return
	}
	for _, member := range m.view.lost.Members {
		if member.Live() {
			m.draft.Settling = max(m.draft.Settling, member.Timings.LeaseDuration)
		}
		if m.draft.Member(member.Ordinal) == nil {
			if member.Live() {
				member.State = Silent
			}
			member.Nonce, member.Draining = "", nil
			m.draft.put(member)
		}
	}
}

// judge writes into the draft what the passing of time has shown, and returns
// when it could next show something. The compare-and-swap makes a verdict safe:
// it commits only if the member has still not written.
func (m *Machine) judge(now Time) (next Time) {
	next = Never
	reached := func(at Time) bool {
		if at > now {
			next = min(next, at)
		}
		return at <= now
	}

	draft := &m.draft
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
func (m *Machine) dismissScaledAway() {
	present := 0
	for i := range m.draft.Members {
		if member := &m.draft.Members[i]; member.State == Running && m.count.Range.Has(member.Ordinal) {
			present++
		}
	}
	if !m.settled || present < m.count.Range.Len() || !m.count.Range.Has(m.config.Ordinal) {
		return
	}
	for i := range m.draft.Members {
		if member := &m.draft.Members[i]; member.State == Silent {
			member.State = Left
		}
	}
}

// evict frees the claims of members that are not live, but for a home that fails open.
func (m *Machine) evict() {
	for b, ordinal := range m.draft.Holders {
		if ordinal == Nobody {
			continue
		}
		holder := m.draft.Member(ordinal)
		if holder != nil && (holder.Live() || holder.State == Silent && b == ordinal && !holder.Failover) {
			continue
		}
		m.draft.Holders[b] = Nobody
	}
}

// claim makes the draft list exactly what this member runs or should start to,
// and returns the latter. A claim that is inherited, or left by an ambiguous
// write, is thus kept only if it would be made afresh.
func (m *Machine) claim(plan *Plan) (gains []int) {
	self, sameNames := m.config.Ordinal, m.draft.Names == m.names
	mayGain := !m.stopping && plan.Agreed == nil && (sameNames || m.idle())
	for b, holder := range m.draft.Holders {
		switch {
		case holder != self && holder != Nobody:
		case sameNames && m.phases[b] != Idle:
			// A claim is reasserted only to a record that never knew of it, and only
			// if it still stands: a lapsed one may be another's by now.
			if !m.joined && m.phases[b] != Lapsed {
				m.draft.Holders[b] = self
			}
		case mayGain && plan.Targets[b] == self && (holder == self || m.settledFor(b)):
			m.draft.Holders[b] = self
			gains = append(gains, b)
		default:
			m.draft.Holders[b] = Nobody
		}
	}
	return gains
}

// settledFor reports whether a free bucket can be taken to have no holder that
// the record has yet to hear of.
func (m *Machine) settledFor(b int) bool {
	if m.draft.Settling == 0 {
		return true
	}
	if b != m.config.Ordinal {
		return false
	}
	lost := m.view.lost
	return lost == nil || lost.Names == m.draft.Names && (lost.Holders[b] == b || lost.Holders[b] == Nobody)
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
