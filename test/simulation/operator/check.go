package operator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

// keys is how many are followed. Key k is in bucket k modulo the count.
const keys = 12

// takeover is the longest that stock takes to replace a dead leader: it sees the last renewal a poll late, and the expiry
// another. Half a retry period is added, for which a patched pod waits where a stock one would fill its caches.
const takeover = leaseDuration + 2*retryPeriod*11/5 + retryPeriod/2

type coverage struct {
	// leaders are doing the leader's work.
	leaders   []*process
	checkedAt time.Duration
	// stoppedAt is since when each key has had no owner, or 0. The last entry is for the leader's work.
	stoppedAt [keys + 1]time.Duration
}

// statesSince returns those of a Lease from some time on.
func (f *fleet) statesSince(lease string, since time.Duration) []state {
	states := f.History[lease]
	first, _ := slices.BinarySearchFunc(states, since, func(s state, at time.Duration) int { return cmp.Compare(s.At, at) })
	return states[first:]
}

// overstays reports whether a process has not renewed the leader's Lease for a lease duration, or has given up and is releasing it.
func (p *process) overstays() bool {
	return p.lost || p.fleet.Now-p.renewedAt >= p.fleet.Soonest(leaseDuration)
}

// misled reports whether the leader's Lease has been tampered with, and written again so lately that a leader or its cohort may be working still.
func (f *fleet) misled() bool {
	states := f.History[leaderLease]
	recent := len(f.statesSince(leaderLease, f.Now-retryPeriod-2*renewDeadline))
	return slices.ContainsFunc(states[max(0, len(states)-recent-1):], func(s state) bool { return s.Tampered })
}

// excuse returns the limit that lets two holds overlap now, or "".
func (f *fleet) excuse(a, b *world.Hold) world.Limit {
	p, other := f.process(a.Process), f.process(b.Process)
	switch {
	case p.member == nil && other.member == nil:
		return world.Unpatched
	case p.member != nil && other.member != nil && a.Layout == b.Layout:
		// The bucket's own Lease keeps these apart.
	case p.member == nil && p.overstays():
		return stockOverstays
	case f.misled():
		return leaseTampered
	}
	return ""
}

// checkLeaders requires that there are two only where there could be among stock pods.
func (f *fleet) checkLeaders() {
	if len(f.leaders) > 1 && !f.misled() && !slices.ContainsFunc(f.leaders, (*process).overstays) {
		f.Fail(fmt.Sprintf("two owners: %s and %s lead", f.leaders[0].Name, f.leaders[1].Name))
	}
}

// owners counts the processes that are serving a key, or the leaders.
func (f *fleet) owners(key int) (owners int) {
	if key == keys {
		return len(f.leaders)
	}
	for _, p := range f.processes {
		for _, h := range p.Holds() {
			if h.Serving() && (h.Unit == everyKey || h.Index == key%p.pod.template.buckets) {
				owners++
			}
		}
	}
	return owners
}

// checkLiveness requires that nothing is stopped for longer than it could be under stock, while some process can write.
func (f *fleet) checkLiveness() {
	if f.checkLeaders(); f.Now < f.checkedAt+250*time.Millisecond && f.LastChange <= f.checkedAt {
		return
	}
	f.checkedAt = f.Now
	since := f.Now - takeover
	for key := range f.stoppedAt {
		stoppedAt := &f.stoppedAt[key]
		if f.owners(key) > 0 {
			*stoppedAt = 0
			continue
		}
		if *stoppedAt = cmp.Or(*stoppedAt, f.Now); *stoppedAt >= since || !slices.ContainsFunc(f.processes, func(p *process) bool { return p.able(since) }) {
			continue
		}
		if limit := f.excuseStop(key, since); limit != "" {
			f.Reach(limit)
		} else {
			f.Fail(fmt.Sprintf("stopped: key %d has had no owner since %s", key, stoppedAt.Round(time.Millisecond)))
		}
	}
}

// able reports whether the process has been in a position to lead since some time. A request that hangs outlasts its outage.
func (p *process) able(since time.Duration) bool {
	f := p.fleet
	troubled := max(p.UnableUntil(), f.BusyUntil, f.Server.SlowUntil)
	return !p.pod.terminating && p.StartedAt <= since && (troubled == 0 || troubled+renewDeadline <= since) && (p.member == nil || p.changedAt <= since)
}

// excuseStop returns the limit that lets a key go without an owner, or "". since is when
// an obstacle must have ended for stock to have got over it by now.
func (f *fleet) excuseStop(key int, since time.Duration) (limit world.Limit) {
	if key < keys && f.FullUntil > max(0, since) {
		return quotaUsedUp
	}
	failed := func(p *process) bool { return p != nil && (p.Dead || !p.able(since)) }
	for _, s := range f.statesSince(leaderLease, since) {
		switch {
		case s.Tampered, failed(s.Writer) && s.Writer.renewedAt >= s.At:
			// Stock too would count from that write.
			return world.Unpatched
		case failed(s.Writer):
			limit = extenderFails
		}
	}
	for _, name := range f.Names {
		// The last claim before since is one that its holder's heartbeats may have kept good.
		states := f.History[name]
		for _, s := range states[max(0, len(states)-len(f.statesSince(name, since))-1):] {
			if p := s.Writer; key < keys && s.Group.Size > 0 && s.Holder != "" && name == p.group.Units[key%p.group.Size] && failed(p) && p.wroteAt > since {
				// Had that pod been a stock leader, its successor would count from its last write.
				return world.Unpatched
			}
		}
	}
	return limit
}

// unrest says what keeps every key from having exactly one owner, with the loads of one revision's sharing pods
// within one of each other. It is empty if nothing does.
func (f *fleet) unrest() string {
	for key := range f.stoppedAt {
		if owners := f.owners(key); owners != 1 {
			return fmt.Sprintf("key %d has %d owners", key, owners)
		}
	}
	leader := f.leaders[0]
	sharing := slices.DeleteFunc(slices.Clone(f.processes), func(p *process) bool {
		return leader.member == nil || !leader.shares || p.member == nil || !p.shares || p.names.Digest != leader.names.Digest
	})
	for _, a := range sharing {
		for _, b := range sharing {
			if a.pod.template.revision == b.pod.template.revision && a.load() > b.load()+1 {
				return fmt.Sprintf("%s has %d buckets, and %s has %d", a.Name, a.load(), b.Name, b.load())
			}
		}
	}
	return ""
}

func (p *process) load() int {
	return len(slices.DeleteFunc(slices.Clone(p.Holds()), func(h *world.Hold) bool { return !h.Serving() }))
}

// comeToRest requires every key to get exactly one owner, and handoffs to end.
func (f *fleet) comeToRest() {
	atRest := func() bool {
		troubled := func(p *process) bool {
			return p.pod.terminating || f.Now < max(p.TroubledUntil()+renewDeadline, p.StartedAt+p.pod.template.late)
		}
		return f.Now-f.LastChange > leaseDuration && len(f.processes) >= len(f.pods) && !slices.ContainsFunc(f.processes, troubled) && f.unrest() == ""
	}
	// A pod that has crashed again and again gets no share for 16 minutes.
	if !f.Await(20*time.Minute, atRest) {
		f.Fail("the fleet does not come to rest: " + f.unrest())
	}
}
