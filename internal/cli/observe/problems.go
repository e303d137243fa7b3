package observe

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

func (a *assessment) checkVariables() {
	f := a.fleet
	var variable *compat.VariableError
	if errors.As(a.template.leaseMode, &variable) {
		f.problem("lease-mode", "the pods run in Lease mode, not StatefulSet mode, because "+describeVariable(variable), variable.Fix)
	} else if a.template.leaseMode != nil {
		f.Error = "the pods run in Lease mode: " + a.template.leaseMode.Error()
	}
	for _, variable := range a.template.malformed {
		f.problem("bad-variable", describeVariable(variable)+", so a patched pod runs only its own bucket", variable.Fix)
	}
	if declared := a.template.options.Replicas; declared != 0 && f.Replicas != 0 && declared != f.Replicas {
		f.problem(string(ordinal.StaleCount),
			fmt.Sprintf("%s=%d is stale: the StatefulSet has %s", compat.EnvReplicaCount, declared, counted(f.Replicas, "replica")),
			fmt.Sprintf("remove it, or set it to %d (%s)", f.Replicas, f.everyshard("enable", "--declare-count")))
	}
	if f.Replicas > 1 && len(a.instances) > 0 && slices.ContainsFunc(a.instances[0].commandLine(a.container), disableHA.MatchString) {
		f.problem("ha-disabled", "the pods run with --disable-ha, so each reconciles every key, whatever its bucket", "remove the flag, or run one replica")
	}
}

var disableHA = regexp.MustCompile(`^--?disable-ha(=(1|t|T|true|TRUE|True))?$`)

func describeVariable(v *compat.VariableError) string {
	if !v.Set {
		return v.Name + " is not set"
	}
	return fmt.Sprintf("%s=%q is not valid", v.Name, v.Value)
}

// checkUnowned gives every unowned bucket exactly one problem.
func (a *assessment) checkUnowned() {
	f := a.fleet
	left := f.bucketsIn(Unowned)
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
			f.problem(code, fmt.Sprintf("no owner for %s: %s", ordinal.FormatBuckets(buckets), why), fix)
		}
	}
	all := func(int) bool { return true }
	start, replicas := workload.Ordinals(a.set)

	switch {
	case a.stalled:
		take(all)
		f.problem("stalled-record", fmt.Sprintf("no bucket has a known owner: pods run, but none is writing Lease %s, so they are frozen, their writes fail, or they are unpatched again. Without failover, any that is not frozen still runs its own bucket", a.lease.Name),
			fmt.Sprintf("read the pods' logs, which name what refuses their writes; after a rollback to an unpatched image, delete the Lease (kubectl delete lease/%s -n %s)", a.lease.Name, a.namespace))
	case replicas == 0:
		unowned("no-replicas", take(all), "the StatefulSet has 0 replicas", f.scaleUp(a.set, cmp.Or(a.template.options.Replicas, len(f.Buckets))))
	case a.seen == nil:
		a.reportPodless(take(func(b int) bool { return b < start || b >= start+replicas }))
	}

	var plan *ordinal.Plan
	if f.Count != nil {
		plan = a.seen.Plan()
	}
	var down []string
	homes := take(func(b int) bool {
		return b >= start && b < start+replicas && (plan == nil || plan.Reserved(b)) &&
			slices.ContainsFunc(a.instances, func(s knativeInstance) bool { return s.ordinal == b && !s.running })
	})
	for _, s := range a.instances {
		if slices.Contains(homes, s.ordinal) {
			down = append(down, fmt.Sprintf("%s is %s", s.name, s.status))
		}
	}
	if len(homes) > 0 {
		object := "pod/" + workload.PodName(a.set, homes[0])
		if strings.HasSuffix(down[0], missing) {
			object = f.object()
		}
		fix := "get the pods running (" + f.kubectl("describe", object) + ")"
		if plan != nil && plan.Source != ordinal.Failover {
			fix += ". For other pods to take over next time, then turn failover on (" + f.everyshard("enable", "--failover") + ")"
		}
		unowned("pod-not-running", homes, strings.Join(down, ", "), fix)
	}

	if plan == nil {
		unowned("unclaimed", take(all), "no running pod has that number", "get the pods running, each with its own name in "+compat.EnvControllerOrdinal)
		return
	}
	for _, finding := range a.seen.Survey(plan) {
		if finding.Cause == ordinal.NoMember || finding.Cause == ordinal.Departed {
			gone := take(func(b int) bool { return slices.Contains(finding.Buckets, b) && (b < start || b >= start+replicas) })
			unowned("reserved-without-pod", gone, fmt.Sprintf("going by their replica count (source: %s), the pods leave those buckets to pods that the StatefulSet does not have", plan.Source),
				"let the pods watch their StatefulSet ("+f.everyshard("enable")+")")
		}
		reported := slices.ContainsFunc(f.Problems, func(p Problem) bool { return p.Code == string(finding.Cause) })
		if len(finding.Buckets) == 0 && !reported {
			message, fix := ordinal.Explain(a.seen, plan, finding)
			f.problem(string(finding.Cause), message, fix)
		}
		// The record cannot tell a stock pod from a missing one; the pods have told us.
		if finding.Buckets = take(func(b int) bool { return slices.Contains(finding.Buckets, b) }); len(finding.Buckets) > 0 {
			message, fix := ordinal.Explain(a.seen, plan, finding)
			f.problem(string(finding.Cause), message, fix)
		}
	}
}

