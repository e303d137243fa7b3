package fence

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

const (
	// handoffTime is the longest that a cluster may wait for a replica that would be managing
	// it without a fence: a drain's patience, and then a claim that cannot be written.
	handoffTime = renewDeadline/2 + retryPeriod + news
	// takeoverTime is the same when its last owner has stopped without a word.
	takeoverTime = leaseDuration + 2*retryPeriod + news
)

// coverage is when each cluster last had an owner, or did not exist.
type coverage struct {
	servedAt     [maxClusters]time.Duration
	partServedAt [parts]time.Duration
	// lastDeath is when a process last died, or a write of a dead one arrived.
	lastDeath time.Duration
	// lastKilled is the last patched process that died before its fence had stopped.
	lastKilled *process
	// troubleOfGone is the last time at which a patched process that has since ended could not count on its Leases.
	troubleOfGone time.Duration
}

// checkLiveness requires that no cluster waits for long while a running replica takes it
// for its own; or, with failover, while every replica knows of it.
func (f *fleet) checkLiveness() {
	for _, p := range f.processes {
		p.checkClaims()
	}
	for c := range maxClusters {
		if c == 0 && f.splits {
			f.servedAt[c] = max(f.servedAt[c], f.partsServedAt())
		}
		if f.owners(c) > 0 || !f.secrets[c].exists || f.servedAt[c] == f.Now {
			f.servedAt[c] = f.Now
			continue
		}
		for _, p := range f.processes {
			if p.pod.terminating || p.Frozen() || p.fence == nil {
				continue
			}
			since := max(f.servedAt[c], p.ownSince[c], p.ThawedAt())
			if p.owns(c) && f.Now-since > handoffTime {
				f.excuseStop(p, c, since)
			} else if !p.owns(c) && f.substitutes(p, c, since) {
				f.Fail(fmt.Sprintf("stopped: %s has not stood in for cluster %d since %s", p.Name, c, since.Round(time.Millisecond)))
			}
		}
	}
}

func (f *fleet) excuseStop(p *process, c int, since time.Duration) {
	waitsFor := func(holder *process) bool { return holder != nil && f.Now < p.learnsOfDeathBy(holder) }
	switch {
	case p.pod.template.failover && !f.barred && f.Now < p.troubledUntil()+handoffTime:
		f.Reach(failoverStops)
	case f.tamperedSince(c, f.Now-takeoverTime), f.Now < p.troubledUntil()+takeoverTime && f.tamperedSince(c, since-2*world.LongestFault),
		f.countsFromItsStart(p, c), c == 0 && f.partAwaitsANewPod():
		f.Reach(tamperedUnheld)
	case c == 0 && f.excuseStoppedParts(p) != "":
		f.Reach(f.excuseStoppedParts(p))
	case slices.ContainsFunc(f.leasesOf(c), func(l int) bool {
		return waitsFor(f.lastHolder(l, p, f.Now)) || waitsFor(f.lastHolder(l, p, f.Now-news))
	}):
		// Whoever has just claimed it has yet to get the answer.
		f.Reach(holderFails)
	case f.Now < p.HearsFrom()+handoffTime:
		f.Reach(cannotFollow)
	default:
		f.Fail(fmt.Sprintf("stopped: cluster %d has waited for %s since %s", c, p.Name, since.Round(time.Millisecond)))
	}
}

// learnsOfDeathBy is when it must have taken over from a holder that has failed. It is 0 for one that has not.
func (p *process) learnsOfDeathBy(holder *process) time.Duration {
	if !holder.Dead && !holder.pod.terminating {
		return holder.troubledUntil() + handoffTime
	}
	return max(holder.wroteAt, p.StartedAt, p.troubledUntil()) + takeoverTime
}

// countsFromItsStart reports whether a process found a Lease edited when it started, and must still be waiting for that claim to expire.
func (f *fleet) countsFromItsStart(p *process, lease int) bool {
	return f.Now < p.StartedAt+takeoverTime && f.editedAsOf(lease, p.StartedAt)
}

// editedAsOf reports whether, at some time, a cluster's Lease named a holder that a person had put there.
func (f *fleet) editedAsOf(c int, at time.Duration) bool {
	for _, s := range slices.Backward(f.History[leaseNames[c]]) {
		if s.At <= at {
			return s.Tampered && s.Holder != ""
		}
	}
	return false
}

// lastHolder returns the other process that had last written a claim on a cluster at some time, or nil.
func (f *fleet) lastHolder(c int, p *process, at time.Duration) *process {
	for _, s := range slices.Backward(f.History[leaseNames[c]]) {
		if s.At <= at && s.Writer != nil && s.Writer != p && s.Holder != "" {
			return s.Writer
		}
	}
	return nil
}

// substitutes reports whether failover should have given the process a cluster by now. It should
// once the cluster's pod has been down, and all the rest well and agreed, for a takeover's time.
func (f *fleet) substitutes(p *process, c int, since time.Duration) bool {
	since, due := max(since, p.viewAt), f.Now-takeoverTime
	return p.pod.template.failover && since < due && p.view.homes[c] >= 0 && p.pod.ordinal < p.view.shards && f.lastDeath < due && !f.tamperedSince(c, due) &&
		!slices.ContainsFunc(f.processes, func(other *process) bool {
			return other.fence == nil || other.owns(c) || max(other.troubledUntil(), other.viewAt) > due
		})
}

// unrest says what keeps each cluster from being served by its own shard alone, under a
// claim, with no Lease left of one that was removed. It is empty if nothing does.
func (f *fleet) unrest() string {
	fenced := !f.template.stock && !f.barred
	split := fenced && f.viewFor(f.template).split
	if split && f.unrestOfParts() != "" {
		return f.unrestOfParts()
	}
	if !split && f.splits && slices.ContainsFunc(f.processes, func(p *process) bool { return slices.ContainsFunc(p.Holds()[maxClusters:], (*world.Hold).Working) }) {
		return "a part is worked on"
	}
	for _, name := range leaseNames[maxClusters:] {
		// A replica of 0.2.0 deletes them too, as those of a removed cluster.
		if fenced && !split && f.Get(name).Exists() {
			return "Lease " + name + " is left over"
		}
	}
	for c, name := range leaseNames[:maxClusters] {
		if c == 0 && split {
			continue
		}
		if fenced && f.Get(name).Exists() != f.secrets[c].exists {
			return "Lease " + name + " is missing, or left over"
		}
		for _, p := range f.processes {
			if h := p.Holds()[c]; h.Serving() != p.owns(c) || !p.owns(c) && h.Working() || fenced && p.owns(c) && (p.unclaimed[c] || !p.named(f.Get(name).Holder)) {
				return fmt.Sprintf("%s has cluster %d %s, and its shard is %d", p.Name, c, h.Phase, p.view.homes[c])
			}
		}
	}
	return ""
}

// comeToRest requires every cluster to get exactly one owner, and handoffs to end.
func (f *fleet) comeToRest() {
	unsettled := func(p *process) bool {
		return p.pod.terminating || p.view != f.viewFor(p.pod.template) || !f.barred && f.Now < p.troubledUntil()
	}
	if !f.Await(5*time.Minute, func() bool {
		return f.Now-f.LastChange > leaseDuration && len(f.processes) == f.replicas && !slices.ContainsFunc(f.processes, unsettled) && f.unrest() == ""
	}) {
		f.Fail("the fleet does not come to rest: " + f.unrest())
	}
	if f.Overlapping() {
		f.Fail("two owners at rest")
	}
}
