package ordinal

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// proposal is the record that a member would write now.
type proposal struct {
	draft *Record
	// urgent means that the draft differs from the record by more than a heartbeat.
	urgent bool
	// gains are the vacant buckets that the draft claims.
	gains []int
	// nextVerdict is when the passing of time alone could next change the draft.
	nextVerdict time.Duration
}

func (m *Machine) propose(now time.Duration) proposal {
	base, p := m.view.lease.Record, proposal{nextVerdict: machine.Never}
	if base == nil {
		p.draft = m.startRecord()
	} else {
		p.draft = base.clone()
		p.nextVerdict = m.judge(now, p.draft)
	}
	draft := p.draft
	if !m.wroteSinceLoss {
		m.carryOver(now, draft)
	}
	draft.put(m.entry(now, draft))
	m.putCrashes(now, draft)
	draft.endGathering()
	m.dismissScaledAway(now, draft)
	draft.evict()

	if names := draft.agreed(); names != nil && m.allVacant() && !heldByLiveOthers(draft, m.Ordinal) {
		draft.rename(*names)
	}
	plan := m.planner.planOf(draft)
	p.gains, draft.Awaited = m.claim(now, draft, plan), plan.Awaited
	p.urgent = base == nil || len(p.gains) > 0 || !equivalent(base, draft)
	return p
}

// seal turns a draft into the record to send.
func (m *Machine) seal(record *Record) *Record {
	record.Serial++
	m.beat++
	self := record.Member(m.Ordinal)
	self.Beat = m.beat
	for b, phase := range m.phases {
		if (phase == machine.Draining || phase == machine.Lapsed) && record.Names == m.names && record.Holders[b] == self.Ordinal {
			self.Draining = append(self.Draining, b)
		}
	}
	return record
}

// entry returns what this member would publish in place of its entry in the record.
func (m *Machine) entry(now time.Duration, record *Record) Member {
	self := Member{
		Pod: m.Pod, Ordinal: m.Ordinal, Nonce: m.Nonce, State: Running,
		Timings: m.StoredTimings(), Wants: m.Wants, Count: m.count.Count,
		Failover: m.Failover, Misconfigured: m.Misconfigured, Release: m.Release, OneTemplate: m.count.oneTemplate, Author: m.Nonce,
	}
	if record.Names == m.names && (len(m.holdups) > 0 || m.Wants != m.names && m.view.holderIsOverdue(now, m.Ordinal)) {
		// The names cannot switch, so nobody should stay drained for that.
		self.Wants = record.Names
		self.Holdups = slices.Clone(m.holdups[:min(len(m.holdups), maxHoldups)])
	}
	if m.stopping {
		self.State = Leaving
		if m.allIdle() {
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
		Version:   Version,
		Epoch:     m.Nonce + "." + strconv.FormatUint(m.beat, 10),
		Settling:  Duration(m.RetryPeriod),
		Gathering: Duration(m.LeaseDuration),
	}
	if m.view.remembered == nil || m.runsUnclaimed() {
		draft.rename(m.names)
	} else {
		draft.rename(m.view.remembered.Names)
	}
	return draft
}

// carryOver adds to a draft what this process knows from before a loss of the record: which pods
// there were, and that they may be running buckets which the draft does not list.
func (m *Machine) carryOver(now time.Duration, draft *Record) {
	first := m.view.lease.Record == nil
	// Where nobody has been able to write, the other pods may be running their own buckets unclaimed too.
	if m.runsUnclaimed() && !m.view.inUse(now) || m.view.losses > 0 && first {
		draft.Settling = max(draft.Settling, Duration(m.LeaseDuration))
	}
	for _, lost := range slices.Backward(m.view.lost) {
		if first || now < lost.until {
			draft.Settling = max(draft.Settling, lost.longestLease(), Duration(m.LeaseDuration))
			if draft.Awaited == nil && draft.Names == lost.Names {
				draft.Awaited = lost.Awaited
			}
		}
		for _, member := range lost.Members {
			// The others may have carried this entry over long ago, and removed it since.
			if draft.Member(member.Ordinal) == nil && (first || now < m.view.begunAt+m.graceOf(&member)) {
				if member.Live() {
					member.State = Silent
				}
				member.Nonce, member.Draining, member.Holdups = "", nil, nil
				draft.put(member)
			}
		}
	}
}

// claim makes the draft list exactly the buckets that this member runs or should start, and returns
// those that it should start. So a claim that is inherited, or left by a write with
// no answer, is kept only if it would be made afresh.
func (m *Machine) claim(now time.Duration, draft *Record, plan *Plan) (gains []int) {
	self, sameNames := m.Ordinal, draft.Names == m.names
	mayGain := !m.stopping && plan.Agreed == nil && (sameNames || m.allVacant())
	for b, holder := range draft.Holders {
		phase, vacant := machine.Idle, true
		if sameNames {
			phase, vacant = m.phases[b], m.vacant(b)
		}
		// A stuck bucket that is still listed can go to nobody else, but for an unpatched pod.
		wanted := plan.Targets[b] == self || phase == machine.Lapsed && holder == self && !m.mayHaveUnpatchedOwner(b, draft, plan)
		switch {
		case holder != self && holder != Nobody:
		case phase == machine.Active || phase == machine.Draining:
			// This reasserts a claim to a record that never knew of it. A lapsed claim is
			// not reasserted, for the bucket may be another's by now.
			draft.Holders[b] = self
		case mayGain && vacant && wanted && m.mayTake(now, draft, b):
			draft.Holders[b] = self
			gains = append(gains, b)
		case phase == machine.Idle:
			draft.Holders[b] = Nobody
		}
	}
	return gains
}

// mayTake reports whether a bucket is safe from holders that the record has yet to hear of.
// An inherited loan waits like any other, since the record may be an old copy.
func (m *Machine) mayTake(now time.Duration, draft *Record, b int) bool {
	return !m.heldInLostRecord(now, draft.Names, b) && (b == m.Ordinal || draft.LoanWait() == 0)
}

func heldByOthers(record *Record, self int) bool {
	return slices.ContainsFunc(record.Holders, func(holder int) bool { return holder != self && holder != Nobody })
}

func heldByLiveOthers(record *Record, self int) bool {
	return slices.ContainsFunc(record.Holders, func(holder int) bool { return holder != self && holder != Nobody && record.Member(holder).Live() })
}

// equivalent reports whether two records differ only in heartbeats, and in fields that are for display.
func equivalent(a, b *Record) bool {
	if a.Settling != b.Settling || a.Gathering != b.Gathering || a.Names != b.Names || len(a.Members) != len(b.Members) ||
		!slices.Equal(a.Holders, b.Holders) || !slices.Equal(a.Awaited, b.Awaited) || !maps.Equal(a.Crashes, b.Crashes) {
		return false
	}
	for i := range a.Members {
		if !a.Members[i].equivalent(&b.Members[i]) {
			return false
		}
	}
	return true
}

func (m *Member) equivalent(other *Member) bool {
	return m.Ordinal == other.Ordinal && m.Nonce == other.Nonce && m.State == other.State && m.Count == other.Count &&
		m.Wants == other.Wants && m.Failover == other.Failover && m.OneTemplate == other.OneTemplate
}
