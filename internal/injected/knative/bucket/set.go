// Package bucket maps keys to buckets.
//
// The mapping of keys is that of knative.dev/pkg/hash, bit for bit, so that
// unpatched and patched pods agree on it. It is not a good general-purpose hash and
// cannot be improved: any change would give a key two owners in a mixed fleet.
package bucket

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Max is the largest number of buckets in a Set. The ring has 2,048 points, and
// the search for a free one slows as it fills.
const Max = 1024

// Set is a fixed set of bucket names. It is safe for concurrent use, and its
// lookups neither allocate nor lock.
type Set struct {
	names   []string // sorted, without duplicates
	buckets []Bucket // in the order of names
	ring    ring
}

// NewSet returns the set of the given names, which may come in any order and
// may repeat. It refuses an empty set and one of more than Max names.
func NewSet(names []string) (*Set, error) {
	names = slices.Clone(names)
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) == 0 || len(names) > Max {
		return nil, fmt.Errorf("cannot use %d buckets: set buckets to a number from 1 to %d", len(names), Max)
	}
	s := &Set{names: names, buckets: make([]Bucket, len(names)), ring: newRing(names)}
	for i := range s.buckets {
		s.buckets[i] = Bucket{set: s, index: i}
	}
	return s, nil
}

// Len returns the number of buckets.
func (s *Set) Len() int { return len(s.names) }

// Names returns a copy of the names, in string order. A bucket's index is its
// position here.
func (s *Set) Names() []string { return slices.Clone(s.names) }

// Owner returns the index of the bucket that has key.
func (s *Set) Owner(key string) int { return s.ring.owner(&keyParts{key}) }

// OwnerOf is Owner(key.String()). A cluster-scoped key hashes as "/name".
func (s *Set) OwnerOf(key types.NamespacedName) int {
	return s.ring.owner(&keyParts{key.Namespace, string(types.Separator), key.Name})
}

// Bucket returns the bucket at index i, the same pointer every time.
func (s *Set) Bucket(i int) *Bucket { return &s.buckets[i] }

// Buckets returns every bucket, in order.
func (s *Set) Buckets() []*Bucket {
	all := make([]*Bucket, len(s.buckets))
	for i := range all {
		all[i] = &s.buckets[i]
	}
	return all
}

// Bucket is one bucket of a Set. It implements Knative's reconciler.Bucket.
type Bucket struct {
	set   *Set
	index int
}

// Name returns the bucket's name.
func (b *Bucket) Name() string { return b.set.names[b.index] }

// Has reports whether key belongs to this bucket.
func (b *Bucket) Has(key types.NamespacedName) bool { return b.set.OwnerOf(key) == b.index }
