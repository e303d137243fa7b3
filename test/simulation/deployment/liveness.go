package deployment

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// keys is how many of each reconciler's are followed. Key k is in bucket k modulo the count.
const keys = 12

// coverage is since when each key has had no owner, though some process could have been one, or 0.
type coverage struct {
	checkedAt time.Duration
	// verySlowUntil: a write and its answer, with any 429s before them, may take half the renew deadline.
	verySlowUntil time.Duration
	stoppedAt     [maxReconcilers][keys]time.Duration
}

// stockTakeover is the longest that stock takes to replace a dead holder: it sees the last
// renewal a poll late, and the expiry another.
func stockTakeover(lease time.Duration) time.Duration { return lease + 2*retryPeriod*11/5 }

// checkLiveness requires that no key is stopped for longer than it could be under stock,
// while some process that runs its reconciler can write.
func (c *cluster) checkLiveness() {
	if c.Now < c.checkedAt+250*time.Millisecond && c.LastChange <= c.checkedAt {
		return
	}
	c.checkedAt = c.Now
	if c.Server.WriteTime > c.Soonest(renewDeadline/2)-100*time.Millisecond || c.Now < c.Server.SlowUntil && c.BusyUntil > max(0, c.Now-renewDeadline) {
		c.verySlowUntil = c.Server.SlowUntil
	}
	for r := range maxReconcilers {
		ableSince := func(since time.Duration) bool {
			return slices.ContainsFunc(c.processes, func(p *process) bool { return p.able(r, since) })
		}
		if !ableSince(c.Now) {
			c.stoppedAt[r] = [keys]time.Duration{}
			continue
		}
		for key := range keys {
			stoppedAt := &c.stoppedAt[r][key]
			if c.owners(r, key) > 0 {
				*stoppedAt = 0
				continue
			}
			*stoppedAt = cmp.Or(*stoppedAt, c.Now)
			since := c.Now - stockTakeover(c.longestLease)
			if *stoppedAt >= since || !ableSince(since) {
				continue
			}
			if limit := c.excuseStop(r, key, since); limit != "" {
				c.Reach(limit)
			} else {
				c.Fail(fmt.Sprintf("stopped: key %d of reconciler %d has had no owner since %s", key, r, stoppedAt.Round(time.Millisecond)))
			}
		}
	}
}

// excuseStop returns the limit that lets a key go without an owner, or "". since is when
// an obstacle must have ended for stock to have got over it by now.
func (c *cluster) excuseStop(reconciler, key int, since time.Duration) world.Limit {
	patchedWaits := slices.ContainsFunc(c.processes, func(p *process) bool { return p.member != nil && p.able(reconciler, since) })
	sightedPatchedWaits := slices.ContainsFunc(c.processes, func(p *process) bool { return p.member != nil && p.able(reconciler, since) && !p.blindSince(since) })
	if !slices.ContainsFunc(c.processes, func(p *process) bool { return p.able(reconciler, since) && !p.blindSince(since) }) {
		return blinded
	}
	if !sightedPatchedWaits && c.FullUntil > since && c.slotsKeepOut(reconciler, key, since) {
		return quotaUsedUp
	}
	waits := func(buckets int) bool {
		return slices.ContainsFunc(c.processes, func(p *process) bool { return p.able(reconciler, since) && p.pod.template.buckets == buckets })
	}
	for _, name := range c.Names {
		states := c.History[name]
		unit, isBucket := c.units[name]
		if !isBucket || unit.Family != reconciler {
			continue
		}
		for _, s := range states[max(0, sort.Search(len(states), func(i int) bool { return states[i].At > since })-1):] {
			holder := claimant(states, s)
			failed := holder != nil && (holder.Dead || holder.pod.terminating || holder.UnableUntil() > since-leaseDuration)
			switch {
			case !waits(unit.Layout) && (s.Tampered && s.At > since || s.Holder != "" && failed && (s.At > since || holder.wroteAt > since-c.longestLease)):
				return countChanges
			case unit.Index != key%unit.Layout && waits(unit.Layout):
			case holder != nil && holder.blindSince(since):
				return blinded
			case failed && c.slotTampered(s.Holder, since):
				return tamperedUnheld
			case unit.Index != key%unit.Layout:
			case s.Tampered && s.At > since:
				return tamperedUnheld
			case s.Holder == "":
			case failed && holder.wroteAt > since:
				// Stock too would count from that write.
				return world.Unpatched
			case s.Duration > longLease && !patchedWaits:
				return patchedAllDead
			case s.Duration > longLease && !sightedPatchedWaits:
				return blinded
			}
		}
	}
	return ""
}

