package statefulset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

func (a *assessment) checkVariables() {
	f := a.fleet
	var variable *compat.VariableError
	if errors.As(a.Template.LeaseMode, &variable) {
		f.Problem(report.FellToLeaseMode, "the pods run in Lease mode, not StatefulSet mode, because "+describeVariable(variable), variable.Fix)
	} else if a.Template.LeaseMode != nil {
		f.Error = "the pods run in Lease mode: " + a.Template.LeaseMode.Error()
	}
	for _, variable := range a.Template.Malformed {
		f.Problem(report.BadVariable, describeVariable(variable)+", so a patched pod runs only its own bucket", variable.Fix)
	}
	if declared := a.Template.Options.Replicas; declared != 0 && f.Replicas != 0 && declared != f.Replicas {
		f.Problem(report.StaleCount,
			fmt.Sprintf("%s=%d is stale: the StatefulSet has %s", compat.EnvReplicaCount, declared, words.Counted(f.Replicas, "replica")),
			fmt.Sprintf("remove it, or set it to %d (%s)", f.Replicas, f.Everyshard("enable", "--declare-count")))
	}
	unelected := func(pod snapshot.KnativePod) bool { return pod.Running && pod.DisablesHA }
	switch i := slices.IndexFunc(a.Pods, unelected); {
	case f.Replicas < 2:
	case a.DisablesHA:
		f.Problem(report.HADisabled, "the pods run with --disable-ha, so each reconciles every key, whatever its bucket", "remove the flag, or run one replica")
	case i >= 0:
		f.Problem(report.HADisabled, "pod "+a.Pods[i].Name+" runs with --disable-ha, and so reconciles the other pods' keys a second time", f.FinishRollout())
	}
}

func describeVariable(v *compat.VariableError) string {
	if !v.Set {
		return v.Name + " is not set"
	}
	return fmt.Sprintf("%s=%q is not valid", v.Name, v.Value)
}

// checkUnowned gives every unowned bucket exactly one problem.
func (a *assessment) checkUnowned() {
	f, plan := a.fleet, a.plan
	left := f.BucketsIn(report.Unowned)
	take := func(match func(b int) bool) (taken []int) {
		left = slices.DeleteFunc(left, func(b int) bool {
			if match(b) {
				taken = append(taken, b)
			}
			return match(b)
		})
		return taken
	}
	unowned := func(code report.Code, buckets []int, why, fix string) {
		if len(buckets) > 0 {
			f.Problem(code, fmt.Sprintf("no owner for %s: %s", ordinal.FormatBuckets(buckets), why), fix)
		}
	}
	all := func(int) bool { return true }

	switch {
	case a.allStarting():
		a.reportAbsent(take(all))
	case a.Stalled && slices.ContainsFunc(a.presences, presence.works):
		take(all)
		a.reportStalled()
	case f.Replicas == 0:
		unowned(report.NoReplicas, take(all), "the StatefulSet has 0 replicas", f.ScaleUp(cmp.Or(a.Template.Options.Replicas, len(f.Buckets))))
	case a.seen == nil:
		a.reportPodless(take(func(b int) bool { return !a.Set.HasOrdinal(b) }))
	}

	a.reportAbsent(take(func(b int) bool {
		return a.Set.HasOrdinal(b) && (plan == nil || plan.Reserved(b)) && slices.ContainsFunc(a.presences, func(p presence) bool { return p.Ordinal == b && !p.works() })
	}))
	if plan == nil && a.seen != nil && !slices.ContainsFunc(a.presences, presence.works) {
		unowned(report.Unclaimed, take(all), "no pod is working that could take another bucket", f.GetPodsRunning())
	}
	if plan == nil {
		unowned(report.Unclaimed, take(all), "no running pod has that number", "get the pods running, each with its own name in "+compat.EnvControllerOrdinal)
		return
	}
	a.reportDeadHolders(take(func(b int) bool { return a.deadHolder(b) != nil && !plan.Reserved(b) }))
	for _, finding := range a.seen.Survey(plan) {
		if finding.Cause == ordinal.NoMember || finding.Cause == ordinal.Departed {
			gone := take(func(b int) bool { return slices.Contains(finding.Buckets, b) && !a.Set.HasOrdinal(b) })
			unowned(report.ReservedWithoutPod, gone, fmt.Sprintf("going by their replica count (source: %s), the pods leave those buckets to pods that the StatefulSet does not have", plan.Source),
				"let the pods watch their StatefulSet ("+f.Everyshard("enable")+")")
		}
		newSetting := len(finding.Buckets) == 0 && !slices.ContainsFunc(f.Problems, func(p report.Problem) bool { return p.Code == report.Code(finding.Cause) })
		// The record cannot tell a stock pod from a missing one; the pods have told us.
		if finding.Buckets = take(func(b int) bool { return slices.Contains(finding.Buckets, b) }); newSetting || len(finding.Buckets) > 0 {
			message, fix := ordinal.Explain(a.seen, plan, finding)
			f.Problem(report.Code(finding.Cause), message, fix)
		}
	}
}

