package claims

import (
	"slices"
	"strconv"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// maxRestarts bounds the time for which a member is [Restarted], which doubles with each restart that is counted.
const maxRestarts = 5

// slot is this process's hold on a slot.
type slot struct {
	// entry is nil while the process has no slot. identity is that of the term which began there.
	entry    *Entry
	identity string
	joinedAt time.Duration
	terms    int
	// rejoinAt keeps the process from racing with whatever takes its slots away.
	rejoinAt    time.Duration
	triedToJoin bool

	// beatAt is the send time of the last heartbeat that succeeded, and beatVersion is the resource version that it got.
	beatAt, nextBeatAt time.Duration
	beatVersion        uint64

	// predecessor is the process that this container ran before. It is looked for once, in the first list.
	predecessor       string
	soughtPredecessor bool
	restarts          int
	// deleteAt spaces out the deletions of slots, which a Role may not allow.
	deleteAt time.Duration
}

// Joined reports whether this process has a slot.
func (c *Core) Joined() bool { return c.slot.entry != nil }

// TriedToJoin reports whether an attempt to take a slot has ended, other than in a conflict.
func (c *Core) TriedToJoin() bool { return c.slot.triedToJoin }

// HasPredecessor reports whether this container has run another process before.
func (c *Core) HasPredecessor() bool { return c.slot.predecessor != "" }

// OwnSlot returns this process's slot, or nil.
func (c *Core) OwnSlot() *Entry { return c.slot.entry }

// BeatAt is the send time of the last heartbeat that succeeded.
func (c *Core) BeatAt() time.Duration { return c.slot.beatAt }

// LastTerm is the identity under which this process last had a slot.
func (c *Core) LastTerm() string { return c.slot.identity }

// Identity is the holder that this process writes now.
func (c *Core) Identity() string {
	if c.Joined() {
		return c.slot.identity
	}
	return identity(c.process, 0)
}

// State is where this process stands now.
func (c *Core) State() State {
	switch {
	case c.Stopping:
		return Leaving
	case c.slot.restarts > 0 && !c.DueElseWake(LongLeaseFactor*c.LeaseDuration<<(c.slot.restarts-1)):
		return Restarted
	case !c.Joined() || !c.DueElseWake(c.slot.joinedAt+c.RetryPeriod):
		return Starting
	}
	return Running
}

// IsPeer reports whether a slot is another process's.
func (c *Core) IsPeer(e *Entry) bool {
	return e.Member != nil && !c.isSelfOrPredecessor(e.Member.Identity)
}

// CheckSlot ends the term if the slot has been lost. The process keeps its claims and writes them
// again, which is safe because others respect a claim for a lease duration after its last write.
func (c *Core) CheckSlot() {
	s := &c.slot
	if c.Joined() && (s.entry.Member == nil || s.entry.Member.Identity != s.identity || s.entry.Member.State == Gone) {
		s.entry = nil
	}
	if s.soughtPredecessor {
		return
	}
	s.soughtPredecessor = true
	for _, e := range c.Slots {
		if e.Member != nil && c.Container != "" && e.Member.Container == c.Container && (s.predecessor == "" || e.Member.State != Gone) {
			s.predecessor, s.restarts = processOf(e.Member.Identity), e.Member.Restarts
			if e.Member.State != Restarted {
				s.restarts++
			}
			s.restarts = min(max(1, s.restarts), maxRestarts)
		}
	}
}

// MarkSilent marks as gone the members that have stopped writing. The write is a
// compare-and-swap, so it commits only if the member has still not written.
func (c *Core) MarkSilent() {
	for _, e := range c.Slots {
		if e != c.slot.entry && e.Member != nil && e.Member.State != Gone && c.DueElseWake(e.Since+time.Duration(e.Member.LeaseDurationSeconds)*time.Second) {
			gone := *e.Member
			gone.State = Gone
			c.Write(e, Claim{}, &gone)
		}
	}
}

// WriteSlot takes a slot, or renews it if that is due. self has what the process runs, and left says that it has finished.
func (c *Core) WriteSlot(self Member, left bool) {
	s := &c.slot
	self.Identity, self.State, self.Container, self.Revision = s.identity, c.State(), c.Container, c.Revision
	self.Restarts, self.Release, self.Holdups = s.restarts, c.Version, self.Holdups[:min(len(self.Holdups), maxHoldups)]
	self.LeaseDurationSeconds = int32(c.RoundedLease() / time.Second)
	switch {
	case c.Joined():
		if left {
			self.State = Gone
		}
		if old := s.entry.Member; old.State != self.State || !slices.Equal(old.Groups, self.Groups) || old.shard() != self.shard() ||
			!slices.Equal(old.Holdups, self.Holdups) || c.DueElseWake(s.nextBeatAt) {
			c.Write(s.entry, Claim{}, &self)
		}
	case !c.Stopping && !slices.ContainsFunc(c.Slots, isBeingJoined) && c.DueElseWake(s.rejoinAt):
		self.Identity = identity(c.process, s.terms+1)
		if e := c.freeSlot(); (e.Exists() || !c.SavesRoom) && c.Write(e, Claim{}, &self) {
			s.terms++
		}
	}
}

// MakeRoom deletes a slot, because a quota has refused a unit's Lease. It prefers one that nobody
// has. A member that loses its slot keeps its claims, so any will do.
func (c *Core) MakeRoom() {
	i := slices.IndexFunc(c.Slots, func(e *Entry) bool { return e.Member != nil && e.Member.State == Gone })
	if i < 0 {
		i = slices.IndexFunc(c.Slots, (*Entry).Exists)
	}
	if i >= 0 && c.Now >= c.slot.deleteAt && c.Delete(c.Slots[i]) {
		c.slot.deleteAt = c.Now + c.RetryPeriod
	}
}

func isBeingJoined(e *Entry) bool {
	return e.Outstanding && e.sent.Verb == machine.Write && e.sent.Lease.Member.State != Gone
}

// freeSlot prefers a slot that this container has had, and then the lowest, so that slots do not pile up.
func (c *Core) freeSlot() *Entry {
	for _, e := range c.Slots {
		if e.Member != nil && c.isSelfOrPredecessor(e.Member.Identity) {
			return e
		}
	}
	for n := 0; ; n++ {
		if e := c.Entry(slotPrefix + strconv.Itoa(n)); e.Member == nil || e.Member.State == Gone {
			return e
		}
	}
}

func (c *Core) isSelfOrPredecessor(identity string) bool {
	process := processOf(identity)
	return process == c.process || process != "" && process == c.slot.predecessor
}

func (c *Core) noteSlotWritten(e *Entry, sent Attempt, written Lease) {
	s, member := &c.slot, sent.Lease.Member
	switch {
	case member.State == Gone:
		return
	case member.Identity != s.identity:
		s.entry, s.identity, s.joinedAt, s.triedToJoin = e, member.Identity, c.Now, true
		s.rejoinAt = c.Now + c.Turn()
	}
	s.beatAt, s.beatVersion, e.NeededBy = sent.At, written.ResourceVersion, sent.At+c.RenewDeadline
	s.nextBeatAt = sent.At + c.RenewalPeriod()*5/6 - c.UpTo(c.RenewalPeriod()/12)
}
