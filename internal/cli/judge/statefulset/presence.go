package statefulset

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// presence is what Kubernetes and the records together show of a pod.
type presence struct {
	draft.Absent
	// record is the controller or the rival whose record has the pod as a member that works. It is nil for any other pod.
	record *snapshot.Controller
}

// works reports whether the pod is taken to be reconciling, as a member or as an unpatched pod.
func (p presence) works() bool {
	return p.record != nil || p.Running && p.Doubt.Kind == workload.NoDoubt
}

func (p presence) isStarting() bool { return p.record == nil && p.Doubt.Kind == workload.Starting }

// findPresences returns one for each pod.
func (a *assessment) findPresences() (all []presence) {
	var patchedImages []string
	for _, pod := range a.Pods {
		p := presence{Absent: draft.Absent{Instance: pod.Instance, Doubt: pod.Doubt(a.fleet.Now)}}
		if i := slices.IndexFunc(a.withRivals(), func(c *snapshot.Controller) bool { return a.vouchesFor(c, pod, p.Doubt) }); i >= 0 {
			p.record, patchedImages = a.withRivals()[i], append(patchedImages, pod.Container.Image)
		}
		all = append(all, p)
	}
	for i, pod := range a.Pods {
		if p := &all[i]; p.record == nil && p.works() && a.mayBeJoining(pod, patchedImages) {
			p.Doubt = draft.Joining(startedAt(pod))
		}
	}
	return all
}

func startedAt(pod snapshot.KnativePod) time.Time {
	return workload.StartedAt(pod.Pod, pod.Container.Name)
}

// vouchesFor reports whether a record shows that the pod's present process works. An entry has no time of its own,
// but peers mark it silent within a lease duration, so it outweighs a doubt that is older than that.
func (a *assessment) vouchesFor(c *snapshot.Controller, pod snapshot.KnativePod, doubt workload.Doubt) bool {
	m := c.LiveMember(pod)
	if m == nil || c.Record.Lease.Spec.RenewTime != nil && startedAt(pod).After(c.Record.Written()) {
		return false
	}
	mayBeDead := doubt.Kind == workload.Lost || doubt.Kind == workload.Starting && workload.HasRestarted(pod.Pod, pod.Container.Name)
	return !mayBeDead || c.Record.Written().Sub(doubt.Since) > time.Duration(m.Timings.LeaseDuration+m.Timings.RetryPeriod)
}

// mayBeJoining reports whether a pod that is Ready, and is no member, may be a patched one that has yet to join.
func (a *assessment) mayBeJoining(pod snapshot.KnativePod, patchedImages []string) bool {
	if a.Record == nil || pod.LeaseMode != nil || pod.Options.Disable || pod.Pod.DeletionTimestamp != nil {
		return false
	}
	// A process that has run for a lease duration may be the very one that fell silent.
	if m := a.Entry(pod); m != nil && m.State != ordinal.Left && a.fleet.Now.Sub(startedAt(pod)) > time.Duration(m.Timings.LeaseDuration) {
		return false
	}
	return workload.MayBeStarting(pod.Pod, pod.Container.Name, a.fleet.Now, patchedImages)
}

// allStarting reports whether pods run, and nothing shows yet whether any of them is patched.
func (a *assessment) allStarting() bool {
	return slices.ContainsFunc(a.presences, presence.isStarting) && !slices.ContainsFunc(a.presences, func(p presence) bool { return p.Running && !p.isStarting() })
}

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
	if a.plan != nil && a.plan.Source != ordinal.Failover && problem.Code != "pod-starting" {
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
	problem := report.Problem{Code: "holder-gone"}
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
