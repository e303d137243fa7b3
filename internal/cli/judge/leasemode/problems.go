package leasemode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

func leaseNames(leases []*bucketLease) []string {
	return words.Each(leases, func(l *bucketLease) string { return l.Name })
}

func holderHosts(leases []*bucketLease) []string {
	return words.Distinct(words.Each(leases, func(l *bucketLease) string { return workload.QuotedHost(l.Holder) }))
}

func (e *election) deleteLeases(leases []*bucketLease) string {
	return fmt.Sprintf("kubectl delete lease -n %s %s", e.Namespace, strings.Join(leaseNames(leases), " "))
}

// checkLeases gives every unowned bucket exactly one problem.
func (a *leaseFleet) checkLeases(families []*leaseFamily) {
	f := a.fleet
	if len(a.inUse) == 0 {
		if f.Replicas > 1 {
			f.Problem("ha-disabled", "the pods run with --disable-ha, so each reconciles every key", "remove the flag, or run one replica")
		}
		return
	}
	gone, expired := a.leasesIn(leaseHolderGone), a.leasesIn(leaseExpired)
	explained := map[string]bool{}
	for _, l := range slices.Concat(gone, expired) {
		explained[l.Name] = true
	}
	var free []string
	for _, r := range f.Reconcilers {
		for _, b := range r.Buckets {
			if b.State == report.Unowned && !explained[b.Name] {
				free = append(free, b.Name)
			}
		}
	}
	if unowned := len(free) + len(explained); len(a.running) == 0 && unowned > 0 {
		what := "no owner for " + words.Counted(unowned, "bucket")
		if set := a.replacement(families); set != "" {
			f.Problem("two-modes", fmt.Sprintf("StatefulSet %s runs this controller, so keys will be reconciled twice as soon as a pod of the Deployment runs", set),
				"to keep the StatefulSet, "+scaleDeployment(f.Workload, 0))
		} else if f.Replicas == 0 {
			f.Problem("no-replicas", what+": the Deployment has 0 replicas", scaleDeployment(f.Workload, 1))
		} else {
			f.Problem("pod-not-running", what+": no pod of the Deployment runs", f.GetPodsRunning())
		}
		return
	}
	if len(free) > 0 {
		f.Problem("lease-free", "no pod holds "+words.ListedSome("Lease", free)+", so those buckets' keys are not reconciled, unless the reconciler has just been removed",
			fmt.Sprintf("a pod that runs that reconciler takes a free Lease within seconds. If this lasts, read why it cannot (%s), correct that, and restart the pods (%s)",
				f.Kubectl("logs", "pod/"+a.running[0].Name, "--all-containers"), f.Restart()))
	}
	if len(gone) > 0 {
		longest := slices.MaxFunc(gone, func(a, b *bucketLease) int { return cmp.Compare(a.Duration, b.Duration) }).Duration
		f.Problem("holder-gone", fmt.Sprintf("no owner for %s: the holder's process has gone (%s)", words.ListedSome("Lease", leaseNames(gone)), words.ListedSome("host", holderHosts(gone))),
			fmt.Sprintf("wait: another pod takes over once the Lease has not been renewed for %s, or sooner among patched pods. "+
				"If you are sure that the process has stopped, you can delete the Leases instead (%s)", longest, a.deleteLeases(gone)))
	}
	if len(expired) > 0 {
		var pods []string
		for _, l := range expired {
			pods = append(pods, words.Each(l.pods, (*candidate).GetName)...)
		}
		pods = words.Distinct(pods)
		f.Problem("lease-expired",
			fmt.Sprintf("no owner for %s: the holder has stopped renewing, though it seems to run (%s). It is frozen, its writes fail, or its clock is behind the API server's",
				words.ListedSome("Lease", leaseNames(expired)), words.ListedSome("pod", pods)),
			fmt.Sprintf("read its log (%s), and delete the pod if it is stuck (%s)",
				f.Kubectl("logs", "pod/"+pods[0], "--all-containers"), f.Kubectl("delete", "pod "+strings.Join(pods, " "))))
	}
}

// checkCounts reports reconcilers whose keys are divided in two ways at once.
func (a *leaseFleet) checkCounts(families []*leaseFamily) {
	var names, restarts []string
	holders := map[int][]*bucketLease{}
	for _, family := range families {
		held := slices.DeleteFunc(slices.Clone(family.groups), func(g *leaseGroup) bool { return !g.isHeld() })
		if len(held) < 2 {
			continue
		}
		names = append(names, family.name())
		for _, name := range family.deployments {
			restarts = append(restarts, a.fleet.Kubectl("rollout restart", "deployment/"+name))
		}
		for _, group := range held {
			holders[group.Size] = append(holders[group.Size], slices.DeleteFunc(slices.Clone(group.leases), func(l *bucketLease) bool { return !l.isHeld() })...)
		}
	}
	if len(names) == 0 {
		return
	}
	var counts []string
	for size, held := range holders {
		counts = append(counts, words.Counted(size, "bucket")+" on "+words.ListedSome("host", holderHosts(held)))
	}
	a.fleet.Problem("two-bucket-counts",
		fmt.Sprintf("keys of %s have two owners, because pods hold the Leases of different bucket counts: %s", words.ListedSome("reconciler", names), strings.Join(words.Distinct(counts), "; ")),
		"a pod reads the count only when it starts. If a rollout is under way, let it finish; otherwise restart the pods ("+strings.Join(words.Distinct(restarts), " && ")+")")
}

// scaleDeployment says how to scale a Deployment so that the change lasts.
func scaleDeployment(d *workload.Workload, replicas int) string {
	if source := workload.Source(d); source != "" {
		return fmt.Sprintf("set the replicas of Deployment %s to %d in %s, which would undo an edit of the Deployment", d.Name, replicas, source)
	}
	return fmt.Sprintf("scale Deployment %s to %d (%s)", d.Name, replicas, draft.Scale(d, replicas))
}
