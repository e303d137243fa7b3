package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
)

// leaseFleet works out the Fleet of a Deployment in Lease mode. It does no I/O.
type leaseFleet struct {
	*election
	deployment *appsv1.Deployment
	fleet      *Fleet
	// own are the Deployment's pods, in the order of the fleet's, and running those of them that run.
	own, running []*candidate
	// slotsOf has the live slots of each that is known to be patched.
	slotsOf map[*candidate][]slot
	// inUse are the groups that should be held, and leftOver those that no pod seems to want.
	inUse, leftOver []*leaseGroup
}

// observeLeaseMode returns nil for a Deployment that shows no sign of Knative's Leases, or that a StatefulSet has replaced.
func (o *Observer) observeLeaseMode(ctx context.Context, sources *workload.Sources, es *elections, d *appsv1.Deployment) (*Fleet, error) {
	id := electionID{leaseNamespace: d.Namespace, podNamespace: d.Namespace}
	pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
	pod.Namespace = d.Namespace
	containers := knativeContainers(&pod.Spec)
	if len(containers) > 0 {
		env := sources.Env(ctx, pod, &containers[0])
		if id.leaseNamespace = cmp.Or(env.Get(systemNamespace), d.Namespace); env.Err() != nil {
			return nil, env.Err()
		}
	}
	e, err := es.get(ctx, id)
	if apierrors.IsForbidden(err) && len(containers) == 0 && o.Name == "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	families := e.familiesOf(d.Name)
	if len(families) == 0 || e.isReplaced(d.Name) {
		return nil, nil
	}
	a := &leaseFleet{election: e, deployment: d, fleet: newDeploymentFleet(d, ""), slotsOf: map[*candidate][]slot{}}
	return a.assess(families, o.Key), nil
}

func (a *leaseFleet) assess(families []*leaseFamily, key *types.NamespacedName) *Fleet {
	f := a.fleet
	f.Container = electingContainer(&a.deployment.Spec.Template.Spec)
	if !slices.ContainsFunc(families, func(other *leaseFamily) bool { return other.component() != families[0].component() }) {
		f.Component = families[0].component()
	}
	for _, pod := range a.pods {
		if pod.deployment == a.deployment.Name {
			if a.own = append(a.own, pod); pod.running {
				a.running, a.slotsOf[pod] = append(a.running, pod), a.memberSlots(pod)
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
	if !working && a.electsNoLeader() {
		a.inUse, a.leftOver = nil, append(a.leftOver, a.inUse...)
	}
	for _, group := range a.inUse {
		f.Reconcilers = append(f.Reconcilers, group.report(key))
	}
	a.listPods()
	a.checkLeases(families)
	a.checkCounts(families)
	a.checkModes(families)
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
		if slices.ContainsFunc(a.slotsOf[pod], func(s slot) bool { return s.runs(family) }) {
			return true
		}
		allSay = allSay && len(a.slotsOf[pod]) > 0
	}
	if slices.ContainsFunc(family.leases(), func(l *bucketLease) bool { return l.standing == leaseExpired }) {
		return true
	}
	last := family.groups[0].lastWritten()
	mayWait := func(since time.Time) bool { return a.now.Before(since.Add(last.duration + takeoverAllowance)) }
	// An unpatched pod takes a released Lease at once, and counts any other's duration from when it first sees it.
	allNew := !slices.ContainsFunc(a.running, func(pod *candidate) bool { return !mayWait(pod.started) })
	anyReleased := slices.ContainsFunc(family.groups[0].leases, func(l *bucketLease) bool { return l.holder == "" })
	return !allSay && (mayWait(last.renewed) || allNew && !anyReleased)
}

func (a *leaseFleet) electsNoLeader() bool {
	return slices.ContainsFunc(a.deployment.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(slices.Concat(c.Command, c.Args), disableHA.MatchString)
	})
}

func (g *leaseGroup) report(key *types.NamespacedName) Reconciler {
	r := Reconciler{Name: g.Family[:len(g.Family)-1], Buckets: make([]Bucket, g.Size)}
	names := make([]string, g.Size)
	for i := range names {
		names[i] = leaseName(g.GroupID, i)
		r.Buckets[i] = Bucket{Index: i, Name: names[i], State: Unowned, Owners: []string{}}
	}
	for _, l := range g.leases {
		b := &r.Buckets[l.index]
		if b.Holder = l.holder; l.isHeld() {
			b.State = Held
		}
		if pod := l.owner(); pod != nil {
			b.Owners = []string{pod.Name}
		}
	}
	if key != nil {
		// readFamilies has checked the size.
		set, _ := bucket.NewSet(names)
		b := r.Buckets[slices.Index(names, set.Bucket(set.OwnerOf(*key)).Name())]
		r.Key = &Key{Key: key.String(), Bucket: b.Index, State: b.State, Owners: b.Owners}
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
		row := Pod{Name: pod.Name, Ordinal: -1, Status: pod.status, Buckets: []int{}}
		load, certain, marked := 0, true, len(a.slotsOf[pod]) > 0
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
		case slices.ContainsFunc(a.slotsOf[pod], func(s slot) bool { return s.State == claims.Leaving }):
			row.Role, patched = string(claims.Leaving), true
		case marked:
			row.Role, patched = roleMember, true
		case pod.running && row.Load != nil && (load > 0 || pod.DeletionTimestamp == nil && len(strangers) == 0):
			row.Role, stock = roleStock, true
		}
		f.Pods = append(f.Pods, row)
	}
	switch {
	case patched && stock:
		f.Mode = Mixed
	case patched:
		f.Mode = Patched
	case stock:
		f.Mode = Stock
	}
}

func errNoLeases(d *appsv1.Deployment) error {
	return fmt.Errorf("no Lease of a Knative bucket leads to Deployment %s/%s, or a StatefulSet has replaced it. "+
		"If it is a Knative controller, check that its pods run, and read their logs (kubectl logs deployment/%[2]s -n %[1]s)", d.Namespace, d.Name)
}
