package observe

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Pods in StatefulSet mode ignore the buckets' Leases, and pods in Lease mode know
// nothing of ordinals. A controller that runs in both modes reconciles every key twice.

// statefulSets returns those with a running pod that has the variables of StatefulSet mode.
func (e *election) statefulSets() (names []string) {
	for _, pod := range e.pods {
		if set := workload.Controller(pod.Pod, "StatefulSet"); set != "" && pod.running && slices.ContainsFunc(pod.Spec.Containers, isKnative) {
			names = append(names, set)
		}
	}
	return distinct(names)
}

// runs reports whether the StatefulSet is the controller that has those Leases: it has the name of their
// Deployment or component, or else has their component and their pods' image. Programs may share a component's name.
func (e *election) runs(set string, family *leaseFamily) bool {
	if family.component() == set || slices.Contains(family.deployments, set) {
		return true
	}
	var specs []*corev1.PodSpec
	for _, name := range family.deployments {
		specs = append(specs, &e.deployments[name].Spec.Template.Spec)
	}
	for _, l := range family.leases() {
		pod := l.owner()
		if workload.CouldBePodOf(hostOf(l.holder), set) || pod != nil && pod.deployment == set {
			return true
		} else if pod != nil {
			specs = append(specs, &pod.Spec)
		}
	}
	return e.hasComponent(set, family) && slices.ContainsFunc(specs, func(spec *corev1.PodSpec) bool { return e.hasImage(set, spec) })
}

func (e *election) mayRun(set string, family *leaseFamily) bool {
	return e.hasComponent(set, family) || e.runs(set, family)
}

// hasComponent is false for an unpatched StatefulSet, which records none.
func (e *election) hasComponent(set string, family *leaseFamily) bool {
	return slices.ContainsFunc(e.components[set], func(component string) bool { return strings.HasPrefix(family.prefix, strings.ToLower(component)+".") })
}

// hasImage reports whether the StatefulSet runs some version of the image of a controller in spec.
func (e *election) hasImage(set string, spec *corev1.PodSpec) bool {
	for _, pod := range e.pods {
		for _, c := range pod.Spec.Containers {
			if workload.Controller(pod.Pod, "StatefulSet") == set && isKnative(c) &&
				slices.ContainsFunc(spec.Containers, func(other corev1.Container) bool { return repository(other.Image) == repository(c.Image) }) {
				return true
			}
		}
	}
	return false
}

var imageVersion = regexp.MustCompile(`(:[^/@]*)?(@.*)?$`)

func repository(image string) string { return imageVersion.ReplaceAllString(image, "") }

// isReplaced reports whether the Deployment is scaled to zero, with no pod left, and a StatefulSet does its work.
func (e *election) isReplaced(name string) bool {
	if d := e.deployments[name]; d == nil || replicasOf(d) > 0 || slices.ContainsFunc(e.pods, func(pod *candidate) bool { return pod.deployment == name && pod.running }) {
		return false
	}
	return e.replacement(e.familiesOf(name)) != ""
}

// replacement names a StatefulSet that runs one of the reconcilers, if any does.
func (e *election) replacement(families []*leaseFamily) string {
	for _, set := range e.statefulSets() {
		if slices.ContainsFunc(families, func(family *leaseFamily) bool { return e.runs(set, family) }) {
			return set
		}
	}
	return ""
}

// checkModes is checkLeaseHolders from the Deployment's side.
func (a *leaseFleet) checkModes(families []*leaseFamily) {
	for _, set := range a.statefulSets() {
		a.reportTwoModes(a.fleet, set, families)
	}
}

// checkLeaseHolders adds to a StatefulSet's fleet what the Leases show of the same controller in Lease mode.
func (e *election) checkLeaseHolders(f *Fleet) {
	if !slices.Contains(e.statefulSets(), f.StatefulSet) {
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

func (e *election) reportTwoModes(f *Fleet, set string, families []*leaseFamily) {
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
		f.problem("two-modes",
			fmt.Sprintf("keys are reconciled twice: StatefulSet %s divides them by ordinal, while the same controller holds Leases for them in %s", set, listedSome("pod", distinct(pods))),
			"to keep the StatefulSet, "+strings.Join(distinct(fixes), "; "))
	}
	if len(namesakes) > 0 {
		f.notef("StatefulSet %s has the same component name as %s, which runs in Lease mode from another image. If they are one program, keys are reconciled twice, so stop one of them",
			set, listedSome("reconciler", namesakes))
	}
	if len(strangers) > 0 && f.StatefulSet != "" {
		f.notef("%s of this controller's Lease mode still name a holder that is no pod here (%s). If that process runs, keys are reconciled twice; if not, this passes when they expire",
			listedSome("Lease", leaseNames(strangers)), listedSome("host", holderHosts(strangers)))
	}
}

// isHeldOutside passes over the StatefulSet's own pods, for which Lease mode is another problem.
func (l *bucketLease) isHeldOutside(set string) bool {
	return l.standing == leaseHeld && !slices.ContainsFunc(l.pods, func(pod *candidate) bool { return workload.Controller(pod.Pod, "StatefulSet") == set })
}

// stop says how to stop a pod so that no other takes its place.
func (e *election) stop(pod *candidate) string {
	d, replicaSet := e.deployments[pod.deployment], workload.Controller(pod.Pod, "ReplicaSet")
	switch {
	case d != nil && replicasOf(d) > 0:
		return e.scaleDeployment(d.Name, 0)
	case pod.DeletionTimestamp != nil:
		return fmt.Sprintf("wait for pod %s to stop, and if it does not, look at its node (kubectl describe pod/%[1]s -n %s)", pod.Name, pod.Namespace)
	case d == nil && replicaSet != "":
		return fmt.Sprintf("delete ReplicaSet %s, after any Deployment that still owns it (kubectl delete replicaset/%[1]s -n %s)", replicaSet, pod.Namespace)
	}
	return fmt.Sprintf("delete pod %s (kubectl delete pod/%[1]s -n %s)", pod.Name, pod.Namespace)
}
