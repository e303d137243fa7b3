// Package statefulset judges a Knative controller in StatefulSet mode.
package statefulset

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// assessment works out a fleet's report.
type assessment struct {
	*snapshot.Controller
	fleet *draft.Fleet
	// presences has one for each pod.
	presences []presence
	// active are the names in use, and configured the count that a starting pod would read.
	active     ordinal.Names
	configured int
	// seen is the record with the members whose pods do not work marked silent.
	// It is nil for a stock fleet.
	seen *ordinal.Record
	// plan is that of seen. It is nil unless some pod is a live member.
	plan *ordinal.Plan
}

// Judge returns the controller's report. It looks up the key, if there is one.
func Judge(c *snapshot.Controller, key *types.NamespacedName, now time.Time) *draft.Fleet {
	a := &assessment{Controller: c, fleet: draft.New(c.Set, c.Name, now)}
	f := a.fleet
	a.checkVariables()
	if c.Template.LeaseMode != nil {
		f.Mode = report.Lease
		for _, pod := range c.Pods {
			f.AddPod(pod.Instance, pod.Doubt(now), report.RoleLeaseMode)
		}
		return f
	}

	configured, unreadable := draft.CheckConfigMap(&c.Program)
	f.Problems = append(f.Problems, unreadable...)
	a.configured, a.presences = configured, a.findPresences()
	a.chooseNames()
	if a.active.Buckets == 0 {
		return f
	}
	f.Buckets = draft.Unowned(a.active.List())
	a.listPods()
	a.checkUnowned()
	a.checkOwned()
	a.checkPods()
	a.noteStock()
	a.noteScaleDown()
	a.noteConfigMap()
	if key != nil {
		a.lookUp(*key)
	}
	return f
}

// chooseNames decides whether the record describes the fleet, or only its past.
func (a *assessment) chooseNames() {
	f := a.fleet
	f.Mode, a.active = report.Stock, a.Names(a.Template, a.configured)
	members := map[int]bool{}
	for p, pod := range a.Pods {
		if a.presences[p].record == a.Controller {
			members[pod.Stateful.Ordinal] = true
		}
	}
	if a.Record == nil && a.allStarting() {
		f.Mode = ""
	}
	unpatched := false
	for p, pod := range a.Pods {
		unpatched = unpatched || a.presences[p].works() && a.LiveMember(pod) == nil
	}
	if a.Record == nil || unpatched && len(members) == 0 && !a.Stalled {
		return
	}
	seen := *a.Record.Record
	seen.Members = slices.Clone(seen.Members)
	for i := range seen.Members {
		if m := &seen.Members[i]; m.Live() && !members[m.Ordinal] {
			m.State = ordinal.Silent
		}
	}
	a.seen, a.active = &seen, seen.Names
	f.Mode, f.Component = report.Patched, a.Record.ID.Component
	if len(members) > 0 {
		a.plan = seen.Plan()
		f.Count = &report.Count{Value: a.plan.Range.Len(), Source: string(a.plan.Source)}
		if a.plan.Source == ordinal.Failover {
			f.Count.Value = len(members)
		}
	}
}

// listPods lists the pods, and gives each the buckets that it reconciles.
func (a *assessment) listPods() {
	f := a.fleet
	for p, pod := range a.Pods {
		presence := a.presences[p]
		doubt := pod.Doubt(f.Now)
		row := f.AddPod(pod.Instance, doubt, a.role(pod, presence))
		if m := cmp.Or(presence.record, a.Controller).Entry(pod); presence.record != nil || row.Role == report.RoleSilent {
			row.Version, row.BucketCount = draft.Version(m.Release), m.Wants.Buckets
		}
		if c := presence.record; c != nil {
			m := c.LiveMember(pod)
			f.NoteHeartbeat(pod.Name, doubt)
			for b, holder := range c.Record.Holders {
				switch {
				case holder != m.Ordinal || c.Record.Names != a.active:
				case m.State == ordinal.Leaving || slices.Contains(m.Draining, b):
					f.Own(b, p, report.Draining)
				case b == m.Ordinal:
					f.Own(b, p, report.Home)
				default:
					f.Own(b, p, report.Loan)
				}
			}
			continue
		}
		role := f.Pods[p].Role
		if a.seen != nil && (role == report.RoleStock || role == report.RoleLeaseMode) {
			f.Mode = report.Mixed
		}
		if role == report.RoleStock && presence.works() && pod.Stateful.Ordinal < len(f.Buckets) {
			f.Own(pod.Stateful.Ordinal, p, report.Home)
		}
	}
}

func (a *assessment) role(pod snapshot.KnativePod, presence presence) report.Role {
	if c := presence.record; c != nil {
		if c.LiveMember(pod).State == ordinal.Leaving {
			return report.RoleLeaving
		}
		return report.RoleMember
	}
	if presence.isStarting() && pod.LeaseMode == nil {
		return report.RoleStarting
	}
	if a.seen != nil {
		m := a.Entry(pod)
		switch {
		case m != nil && m.State != ordinal.Left:
			return report.RoleSilent
		case m != nil && pod.Status != "Running":
			return report.RoleLeft
		case !presence.works():
			return ""
		}
	}
	if pod.LeaseMode != nil || pod.Stateful.Ordinal >= a.configured && a.configured > 0 {
		return report.RoleLeaseMode
	}
	return report.RoleStock
}

func (a *assessment) lookUp(key types.NamespacedName) {
	f := a.fleet
	var err error
	if f.Key, err = draft.Locate(key, f.Buckets); err != nil {
		f.Error = err.Error()
	} else if a.Domain == "" && a.Record == nil {
		f.Notef("the key's bucket depends on the cluster's domain, taken to be %s; set another with --cluster-domain", snapshot.DefaultDomain)
	}
}
