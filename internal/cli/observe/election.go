package observe

import (
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// election is the buckets' Leases in one namespace, and the pods of one that may hold them.
type election struct {
	electionID
	// now is no later than the moment at which the Leases were read.
	now      time.Time
	families []*leaseFamily
	slots    map[string]slot
	// components has those in the records of each patched StatefulSet.
	components  map[string][]string
	pods        []*candidate
	byHost      map[string][]*candidate
	deployments map[string]*appsv1.Deployment
	// strayNoted is set once a fleet has the note on Leases that belong to none.
	strayNoted bool
}

type electionID struct{ leaseNamespace, podNamespace string }

// elections reads each election at most once, however many fleets take part in it.
type elections struct {
	conn        *kube.Connection
	deployments []*appsv1.Deployment
	// everywhere has each namespace's Leases, if they were read together at readAt.
	everywhere map[string][]*coordinationv1.Lease
	readAt     time.Time
	read       map[electionID]electionResult
	// withShards has the namespaces whose Argo CD, with a workload for each shard, has been judged.
	withShards []string
}

type electionResult struct {
	election *election
	err      error
}

// readEverywhere saves a request for each namespace. If it fails, get makes those and reports their errors.
func (es *elections) readEverywhere(ctx context.Context) {
	es.readAt = es.conn.ServerTime()
	all, err := workload.ListAll[*coordinationv1.Lease](ctx, es.conn.Client.CoordinationV1().Leases(metav1.NamespaceAll).List,
		metav1.ListOptions{FieldSelector: "metadata.namespace!=" + corev1.NamespaceNodeLease})
	if err == nil {
		es.everywhere = map[string][]*coordinationv1.Lease{}
		for _, lease := range all {
			es.everywhere[lease.Namespace] = append(es.everywhere[lease.Namespace], lease)
		}
	}
}

func (es *elections) get(ctx context.Context, id electionID) (*election, error) {
	result, ok := es.read[id]
	if !ok {
		result.election, result.err = es.fetch(ctx, id)
		es.read[id] = result
	}
	return result.election, result.err
}

// leasesOf returns a namespace's, and a time no later than that at which they were read.
func (es *elections) leasesOf(ctx context.Context, namespace string) ([]*coordinationv1.Lease, time.Time, error) {
	if es.everywhere != nil {
		return es.everywhere[namespace], es.readAt, nil
	}
	now := es.conn.ServerTime()
	all, err := workload.ListAll[*coordinationv1.Lease](ctx, es.conn.Client.CoordinationV1().Leases(namespace).List, metav1.ListOptions{})
	return all, now, err
}

func (es *elections) fetch(ctx context.Context, id electionID) (*election, error) {
	all, now, err := es.leasesOf(ctx, id.leaseNamespace)
	if err != nil {
		return nil, err
	}
	e := &election{electionID: id, now: now, families: readFamilies(all), slots: readSlots(all), components: map[string][]string{}, deployments: map[string]*appsv1.Deployment{}}
	if len(e.families) == 0 {
		return e, nil
	}
	for _, lease := range all {
		if set := lease.Annotations[ordinal.StatefulSetAnnotation]; set != "" {
			e.components[set] = append(e.components[set], lease.Annotations[ordinal.ComponentAnnotation])
		}
	}
	for _, d := range es.deployments {
		if d.Namespace == id.podNamespace {
			e.deployments[d.Name] = d
		}
	}
	// Pods come second, so that a holder that is not among them has gone.
	pods, err := workload.ListAll[*corev1.Pod](ctx, es.conn.Client.CoreV1().Pods(id.podNamespace).List, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	e.addPods(pods)
	for _, family := range e.families {
		for _, l := range family.leases() {
			e.judge(l)
		}
	}
	e.attribute()
	return e, nil
}

func (e *election) addPods(pods []*corev1.Pod) {
	e.byHost = map[string][]*candidate{}
	for _, pod := range pods {
		c := newCandidate(pod)
		e.pods = append(e.pods, c)
		// A node's name is no evidence against each agent that runs on the node's network.
		mayElect := len(knativeContainers(&pod.Spec)) > 0 || slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return len(c.EnvFrom) > 0 })
		if host := workload.Host(pod); host != "" && (mayElect || !pod.Spec.HostNetwork) {
			e.byHost[host] = append(e.byHost[host], c)
		}
	}
}

// deploymentsOf returns the Deployments that have a pod with that host name, or else could have had.
func (e *election) deploymentsOf(host string) (names []string) {
	for _, pod := range e.byHost[host] {
		names = append(names, pod.deployment)
	}
	if len(names) == 0 {
		for name := range e.deployments {
			if workload.CouldBePodOf(host, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// attribute gives each reconciler to its Deployments. The best evidence is a holder or a slot. A released Lease
// names nobody, so then it goes with its component's other reconcilers, or to the Deployment of that name.
func (e *election) attribute() {
	byComponent := map[string][]string{}
	for _, family := range e.families {
		hosts := map[string]bool{}
		for _, l := range family.leases() {
			hosts[hostOf(l.holder)] = true
		}
		for identity, s := range e.slots {
			if s.runs(family) {
				hosts[hostOf(identity)] = true
			}
		}
		found := map[string]bool{}
		for host := range hosts {
			if names := e.deploymentsOf(host); len(names) == 1 && e.deployments[names[0]] != nil {
				found[names[0]] = true
			}
		}
		family.deployments = slices.Sorted(maps.Keys(found))
		byComponent[family.component()] = append(byComponent[family.component()], family.deployments...)
	}
	for _, family := range e.families {
		// What another kind of workload holds is not a Deployment's.
		if len(family.deployments) > 0 || slices.ContainsFunc(family.leases(), func(l *bucketLease) bool { return l.owner() != nil }) {
			continue
		}
		family.deployments = slices.Compact(slices.Sorted(slices.Values(byComponent[family.component()])))
		if d := e.deployments[family.component()]; len(family.deployments) == 0 && d != nil && len(knativeContainers(&d.Spec.Template.Spec)) > 0 {
			family.deployments = []string{d.Name}
		}
	}
}

func (e *election) familiesOf(deployment string) []*leaseFamily {
	return slices.DeleteFunc(slices.Clone(e.families), func(f *leaseFamily) bool { return !slices.Contains(f.deployments, deployment) })
}
