package statefulset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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
		f.Problem("lease-mode", "the pods run in Lease mode, not StatefulSet mode, because "+describeVariable(variable), variable.Fix)
	} else if a.Template.LeaseMode != nil {
		f.Error = "the pods run in Lease mode: " + a.Template.LeaseMode.Error()
	}
	for _, variable := range a.Template.Malformed {
		f.Problem("bad-variable", describeVariable(variable)+", so a patched pod runs only its own bucket", variable.Fix)
	}
	if declared := a.Template.Options.Replicas; declared != 0 && f.Replicas != 0 && declared != f.Replicas {
		f.Problem(string(ordinal.StaleCount),
			fmt.Sprintf("%s=%d is stale: the StatefulSet has %s", compat.EnvReplicaCount, declared, words.Counted(f.Replicas, "replica")),
			fmt.Sprintf("remove it, or set it to %d (%s)", f.Replicas, f.Everyshard("enable", "--declare-count")))
	}
	if f.Replicas > 1 && len(a.Pods) > 0 && workload.DisablesHA(*a.Pods[0].Container) {
		f.Problem("ha-disabled", "the pods run with --disable-ha, so each reconciles every key, whatever its bucket", "remove the flag, or run one replica")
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
	unowned := func(code string, buckets []int, why, fix string) {
		if len(buckets) > 0 {
			f.Problem(code, fmt.Sprintf("no owner for %s: %s", ordinal.FormatBuckets(buckets), why), fix)
		}
	}
	all := func(int) bool { return true }

	switch {
	case a.Stalled:
		take(all)
		f.Problem("stalled-record", fmt.Sprintf("no bucket has a known owner: pods run, but none is writing Lease %s, so they are frozen, their writes fail, or they are unpatched again. Without failover, any that is not frozen still runs its own bucket", a.Record.Lease.Name),
			fmt.Sprintf("read the pods' logs, which name what refuses their writes; after a rollback to an unpatched image, delete the Lease (kubectl delete lease/%s -n %s)", a.Record.Lease.Name, a.Namespace))
	case f.Replicas == 0:
		unowned("no-replicas", take(all), "the StatefulSet has 0 replicas", f.ScaleUp(cmp.Or(a.Template.Options.Replicas, len(f.Buckets))))
	case a.seen == nil:
		a.reportPodless(take(func(b int) bool { return !a.Set.HasOrdinal(b) }))
	}

	var down []string
	homes := take(func(b int) bool {
		return a.Set.HasOrdinal(b) && (plan == nil || plan.Reserved(b)) &&
			slices.ContainsFunc(a.Pods, func(pod snapshot.KnativePod) bool { return pod.Ordinal == b && !pod.Running })
	})
	for _, pod := range a.Pods {
		if slices.Contains(homes, pod.Ordinal) {
			down = append(down, fmt.Sprintf("%s is %s", pod.Name, pod.Status))
		}
	}
	if len(homes) > 0 {
		object := "pod/" + a.Set.PodName(homes[0])
		if strings.HasSuffix(down[0], workload.Missing) {
			object = f.Workload.Object()
		}
		fix := "get the pods running (" + f.Kubectl("describe", object) + ")"
		if plan != nil && plan.Source != ordinal.Failover {
			fix += ". For other pods to take over next time, then turn failover on (" + f.Everyshard("enable", "--failover") + ")"
		}
		unowned("pod-not-running", homes, strings.Join(down, ", "), fix)
	}

	if plan == nil {
		unowned("unclaimed", take(all), "no running pod has that number", "get the pods running, each with its own name in "+compat.EnvControllerOrdinal)
		return
	}
	for _, finding := range a.seen.Survey(plan) {
		if finding.Cause == ordinal.NoMember || finding.Cause == ordinal.Departed {
			gone := take(func(b int) bool { return slices.Contains(finding.Buckets, b) && !a.Set.HasOrdinal(b) })
			unowned("reserved-without-pod", gone, fmt.Sprintf("going by their replica count (source: %s), the pods leave those buckets to pods that the StatefulSet does not have", plan.Source),
				"let the pods watch their StatefulSet ("+f.Everyshard("enable")+")")
		}
		newSetting := len(finding.Buckets) == 0 && !slices.ContainsFunc(f.Problems, func(p report.Problem) bool { return p.Code == string(finding.Cause) })
		// The record cannot tell a stock pod from a missing one; the pods have told us.
		if finding.Buckets = take(func(b int) bool { return slices.Contains(finding.Buckets, b) }); newSetting || len(finding.Buckets) > 0 {
			message, fix := ordinal.Explain(a.seen, plan, finding)
			f.Problem(string(finding.Cause), message, fix)
		}
	}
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
	if start == 0 {
		fix += fmt.Sprintf(". A patched program that %s, needs its replica count declared (%s)", directCaller, f.Everyshard("enable", "--declare-count"))
	}
	f.Problem("more-buckets-than-replicas", loss, fix)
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
			f.Problem("contested", fmt.Sprintf("bucket %d is reconciled by %s", b, words.Listed("pod", f.Buckets[b].Owners)), fix)
		}
	}
	if draining := f.BucketsIn(report.Draining); len(draining) > 0 {
		f.Problem("draining", fmt.Sprintf("a handoff is under way: no new reconcile starts in %s until the running ones return", ordinal.FormatBuckets(draining)),
			"wait; if this lasts, look in the owner's log for a reconcile that has not returned")
	}
}

