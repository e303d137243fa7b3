package leasemode

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/buckets"
	"github.com/everyshard/everyshard/internal/injected/leasename"
)

// leaseFleet works out the report of a Deployment in Lease mode.
type leaseFleet struct {
	*election
	elector *snapshot.Elector
	fleet   *draft.Fleet
	// shortNames has each reconciler's, by the prefix of its Leases.
	shortNames map[string]string
	// own are the workload's pods, in the order of the fleet's, and running those of them that run and are not lost.
	own, running []*candidate
	// inUse are the groups that should be held, and leftOver those that no pod seems to want.
	inUse, leftOver []*leaseGroup
}

// Judge returns a workload's report, and looks up the key, if there is one. It returns nil for a Deployment that
// a StatefulSet has replaced, and for a workload that has none of Knative's Leases and shows no reason for that.
func (es Elections) Judge(d *workload.Workload, read *snapshot.Elector, key *types.NamespacedName) *draft.Fleet {
	e := es.get(read.Election)
	var families []*leaseFamily
	if d.Kind == workload.Deployment {
		families = slices.DeleteFunc(e.familiesOf(d.Name), (*leaseFamily).isOperators)
	}
	a := e.newFleet(d, read, families)
	f := a.fleet
	mayNeedLeases := read.Evident && read.Operator == nil && d.Replicas > 0 && (d.Kind == workload.Deployment || a.isUnelected())
	if len(families) == 0 && !mayNeedLeases || e.isReplaced(d.Name) && d.Kind == workload.Deployment {
		return nil
	}
	if len(families) > 0 && !slices.ContainsFunc(families, func(other *leaseFamily) bool { return other.component() != families[0].component() }) {
		f.Component = families[0].component()
	}
	a.sortGroups(families)
	a.listPods(families)
	for _, group := range a.inUse {
		f.Reconcilers = append(f.Reconcilers, a.reconciler(group, key))
	}
	a.checkUnelected()
	if len(a.inUse) == 0 && !a.checkLeaseless() {
		return nil
	}
	a.checkLeases(families)
	a.checkCounts(families)
	a.listMoves()
	for _, set := range a.statefulSets {
		a.reportTwoModes(f, set, families)
	}
	a.noteHolders()
	a.noteUneven()
	a.noteLeftOver(f, a.leftOver, "from an earlier bucket count, or from a reconciler that the pods no longer run")
	a.noteStray(f)
	return f
}

func (e *election) newFleet(d *workload.Workload, read *snapshot.Elector, families []*leaseFamily) *leaseFleet {
	a := &leaseFleet{election: e, elector: read, fleet: draft.New(d, electingContainer(&d.Template.Spec), e.Now), shortNames: shortNames(families)}
	for _, pod := range a.candidates {
		if pod.belongsTo(d) {
			if a.own = append(a.own, pod); pod.running && !pod.isLost() {
				a.running = append(a.running, pod)
			}
		}
	}
	return a
}

// sortGroups decides which groups of Leases should be held.
func (a *leaseFleet) sortGroups(families []*leaseFamily) {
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
	if !working && a.isUnelected() {
		a.inUse, a.leftOver = nil, append(a.leftOver, a.inUse...)
	}
}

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
	mayWait := func(since time.Time) bool { return !a.fleet.IsOverdue(since.Add(last.Duration)) }
	// An unpatched pod takes a released Lease at once, and counts any other's duration from when it first sees it.
	allNew := !slices.ContainsFunc(a.running, func(pod *candidate) bool { return !mayWait(pod.started) })
	anyReleased := slices.ContainsFunc(family.groups[0].leases, func(l *bucketLease) bool { return l.Holder == "" })
	return !allSay && (mayWait(last.Renewed) || allNew && !anyReleased)
}

func (a *leaseFleet) reconciler(g *leaseGroup, key *types.NamespacedName) report.Reconciler {
	names := make([]string, g.Size)
	for i := range names {
		names[i] = cmp.Or(g.leader, leasename.Of(g.GroupID, i))
	}
	r := report.Reconciler{Name: g.Family[:len(g.Family)-1], ShortName: a.shortNames[g.Family], Buckets: draft.Unowned(names)}
	for _, l := range g.leases {
		b := &r.Buckets[l.Index]
		if b.Holder = l.Holder; l.isHeld() {
			b.State = report.Held
		} else {
			b.Outage = a.outage(l)
		}
		if pod := l.owner(); pod != nil {
			b.Owners = []string{pod.Name}
		}
	}
	switch set, isOperators := buckets.ParseSet(g.GroupID); {
	case key == nil:
	case isOperators:
		b := r.Buckets[set.Of(*key)]
		r.Key = &report.Key{Key: key.String(), Bucket: b.Index, State: b.State, Owners: b.Owners}
	default:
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
