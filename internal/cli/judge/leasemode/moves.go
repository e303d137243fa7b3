package leasemode

import (
	"slices"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
)

// listMoves adds the handoffs that are held up, and says whether members have yet to even out their loads.
func (a *leaseFleet) listMoves() {
	f := a.fleet
	for _, pod := range a.running {
		for _, s := range pod.slots {
			for _, holdup := range s.Holdups {
				f.Moves = append(f.Moves, report.Move{What: a.shortLeaseName(holdup.Lease), From: pod.Name, WaitsFor: holdup.Task})
			}
		}
	}
	var uneven []string
	for _, group := range a.inUse {
		if a.willBeBalanced(group) {
			uneven = append(uneven, a.shortNames[group.Family])
		}
	}
	if len(uneven) > 0 {
		f.Unsettled = append(f.Unsettled, "the pods have yet to balance "+words.ListedSome("reconciler", uneven))
	}
}

// willBeBalanced reports whether one member has two more of the group's Leases than another of its revision that takes a share.
func (a *leaseFleet) willBeBalanced(group *leaseGroup) bool {
	loads := map[string][]int{}
	for _, pod := range a.running {
		for _, s := range pod.slots {
			if s.TakesAShare() && slices.Contains(s.Groups, group.GroupID) {
				held := slices.DeleteFunc(slices.Clone(group.leases), func(l *bucketLease) bool { return l.Holder != s.Identity })
				loads[s.Revision] = append(loads[s.Revision], len(held))
			}
		}
	}
	for _, load := range loads {
		if slices.Max(load)-slices.Min(load) > 1 {
			return true
		}
	}
	return false
}
