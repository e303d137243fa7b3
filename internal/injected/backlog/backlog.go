// Package backlog keeps the keys of a gained bucket out of a controller's work queue until that has
// room, so new events wait for only a few of them.
package backlog

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

const (
	// roomPerWorker is how many keys the backlog keeps in the queue for each worker. The queue may count a key
	// that is being reconciled once in each of its two lanes, so with fewer a worker could idle beside a backlog.
	roomPerWorker = 2
	// share is how many reconciles may finish before the backlog adds a key to a queue that has no room.
	share = 4
	// remembered is how many of the latest keys with events the backlog knows, at least. It knows at most twice as many.
	remembered = 2048
)

// Queue is what a backlog needs to know of a work queue, whose items are of type I.
type Queue[I any] struct {
	Add     func(I)
	Len     func() int
	Workers int
}

// Backlog holds items under their keys, which are what a worker gets from the queue. No method waits for a worker.
type Backlog[K comparable, I any] struct {
	queue Queue[I]

	mu      sync.Mutex
	waiting map[K]waitingItem[I]
	// urgent has the waiting keys that had an event lately, the latest last. ordinary has the others,
	// the first first. Both may still list keys that have left waiting.
	urgent   []event[K]
	ordinary []K
	// due has the keys that are about to be reconciled: those that the backlog has put into
	// the queue, and those that a worker has taken and not yet begun.
	due    map[K]bool
	events recentEvents[K]
	// finished counts the reconciles since the backlog last fed a key.
	finished int
	// started means that a reconcile has begun. listed counts the keys that were queued then, and still are.
	started bool
	listed  int
}

type waitingItem[I any] struct {
	item I
	// bucket names the bucket whose Drop drops the item. It is empty if none does.
	bucket string
}

// New returns an empty backlog.
func New[K comparable, I any](queue Queue[I]) *Backlog[K, I] {
	return &Backlog[K, I]{queue: queue, waiting: map[K]waitingItem[I]{}, due: map[K]bool{}}
}

// Add has an item of the named bucket queued in its turn. It may be called at any time.
func (b *Backlog[K, I]) Add(bucket string, key K, item I) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A second reconcile would follow so soon that the informer might not yet have what the first one wrote.
	if b.due[key] {
		return
	}
	if earlier, found := b.waiting[key]; found {
		if earlier.bucket != bucket {
			b.waiting[key] = waitingItem[I]{item: item}
		}
		return
	}
	b.waiting[key] = waitingItem[I]{item, bucket}
	// This pod has skipped the key's event, and the last owner may have missed it, so the object may be unfinished and timing out.
	if number, found := b.events.latest(key); found {
		i, _ := slices.BinarySearchFunc(b.urgent, number, func(e event[K], number uint64) int { return cmp.Compare(e.number, number) })
		b.urgent = slices.Insert(b.urgent, i, event[K]{key, number})
	} else {
		b.ordinary = append(b.ordinary, key)
	}
	b.fill()
}

// Drop forgets a bucket's keys, which its next owner queues for itself.
func (b *Backlog[K, I]) Drop(bucket string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.waiting, func(_ K, w waitingItem[I]) bool { return w.bucket == bucket })
	b.urgent = slices.DeleteFunc(b.urgent, func(e event[K]) bool { return !b.isWaiting(e.key) })
	b.ordinary = slices.DeleteFunc(b.ordinary, func(key K) bool { return !b.isWaiting(key) })
	b.shrink()
}

// Take says that a worker has taken a key from the queue, and reports whether to reconcile it now.
//
// A controller starts with every object in its queue, because its informers have listed them. If those keys
// are in the backlog too they stay there, or new events would wait for them all.
func (b *Backlog[K, I]) Take(key K) (now bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.fill()
	if b.listed > 0 {
		b.listed--
		if w, found := b.waiting[key]; found {
			// A reconciler that observes other pods' objects has yet to see this one, so it must not be dropped.
			b.waiting[key] = waitingItem[I]{item: w.item}
			return false
		}
	}
	if !b.due[key] {
		b.events.note(key)
	}
	b.markDue(key)
	return true
}

// Begin says that a key which was taken has passed the gate.
func (b *Backlog[K, I]) Begin(key K) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.due, key)
	if !b.started {
		b.started, b.listed = true, b.queue.Len()
	}
}

// Finish says that a reconcile has returned, and did not skip its key. Skips come too fast to earn the backlog a share.
func (b *Backlog[K, I]) Finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished++; b.finished >= share && b.listed == 0 {
		b.feed()
	}
}

// Len counts the keys in the backlog and in the queue.
func (b *Backlog[K, I]) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) + b.queue.Len()
}

// fill feeds the queue while it has room. mu is held.
func (b *Backlog[K, I]) fill() {
	for len(b.waiting) > 0 && b.queue.Len() < roomPerWorker*b.queue.Workers {
		b.feed()
	}
}

// feed moves the next key, if there is one, to the queue. mu is held.
func (b *Backlog[K, I]) feed() {
	b.finished = 0
	for len(b.waiting) > 0 {
		var next K
		if last := len(b.urgent) - 1; last >= 0 {
			next, b.urgent = b.urgent[last].key, b.urgent[:last]
		} else {
			next, b.ordinary = b.ordinary[0], b.ordinary[1:]
		}
		if w, found := b.waiting[next]; found {
			b.events.forget(next)
			b.markDue(next)
			b.queue.Add(w.item)
			return
		}
	}
}

// markDue takes a key that is about to be reconciled out of the backlog. mu is held.
func (b *Backlog[K, I]) markDue(key K) {
	b.due[key] = true
	delete(b.waiting, key)
	b.shrink()
}

// shrink gives back the memory of a backlog that has ended. mu is held.
func (b *Backlog[K, I]) shrink() {
	if len(b.waiting) == 0 && (b.urgent != nil || b.ordinary != nil) {
		b.waiting, b.urgent, b.ordinary = map[K]waitingItem[I]{}, nil, nil
	}
}

func (b *Backlog[K, I]) isWaiting(key K) bool {
	_, found := b.waiting[key]
	return found
}

// event is a key that reached a worker by some other way than the backlog. Later events have higher numbers.
type event[K comparable] struct {
	key    K
	number uint64
}

// recentEvents has the numbers of the latest events, by key.
type recentEvents[K comparable] struct {
	count        uint64
	newer, older map[K]uint64
}

func (r *recentEvents[K]) note(key K) {
	if r.newer == nil || len(r.newer) >= remembered {
		r.newer, r.older = map[K]uint64{}, r.newer
	}
	r.count++
	r.newer[key] = r.count
}

func (r *recentEvents[K]) latest(key K) (number uint64, found bool) {
	number = max(r.newer[key], r.older[key])
	return number, number > 0
}

func (r *recentEvents[K]) forget(key K) {
	delete(r.newer, key)
	delete(r.older, key)
}
