package leasemode

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// outage says since when a Lease's holder has not been heard, and when the first of the other pods will take the Lease.
func (a *leaseFleet) outage(l *bucketLease) report.Outage {
	o := report.Outage{Since: l.heard}
	if l.Holder == "" {
		return o
	}
	for _, pod := range a.running {
		// A pod counts the wait from when it first sees the Lease. Only a patched one knows of the holder's heartbeats.
		at := later(l.Renewed, pod.started).Add(l.Duration)
		switch mayBePatched := pod.role != report.RoleStock; {
		case slices.Contains(l.pods, pod) || pod.role == report.RoleSilent || pod.DeletionTimestamp != nil:
			continue
		case mayBePatched && l.isPatched() && workload.Host(pod.Pod) == workload.HolderHost(l.Holder):
			// A restarted container need not wait for its predecessor.
			at = pod.started
		case mayBePatched:
			at = later(l.heard, pod.started).Add(l.maxSilence)
		}
		if o.TakeoverAt.IsZero() || at.Before(o.TakeoverAt) {
			o.TakeoverAt = at
		}
	}
	return o
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func (a *leaseFleet) outageOf(leases []*bucketLease) (o report.Outage) {
	for _, l := range leases {
		o = o.Join(a.outage(l))
	}
	return o
}

// checkLeases gives every unowned bucket exactly one problem.
func (a *leaseFleet) checkLeases(families []*leaseFamily) {
	f := a.fleet
	gone, expired := a.leasesIn(leaseHolderGone), a.leasesIn(leaseExpired)
	explained := map[string]bool{}
	for _, l := range slices.Concat(gone, expired) {
		explained[l.Name] = true
	}
	var free []report.Bucket
	for _, r := range f.Reconcilers {
		for _, b := range r.Buckets {
			if b.State == report.Unowned && !explained[b.Name] {
				free = append(free, b)
			}
		}
	}
	unowned := len(free) + len(explained)
	if unowned == 0 {
		return
	}
	what := words.Counted(unowned, "bucket")
	switch set := a.replacement(families); {
	case len(a.running) == 0 && set != "":
		f.Problem(report.TwoModes, fmt.Sprintf("StatefulSet %s runs this controller, so keys will be reconciled twice as soon as a pod of the Deployment runs", set),
			"to keep the StatefulSet, "+scaleDeployment(f.Workload, 0))
	case len(a.running) == 0 && f.Replicas == 0:
		a.reportNoReplicas(what)
	case len(a.running) == 0:
		a.reportNoPod(what, a.outageOf(slices.Concat(gone, a.leasesIn(leaseFree))).Since)
	case a.isRefused():
		a.reportRefused(what)
	default:
		a.reportFree(free)
		a.reportGone(gone)
		a.reportExpired(expired)
	}
}

func (a *leaseFleet) reportNoReplicas(what string) {
	a.fleet.Problem(report.NoReplicas, "no owner for "+what+": the Deployment has 0 replicas", scaleDeployment(a.fleet.Workload, 1))
}

// reportNoPod reports that no pod works. since may be zero.
func (a *leaseFleet) reportNoPod(what string, since time.Time) {
	f := a.fleet
	p := report.Problem{Code: report.PodNotRunning, Message: fmt.Sprintf("no owner for %s: no pod of the %s runs", what, f.Workload.Kind), Fix: f.GetPodsRunning()}
	var absent []draft.Absent
	for _, pod := range a.own {
		if pod.doubt.Kind != workload.NoDoubt {
			absent = append(absent, draft.Absent{Instance: pod.instance(), Doubt: pod.doubt})
		}
	}
	if len(absent) > 0 {
		p = f.Absence(what, absent)
	}
	p.Outage = p.Join(report.Outage{Since: since})
	f.Problems = append(f.Problems, p)
}

func (a *leaseFleet) reportRefused(what string) {
	f := a.fleet
	f.Problem(report.LeasesForbidden, "no owner for "+what+": the pods lack RBAC permission to get, create and update Leases", "grant it; they need no restart ("+f.Everyshard("enable")+")")
}

func (a *leaseFleet) reportFree(free []report.Bucket) {
	if len(free) == 0 {
		return
	}
	f := a.fleet
	p := report.Problem{Code: report.LeaseFree, Fix: "wait: a pod that runs that reconciler takes a free Lease within seconds"}
	lasting := false
	for _, b := range free {
		p.Outage, lasting = p.Join(b.Outage), lasting || f.IsOverdue(b.Since)
	}
	names := words.Each(free, func(b report.Bucket) string { return a.shortLeaseName(b.Name) })
	p.Message = "no pod holds " + words.ListedSome("Lease", names) + ", so those buckets' keys are not reconciled, unless the reconciler has just been removed"
	// A restart would only set back pods that are still starting.
	if starting := slices.IndexFunc(a.running, func(pod *candidate) bool { return pod.role == report.RoleStarting }); starting >= 0 {
		p.Fix += ", once it has started. If this lasts, read its log (" + f.Logs(a.running[starting].Name) + ")"
	} else if lasting {
		p.Fix += fmt.Sprintf(". If this lasts, read why it cannot (%s) and correct that. If it still does not, %s", f.Logs(a.running[0].Name), f.Restart())
	}
	f.Problems = append(f.Problems, p)
}

func (a *leaseFleet) reportGone(gone []*bucketLease) {
	if len(gone) == 0 {
		return
	}
	f := a.fleet
	p, why := report.Problem{Code: report.HolderGone, Outage: a.outageOf(gone)}, "the holder's process has gone"
	lost := slices.IndexFunc(gone, func(l *bucketLease) bool { return len(l.pods) > 0 })
	if lost >= 0 {
		why = "the holder's pod is " + gone[lost].pods[0].doubt.Why
	}
	p.Message = fmt.Sprintf("no owner for %s: %s (%s)", a.listLeases(gone), why, words.ListedSome("host", holderHosts(gone)))
	switch {
	case p.TakeoverAt.IsZero():
		p.Fix = f.GetPodsRunning()
	case f.IsOverdue(p.TakeoverAt):
		p.Fix = "another pod should have taken over by now: read why it has not (" + f.Logs(a.running[0].Name) + ")"
	case lost < 0 && !slices.ContainsFunc(a.running, func(pod *candidate) bool { return pod.role != report.RoleStock }):
		p.Fix = draft.AwaitTakeover(p.TakeoverAt) + ". Until then, if you are sure that the process has stopped, you can delete the Leases instead (" + a.deleteLeases(gone) + ")"
	default:
		p.Fix = draft.AwaitTakeover(p.TakeoverAt) + ". Leave the Leases as they are: a patched pod that sees one deleted begins its wait again"
	}
	f.Problems = append(f.Problems, p)
}

func (a *leaseFleet) reportExpired(expired []*bucketLease) {
	if len(expired) == 0 {
		return
	}
	f := a.fleet
	var pods []string
	for _, l := range expired {
		pods = append(pods, words.Each(l.pods, (*candidate).GetName)...)
	}
	pods = words.Distinct(pods)
	p := report.Problem{Code: report.LeaseExpired, Outage: a.outageOf(expired), Fix: f.IfFrozen(pods)}
	p.Message = fmt.Sprintf("no known owner for %s: the holder has stopped renewing, though Kubernetes says that it runs (%s). It is frozen, its node has just failed, its writes fail, or its clock is behind the API server's",
		a.listLeases(expired), words.ListedSome("pod", pods))
	if !p.TakeoverAt.IsZero() && !f.IsOverdue(p.TakeoverAt) {
		p.Fix = draft.AwaitTakeover(p.TakeoverAt) + ", if it can write. To find the cause, read the holder's log (" + f.Logs(pods[0]) + ")"
	}
	f.Problems = append(f.Problems, p)
}
