package leases

import (
	"slices"
	"strconv"
	"time"
)

// slot is the process's hold on a slot.
type slot struct {
	// entry is nil while it has none, and identity is that of the term which it began there.
	entry    *entry
	identity string
	joinedAt time.Duration
	terms    int
	// rejoinAt keeps it from racing with whatever takes its slots away.
	rejoinAt time.Duration
	// tried: an attempt to take one has ended, otherwise than in a conflict.
	tried bool

	// beatAt is the send time of the last heartbeat that succeeded, at beatRevision.
	beatAt, dueAt time.Duration
	beatRevision  uint64

	// predecessor is the process that this container ran before, as the first list showed.
	predecessor string
	looked      bool
}

func (s *slot) joined() bool { return s.entry != nil }

// identity is the holder that the process writes now.
func (m *core) identity() string {
	if m.slot.joined() {
		return m.slot.identity
	}
	return identity(m.process, 0)
}

func (m *core) state() State {
	switch {
	case m.stopping:
		return Leaving
	case m.slot.predecessor != "" && !m.reached(longLeases*m.config.LeaseDuration):
		return Restarted
	case !m.slot.joined() || !m.reached(m.slot.joinedAt+m.config.RetryPeriod):
		return Starting
	}
	return Running
}

// isPeer reports whether a slot is another process's.
func (m *core) isPeer(e *entry) bool {
	return e.Member != nil && !m.isSelfOrPredecessor(e.Member.Identity)
}

// checkSlot ends the term if the slot has been lost. The claims stand, since others
// respect a Lease for a lease duration after its last write, and are written again.
func (m *core) checkSlot() {
	s := &m.slot
	if s.joined() && (s.entry.Member == nil || s.entry.Member.Identity != s.identity || s.entry.Member.State == Gone) {
		s.entry = nil
	}
	if s.looked {
		return
	}
	s.looked = true
	for _, e := range m.view.slots {
		if e.Member != nil && m.config.Container != "" && e.Member.Container == m.config.Container && (s.predecessor == "" || e.Member.State != Gone) {
			s.predecessor = processOf(e.Member.Identity)
		}
	}
}

// markSilent marks as gone the members that have stopped writing. The compare-and-swap
// makes the verdict safe: it commits only if the member has still not written.
func (m *core) markSilent() {
	for _, e := range m.view.slots {
		if e != m.slot.entry && e.Member != nil && e.Member.State != Gone && m.reached(e.since+time.Duration(e.Member.LeaseDurationSeconds)*time.Second) {
			gone := *e.Member
			gone.State = Gone
			m.write(e, Claim{}, &gone)
		}
	}
}

// writeSlot takes a slot, or renews it. self has what the process runs, and left says that it runs nothing any more.
func (m *core) writeSlot(self Member, left bool) {
	s := &m.slot
	self.Identity, self.State, self.Container, self.Revision = s.identity, m.state(), m.config.Container, m.config.Revision
	self.LeaseDurationSeconds = int32(m.config.silence() / time.Second)
	switch {
	case s.joined():
		if left {
			self.State = Gone
		}
		if old := s.entry.Member; old.State != self.State || !slices.Equal(old.Groups, self.Groups) || old.shard() != self.shard() || m.reached(s.dueAt) {
			m.write(s.entry, Claim{}, &self)
		}
	case !m.stopping && !slices.ContainsFunc(m.view.slots, m.joining) && m.reached(s.rejoinAt):
		self.Identity = identity(m.process, s.terms+1)
		if m.write(m.freeSlot(), Claim{}, &self) {
			s.terms++
		}
	}
}

func (m *core) joining(e *entry) bool {
	return e.outstanding && e.sent.Write && e.sent.Lease.Member.State != Gone
}

// freeSlot prefers one that this container has had, and then the lowest, so that slots do not pile up.
func (m *core) freeSlot() *entry {
	for _, e := range m.view.slots {
		if e.Member != nil && m.isSelfOrPredecessor(e.Member.Identity) {
			return e
		}
	}
	for n := 0; ; n++ {
		if e := m.view.entry(slotPrefix + strconv.Itoa(n)); e.Member == nil || e.Member.State == Gone {
			return e
		}
	}
}

func (m *core) isSelfOrPredecessor(identity string) bool {
	process := processOf(identity)
	return process == m.process || process != "" && process == m.slot.predecessor
}

func (m *core) slotWritten(e *entry, sent attempt, written Lease) {
	s, member := &m.slot, sent.Lease.Member
	switch {
	case member.State == Gone:
		return
	case member.Identity != s.identity:
		s.entry, s.identity, s.joinedAt, s.tried = e, member.Identity, m.now, true
		s.rejoinAt = m.now + m.config.turn()
	}
	s.beatAt, s.beatRevision = sent.at, written.Revision
	s.dueAt = sent.at + m.config.renewal()*5/6 - m.upTo(m.config.renewal()/12)
}
