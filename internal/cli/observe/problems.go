package observe

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
)

func (a *assessment) checkVariables() {
	f := a.fleet
	var variable *compat.VariableError
	if errors.As(a.template.leaseMode, &variable) {
		f.problem("lease-mode", "the pods run in Lease mode, not ordinal mode, because "+describeVariable(variable), variable.Fix)
	} else if a.template.leaseMode != nil {
		f.Error = "the pods run in Lease mode: " + a.template.leaseMode.Error()
	}
	for _, variable := range a.template.malformed {
		f.problem("bad-variable", describeVariable(variable)+", so a patched pod borrows nothing", variable.Fix)
	}
	if declared := a.template.options.Replicas; declared != 0 && f.Replicas != 0 && declared != f.Replicas {
		f.problem(string(ordinal.StaleCount),
			fmt.Sprintf("%s=%d is stale: the StatefulSet has %s", compat.EnvReplicaCount, declared, counted(f.Replicas, "replica")),
			fmt.Sprintf("set it to %d, or remove it: %s", f.Replicas, f.everyshard("enable", "--declare-count")))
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
			f.problem(code, fmt.Sprintf("no owner for %s: %s", report.FormatBuckets(buckets), why), fix)
		}
	}
	all := func(int) bool { return true }
	start, replicas := workload.Ordinals(a.set)

	switch {
	case a.stalled:
		take(all)
		f.problem("stalled-record", fmt.Sprintf("no bucket has a known owner: pods run, but none is writing Lease %s, so they are frozen, cut off or stock again", a.lease.Name),
			fmt.Sprintf("read the pods' logs, and check that they may use Leases (%s); after a rollback to stock, delete the Lease", f.everyshard("enable")))
	case replicas == 0:
		unowned("no-replicas", take(all), "the StatefulSet has 0 replicas", "scale it up")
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
			object = "statefulset/" + f.StatefulSet
		}
		fix := "get the pods running (" + f.kubectl("describe", object) + ")"
		if plan != nil && plan.Source != ordinal.Failover {
			fix += "; for survivors to take over next time, then run " + f.everyshard("enable", "--failover")
		}
		unowned("pod-not-running", homes, strings.Join(down, ", "), fix)
	}

	if plan == nil {
		unowned("unclaimed", take(all), "no running pod has claimed it", "get the pods running, each with its own name in "+compat.EnvControllerOrdinal)
		return
	}
	for _, finding := range a.seen.Survey(plan) {
		if finding.Cause == ordinal.NoMember || finding.Cause == ordinal.Departed {
			gone := take(func(b int) bool { return slices.Contains(finding.Buckets, b) && (b < start || b >= start+replicas) })
			unowned("reserved-without-pod", gone, fmt.Sprintf("the pods' count (source: %s) reserves homes for ordinals that the StatefulSet does not have", plan.Source),
				"let the pods watch their StatefulSet: "+f.everyshard("enable"))
		}
		reported := slices.ContainsFunc(f.Problems, func(p Problem) bool { return p.Code == string(finding.Cause) })
		if len(finding.Buckets) == 0 && !reported {
			message, fix := report.Explain(a.seen, plan, finding)
			f.problem(string(finding.Cause), message, fix)
		}
		// The record cannot tell a stock pod from a missing one; the pods have told us.
		if finding.Buckets = take(func(b int) bool { return slices.Contains(finding.Buckets, b) }); len(finding.Buckets) > 0 {
			message, fix := report.Explain(a.seen, plan, finding)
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
	fix := fmt.Sprintf("run a patched image (everyshard patch), or set buckets to %d in ConfigMap %s and restart the pods", replicas, a.configMapName)
	if start > 0 {
		why = fmt.Sprintf("the StatefulSet's ordinals run from %d to %d", start, start+replicas-1)
		fix = "run a patched image (everyshard patch)"
	}
	f.problem("more-buckets-than-replicas",
		fmt.Sprintf("no owner for %s: %s and a stock pod takes only its home, so about %d%% of keys are never reconciled",
			report.FormatBuckets(buckets), why, 100*len(buckets)/len(f.Buckets)),
		fix+"; patched pods need Leases: "+f.everyshard("enable"))
}

func (a *assessment) checkOwned() {
	f := a.fleet
	for _, b := range f.bucketsIn(Contested) {
		fix := fmt.Sprintf("finish the rollout of the patched image, and let the pods watch their StatefulSet: %s", f.everyshard("enable"))
		if a.seen == nil {
			fix = "set " + compat.EnvControllerOrdinal + " with a fieldRef to metadata.name"
		}
		f.problem("contested", fmt.Sprintf("bucket %d is reconciled by %s", b, listed("pod", f.Buckets[b].Owners)), fix)
	}
	if draining := f.bucketsIn(Draining); len(draining) > 0 {
		f.problem("draining", fmt.Sprintf("no new reconcile starts in %s until the running ones return", report.FormatBuckets(draining)),
			"wait; if this lasts, look in the holder's log for a reconcile that is stuck")
	}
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
	start, replicas := workload.Ordinals(a.set)
	unowned("surplus-pods", surplus,
		fmt.Sprintf("with no home among %s, a stock pod falls back to Lease mode and reconciles the other pods' keys a second time", counted(a.configured, "bucket")),
		fmt.Sprintf("run a patched image (everyshard patch), or set buckets to %d in ConfigMap %s and restart the pods", start+replicas, a.configMapName))
	unowned("silent-member", silent, "running, but no longer writing the record, so frozen, cut off from the API server, or restarted as stock",
		"read the log, and delete the pod if it is stuck; after a rollback this passes with the absence grace")
	unowned("failover-without-member", unfenced,
		compat.EnvFailover+" is on without an entry in the record: a stock pod shares its home with a borrower, and a patched one reconciles nothing",
		fmt.Sprintf("if the pod has only just started, wait; else let it use Leases (%s), or turn failover off (%s)", f.everyshard("enable"), f.everyshard("disable", "--failover")))
	unowned(string(ordinal.NamesDiffer), differing, fmt.Sprintf("the settings give other bucket names than the fleet's %s, so keys have two owners or none", report.FormatNames(a.active)),
		"restart every pod with the same settings: "+f.kubectl("rollout restart", "statefulset/"+f.StatefulSet))
}

func (a *assessment) noteConfigMap() {
	f := a.fleet
	switch {
	case a.configMap == nil:
		f.notef("there is no ConfigMap %s/%s, so a starting pod takes the default of 1 bucket", a.namespace, a.configMapName)
	case a.seen != nil && a.configured > 0 && a.configured != a.active.Buckets:
		f.notef("ConfigMap %s asks for %s, which takes effect once every pod has restarted", a.configMapName, counted(a.configured, "bucket"))
	case a.seen == nil && a.configured > stockMaxBuckets:
		f.notef("with more than %d buckets a pod does not start, unless its program raises leaderelection.MaxBuckets", stockMaxBuckets)
	case a.seen == nil && a.configMapIsNewer():
		f.notef("ConfigMap %s was edited after a pod started, and pods read it only then: if buckets changed, this table holds after %s",
			a.configMapName, f.kubectl("rollout restart", "statefulset/"+f.StatefulSet))
	}
}

func (a *assessment) configMapIsNewer() bool {
	for _, edit := range a.configMap.ManagedFields {
		if edit.Time == nil || edit.FieldsV1 == nil || !bytes.Contains(edit.FieldsV1.GetRawBytes(), []byte(`"f:buckets"`)) {
			continue
		}
		for _, s := range a.instances {
			for _, c := range s.pod.Status.ContainerStatuses {
				if c.Name == a.container && c.State.Running != nil && c.State.Running.StartedAt.Before(edit.Time) {
					return true
				}
			}
		}
	}
	return false
}
