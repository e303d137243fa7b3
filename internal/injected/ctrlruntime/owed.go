package ctrlruntime

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// owedFor is how long a key is remembered, at least. It is longer than controller-runtime's longest back-off, of 1,000 s.
const owedFor = 20 * time.Minute

// debt is why a key may need a reconcile.
type debt struct {
	priority int
	// deleted means that an object's deletion queued the key. No replay of the sources would bring it back.
	deleted bool
	// number is higher for a later debt, and 0 for none.
	number  uint64
	notedAt time.Time
}

// owed has the keys of a bucket that a pod has skipped, or that a deletion has queued, and that it has not reconciled since.
type owed struct {
	debts   map[types.NamespacedName]debt
	count   uint64
	sweptAt time.Time
	// forgot means that a key has been dropped for its age.
	forgot bool
}

// note adds to a key's debt.
func (o *owed) note(key types.NamespacedName, d debt) {
	if d.notedAt = time.Now(); d.notedAt.Sub(o.sweptAt) > owedFor {
		old := o.debts
		// A new map gives back the memory of a burst.
		o.debts, o.sweptAt = map[types.NamespacedName]debt{}, d.notedAt
		for key, earlier := range old {
			if d.notedAt.Sub(earlier.notedAt) < owedFor {
				o.debts[key] = earlier
			}
		}
		o.forgot = o.forgot || len(o.debts) < len(old)
	}
	if earlier, found := o.debts[key]; found {
		d.priority, d.deleted = max(d.priority, earlier.priority), d.deleted || earlier.deleted
	}
	o.count++
	d.number = o.count
	o.debts[key] = d
}

// settle drops the debt that a reconcile began with, unless it has grown since.
func (o *owed) settle(key types.NamespacedName, paid debt) {
	if o.debts[key].number == paid.number {
		delete(o.debts, key)
	}
}

func (o *owed) latestFirst() []types.NamespacedName {
	return slices.SortedFunc(maps.Keys(o.debts), func(a, b types.NamespacedName) int { return cmp.Compare(o.debts[b].number, o.debts[a].number) })
}