// reportStalled advises deleting the Lease only if every pod is newer than its last write, as after a rollback.
// Pods that have written it would otherwise wait for a lease duration once they can write again.
func (a *assessment) reportStalled() {
	f, lease := a.fleet, a.Record.Lease.Name
	p := report.Problem{Code: report.StalledRecord, Fix: "read the pods' logs, which name what refuses their writes", Outage: report.Outage{Since: a.Record.Written()}}
	p.Message = fmt.Sprintf("no bucket has a known owner: pods run, but none is writing Lease %s, so they are frozen, their writes fail, or they are unpatched again. "+
		"Without failover, any that is not frozen still runs its own bucket", lease)
	if !slices.ContainsFunc(a.Pods, func(pod snapshot.KnativePod) bool { return pod.StartedBefore(p.Since) }) {
		p.Fix += fmt.Sprintf("; after a rollback to an unpatched image, delete the Lease (kubectl delete lease/%s -n %s)", lease, a.Namespace)
	}
	f.Problems = append(f.Problems, p)
}

// reportPodless reports the buckets of a stock fleet that are no pod's home.
func (a *assessment) reportPodless(buckets []int) {
	if len(buckets) == 0 {
		return
	}
	f := a.fleet
	start, replicas := a.Set.Start, a.Set.Replicas
	why := fmt.Sprintf("there are more buckets (%d) than replicas (%d)", len(f.Buckets), replicas)
	fix := draft.RunPatched + ", or " + a.setBuckets(replicas)
	if start > 0 {
		why, fix = fmt.Sprintf("the StatefulSet's ordinals run from %d to %d", start, start+replicas-1), draft.RunPatched
	}
	if a.MayUseLeases != snapshot.Granted {
		fix += ". Patched pods need RBAC permission for Leases (" + f.Everyshard("enable") + ")"
	}
	loss := fmt.Sprintf("no owner for %s: %s, and an unpatched pod takes only the bucket with its own number, so about %d%% of keys are never reconciled",
		ordinal.FormatBuckets(buckets), why, 100*len(buckets)/len(f.Buckets))
	const directCaller = "calls NewStatefulSetBucketAndSet itself, as Knative Serving's autoscaler does"

	// With the count declared such a program covers every key, and writes no Lease to show it.
	if start == 0 && !a.Template.Options.Disable && !slices.ContainsFunc(a.Pods, func(pod snapshot.KnativePod) bool { return pod.Options.Replicas != replicas }) {
		f.Error = fmt.Sprintf("if the image is patched and the program %s, every key has an owner, since %s is set (as by enable --declare-count). Otherwise there is %s. In that case, %s",
			directCaller, compat.EnvReplicaCount, loss, fix)
		return
	}
	if start == 0 && a.MayWatchSet == snapshot.Granted {
		fix += fmt.Sprintf(". The exception is a patched program that %s: it reads its replica count from the StatefulSet, and loses no key", directCaller)
	} else if start == 0 {
		fix += fmt.Sprintf(". A patched program that %s, needs to read its StatefulSet (%s)", directCaller, f.Everyshard("enable"))
	}
	f.Problem(report.MoreBucketsThanReplicas, loss, a.unlessPatched(fix))
}

// unlessPatched qualifies a fix for unpatched pods, where no pod has run yet to show what the image is.
func (a *assessment) unlessPatched(fix string) string {
	if slices.ContainsFunc(a.presences, presence.works) {
		return fix
	}
	return "if the image is patched, this passes once the pods run. Otherwise " + fix
}

func (a *assessment) checkOwned() {
	f := a.fleet
	explained := a.checkRivals()
	for _, b := range f.BucketsIn(report.Contested) {
		fix := fmt.Sprintf("%s, and let the pods watch their StatefulSet (%s)", f.FinishRollout(), f.Everyshard("enable"))
		if a.seen == nil {
			fix = "set " + compat.EnvControllerOrdinal + " with a fieldRef to metadata.name"
		}
		if !slices.Contains(explained, b) {
			f.Problem(report.SeveralOwners, fmt.Sprintf("bucket %d is reconciled by %s", b, words.Listed("pod", f.Buckets[b].Owners)), fix)
		}
	}
	blocked := a.listMoves()
	if draining := slices.DeleteFunc(f.BucketsIn(report.Draining), func(b int) bool { return slices.Contains(blocked, b) }); len(draining) > 0 {
		f.Problem(report.HandoffUnderWay, fmt.Sprintf("a handoff is under way: no new reconcile starts in %s until the running ones return", ordinal.FormatBuckets(draining)),
			"wait; if this lasts, look in the owner's log for a reconcile that has not returned")
	}
}

