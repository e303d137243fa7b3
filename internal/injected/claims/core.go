package claims

import (
	"cmp"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Core is what a process does whatever it shares out: it follows the Leases, keeps a slot,
// marks silent members as gone, and knows when a Lease is free. A state machine embeds it.
type Core struct {
	Config
	machine.Alarm
	machine.Jitter
	View
	// Out is the output of the current step, so far.
	Out      Output
	Stopping bool
	// SavesRoom keeps the process from creating a slot, which could use up a quota that a unit's Lease needs.
	SavesRoom bool

	// process is the part of this process's identities that never changes.
	process string
	// follows reports whether a Lease may be a unit's. The view leaves out other programs' Leases.
	follows func(Lease) bool
	// onChange is called after every change of the view.
	onChange func(before, after Lease)
	// steps counts the calls of BeginStep.
	steps uint64

	// ListPacer paces the lists. The last one was asked for in step listStep.
	ListPacer machine.Pacer
	listStep  uint64
	// listAt is when to list, unless the watch first reaches the resource version awaited.
	listAt  time.Duration
	awaited uint64

	slot slot
	// exitBy is set once a stopping process has drained.
	exitBy time.Duration
}

// NewCore returns the core of a process that has just started.
func NewCore(config Config, follows func(Lease) bool, onChange func(before, after Lease)) Core {
	return Core{
		Config: config, Jitter: machine.NewJitter(config.Seed), process: config.Host + identityMark + config.Nonce,
		follows: follows, onChange: onChange, exitBy: machine.Never,
	}
}

// BeginStep sets the time, and empties the output.
func (c *Core) BeginStep(now time.Duration) {
	c.steps++
	active := len(c.Out.Active)
	c.Alarm, c.Out = machine.NewAlarm(now), Output{}
	c.Out.Active, c.Out.AdmitUntil = make([]string, 0, active), machine.Never
}

// Apply takes in an event that concerns no unit in particular.
func (c *Core) Apply(event machine.Event) {
	switch event := event.(type) {
	case Listed:
		c.applyList(event)
	case Watched:
		c.applyWatched(event.Lease)
	case machine.WatchExpired:
		c.awaited, c.listAt = 0, c.Now
	case machine.Stop:
		c.Stopping = true
	}
}

// Publish puts a unit in the output. If the unit is active, work may start until the given time.
func (c *Core) Publish(name string, phase machine.Phase, until time.Duration) {
	if c.Out.Add(name, phase); phase == machine.Active {
		c.Out.AdmitUntil = min(c.Out.AdmitUntil, until)
	}
}

// FinishStep completes the output. released reports whether no Lease names this process, or is about to.
func (c *Core) FinishStep(released func() bool) Output {
	if c.Stopping && len(c.Out.Active)+len(c.Out.Draining)+len(c.Out.Lapsed) == 0 {
		c.exitBy = min(c.exitBy, c.Now+min(machine.MaxFarewell, c.RenewDeadline))
		c.Out.Done = c.DueElseWake(c.exitBy) || released() && !c.Joined() && !slices.ContainsFunc(c.Slots, func(e *Entry) bool { return e.Outstanding })
	}
	c.Out.WakeAt = c.WakeAt
	return c.Out
}

// Review updates an entry by what the time and the slots show of its holder.
func (c *Core) Review(e *Entry) {
	c.NoteOrphan(c.Now, e)
	if e.Holder != "" && c.DueElseWake(e.DisplacedUntil()) {
		e.displaced, e.contested = Claim{}, false
	}
}

// Holds reports whether this process is the Lease's [Entry.RightfulHolder].
func (c *Core) Holds(e *Entry) bool { return processOf(e.RightfulHolder()) == c.process }

// Inherits reports whether the Lease names the process that this container ran before, which must be dead.
func (c *Core) Inherits(e *Entry) bool {
	return c.slot.predecessor != "" && !e.Displaced() && processOf(e.Holder) == c.slot.predecessor
}

// HeartbeatCovers reports whether the last heartbeat vouches for a claim that this process wrote. The view must
// have caught up with the heartbeat, since only then would this process know of an earlier deletion of the Lease.
func (c *Core) HeartbeatCovers(e *Entry, written Claim) bool {
	return c.Joined() && c.CompleteTo >= c.slot.beatVersion && e.Claim == written && e.Holder == c.slot.identity
}

// FreeAt is when nobody else can be working under the Lease, if the Lease stays as it is.
func (c *Core) FreeAt(e *Entry) time.Duration {
	at := e.Since
	switch {
	case e.Holder != "" && e.Tied:
		at = e.OrphanAt
	case e.Holder != "":
		at = min(e.Since+e.Duration, max(e.Since+e.MaxSilence, e.OrphanAt))
	case e.Exists() && e.Duration != releasedByPatched, e.Duration == releasedByUnpatched:
		// An unpatched process may still be reconciling. Its unpatched peers would wait as long, on average.
		at += c.Turn()
	}
	return max(at, e.DisplacedUntil(), e.shunnedUntil)
}

// FreeElseWake reports whether the Lease may be taken from whoever it names. If not, it asks for a step when it may.
func (c *Core) FreeElseWake(e *Entry) bool { return c.Inherits(e) || c.DueElseWake(c.FreeAt(e)) }

// HasLiveHolder reports whether another process holds the Lease, and has not missed two heartbeats or
// renewals. While this process's own heartbeats or lists are failing it cannot tell, and takes the holder for live.
func (c *Core) HasLiveHolder(e *Entry) bool {
	if e.Holder == "" || c.Holds(e) || c.Inherits(e) || c.Now >= c.FreeAt(e) {
		return false
	}
	silence := max(2*c.RenewalPeriod(), cmp.Or(e.MaxSilence, e.Duration)*2/5)
	return c.Now < c.HeardAt(e)+silence || c.Joined() && c.slot.entry.Failures > 0 || c.ListPacer.Failures > 0
}

// NextClaim is what this process writes to take a Lease or to renew it, for one lease duration.
func (c *Core) NextClaim(e *Entry) Claim {
	claim := Claim{Holder: c.Identity(), Duration: c.RoundedLease(), Transitions: e.Transitions, MaxSilence: c.RoundedLease()}
	if claim.Holder != e.Holder || e.Displaced() {
		claim.Transitions++
	}
	return claim
}

// Release clears the Lease's holder. The successor may be empty.
func (c *Core) Release(e *Entry, successor string) {
	// The count of transitions rises, so that others do not take the release for an edit by hand.
	c.Write(e, Claim{Duration: releasedByPatched, Transitions: e.Transitions + 1, Group: e.Group, Successor: successor}, nil)
}
