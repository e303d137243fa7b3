package statefulset

import (
	"slices"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// noteStock says what a pod's absence from the Lease does not prove.
func (a *assessment) noteStock() {
	for p, pod := range a.Pods {
		if role := a.fleet.Pods[p].Role; pod.Running && (role == report.RoleStock || role == report.RoleLeaseMode) {
			a.fleet.Notef(`"stock" means unpatched. A pod is taken to be so because it is not listed in an everyshard Lease, `+
				"but a patched pod that cannot write its Lease looks the same. Its log then says why: %s",
				a.fleet.Logs(pod.Name))
			return
		}
	}
}

// noteScaleDown warns of the wait that follows a scale-down where the pods cannot see it for what it is.
func (a *assessment) noteScaleDown() {
	f, options := a.fleet, a.Template.Options
	start, replicas := a.Set.Start, a.Set.Replicas
	// The lowest pod stays, so there must be another that has a bucket.
	if replicas < 2 || len(f.Buckets) < start+2 || options.Failover || options.Disable {
		return
	}
	var when string
	switch {
	case a.plan != nil:
		if a.plan.Source != ordinal.Inferred && a.plan.Source != ordinal.Declared {
			return
		}
		when = "the pods do not watch their StatefulSet, so after a scale-down"
	case a.MayWatchSet == snapshot.Granted:
		return
	case a.MayWatchSet == snapshot.Denied:
		when = "the pods lack RBAC permission to watch their StatefulSet, so even with a patched image, after a scale-down"
	default:
		when = "this account may not check whether the pods can watch their StatefulSet. If they cannot, then even with a patched image, after a scale-down"
	}
	wait := "for " + options.AbsenceGrace.String()
	if options.Replicas != 0 {
		wait += " or until the declared replica count is lowered, whichever is later"
	}
	f.Notef("%s no pod reconciles the removed pods' keys %s. Let the pods watch it (%s)", when, wait, f.Everyshard("enable"))
}

func (a *assessment) noteConfigMap() {
	f := a.fleet
	switch {
	case a.ConfigMap == nil:
		f.Notef("there is no ConfigMap %s/%s, so a starting pod takes the default of 1 bucket", a.Namespace, a.ConfigMapName)
	case a.seen != nil && a.configured > 0 && a.configured != a.active.Buckets:
		f.Notef("ConfigMap %s asks for %s, which takes effect once every pod has restarted", a.ConfigMapName, words.Counted(a.configured, "bucket"))
	case a.seen == nil && a.configured > draft.StockMaxBuckets:
		f.Notef("with more than %d buckets a pod does not start, unless its program raises leaderelection.MaxBuckets", draft.StockMaxBuckets)
	case a.seen == nil && a.configMapIsNewer():
		f.Notef("ConfigMap %s was edited after a pod started, and pods read it only when they start. If buckets changed, the tables above do not hold yet: %s",
			a.ConfigMapName, f.Restart())
	}
}

func (a *assessment) configMapIsNewer() bool {
	edited := workload.LastEdit(a.ConfigMap.ManagedFields, "buckets")
	return slices.ContainsFunc(a.Pods, func(pod snapshot.KnativePod) bool { return pod.StartedBefore(edited) })
}
