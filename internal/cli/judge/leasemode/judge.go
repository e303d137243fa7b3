// Package leasemode judges a Knative controller in Lease mode, where each bucket of each reconciler has a Lease.
package leasemode

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/knative/leasename"
)

// leaseFleet works out the report of a Deployment in Lease mode.
type leaseFleet struct {
	*election
	fleet *draft.Fleet
	// own are the Deployment's pods, in the order of the fleet's, and running those of them that run.
	own, running []*candidate
	// inUse are the groups that should be held, and leftOver those that no pod seems to want.
	inUse, leftOver []*leaseGroup
}

// Judge returns a Deployment's report, and looks up the key, if there is one. It returns nil
// for a Deployment that shows no sign of Knative's Leases, or that a StatefulSet has replaced.
func (es Elections) Judge(d *workload.Workload, read *snapshot.Election, key *types.NamespacedName) *draft.Fleet {
	e := es.get(read)
	families := e.familiesOf(d.Name)
	if len(families) == 0 || e.isReplaced(d.Name) {
		return nil
	}
	f := draft.New(d, electingContainer(&d.Template.Spec))
	a := &leaseFleet{election: e, fleet: f}
	if !slices.ContainsFunc(families, func(other *leaseFamily) bool { return other.component() != families[0].component() }) {
		f.Component = families[0].component()
	}
	for _, pod := range a.candidates {
		if pod.deployment == d.Name {
			if a.own = append(a.own, pod); pod.running {
				a.running = append(a.running, pod)
			}
		}
	}
	working := slices.ContainsFunc(families, (*leaseFamily).isHeld)
	for _, family := range families {
		for i, group := range family.groups {
			if group.isHeld() || i == 0 && !family.isHeld() && (!working || a.mayStillRun(family)) {
				a.inUse = append(a.inUse, group)
			} else {
				a.leftOver = append(a.leftOver, group)
			}
		}
	}
	if !working && slices.ContainsFunc(d.Template.Spec.Containers, workload.DisablesHA) {
		a.inUse, a.leftOver = nil, append(a.leftOver, a.inUse...)
	}
	for _, group := range a.inUse {
		f.Reconcilers = append(f.Reconcilers, group.reconciler(key))
	}
	a.listPods()
	a.checkLeases(families)
	a.checkCounts(families)
	for _, set := range a.statefulSets {
		a.reportTwoModes(f, set, families)
	}
	a.noteHolders()
	a.noteUneven()
	a.noteLeftOver(f, a.leftOver, "from an earlier bucket count, or from a reconciler that the pods no longer run")
	a.noteStray(f)
	return f
}

// takeoverAllowance is ample time for a pod that wants a Lease to take it, once it may.
const takeoverAllowance = time.Minute

// mayStillRun reports whether the pods may want a reconciler's Leases, though they hold only other reconcilers'.
func (a *leaseFleet) mayStillRun(family *leaseFamily) bool {
	allSay := len(a.running) > 0
	for _, pod := range a.running {
		if slices.ContainsFunc(pod.slots, family.isRunBy) {
			return true
		}
		allSay = allSay && len(pod.slots) > 0
	}
	if slices.ContainsFunc(family.leases(), func(l *bucketLease) bool { return l.standing == leaseExpired }) {
		return true
	}
	last := family.groups[0].lastWritten()
	mayWait := func(since time.Time) bool { return a.Now.Before(since.Add(last.Duration + takeoverAllowance)) }
	// An unpatched pod takes a released Lease at once, and counts any other's duration from when it first sees it.
	allNew := !slices.ContainsFunc(a.running, func(pod *candidate) bool { return !mayWait(pod.started) })
	anyReleased := slices.ContainsFunc(family.groups[0].leases, func(l *bucketLease) bool { return l.Holder == "" })
	return !allSay && (mayWait(last.Renewed) || allNew && !anyReleased)
}

func (g *leaseGroup) reconciler(key *types.NamespacedName) report.Reconciler {
	names := make([]string, g.Size)
	for i := range names {
		names[i] = leasename.Of(g.GroupID, i)
	}
	r := report.Reconciler{Name: g.Family[:len(g.Family)-1], Buckets: draft.Unowned(names)}
	for _, l := range g.leases {
		b := &r.Buckets[l.Index]
		if b.Holder = l.Holder; l.isHeld() {
			b.State = report.Held
		}
		if pod := l.owner(); pod != nil {
			b.Owners = []string{pod.Name}
		}
	}
	if key != nil {
		// A snapshot has only groups of a size that Locate accepts.
		r.Key, _ = draft.Locate(*key, r.Buckets)
	}
	return r
}

func (a *leaseFleet) leasesIn(standing standing) (found []*bucketLease) {
	for _, group := range a.inUse {
		for _, l := range group.leases {
			if l.standing == standing {
				found = append(found, l)
			}
		}
	}
	return found
}

// listPods gives each pod its role and load, and the fleet its mode.
func (a *leaseFleet) listPods() {
	f := a.fleet
	named, strangers := slices.Concat(a.leasesIn(leaseHeld), a.leasesIn(leaseExpired)), a.leasesIn(leaseHeldByStranger)
	var patched, stock bool
	for _, pod := range a.own {
		row := report.Pod{Name: pod.Name, Ordinal: -1, Status: pod.status, Buckets: []int{}}
		load, certain, marked := 0, true, len(pod.slots) > 0
		for _, l := range named {
			if !slices.Contains(l.pods, pod) {
				continue
			}
			patched, stock = patched || l.isPatched(), stock || !l.isPatched()
			certain, marked = certain && len(l.pods) == 1, marked || len(l.pods) == 1 && l.isPatched()
			if l.isHeld() {
				load++
			}
		}
		// A stranger may be a node whose host name is not the Node's name.
		if certain && (!pod.Spec.HostNetwork || len(strangers) == 0) {
			row.Load = &load
		}
		switch {
		case slices.ContainsFunc(pod.slots, func(s snapshot.Slot) bool { return s.State == claims.Leaving }):
			row.Role, patched = report.RoleLeaving, true
		case marked:
			row.Role, patched = report.RoleMember, true
		case pod.running && row.Load != nil && (load > 0 || pod.DeletionTimestamp == nil && len(strangers) == 0):
			row.Role, stock = report.RoleStock, true
		}
		f.Pods = append(f.Pods, row)
	}
	switch {
	case patched && stock:
		f.Mode = report.Mixed
	case patched:
		f.Mode = report.Patched
	case stock:
		f.Mode = report.Stock
	}
}
