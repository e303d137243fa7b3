package statefulset

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// presence is what Kubernetes and the records together show of a pod.
type presence struct {
	draft.Absent
	// record is the controller or the rival whose record has the pod as a member that works. It is nil for any other pod.
	record *snapshot.Controller
}

// works reports whether the pod is taken to be reconciling, as a member or as an unpatched pod.
func (p presence) works() bool {
	return p.record != nil || p.Running && p.Doubt.Kind == workload.NoDoubt
}

func (p presence) isStarting() bool { return p.record == nil && p.Doubt.Kind == workload.Starting }

// findPresences returns one for each pod.
func (a *assessment) findPresences() (all []presence) {
	var patchedImages []string
	for _, pod := range a.Pods {
		p := presence{Absent: draft.Absent{Instance: pod.Instance, Doubt: pod.Doubt(a.fleet.Now)}}
		if i := slices.IndexFunc(a.withRivals(), func(c *snapshot.Controller) bool { return a.vouchesFor(c, pod, p.Doubt) }); i >= 0 {
			p.record, patchedImages = a.withRivals()[i], append(patchedImages, pod.Container.Image)
		}
		all = append(all, p)
	}
	for i, pod := range a.Pods {
		if p := &all[i]; p.record == nil && p.works() && a.mayBeJoining(pod, patchedImages) {
			p.Doubt = draft.Joining(startedAt(pod))
		}
	}
	return all
}

func startedAt(pod snapshot.KnativePod) time.Time {
	return workload.StartedAt(pod.Pod, pod.Container.Name)
}

// vouchesFor reports whether a record shows that the pod's present process works. An entry has no time of its own,
// but peers mark it silent within a lease duration, so it outweighs a doubt that is older than that.
func (a *assessment) vouchesFor(c *snapshot.Controller, pod snapshot.KnativePod, doubt workload.Doubt) bool {
	m := c.LiveMember(pod)
	if m == nil || c.Record.Lease.Spec.RenewTime != nil && startedAt(pod).After(c.Record.Written()) {
		return false
	}
	mayBeDead := doubt.Kind == workload.Lost || doubt.Kind == workload.Starting && workload.HasRestarted(pod.Pod, pod.Container.Name)
	return !mayBeDead || c.Record.Written().Sub(doubt.Since) > time.Duration(m.Timings.LeaseDuration+m.Timings.RetryPeriod)
}

// mayBeJoining reports whether a pod that is Ready, and is no member, may be a patched one that has yet to join.
func (a *assessment) mayBeJoining(pod snapshot.KnativePod, patchedImages []string) bool {
	if a.Record == nil || pod.LeaseMode != nil || pod.Options.Disable || pod.Pod.DeletionTimestamp != nil {
		return false
	}
	// A process that has run for a lease duration may be the very one that fell silent.
	if m := a.Entry(pod); m != nil && m.State != ordinal.Left && a.fleet.Now.Sub(startedAt(pod)) > time.Duration(m.Timings.LeaseDuration) {
		return false
	}
	return workload.MayBeStarting(pod.Pod, pod.Container.Name, a.fleet.Now, patchedImages)
}

// allStarting reports whether pods run, and nothing shows yet whether any of them is patched.
func (a *assessment) allStarting() bool {
	return slices.ContainsFunc(a.presences, presence.isStarting) && !slices.ContainsFunc(a.presences, func(p presence) bool { return p.Running && !p.isStarting() })
}
