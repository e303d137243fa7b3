package leases

import "time"

// fenced is the process's part in one Lease of a fence.
type fenced struct {
	*entry
	// key stands for it in [Shard.Wants].
	key string
	// assigned: the last [Assign] had it, on the shard home.
	assigned bool
	home     int

	phase phase
	// unclaimed: when it was last active, it had no claim that stood.
	unclaimed bool
	// stuck: work on it has outlasted a drain, and still runs.
	stuck bool

	// written is the last claim that this process wrote, while the Lease stays its own.
	written Claim
	// vouchedAt is the send time of the last heartbeat that covers that claim.
	vouchedAt time.Duration
	// dueSince is since when it could have run without a claim, and spareSince since when nobody has wanted it.
	dueSince, spareSince time.Duration
	// deleteAt puts off the next deletion after one has failed, as all do where the Role lacks that verb.
	deleteAt time.Duration
}

func (u *fenced) working() bool { return u.phase != idle }

func (u *fenced) drained() {
	if u.stuck = false; u.phase != active {
		u.phase = idle
	}
}

// stands reports whether the unit has a claim that nobody else can find free.
func (f *Fence) stands(u *fenced) bool {
	return u.written.Holder != "" && !f.reached(u.vouchedAt+f.config.RenewDeadline)
}

func (f *Fence) admitUntil(u *fenced) time.Duration {
	if u.unclaimed {
		return Never
	}
	return u.vouchedAt + f.config.RenewDeadline
}

// check brings a unit's phase up to date with the view.
func (f *Fence) check(u *fenced) {
	f.review(u.entry)
	if !f.holds(u.entry) {
		u.written = Claim{}
	} else if f.heartbeatCovers(u.entry, u.written) {
		u.vouchedAt = max(u.vouchedAt, f.slot.beatAt)
	}

	stands := f.stands(u)
	switch unclaimed := f.runsUnclaimed(u, stands); {
	case (unclaimed || stands && f.keeps(u)) && (u.phase == idle || u.phase == active || u.stuck):
		u.phase, u.unclaimed = active, unclaimed
	case u.phase == idle || u.phase == lapsed:
	case stands || u.unclaimed && (u.phase == draining || !f.owns(u)):
		u.phase = draining
	default:
		u.phase = lapsed
	}
}

// runsUnclaimed is what keeps a fence from being worse than none. Without failover, a
// process that cannot write runs its own units unless it has seen a live holder. So
// does one that has never been allowed to use Leases, since its peers cannot either.
func (f *Fence) runsUnclaimed(u *fenced, stands bool) bool {
	if stands || f.failover && !f.barred || !f.owns(u) || !f.holds(u.entry) && !f.inherits(u.entry) && !f.reached(f.abandonedAt(u.entry)) {
		u.dueSince = Never
		return false
	}
	u.dueSince = min(u.dueSince, f.now)
	return u.phase == active || f.barred || f.reached(u.dueSince+f.config.RetryPeriod)
}

// abandonedAt is when a Lease would be free if this process could mark its holder as gone.
func (f *Fence) abandonedAt(e *entry) time.Duration {
	at := e.freeAt(f.config.Timings)
	if at != Never {
		return at
	}
	heardAt := e.since
	if slot := f.view.slotOf(e.Holder); slot != nil {
		heardAt = max(heardAt, slot.since)
	}
	return max(heardAt+e.Silence, e.displacedUntil())
}

// act makes the request that a unit needs, if any.
func (f *Fence) act(u *fenced) {
	held, free := f.holds(u.entry), f.isFree(u.entry)
	if held || !free {
		u.spareSince = Never
	}
	switch {
	case held && !u.working() && !f.keeps(u):
		f.giveUp(u)
	case held:
		if f.renewalDue(u) {
			f.claim(u)
		}
	case !free:
	case f.takes(u):
		f.claim(u)
	case f.inherits(u.entry) && f.now < u.orphanAt, !u.assigned && u.Holder != "":
		// Nobody else knows that the first is free, and the second is to be deleted.
		f.giveUp(u)
	case !u.assigned && u.Exists() && !f.wanted[u.key] && f.reached(max(u.deleteAt, u.since+f.config.turn())):
		f.request(func() { f.send(u.entry, Request{Lease: u.Lease, Delete: true}) })
	}
}

// renewalDue reports whether a claim must be written again: it has changed, or is of
// an earlier term, or heartbeats do not cover it because the view is not keeping up.
func (f *Fence) renewalDue(u *fenced) bool {
	return u.Claim != u.written || u.Holder != f.identity() || f.slot.beatAt > u.vouchedAt && f.reached(u.vouchedAt+f.config.RenewDeadline/2)
}

func (f *Fence) claim(u *fenced) {
	if f.beating() {
		claim := f.nextClaim(u.entry)
		claim.Tied = true
		f.request(func() { f.write(u.entry, claim, nil) })
	}
}

func (f *Fence) giveUp(u *fenced) {
	// The release may be applied though no answer comes.
	u.written = Claim{}
	f.request(func() { f.release(u.entry, "") })
}

// claimWritten counts from the last heartbeat and not from the write, since others free a
// claim as soon as its slot is marked gone. A heartbeat sent after the write counts
// only as any other does, because the Lease may have been deleted in between.
func (f *Fence) claimWritten(sent attempt, written Lease) {
	if u := f.unit(written.Name); written.Holder == f.slot.identity {
		u.written, u.vouchedAt = written.Claim, min(sent.at, f.slot.beatAt)
	}
}
