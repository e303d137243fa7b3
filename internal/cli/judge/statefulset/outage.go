package statefulset

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// reportAbsent reports the buckets that wait for their own pods, or for any pod if they have none.
func (a *assessment) reportAbsent(buckets []int) {
	if len(buckets) == 0 {
		return
	}
	f := a.fleet
	var absent []draft.Absent
	for _, p := range a.presences {
		if slices.Contains(buckets, p.Ordinal) || p.isStarting() && a.allStarting() {
			absent = append(absent, p.Absent)
		}
	}
	problem := f.Absence(ordinal.FormatBuckets(buckets), absent)
	if a.plan != nil && a.plan.Source != ordinal.Failover && problem.Code != report.PodStarting {
		problem.Fix += ". For other pods to take over next time, then turn failover on (" + f.Everyshard("enable", "--failover") + ")"
	}
	for _, b := range buckets {
		f.Buckets[b].Outage = problem.Outage
		if i := slices.IndexFunc(absent, func(pod draft.Absent) bool { return pod.Ordinal == b }); i >= 0 {
			f.Buckets[b].Since = absent[i].Since()
		}
	}
	f.Problems = append(f.Problems, problem)
}

// deadHolder returns the entry that still has a bucket although its process has gone, or nil.
func (a *assessment) deadHolder(b int) *ordinal.Member {
	if m := a.Record.Member(a.Record.Holders[b]); m != nil && m.Live() && !a.seen.Member(m.Ordinal).Live() {
		return m
	}
	return nil
}

// reportDeadHolders reports the buckets that the other pods will take once they have missed the holder for a lease duration.
func (a *assessment) reportDeadHolders(buckets []int) {
	if len(buckets) == 0 {
		return
	}
	f := a.fleet
	problem := report.Problem{Code: report.HolderGone}
	var wait time.Duration
	for _, b := range buckets {
		m := a.deadHolder(b)
		wait = time.Duration(m.Timings.LeaseDuration)
		if i := slices.IndexFunc(a.presences, func(p presence) bool { return p.Ordinal == m.Ordinal }); i >= 0 && !a.presences[i].Since().IsZero() {
			since := a.presences[i].Since()
			f.Buckets[b].Outage = report.Outage{Since: since, TakeoverAt: since.Add(wait)}
		}
		problem.Outage = problem.Join(f.Buckets[b].Outage)
	}
	problem.Message = fmt.Sprintf("no owner for %s: the holder's process has gone, and the other pods have yet to miss it", ordinal.FormatBuckets(buckets))
	if problem.Fix = "wait: another pod takes over within " + wait.String(); !problem.TakeoverAt.IsZero() {
		problem.Fix = draft.AwaitTakeover(problem.TakeoverAt)
	}
	problem.Fix += ". Leave the Lease as it is: the wait begins again if it is deleted"
	f.Problems = append(f.Problems, problem)
}
