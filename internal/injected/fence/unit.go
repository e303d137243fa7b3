package fence

import (
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// unit is the process's part in one Lease.
type unit struct {
	*claims.Entry
	// key is the unit's [WantKey].
	key string
	// assigned means that the last [Assign] gave the unit a shard.
	assigned bool
	shard    int
	// cold is from the last [Assign] too.
	cold bool
	// whole is set in a part, and division in a whole.
	whole *unit
	division

	phase machine.Phase
	// unclaimed means that the unit had no good claim when it was last active.
	unclaimed bool
	// stuck means that a task has outlasted a drain, and still runs. holdup names that task.
	stuck  bool
	holdup string

	// written is the last claim that this process wrote, for as long as it holds the Lease.
	written claims.Claim
	// claimedIn is the resource version from which that claim counts.
	claimedIn uint64
	// vouchedAt is the send time of the last heartbeat that covers that claim.
	vouchedAt time.Duration
	// claimlessSince is since when the unit has lacked only its claim, and spareSince since when it has been spare.
	claimlessSince, spareSince time.Duration
	// deleteAt puts off the next deletion after one has failed, as all do where the Role lacks that verb.
	deleteAt time.Duration
}

func (u *unit) working() bool { return u.phase != machine.Idle }

func (u *unit) isCold() bool { return u.cold || u.whole != nil && u.whole.cold }

func (u *unit) noteDrained() {
	if u.stuck = false; u.phase != machine.Active {
		u.phase = machine.Idle
	}
}

func (m *Machine) admitUntil(u *unit) time.Duration {
	if u.unclaimed {
		return machine.Never
	}
	return u.vouchedAt + m.RenewDeadline
}

// updatePhase starts, drains or lapses a unit, by the view and the assignment.
func (m *Machine) updatePhase(u *unit) {
	m.Review(u.Entry)
	if !m.Holds(u.Entry) {
		u.written = claims.Claim{}
	} else if m.HeartbeatCovers(u.Entry, u.written) {
		u.vouchedAt = max(u.vouchedAt, m.BeatAt())
	}

	// A claim is good while no other process can find it free.
	good := u.written.Holder != "" && !m.DueElseWake(u.vouchedAt+m.RenewDeadline)
	if !good && u.whole != nil {
		// A heartbeat may make the claim good again, when the whole's own process has begun to run it by rule 6.
		u.claimedIn = max(u.claimedIn, u.whole.ResourceVersion)
	}
	switch unclaimed := m.mayRunUnclaimed(u, good); {
	case (unclaimed || good && m.shouldKeep(u) && m.formIsFree(u)) && (u.phase == machine.Idle || u.phase == machine.Active || u.stuck):
		u.phase, u.unclaimed = machine.Active, unclaimed
	case u.phase == machine.Idle || u.phase == machine.Lapsed:
	case good || u.unclaimed && (u.phase == machine.Draining || !m.isOwn(u)):
		u.phase = machine.Draining
	default:
		u.phase = machine.Lapsed
	}
}

// mayRunUnclaimed keeps a fence from being worse than none. A process that cannot write runs its
// own units, unless it has seen a live holder. Failover forbids that, except to a process which
// has never been allowed to use Leases: its peers cannot use them either, so they take nothing.
func (m *Machine) mayRunUnclaimed(u *unit, hasGoodClaim bool) bool {
	if hasGoodClaim || m.failover && !m.neverAllowed || !m.isOwn(u) || u.whole != nil ||
		!u.isDivided() && m.isAnothers(u) || slices.ContainsFunc(u.parts, m.partIsServed) {
		u.claimlessSince = machine.Never
		return false
	}
	u.claimlessSince = min(u.claimlessSince, m.Now)
	return u.phase == machine.Active || m.neverAllowed || m.DueElseWake(u.claimlessSince+m.RetryPeriod)
}

// isAnothers reports whether another process holds the unit, and may still be serving it.
func (m *Machine) isAnothers(u *unit) bool {
	return !m.Holds(u.Entry) && !m.Inherits(u.Entry) && !m.DueElseWake(m.abandonedAt(u.Entry)) && !m.holderHasStopped(u)
}

func (m *Machine) partIsServed(p *unit) bool { return p.phase == machine.Active || m.isAnothers(p) }

// abandonedAt is when a Lease would be free if this process could mark its holder as gone.
func (m *Machine) abandonedAt(e *claims.Entry) time.Duration {
	if at := m.FreeAt(e); at != machine.Never {
		return at
	}
	return max(m.HeardAt(e)+e.MaxSilence, e.DisplacedUntil())
}

// holderHasStopped reports whether a unit's holder takes this process for unpatched, because it cannot
// write its slot. The holder then leaves the unit's other tasks to it, and keeps the Lease only for a stuck one.
func (m *Machine) holderHasStopped(u *unit) bool {
	if m.beating() {
		return false
	}
	holder := m.MemberOf(u.Holder)
	return holder != nil && holder.Shard != nil && slices.Contains(strings.Fields(holder.Shard.Stopped), u.key)
}

// requestIfNeeded claims, renews, releases or deletes a unit's Lease.
func (m *Machine) requestIfNeeded(u *unit) {
	held, free := m.Holds(u.Entry), m.FreeElseWake(u.Entry)
	if held || !free {
		u.spareSince = machine.Never
	}
	switch {
	case held && !u.working() && !m.shouldKeep(u) && !u.coversParts():
		if m.readyToDivide(u) {
			m.markDivided(u)
		} else {
			m.giveUp(u)
		}
	case held && !u.working() && m.anotherHoldsAPart(u):
		// The mark had expired. To wait for that holder would let one stuck task stop every part.
		m.markDivided(u)
	case held:
		if m.renewalDue(u) {
			m.claim(u)
		}
	case !free && u.isDivided():
		m.tendDivided(u)
	case !free:
	case m.shouldTake(u):
		m.claim(u)
	case m.Inherits(u.Entry) && m.Now < u.OrphanAt, !u.assigned && u.Holder != "":
		// No other process knows that an inherited Lease is free, and a removed unit's Lease is released before it is deleted.
		m.giveUp(u)
	case u.whole != nil && u.whole.assigned && u.whole.isDivided():
		// A part that has been stopped keeps its Lease, since a quota might refuse a new one.
	case !u.assigned && u.Exists() && !m.wantedByPeer[u.key] && m.DueElseWake(max(u.deleteAt, u.Since+m.deletionDelay())):
		m.ifRoom(func() { m.Delete(u.Entry) })
	}
}

// deletionDelay is how long a removed unit's Lease is kept. A process that saw the claim and missed its release
// would take the deletion for a person's, and wait a lease duration for the old holder if the unit came back.
func (m *Machine) deletionDelay() time.Duration { return claims.LongLeaseFactor * m.LeaseDuration }

// renewalDue reports whether a claim must be written again: it has changed, or is of
// an earlier term, or heartbeats do not cover it because the view is not keeping up.
func (m *Machine) renewalDue(u *unit) bool {
	return u.Claim != u.written || u.Holder != m.Identity() || m.BeatAt() > u.vouchedAt && m.DueElseWake(u.vouchedAt+m.RenewDeadline/2)
}

func (m *Machine) claim(u *unit) {
	if m.beating() {
		claim := m.NextClaim(u.Entry)
		claim.Tied = true
		m.ifRoom(func() { m.Write(u.Entry, claim, nil) })
	}
}

func (m *Machine) giveUp(u *unit) {
	// The release may be applied though no answer comes.
	u.written = claims.Claim{}
	m.ifRoom(func() { m.Release(u.Entry, "") })
}

// noteClaimWritten dates a claim from the last heartbeat and not from the write, since others
// free a claim as soon as its slot is marked gone. A heartbeat that was sent after the write must
// wait for the view like any other, because the Lease may have been deleted in between.
func (m *Machine) noteClaimWritten(sent claims.Attempt, written claims.Lease) {
	if u := m.unit(written.Name); written.Holder == m.LastTerm() {
		u.written, u.claimedIn, u.vouchedAt = written.Claim, written.ResourceVersion, min(sent.At, m.BeatAt())
	}
}
