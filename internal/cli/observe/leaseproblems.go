package observe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

// mostListed bounds the names in a message. The tables have them all.
const mostListed = 5

// some joins the first items of a list that may be long.
func some(items []string) string {
	if len(items) <= mostListed {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:mostListed], ", "), len(items)-mostListed)
}

// listedSome is listed, for such a list.
func listedSome(noun string, items []string) string {
	if len(items) != 1 {
		noun += "s"
	}
	return noun + " " + some(items)
}

func leaseNames(leases []*bucketLease) []string {
	names := make([]string, len(leases))
	for i, l := range leases {
		names[i] = l.name
	}
	return names
}

// quotedHost bounds and quotes a holder's host name, which can be any text.
func quotedHost(holder string) string { return fmt.Sprintf("%.63q", hostOf(holder)) }

func holderHosts(leases []*bucketLease) []string {
	hosts := make([]string, len(leases))
	for i, l := range leases {
		hosts[i] = quotedHost(l.holder)
	}
	return distinct(hosts)
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

func (e *election) deleteLeases(leases []*bucketLease) string {
	return fmt.Sprintf("kubectl delete lease -n %s %s", e.leaseNamespace, strings.Join(leaseNames(leases), " "))
}

// checkLeases gives every unowned bucket exactly one problem.
func (a *leaseFleet) checkLeases(families []*leaseFamily) {
	f := a.fleet
	if len(a.inUse) == 0 {
		if f.Replicas > 1 {
			f.problem("ha-disabled", "the pods run with --disable-ha, so each reconciles every key", "remove the flag, or run one replica")
		}
		return
	}
	gone, expired := a.leasesIn(leaseHolderGone), a.leasesIn(leaseExpired)
	explained := map[string]bool{}
	for _, l := range slices.Concat(gone, expired) {
		explained[l.name] = true
	}
	var free []string
	for _, r := range f.Reconcilers {
		for _, b := range r.Buckets {
			if b.State == Unowned && !explained[b.Name] {
				free = append(free, b.Name)
			}
		}
	}
	if unowned := len(free) + len(explained); len(a.running) == 0 && unowned > 0 {
		what := "no owner for " + counted(unowned, "bucket")
		if set := a.replacement(families); set != "" {
			f.problem("two-modes", fmt.Sprintf("StatefulSet %s runs this controller, so keys will be reconciled twice as soon as a pod of the Deployment runs", set),
				"to keep the StatefulSet, "+a.scaleDeployment(a.deployment.Name, 0))
		} else if f.Replicas == 0 {
			f.problem("no-replicas", what+": the Deployment has 0 replicas", a.scaleDeployment(a.deployment.Name, 1))
		} else {
			f.problem("pod-not-running", what+": no pod of the Deployment runs", "get the pods running ("+f.kubectl("describe", f.object())+")")
		}
		return
	}
	if len(free) > 0 {
		f.problem("lease-free", "no pod holds "+listedSome("Lease", free)+", so those buckets' keys are not reconciled, unless the reconciler has just been removed",
			fmt.Sprintf("a pod that runs that reconciler takes a free Lease within seconds. If this lasts, read why it cannot (%s), correct that, and restart the pods (%s)",
				f.kubectl("logs", "pod/"+a.running[0].Name, "--all-containers"), f.restart()))
	}
	if len(gone) > 0 {
		var longest time.Duration
		for _, l := range gone {
			longest = max(longest, l.duration)
		}
		f.problem("holder-gone", fmt.Sprintf("no owner for %s: the holder's process has gone (%s)", listedSome("Lease", leaseNames(gone)), listedSome("host", holderHosts(gone))),
			fmt.Sprintf("wait: another pod takes over once the Lease has not been renewed for %s, or sooner among patched pods. "+
				"If you are sure that the process has stopped, you can delete the Leases instead (%s)", longest, a.deleteLeases(gone)))
	}
	if len(expired) > 0 {
		var pods []string
		for _, l := range expired {
			for _, pod := range l.pods {
				pods = append(pods, pod.Name)
			}
		}
		pods = distinct(pods)
		f.problem("lease-expired",
			fmt.Sprintf("no owner for %s: the holder has stopped renewing, though it seems to run (%s). It is frozen, its writes fail, or its clock is behind the API server's",
				listedSome("Lease", leaseNames(expired)), listedSome("pod", pods)),
			fmt.Sprintf("read its log (%s), and delete the pod if it is stuck (%s)",
				f.kubectl("logs", "pod/"+pods[0], "--all-containers"), f.kubectl("delete", "pod "+strings.Join(pods, " "))))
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
			restarts = append(restarts, a.fleet.kubectl("rollout restart", "deployment/"+name))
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
		counts = append(counts, counted(size, "bucket")+" on "+listedSome("host", holderHosts(held)))
	}
	a.fleet.problem("two-bucket-counts",
		fmt.Sprintf("keys of %s have two owners, because pods hold the Leases of different bucket counts: %s", listedSome("reconciler", names), strings.Join(distinct(counts), "; ")),
		"a pod reads the count only when it starts. If a rollout is under way, let it finish; otherwise restart the pods ("+strings.Join(distinct(restarts), " && ")+")")
}

// scaleDeployment says how to scale one of the election's Deployments so that the change lasts.
func (e *election) scaleDeployment(name string, replicas int) string {
	if d := e.deployments[name]; d != nil && workload.Source(d) != "" {
		return fmt.Sprintf("set the replicas of Deployment %s to %d in %s, which would undo an edit of the Deployment", name, replicas, workload.Source(d))
	}
	return fmt.Sprintf("scale Deployment %s to %d (kubectl scale deployment/%[1]s -n %[3]s --replicas=%[2]d)", name, replicas, e.podNamespace)
}