// surplusFix keeps within the bucket count above which a stock pod exits at its start.
func (a *assessment) surplusFix() string {
	start, replicas := a.Set.Start, a.Set.Replicas
	switch {
	case start+replicas <= stockMaxBuckets:
		return draft.RunPatched + ", or " + a.setBuckets(start+replicas)
	case a.configured > start:
		return fmt.Sprintf("%s, or %s. Knative allows no more than %d buckets, unless the program raises that limit", draft.RunPatched, a.setReplicas(a.configured-start), stockMaxBuckets)
	}
	return draft.RunPatched
}

func (a *assessment) checkPods() {
	f := a.fleet
	var surplus, silent, unfenced, differing []string
	for p, pod := range a.Pods {
		switch role := f.Pods[p].Role; {
		case role == report.RoleSilent && pod.Running && !a.Stalled:
			silent = append(silent, pod.Name)
		case role == report.RoleLeaseMode:
			surplus = append(surplus, pod.Name)
		case role != report.RoleStock || !pod.Running:
		case pod.Options.Failover:
			unfenced = append(unfenced, pod.Name)
		case a.configured > 0 && a.Names(pod, a.configured) != a.active:
			differing = append(differing, pod.Name)
		}
	}
	ofPods := func(code string, pods []string, what, fix string) {
		if len(pods) > 0 {
			f.Problem(code, words.Listed("pod", pods)+": "+what, fix)
		}
	}
	ofPods("surplus-pods", surplus,
		fmt.Sprintf("no bucket has that pod's number (the fleet has %s), and an unpatched pod then falls back to Lease mode and reconciles the other pods' keys a second time", words.Counted(a.configured, "bucket")),
		a.surplusFix())
	ofPods("silent-member", silent, "running, but no longer writing everyshard's Lease. Such a pod is frozen, cannot write to the API server, or has restarted with an unpatched image",
		fmt.Sprintf("read its log, and delete the pod if it is stuck; after a rollback this passes in %s", a.Template.Options.AbsenceGrace))
	ofPods("failover-without-member", unfenced,
		compat.EnvFailover+" is on, but everyshard's Lease does not list the pod. If it is patched it reconciles nothing; if not, another pod may reconcile its bucket too",
		fmt.Sprintf("if the pod has only just started, wait; otherwise give it RBAC permission for Leases (%s), or turn failover off (%s)", f.Everyshard("enable"), f.Everyshard("disable", "--failover")))
	ofPods(string(ordinal.NamesDiffer), differing, fmt.Sprintf("the settings give other buckets than the other pods' %s, so some keys have two owners or none", ordinal.FormatNames(a.active)),
		"restart every pod with the same settings ("+f.Restart()+")")
}

// setBuckets says how to change the bucket count so that the change lasts.
func (a *assessment) setBuckets(buckets int) string {
	if a.ConfigMap == nil {
		return fmt.Sprintf("set buckets to %d and restart the pods (kubectl create configmap %s -n %s --from-literal=buckets=%[1]d && %[4]s)",
			buckets, a.ConfigMapName, a.Namespace, a.fleet.Restart())
	}
	if source := workload.Source(a.ConfigMap); source != "" {
		return fmt.Sprintf("set buckets to %d in %s, which would undo an edit of ConfigMap %s, and restart the pods", buckets, source, a.ConfigMapName)
	}
	return fmt.Sprintf(`set buckets to %d and restart the pods (kubectl patch configmap/%s -n %s -p '{"data":{"buckets":"%[1]d"}}' && %[4]s)`,
		buckets, a.ConfigMapName, a.Namespace, a.fleet.Restart())
}

// setReplicas is like setBuckets.
func (a *assessment) setReplicas(replicas int) string {
	if source := workload.Source(a.Set); source != "" {
		return fmt.Sprintf("set replicas to %d in %s, which would undo an edit of the StatefulSet", replicas, source)
	}
	return fmt.Sprintf("scale to %s (%s)", words.Counted(replicas, "replica"), draft.Scale(a.Set, replicas))
}
