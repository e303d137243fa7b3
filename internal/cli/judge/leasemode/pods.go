package leasemode

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
)

// candidate is a pod that could hold a Lease.
type candidate struct {
	*corev1.Pod
	deployment, statefulSet string
	// container is empty if several could be the controller.
	container string
	// status, running and doubt are what Kubernetes says of it.
	status  string
	running bool
	doubt   workload.Doubt
	// started is when its longest-running controller did, and heard when it last wrote a Lease. Each is zero if unknown.
	started, heard time.Time
	// slots are those of its patched processes that keep up their heartbeats, and silent are those of the others.
	slots, silent []snapshot.Slot

	// role and bucketCount are set when its fleet is judged.
	role        report.Role
	bucketCount int
}

// electingContainer names the container that holds the pod's Leases, if only one can.
func electingContainer(spec *corev1.PodSpec) string {
	if found := workload.Containers(spec, workload.IsKnative); len(found) == 1 {
		return found[0]
	} else if found := workload.Containers(spec, snapshot.IsOperator); len(found) == 1 {
		return found[0]
	} else if len(spec.Containers) == 1 {
		return spec.Containers[0].Name
	}
	return ""
}

func newCandidate(pod *corev1.Pod, now time.Time) *candidate {
	c := &candidate{Pod: pod, deployment: workload.DeploymentOf(pod), statefulSet: workload.Controller(pod, "StatefulSet"), container: electingContainer(&pod.Spec)}
	c.status, c.running = workload.State(pod, c.container)
	c.doubt, c.started = workload.DoubtOf(pod, c.container, now), workload.StartedAt(pod, c.container)
	return c
}

func (c *candidate) instance() workload.Instance {
	return workload.Instance{Name: c.Name, Ordinal: -1, Status: c.status, Running: c.running, Pod: c.Pod}
}

// isLost reports whether Kubernetes has given the pod up, and no later heartbeat contradicts that.
func (c *candidate) isLost() bool {
	return c.doubt.Kind == workload.Lost && !c.heard.After(c.doubt.Since)
}

func (c *candidate) belongsTo(w *workload.Workload) bool {
	return w.Kind == workload.Deployment && c.deployment == w.Name || w.Kind == workload.StatefulSet && c.statefulSet == w.Name
}

// evidence is what the Leases that name a pod show of it.
type evidence struct {
	load int
	// shared means that some of them may be another pod's, which has the same host name.
	shared         bool
	patched, stock bool
	counts         []int
}

func evidenceOf(pod *candidate, named []*bucketLease) (e evidence) {
	for _, s := range pod.slots {
		for _, group := range s.Groups {
			e.counts = append(e.counts, group.Size)
		}
	}
	for _, l := range named {
		if !slices.Contains(l.pods, pod) {
			continue
		}
		if l.isHeld() {
			e.load++
		}
		if len(l.pods) > 1 {
			e.shared = true
			continue
		}
		e.patched, e.stock = e.patched || l.isPatched(), e.stock || !l.isPatched()
		if l.isHeld() {
			e.counts = append(e.counts, l.Group.Size)
		}
	}
	return e
}

// listPods gives each pod its role and load, and the fleet its mode.
func (a *leaseFleet) listPods(families []*leaseFamily) {
	f := a.fleet
	named, strangers := slices.Concat(a.leasesIn(leaseHeld), a.leasesIn(leaseExpired)), a.leasesIn(leaseHeldByStranger)
	patched := slices.ContainsFunc(named, (*bucketLease).isPatched)
	stock := slices.ContainsFunc(named, func(l *bucketLease) bool { return !l.isPatched() })
	mayBeStarting := a.startingTest(families)
	for _, pod := range a.own {
		e, slots := evidenceOf(pod, named), slices.Concat(pod.slots, pod.silent)
		// A stranger may be a node whose host name is not the Node's name.
		counted := !e.shared && (!pod.Spec.HostNetwork || len(strangers) == 0)
		switch {
		case slices.Contains(a.elector.Unelected, pod.Name):
			pod.role = report.RoleUnelected
		case slices.ContainsFunc(pod.slots, func(s snapshot.Slot) bool { return s.State == claims.Leaving }):
			pod.role = report.RoleLeaving
		case len(pod.slots) > 0 || e.patched && (e.load > 0 || len(pod.silent) == 0):
			pod.role = report.RoleMember
		case len(pod.silent) > 0 && pod.DeletionTimestamp != nil && !pod.isLost():
			pod.role = report.RoleLeft
		case len(pod.silent) > 0:
			pod.role = report.RoleSilent
		case !pod.running || !counted:
		case !e.stock && mayBeStarting(pod):
			pod.role = report.RoleStarting
		case e.stock || pod.DeletionTimestamp == nil && len(strangers) == 0 && !pod.isLost():
			pod.role = report.RoleStock
		}
		patched, stock = patched || len(slots) > 0, stock || pod.role == report.RoleStock

		row := f.AddPod(pod.instance(), pod.doubt, pod.role)
		if counted {
			row.Load = &e.load
		}
		if len(slots) > 0 {
			row.Version = draft.Version(slots[0].Release)
		}
		if len(e.counts) > 0 && slices.Min(e.counts) == slices.Max(e.counts) {
			pod.bucketCount, row.BucketCount = e.counts[0], e.counts[0]
		}
		if e.load > 0 || len(pod.slots) > 0 && !pod.isLost() {
			f.NoteHeartbeat(pod.Name, pod.doubt)
		}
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

// startingTest returns a function that reports whether a pod which no Lease names may be starting still.
// A new pod that is Ready gets the benefit of the doubt unless the Leases show that only unpatched pods have had them.
func (a *leaseFleet) startingTest(families []*leaseFamily) func(*candidate) bool {
	var images []string
	for _, pod := range a.own {
		if c := workload.Container(&pod.Spec, pod.container); c != nil && len(pod.slots) > 0 {
			images = append(images, c.Image)
		}
	}
	possible := len(families) == 0
	for _, s := range a.Slots {
		possible = possible || slices.ContainsFunc(families, func(family *leaseFamily) bool { return family.isRunBy(s) })
	}
	return func(pod *candidate) bool {
		return pod.doubt.Kind == workload.Starting || possible && pod.DeletionTimestamp == nil && workload.MayBeStarting(pod.Pod, pod.container, a.Now, images)
	}
}
