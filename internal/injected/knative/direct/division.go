package direct

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/injected/runner"
)

// sortedBuckets is the most buckets whose names sort in the order of their ordinals. Above it, Knative gives pods each other's names.
const sortedBuckets = 10

// Division is the pods among which the keys are divided, each under its own name: Count ordinals, from First.
// The zero Division stands for Knative's own result.
type Division struct{ First, Count int }

// Has reports whether the pod with that ordinal is one of them.
func (d Division) Has(ordinal int) bool { return d.First <= ordinal && ordinal < d.First+d.Count }

func (d Division) String() string {
	if d.Count == 0 {
		return "all the buckets, as in an unpatched pod"
	}
	return fmt.Sprintf("the pods with ordinals %d to %d", d.First, d.First+d.Count-1)
}

// Caller is a pod, and the number of buckets that it has asked for.
type Caller struct {
	Namespace, StatefulSet string
	Ordinal, Buckets       int
}

// choice is the division of one process.
type choice struct {
	Caller
	division Division
	// revision is the one that all pods are known to have, if any. A status that counts a terminating pod
	// does not show one template, but that changes nothing until there is a new revision.
	revision string
}

// start chooses the division of a new process. awaited says what must happen before its keys can all have a pod, if anything must.
func (c *choice) start(set *appsv1.StatefulSet) (awaited string) {
	c.revision = set.Status.CurrentRevision
	c.division, awaited = c.divide(set)
	return awaited
}

// outdatedBy reports whether the process must restart.
func (c *choice) outdatedBy(set *appsv1.StatefulSet) bool {
	next, _ := c.divide(set)
	if next == c.division {
		return false
	}
	// A new pod takes its keys as soon as it starts. The keys of a removed pod must wait until it has gone.
	wanted := c.wanted(set)
	joins := c.division.Count > 0 && wanted.Count > 0 && (!c.division.Has(wanted.First) || !c.division.Has(wanted.First+wanted.Count-1))
	return joins || set.Status.ObservedGeneration >= set.Generation && !hasLeavingPods(set) && podsOf(set).Has(c.Ordinal)
}

// divide returns the division that a state of the StatefulSet calls for.
func (c *choice) divide(set *appsv1.StatefulSet) (_ Division, awaited string) {
	if runner.OneTemplate(set) {
		c.revision = set.Status.UpdateRevision
	} else if c.revision != set.Status.UpdateRevision {
		c.revision = ""
	}

	// Knative's result loses no key if every bucket has its pod. A pod beyond the buckets only needs to be kept out of Lease mode.
	wanted, all, knatives := c.wanted(set), Division{0, c.Buckets}, Division{}
	if wanted.First == 0 && !all.Has(c.Ordinal) {
		knatives = all
	}
	// Only a set of the first names in string order is sure to leave each pod the keys that Knative gives it.
	movesKeys := c.Buckets > sortedBuckets || wanted.First > 0
	switch {
	case wanted == all || wanted.Count == 0:
		return knatives, ""
	case movesKeys && c.revision == "":
		return knatives, "all pods have one template, since some may be unpatched"
	case !hasLeavingPods(set):
		return wanted, ""
	case movesKeys && int(set.Status.Replicas) < c.Buckets:
		// The other pods still go by the count from before, and this is the nearest that the status tells.
		return Division{wanted.First, int(set.Status.Replicas)}, "the removed pods have gone"
	}
	return knatives, "the removed pods have gone"
}

// wanted is the division once the StatefulSet is at rest.
func (c Caller) wanted(set *appsv1.StatefulSet) Division {
	pods := podsOf(set)
	return Division{pods.First, min(pods.Count, c.Buckets)}
}

// isNextToGo reports whether this pod has been scaled away, or is the first of a rollout that has yet to replace any.
func (c Caller) isNextToGo(set *appsv1.StatefulSet) bool {
	pods, strategy := podsOf(set), set.Spec.UpdateStrategy
	if !pods.Has(c.Ordinal) {
		return true
	}
	partition := ptr.Deref(ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0)
	return strategy.Type != appsv1.OnDeleteStatefulSetStrategyType && int(partition) < pods.Count &&
		set.Status.UpdateRevision != set.Status.CurrentRevision && set.Status.UpdatedReplicas == 0 && c.Ordinal == pods.First+pods.Count-1
}

func podsOf(set *appsv1.StatefulSet) Division {
	return Division{int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start), int(ptr.Deref(set.Spec.Replicas, 1))}
}

func hasLeavingPods(set *appsv1.StatefulSet) bool {
	return int(set.Status.Replicas) > podsOf(set).Count
}
