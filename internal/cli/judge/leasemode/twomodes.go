package leasemode

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Pods in StatefulSet mode ignore the buckets' Leases, and pods in Lease mode know
// nothing of ordinals. A controller that runs in both modes reconciles every key twice.

// addStatefulSet records what a pod shows of a StatefulSet in StatefulSet mode.
func (e *election) addStatefulSet(pod *candidate) {
	for _, c := range pod.Spec.Containers {
		if set := pod.statefulSet; set != "" && workload.IsStateful(c) {
			e.repositories[set] = append(e.repositories[set], workload.Repository(c.Image))
			if pod.running {
				e.statefulSets = words.Distinct(append(e.statefulSets, set))
			}
		}
	}
}

// runs reports whether the StatefulSet is the controller that has those Leases: it has the name of their
// Deployment or component, or else has their component and their pods' image. Programs may share a component's name.
func (e *election) runs(set string, family *leaseFamily) bool {
	if family.component() == set || slices.Contains(family.deployments, set) {
		return true
	}
	var containers []corev1.Container
	for _, name := range family.deployments {
		containers = append(containers, e.Deployments[name].Template.Spec.Containers...)
	}
	for _, l := range family.leases() {
		pod := l.owner()
		if workload.CouldBePodOf(workload.HolderHost(l.Holder), set) || pod != nil && pod.deployment == set {
			return true
		} else if pod != nil {
			containers = append(containers, pod.Spec.Containers...)
		}
	}
	return e.hasComponent(set, family) && slices.ContainsFunc(containers, func(c corev1.Container) bool {
		return slices.Contains(e.repositories[set], workload.Repository(c.Image))
	})
}

func (e *election) mayRun(set string, family *leaseFamily) bool {
	return e.hasComponent(set, family) || e.runs(set, family)
}

// hasComponent is false for an unpatched StatefulSet, which records none.
func (e *election) hasComponent(set string, family *leaseFamily) bool {
	return slices.ContainsFunc(e.Components[set], func(component string) bool { return strings.HasPrefix(family.prefix, strings.ToLower(component)+".") })
}

// isReplaced reports whether the Deployment is scaled to zero, with no pod left, and a StatefulSet does its work.
func (e *election) isReplaced(name string) bool {
	if d := e.Deployments[name]; d == nil || d.Replicas > 0 || slices.ContainsFunc(e.candidates, func(pod *candidate) bool { return pod.deployment == name && pod.running }) {
		return false
	}
	return e.replacement(e.familiesOf(name)) != ""
}

// replacement names a StatefulSet that runs one of the reconcilers, if any does.
func (e *election) replacement(families []*leaseFamily) string {
	for _, set := range e.statefulSets {
		if slices.ContainsFunc(families, func(family *leaseFamily) bool { return e.runs(set, family) }) {
			return set
		}
	}
	return ""
}

// CheckStatefulSet adds to a StatefulSet's fleet what the Leases show of the same controller in Lease mode.
func (es Elections) CheckStatefulSet(f *draft.Fleet, read *snapshot.Election) {
	e := es.get(read)
	if !slices.Contains(e.statefulSets, f.StatefulSet) {
		return
	}
	e.reportTwoModes(f, f.StatefulSet, e.families)
	var groups []*leaseGroup
	for _, family := range e.families {
		inUse := family.isHeld() || slices.ContainsFunc(family.deployments, func(name string) bool { return !e.isReplaced(name) })
		if !inUse && e.mayRun(f.StatefulSet, family) {
			groups = append(groups, family.groups...)
		}
	}
	e.noteLeftOver(f, groups, "from when this controller ran in Lease mode")
	e.noteStray(f)
}

func (e *election) reportTwoModes(f *draft.Fleet, set string, families []*leaseFamily) {
	var pods, fixes, namesakes []string
	var strangers []*bucketLease
	for _, family := range families {
		if !e.runs(set, family) {
			if e.hasComponent(set, family) && slices.ContainsFunc(family.leases(), func(l *bucketLease) bool { return l.isHeldOutside(set) }) {
				namesakes = append(namesakes, family.name())
			}
			continue
		}
		for _, l := range family.leases() {
			if l.isHeldOutside(set) {
				for _, pod := range l.pods {
					pods, fixes = append(pods, pod.Name), append(fixes, e.stop(pod))
				}
			} else if l.standing == leaseHeldByStranger {
				strangers = append(strangers, l)
			}
		}
	}
	if len(pods) > 0 {
		// The keys must not be left to pods that do no work.
		first := ""
		if slices.ContainsFunc(e.candidates, func(pod *candidate) bool {
			return pod.statefulSet == set && (!pod.running || pod.doubt.Kind != workload.NoDoubt)
		}) {
			first = "wait until all its pods are Ready, and then "
		}
		f.Problem(report.TwoModes,
			fmt.Sprintf("keys are reconciled twice: StatefulSet %s divides them by ordinal, while the same controller holds Leases for them in %s", set, words.ListedSome("pod", words.Distinct(pods))),
			"to keep the StatefulSet, "+first+strings.Join(words.Distinct(fixes), "; "))
	}
	if len(namesakes) > 0 {
		f.Notef("StatefulSet %s has the same component name as %s, which runs in Lease mode from another image. If they are one program, keys are reconciled twice, so stop one of them",
			set, words.ListedSome("reconciler", namesakes))
	}
	if len(strangers) > 0 && f.StatefulSet != "" {
		f.Notef("%s of this controller's Lease mode still name a holder that is no pod here (%s). If that process runs, keys are reconciled twice; if not, this passes when they expire",
			words.ListedSome("Lease", leaseNames(strangers)), words.ListedSome("host", holderHosts(strangers)))
	}
}

// isHeldOutside passes over the StatefulSet's own pods, for which Lease mode is another problem.
func (l *bucketLease) isHeldOutside(set string) bool {
	return l.standing == leaseHeld && !slices.ContainsFunc(l.pods, func(pod *candidate) bool { return pod.statefulSet == set })
}

// stop says how to stop a pod so that no other takes its place.
func (e *election) stop(pod *candidate) string {
	d, replicaSet := e.Deployments[pod.deployment], workload.Controller(pod.Pod, "ReplicaSet")
	switch {
	case d != nil && d.Replicas > 0:
		return scaleDeployment(d, 0)
	case pod.DeletionTimestamp != nil:
		return fmt.Sprintf("wait for pod %s to stop, and if it does not, look at its node (kubectl describe pod/%[1]s -n %s)", pod.Name, pod.Namespace)
	case d == nil && replicaSet != "":
		return fmt.Sprintf("delete ReplicaSet %s, after any Deployment that still owns it (kubectl delete replicaset/%[1]s -n %s)", replicaSet, pod.Namespace)
	}
	return fmt.Sprintf("delete pod %s (kubectl delete pod/%[1]s -n %s)", pod.Name, pod.Namespace)
}

// scaleDeployment says how to scale a Deployment so that the change lasts.
func scaleDeployment(d *workload.Workload, replicas int) string {
	if source := workload.Source(d); source != "" {
		return fmt.Sprintf("set the replicas of Deployment %s to %d in %s, which would undo an edit of the Deployment", d.Name, replicas, source)
	}
	return fmt.Sprintf("scale Deployment %s to %d (%s)", d.Name, replicas, draft.Scale(d, replicas))
}
