package leasemode

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// election says who holds each Lease of a snapshot's election, and whose reconciler that Lease belongs to.
type election struct {
	*snapshot.Election
	families   []*leaseFamily
	candidates []*candidate
	byHost     map[string][]*candidate
	// statefulSets have a running pod in StatefulSet mode, and repositories has the images of each StatefulSet's controllers.
	statefulSets []string
	repositories map[string][]string
	// strayNoted is set once a fleet has the note on Leases that belong to none.
	strayNoted bool
}

// Elections judges the fleets of one snapshot. It works each election out once, however many fleets take part in it.
type Elections map[*snapshot.Election]*election

func (es Elections) get(read *snapshot.Election) *election {
	if es[read] == nil {
		e := &election{Election: read, byHost: map[string][]*candidate{}, repositories: map[string][]string{}}
		e.addPods()
		e.families = e.sortIntoFamilies()
		e.attribute()
		es[read] = e
	}
	return es[read]
}

func (e *election) addPods() {
	for _, pod := range e.Pods {
		c := newCandidate(pod, e.Now)
		e.candidates = append(e.candidates, c)
		e.addStatefulSet(c)
		// A node's name is no evidence against each agent that runs on the node's network.
		mayElect := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return workload.IsKnative(c) || snapshot.IsOperator(c) || len(c.EnvFrom) > 0
		})
		if host := workload.Host(pod); host != "" && (mayElect || !pod.Spec.HostNetwork) {
			e.byHost[host] = append(e.byHost[host], c)
		}
	}
	for _, identity := range slices.Sorted(maps.Keys(e.Slots)) {
		s := e.Slots[identity]
		switch pods := e.podsBehind(identity, s.Heard()); {
		case len(pods) != 1:
		case s.IsLive(e.Now) && !e.hasMissedHeartbeats(s.Renewed, s.Duration(), pods):
			pods[0].slots, pods[0].heard = append(pods[0].slots, s), later(pods[0].heard, s.Renewed)
		default:
			pods[0].silent = append(pods[0].silent, s)
		}
	}
}

// deploymentsOf returns the Deployments that have a pod with that host name, or else could have had.
func (e *election) deploymentsOf(host string) (names []string) {
	for _, pod := range e.byHost[host] {
		names = append(names, pod.deployment)
	}
	if len(names) == 0 {
		for name := range e.Deployments {
			if workload.CouldBePodOf(host, name) {
				names = append(names, name)
			}
		}
	}
	return words.Distinct(names)
}

// attribute gives each reconciler to its Deployments. The best evidence is a holder or a slot. A released Lease
// names nobody, so then it goes with its component's other reconcilers, or to the Deployment of that name.
func (e *election) attribute() {
	byComponent := map[string][]string{}
	for _, family := range e.families {
		hosts := map[string]bool{}
		for _, l := range family.leases() {
			hosts[workload.HolderHost(l.Holder)] = true
		}
		for identity, s := range e.Slots {
			if family.isRunBy(s) {
				hosts[workload.HolderHost(identity)] = true
			}
		}
		for host := range hosts {
			if names := e.deploymentsOf(host); len(names) == 1 && e.Deployments[names[0]] != nil {
				family.deployments = append(family.deployments, names[0])
			}
		}
		family.deployments = words.Distinct(family.deployments)
		byComponent[family.component()] = append(byComponent[family.component()], family.deployments...)
	}
	for _, family := range e.families {
		// What another kind of workload holds is not a Deployment's.
		if len(family.deployments) > 0 || slices.ContainsFunc(family.leases(), func(l *bucketLease) bool { return l.owner() != nil }) {
			continue
		}
		family.deployments = words.Distinct(byComponent[family.component()])
		if d := e.Deployments[family.component()]; len(family.deployments) == 0 && d != nil && slices.ContainsFunc(d.Template.Spec.Containers, workload.IsKnative) {
			family.deployments = []string{d.Name}
		}
	}
}

func (e *election) familiesOf(deployment string) []*leaseFamily {
	return slices.DeleteFunc(slices.Clone(e.families), func(f *leaseFamily) bool { return !slices.Contains(f.deployments, deployment) })
}
