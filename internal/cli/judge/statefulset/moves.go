package statefulset

import (
	"slices"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// listMoves adds the buckets that a member holds and should not. It returns those that a task holds up.
func (a *assessment) listMoves() (blocked []int) {
	if a.plan == nil {
		return nil
	}
	f := a.fleet
	for b, holder := range a.seen.Holders {
		from, to := a.seen.Member(holder), a.seen.Member(a.plan.Targets[b])
		if from == nil || !from.Live() {
			continue
		}
		move := report.Move{What: ordinal.FormatBuckets([]int{b}), From: from.Pod}
		if to != nil && to != from && to.State == ordinal.Running {
			move.To = to.Pod
		}
		// A task holds nothing up once its bucket is to stay where it is.
		isDue := to != from || from.State == ordinal.Leaving || a.configured != a.active.Buckets
		if i := slices.IndexFunc(from.Holdups, func(h ordinal.Holdup) bool { return h.Bucket == b }); i >= 0 && isDue {
			move.WaitsFor, blocked = from.Holdups[i].Task, append(blocked, b)
		}
		if move.To != "" || move.WaitsFor != "" {
			f.Moves = append(f.Moves, move)
		}
	}
	return blocked
}