// slotsKeepOut reports whether the Lease of a key's bucket has been missing, in a namespace that has had slots.
func (c *cluster) slotsKeepOut(reconciler, key int, since time.Duration) bool {
	for name, unit := range c.units {
		if unit.Family == reconciler && unit.Index == key%unit.Layout && slices.ContainsFunc(c.Names, claims.IsSlot) &&
			(len(c.History[name]) == 0 || c.History[name][0].At > since || slices.ContainsFunc(c.History[name], func(s state) bool { return !s.Exists() })) {
			return true
		}
	}
	return false
}

func (p *process) blindSince(since time.Duration) bool {
	return p.member != nil && p.BlindUntil > max(0, since)
}

// slotTampered reports whether a person has changed a slot that named an identity, or made one name it.
func (c *cluster) slotTampered(identity string, since time.Duration) bool {
	names := func(s state) bool { return s.Member != nil && s.Member.Identity == identity }
	for _, states := range c.History {
		for i := len(states) - 1; i > 0 && states[i].At > since; i-- {
			if states[i].Tampered && (names(states[i-1]) || names(states[i])) {
				return true
			}
		}
	}
	return false
}

// claimant returns the process that a state names as the holder, or nil. An edit or a
// restore may name one that did not write it.
func claimant(states []state, of state) *process {
	for _, s := range slices.Backward(states) {
		if s.Writer != nil && s.Writer.named(of.Holder) {
			return s.Writer
		}
	}
	return nil
}

// able reports whether the process has been in a position to take a reconciler's Leases
// since some time. A request that hangs outlasts its outage.
func (p *process) able(reconciler int, since time.Duration) bool {
	c := p.cluster
	if until := max(p.FlakyUntil, p.CutUntil, p.ThrottledUntil, c.Server.SlowUntil); p.member == nil && until > 0 && until+p.timeout() > since {
		// Stock polls no further while it waits for an answer that is late or lost.
		return false
	}
	return reconciler < p.serves && !p.pod.terminating &&
		max(p.StartedAt+p.pod.template.late, p.UnableUntil(), p.CutUntil+renewDeadline, c.tooFullUntil(), c.BusyUntil, c.Server.SlowUntil) <= since
}

// tooFullUntil is the end of a quota that has no room for the buckets' Leases.
func (c *cluster) tooFullUntil() time.Duration {
	if c.Quota >= len(c.units) {
		return 0
	}
	return c.FullUntil
}

// checkLapse requires a cause for the loss of a claim, one that would cost stock its Lease too, such as a shutdown.
// A stalled watch, a quota, a busy server and the loss of a slot are none.
func (c *cluster) checkLapse(p *process, name string) {
	since := c.Now - p.pod.template.timings().LeaseDuration
	takenAway := func(s state) bool { return s.At > since && s.Writer != p && (s.Tampered || s.Writer.pod == p.pod) }
	switch {
	case p.UnableUntil() > max(0, since) || p.ClockTooSlow || slices.ContainsFunc(c.History[name], takenAway):
	case c.Now-p.stoppedAt >= c.Soonest(retryPeriod):
	case c.verySlowUntil > max(0, since):
		c.Reach(verySlowWrites)
	default:
		c.Fail(fmt.Sprintf("stopped: %s lets its claim on %s lapse", p.Name, name))
	}
}
