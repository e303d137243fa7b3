package observe

import (
	"slices"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// noteStock says what a pod's absence from the Lease does not prove.
func (a *assessment) noteStock() {
	var pods []string
	for p, s := range a.instances {
		if role := a.fleet.Pods[p].Role; s.running && (role == roleStock || role == roleLeaseMode) {
			pods = append(pods, s.name)
		}
	}
	if len(pods) > 0 {
		a.fleet.notef(`"stock" means unpatched. A pod is taken to be so because it is not listed in an everyshard Lease, `+
			"but a patched pod that cannot write its Lease looks the same. Its log then says why: %s",
			a.fleet.kubectl("logs", "pod/"+pods[0], "-c", a.container))
	}
}

// noteScaleDown warns of the wait that follows a scale-down where the pods cannot see it for what it is.
func (a *assessment) noteScaleDown() {
	f, options := a.fleet, a.template.options
	start, replicas := workload.Ordinals(a.set)
	// The lowest pod stays, so there must be another that has a bucket.
	if replicas < 2 || len(f.Buckets) < start+2 || options.Failover || options.Disable {
		return
	}
	var when string
	switch {
	case f.Count != nil:
		if source := ordinal.Source(f.Count.Source); source != ordinal.Inferred && source != ordinal.Declared {
			return
		}
		when = "the pods do not watch their StatefulSet, so after a scale-down"
	case a.access.statefulSet == granted:
		return
	case a.access.statefulSet == denied:
		when = "the pods lack RBAC permission to watch their StatefulSet, so even with a patched image, after a scale-down"
	default:
		when = "this account may not check whether the pods can watch their StatefulSet. If they cannot, then even with a patched image, after a scale-down"
	}
	wait := "for " + options.AbsenceGrace.String()
	if options.Replicas != 0 {
		wait += " or until the declared replica count is lowered, whichever is later"
	}
	f.notef("%s no pod reconciles the removed pods' keys %s. Let the pods watch it (%s)", when, wait, f.everyshard("enable"))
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
		f.notef("ConfigMap %s was edited after a pod started, and pods read it only when they start. If buckets changed, the tables above hold only after a restart (%s)",
			a.configMapName, f.restart())
	}
}

func (a *assessment) configMapIsNewer() bool {
	edited := workload.LastEdit(a.configMap.ManagedFields, "buckets")
	return slices.ContainsFunc(a.instances, func(s knativeInstance) bool { return workload.StartedBefore(s.pod, a.container, edited) })
}
