package conformance

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/test/internal/rig"
)

// maxBuckets stays well below the count at which Knative's hash never returns.
const maxBuckets = 1024

// Size is the bucket count and the replica count of a StatefulSet.
type Size struct{ Buckets, Replicas int }

// String is the Case of the size's results.
func (s Size) String() string {
	return count(s.Buckets, "bucket") + ", " + count(s.Replicas, "replica")
}

// fairShare is the fraction of the keys that the fullest pod must hold, if buckets are not split.
func (s Size) fairShare() float64 {
	return float64((s.Buckets+s.Replicas-1)/s.Replicas) / float64(s.Buckets)
}

// scaling is the Case of a change of the replica count.
func (s Size) scaling(replicas int) string { return fmt.Sprintf("%v, scaled to %d", s, replicas) }

// smallestFirst checks sizes, and returns them sorted and without repeats.
func smallestFirst(sizes []Size) ([]Size, error) {
	for _, s := range sizes {
		if s.Buckets < 1 || s.Buckets > maxBuckets || s.Replicas < 1 {
			return nil, fmt.Errorf("cannot check %v: give from 1 to %d buckets, and at least one replica", s, maxBuckets)
		}
	}
	return slices.Compact(slices.SortedFunc(slices.Values(sizes), func(a, b Size) int {
		return cmp.Or(cmp.Compare(a.Buckets, b.Buckets), cmp.Compare(a.Replicas, b.Replicas))
	})), nil
}

// setName is the name of every StatefulSet under test, and of its service.
const setName = "controller"

// stockOwnership is what stock knative.dev/pkg does with one pod for each bucket.
func stockOwnership(namespace string, buckets int, keys []types.NamespacedName) ownership {
	set := rig.Workload{Namespace: namespace, Name: setName}.Ring(buckets, 80)
	// A pod has the name at its ordinal in string order, which above ten buckets is not its own.
	homes := set.BucketList()
	stock := make(ownership, len(keys))
	for i, key := range keys {
		stock[i] = owned{key.String(), []int{slices.Index(homes, set.Owner(key.String()))}}
	}
	return stock
}

// judgeFleet applies the requirements that need only one moment of a StatefulSet.
// The ownership is that of the keys, in their order.
func judgeFleet(name, namespace string, size Size, keys []types.NamespacedName, o ownership) []Result {
	results := []Result{
		{Coverage, name, o.unowned(keysOnPods)},
		{Exclusivity, name, o.shared(keysOnPods)},
		{Balance, name, o.overloaded(keysOnPods, size.fairShare())},
	}
	if size.Buckets == size.Replicas {
		stock := stockOwnership(namespace, size.Buckets, keys)
		results = append(results, Result{StockAgreement, name, o.differsFrom(stock, keysOnPods, "stock", "got")})
	}
	return results
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