// reportPodless reports the buckets of a stock fleet that are no pod's home.
func (a *assessment) reportPodless(buckets []int) {
	if len(buckets) == 0 {
		return
	}
	f := a.fleet
	start, replicas := workload.Ordinals(a.set)
	why := fmt.Sprintf("there are more buckets (%d) than replicas (%d)", len(f.Buckets), replicas)
	fix := runPatched + ", or " + a.setBuckets(replicas)
	if start > 0 {
		why, fix = fmt.Sprintf("the StatefulSet's ordinals run from %d to %d", start, start+replicas-1), runPatched
	}
	if a.access.leases != granted {
		fix += ". Patched pods need RBAC permission for Leases (" + f.everyshard("enable") + ")"
	}
	loss := fmt.Sprintf("no owner for %s: %s, and an unpatched pod takes only the bucket with its own number, so about %d%% of keys are never reconciled",
		ordinal.FormatBuckets(buckets), why, 100*len(buckets)/len(f.Buckets))
	const directCaller = "calls NewStatefulSetBucketAndSet itself, as Knative Serving's autoscaler does"

	// With the count declared such a program covers every key, and writes no Lease to show it.
	if start == 0 && !a.template.options.Disable && !slices.ContainsFunc(a.instances, func(s knativeInstance) bool { return s.options.Replicas != replicas }) {
		f.Error = fmt.Sprintf("if the image is patched and the program %s, every key has an owner, since %s is set (as by enable --declare-count). Otherwise there is %s. In that case, %s",
			directCaller, compat.EnvReplicaCount, loss, fix)
		return
	}
	if start == 0 {
		fix += fmt.Sprintf(". A patched program that %s, needs its replica count declared (%s)", directCaller, f.everyshard("enable", "--declare-count"))
	}
	f.problem("more-buckets-than-replicas", loss, fix)
}

func (a *assessment) checkOwned() {
	f := a.fleet
	explained := a.checkRivals()
	for _, b := range f.bucketsIn(Contested) {
		fix := fmt.Sprintf("%s, and let the pods watch their StatefulSet (%s)", f.finishRollout(a.set), f.everyshard("enable"))
		if a.seen == nil {
			fix = "set " + compat.EnvControllerOrdinal + " with a fieldRef to metadata.name"
		}
		if !slices.Contains(explained, b) {
			f.problem("contested", fmt.Sprintf("bucket %d is reconciled by %s", b, listed("pod", f.Buckets[b].Owners)), fix)
		}
	}
	if draining := f.bucketsIn(Draining); len(draining) > 0 {
		f.problem("draining", fmt.Sprintf("a handoff is under way: no new reconcile starts in %s until the running ones return", ordinal.FormatBuckets(draining)),
			"wait; if this lasts, look in the owner's log for a reconcile that has not returned")
	}
}

// surplusFix keeps within the bucket count above which a stock pod exits at its start.
func (a *assessment) surplusFix() string {
	start, replicas := workload.Ordinals(a.set)
	switch {
	case start+replicas <= stockMaxBuckets:
		return runPatched + ", or " + a.setBuckets(start+replicas)
	case a.configured > start:
		return fmt.Sprintf("%s, or %s. Knative allows no more than %d buckets, unless the program raises that limit", runPatched, a.setReplicas(a.configured-start), stockMaxBuckets)
	}
	return runPatched
}

func (a *assessment) checkPods() {
	f := a.fleet
	var surplus, silent, unfenced, differing []string
	for p, s := range a.instances {
		switch role := f.Pods[p].Role; {
		case role == string(ordinal.Silent) && s.running && !a.stalled:
			silent = append(silent, s.name)
		case role == roleLeaseMode:
			surplus = append(surplus, s.name)
		case role != roleStock || !s.running:
		case s.options.Failover:
			unfenced = append(unfenced, s.name)
		case a.configured > 0 && a.names(s.settings, a.configured) != a.active:
			differing = append(differing, s.name)
		}
	}
	unowned := func(code string, pods []string, what, fix string) {
		if len(pods) > 0 {
			f.problem(code, listed("pod", pods)+": "+what, fix)
		}
	}
	unowned("surplus-pods", surplus,
		fmt.Sprintf("no bucket has that pod's number (the fleet has %s), and an unpatched pod then falls back to Lease mode and reconciles the other pods' keys a second time", counted(a.configured, "bucket")),
		a.surplusFix())
	unowned("silent-member", silent, "running, but no longer writing everyshard's Lease. Such a pod is frozen, cannot write to the API server, or has restarted with an unpatched image",
		fmt.Sprintf("read its log, and delete the pod if it is stuck; after a rollback this passes in %s", a.template.options.AbsenceGrace))
	unowned("failover-without-member", unfenced,
		compat.EnvFailover+" is on, but everyshard's Lease does not list the pod. If it is patched it reconciles nothing; if not, another pod may reconcile its bucket too",
		fmt.Sprintf("if the pod has only just started, wait; otherwise give it RBAC permission for Leases (%s), or turn failover off (%s)", f.everyshard("enable"), f.everyshard("disable", "--failover")))
	unowned(string(ordinal.NamesDiffer), differing, fmt.Sprintf("the settings give other buckets than the other pods' %s, so some keys have two owners or none", ordinal.FormatNames(a.active)),
		"restart every pod with the same settings ("+f.restart()+")")
}