// surplusFix keeps within the bucket count above which a stock pod exits at its start.
func (a *assessment) surplusFix() string {
	start, replicas := a.Set.Start, a.Set.Replicas
	switch {
	case start+replicas <= draft.StockMaxBuckets:
		return draft.RunPatched + ", or " + a.setBuckets(start+replicas)
	case a.configured > start:
		return fmt.Sprintf("%s, or %s. Knative allows no more than %d buckets, unless the program raises that limit", draft.RunPatched, a.setReplicas(a.configured-start), draft.StockMaxBuckets)
	}
	return draft.RunPatched
}

func (a *assessment) checkPods() {
	f := a.fleet
	var surplus, silent, unfenced, differing []string
	for p, pod := range a.Pods {
		switch role := f.Pods[p].Role; {
		case role == report.RoleSilent && a.presences[p].works() && !a.Stalled:
			silent = append(silent, pod.Name)
		case role == report.RoleLeaseMode:
			surplus = append(surplus, pod.Name)
		case role != report.RoleStock || !a.presences[p].works():
		case pod.Options.Failover:
			unfenced = append(unfenced, pod.Name)
		case a.configured > 0 && a.Names(pod, a.configured) != a.active:
			differing = append(differing, pod.Name)
		}
	}
	ofPods := func(code report.Code, pods []string, what, fix string) {
		if len(pods) > 0 {
			f.Problem(code, words.Listed("pod", pods)+": "+what, fix)
		}
	}
	ofPods(report.SurplusPods, surplus,
		fmt.Sprintf("no bucket has that pod's number (the fleet has %s), and an unpatched pod then falls back to Lease mode and reconciles the other pods' keys a second time", words.Counted(a.configured, "bucket")),
		a.unlessPatched(a.surplusFix()))
	if len(silent) > 0 {
		ofPods(report.SilentMember, silent, "running, but no longer writing everyshard's Lease. Such a pod is frozen, cannot write to the API server, or has restarted with an unpatched image",
			fmt.Sprintf("%s. After a rollback this passes in %s", f.IfFrozen(silent), a.Template.Options.AbsenceGrace))
	}
	ofPods(report.FailoverWithoutMember, unfenced,
		compat.EnvFailover+" is on, but everyshard's Lease does not list the pod. If it is patched it reconciles nothing; if not, another pod may reconcile its bucket too",
		fmt.Sprintf("if the pod has only just started, wait; otherwise give it RBAC permission for Leases (%s), or turn failover off (%s)", f.Everyshard("enable"), f.Everyshard("disable", "--failover")))
	ofPods(report.Code(ordinal.NamesDiffer), differing, fmt.Sprintf("the settings give other buckets than the other pods' %s, so some keys have two owners or none", ordinal.FormatNames(a.active)),
		"so that all have the same settings, "+f.Restart())
}

// setBuckets says how to change the bucket count so that the change lasts.
func (a *assessment) setBuckets(buckets int) string {
	if a.ConfigMap == nil {
		return fmt.Sprintf("set buckets to %d and restart the pods (kubectl create configmap %s -n %s --from-literal=buckets=%[1]d && %[4]s)",
			buckets, a.ConfigMapName, a.Namespace, a.fleet.KubectlWorkload("rollout restart"))
	}
	if source := workload.Source(a.ConfigMap); source != "" {
		return fmt.Sprintf("set buckets to %d in %s, which would undo an edit of ConfigMap %s, and restart the pods", buckets, source, a.ConfigMapName)
	}
	return fmt.Sprintf(`set buckets to %d and restart the pods (kubectl patch configmap/%s -n %s -p '{"data":{"buckets":"%[1]d"}}' && %[4]s)`,
		buckets, a.ConfigMapName, a.Namespace, a.fleet.KubectlWorkload("rollout restart"))
}

// setReplicas is like setBuckets.
func (a *assessment) setReplicas(replicas int) string {
	if source := workload.Source(a.Set); source != "" {
		return fmt.Sprintf("set replicas to %d in %s, which would undo an edit of the StatefulSet", replicas, source)
	}
	return fmt.Sprintf("scale to %s (%s)", words.Counted(replicas, "replica"), draft.Scale(a.Set, replicas))
}
