package leasemode

import (
	"fmt"
	"slices"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/injected/claims"
)

// noteHolders says which holders are not plainly one of the fleet's pods.
func (a *leaseFleet) noteHolders() {
	f := a.fleet
	if strangers := a.leasesIn(leaseHeldByStranger); len(strangers) > 0 {
		f.Error = fmt.Sprintf("no pod in namespace %s is known by the name that holds %s (%s). The holder may have just gone, run elsewhere, or be on the network of a node whose host name is not the Node's name",
			a.PodNamespace, a.listLeases(strangers), words.ListedSome("host", holderHosts(strangers)))
	}
	var shared []*bucketLease
	var others []string
	for _, l := range a.leasesIn(leaseHeld) {
		if pod := l.owner(); pod == nil {
			shared = append(shared, l)
		} else if pod.deployment != f.Deployment {
			others = append(others, pod.Name)
		}
	}
	if len(shared) > 0 {
		f.Notef("several pods share %s, as on the host's network, so the Leases do not show which of them holds a bucket", words.ListedSome("host name", holderHosts(shared)))
	}
	if len(others) > 0 {
		f.Notef("some buckets are held outside this Deployment, by %s", words.ListedSome("pod", words.Distinct(others)))
	}
	if i := slices.IndexFunc(f.Pods, func(p report.Pod) bool { return p.Role == report.RoleStock }); i >= 0 {
		f.Notef(`"stock" means unpatched. A pod is taken to be so because no Lease shows it as patched, `+
			"but a patched pod that may not watch or write Leases looks the same. Its log then says why: %s", f.Logs(f.Pods[i].Name))
	}
	for _, pod := range a.running {
		if pod.role == report.RoleSilent && !slices.ContainsFunc(a.leasesIn(leaseExpired), func(l *bucketLease) bool { return slices.Contains(l.pods, pod) }) {
			f.Notef("Kubernetes says that pod %s runs, but its heartbeat has stopped, so it takes no work. Its log may say why: %s", pod.Name, f.Logs(pod.Name))
		}
	}
}

// noteUneven points out a load that unpatched pods will never even out.
func (a *leaseFleet) noteUneven() {
	f := a.fleet
	pods := slices.DeleteFunc(slices.Clone(f.Pods), func(p report.Pod) bool { return p.Status != "Running" || p.Load == nil })
	if len(pods) < 2 {
		return
	}
	byLoad := func(p, q report.Pod) int { return *p.Load - *q.Load }
	most, least := slices.MaxFunc(pods, byLoad), slices.MinFunc(pods, byLoad)
	if most.Role != report.RoleStock || byLoad(most, least) < 2 {
		return
	}
	advice := "To spread them, " + draft.RunPatched + " in every pod"
	if slices.ContainsFunc(a.inUse, func(g *leaseGroup) bool { return g.Family == snapshot.AutoscalerFamily }) {
		advice = "Knative Serving's autoscaler elects in this way even when it is patched"
	}
	f.Notef("the load is uneven: pod %s holds %s and pod %s holds %d, because an unpatched pod keeps every Lease that it wins. %s",
		most.Name, words.Counted(*most.Load, "Lease"), least.Name, *least.Load, advice)
}

// noteLeftOver gives the command that removes groups of Leases that no running pod holds.
func (e *election) noteLeftOver(f *draft.Fleet, groups []*leaseGroup, origin string) {
	var names []string
	var leases []*bucketLease
	groups = slices.DeleteFunc(slices.Clone(groups), e.mayStillMatter)
	for _, group := range groups {
		names, leases = append(names, fmt.Sprintf("%s*-of-%02d", group.Family, group.Size)), append(leases, group.leases...)
	}
	if len(groups) > 0 {
		f.Notef("no running pod holds %s, probably left %s: %s. Nothing removes such Leases, and a pod that needs one creates it again, so you can delete them (%s)",
			words.Counted(len(leases), "Lease"), origin, words.Some(names), e.deleteLeases(leases))
	}
}

// mayStillMatter reports whether a member wants the group, or whether members may be waiting for one of its Leases
// to expire. They would begin that wait again if it were deleted.
func (e *election) mayStillMatter(group *leaseGroup) bool {
	unexpired := slices.ContainsFunc(group.leases, func(l *bucketLease) bool { return l.Holder != "" && e.Now.Before(l.heard.Add(l.maxSilence)) })
	for _, s := range e.Slots {
		if s.IsLive(e.Now) && slices.ContainsFunc(s.Groups, func(id claims.GroupID) bool { return id == group.GroupID || unexpired && id.Family == group.Family }) {
			return true
		}
	}
	return false
}

// noteStray tells one fleet of the namespace about the unused Leases that lead to no workload.
func (e *election) noteStray(f *draft.Fleet) {
	if e.strayNoted {
		return
	}
	e.strayNoted = true
	var groups []*leaseGroup
	for _, family := range e.families {
		if len(family.deployments) == 0 && !family.isHeld() && !slices.ContainsFunc(e.statefulSets, func(set string) bool { return e.mayRun(set, family) }) {
			groups = append(groups, family.groups...)
		}
	}
	e.noteLeftOver(f, groups, "by a Deployment that was removed, or by another controller in this namespace whose pods are down")
}
