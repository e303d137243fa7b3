package fence

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// Only cluster 0 is ever split, into a few parts. Leases and holds are numbered alike: first the clusters, and then those parts.
const (
	parts     = 3
	maxLeases = maxClusters + parts
)

var leaseNames = func() (names [maxLeases]string) {
	for c := range maxClusters {
		names[c] = fmt.Sprint(fence.Prefix, c)
	}
	for part := range parts {
		names[maxClusters+part] = fence.PartName(names[0], part)
	}
	return names
}()

func unitOf(lease int) world.Unit {
	if lease < maxClusters {
		return world.Unit{Family: lease}
	}
	return world.Unit{Layout: 1, Index: lease - maxClusters}
}

func leaseOf(u world.Unit) int { return u.Family + u.Layout*(maxClusters+u.Index) }

// leasesOf returns every Lease under which a cluster may be worked on.
func (f *fleet) leasesOf(c int) []int {
	if c == 0 && f.splits {
		return []int{0, maxClusters, maxClusters + 1, maxClusters + 2}
	}
	return []int{c}
}

// annotate turns the splitting of cluster 0 on or off.
func (f *fleet) annotate(split bool) {
	f.split = split
	f.changed()
}

// dividedSince reports whether cluster 0 has had its parts' Leases at any time since then.
func (f *fleet) dividedSince(since time.Duration) bool {
	return f.splits && slices.ContainsFunc(f.leasesOf(0), func(lease int) bool {
		for _, s := range slices.Backward(f.History[leaseNames[lease]]) {
			if s.Holder == fence.Divided || lease != 0 && s.Holder != "" {
				return true
			} else if s.At <= since {
				break
			}
		}
		return false
	})
}

// changedAt is when a Lease was last written, or 0.
func (f *fleet) changedAt(lease int) time.Duration {
	if states := f.History[leaseNames[lease]]; len(states) > 0 {
		return states[len(states)-1].At
	}
	return 0
}

// partsServedAt is when the part that has waited longest last had an owner.
func (f *fleet) partsServedAt() time.Duration {
	for part := range parts {
		if f.owners(0)+f.owners(maxClusters+part) > 0 {
			f.partServedAt[part] = f.Now
		}
	}
	return slices.Min(f.partServedAt[:])
}

// excuseStoppedParts returns the limit that lets a part of cluster 0 wait for longer than the whole would, or "".
func (f *fleet) excuseStoppedParts(p *process) world.Limit {
	mayGather := func(other *process) bool {
		return other.knowsParts() && other.StartedAt < f.Now-handoffTime && other.pod.ordinal < other.view.shards && other.view.homes[0] == p.pod.ordinal
	}
	switch {
	case p.pod.template.early && f.dividedSince(f.Now-leaseDuration-handoffTime) && !slices.ContainsFunc(f.processes, mayGather) &&
		f.Now < max(p.StartedAt, p.troubledUntil(), f.changedAt(0))+leaseDuration+handoffTime:
		return rolledBackSplit
	case !f.dividedSince(f.Now - handoffTime):
		return ""
	case f.lastKilled != nil && f.Now < p.learnsOfDeathBy(f.lastKilled), f.newPodAwaitsADeadHolder():
		return holderFails
	case f.troubleOfGone > 0 && f.Now < f.troubleOfGone+handoffTime, slices.ContainsFunc(f.processes, func(other *process) bool { return other.fence != nil && f.Now < other.troubledUntil()+handoffTime }):
		return partsNeedLeases
	}
	return ""
}

// newPodAwaitsADeadHolder reports whether a process that has just started may have asked for a part that a dead one still holds.
func (f *fleet) newPodAwaitsADeadHolder() bool {
	return slices.ContainsFunc(f.leasesOf(0)[1:], func(part int) bool {
		return slices.ContainsFunc(f.processes, func(p *process) bool {
			holder := f.lastHolder(part, p, f.Now-news)
			return holder != nil && holder.Dead && f.Now < p.StartedAt+takeoverTime && (holder.named(f.Get(leaseNames[part]).Holder) || f.Now < f.changedAt(part)+news)
		})
	})
}

// partAwaitsANewPod is [fleet.countsFromItsStart] for the parts, which any process may have asked for.
func (f *fleet) partAwaitsANewPod() bool {
	return slices.ContainsFunc(f.leasesOf(0)[1:], func(part int) bool {
		return slices.ContainsFunc(f.processes, func(p *process) bool { return f.countsFromItsStart(p, part) })
	})
}

func (p *process) knowsParts() bool { return p.fence != nil && !p.pod.template.early }

// unrestOfParts is [fleet.unrest] for a cluster that should be split.
func (f *fleet) unrestOfParts() string {
	if f.Get(leaseNames[0]).Holder != fence.Divided {
		return "cluster 0 is not divided"
	}
	for _, p := range f.processes {
		for _, lease := range f.leasesOf(0) {
			own := lease >= maxClusters && (lease-maxClusters)%p.view.shards == p.pod.ordinal
			if h := p.Holds()[lease]; h.Serving() != own || !own && h.Working() || own && !p.named(f.Get(leaseNames[lease]).Holder) {
				return fmt.Sprintf("%s has %s %s", p.Name, leaseNames[lease], h.Phase)
			}
		}
	}
	return ""
}
