package knative

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/reconciler"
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

// workQueue is what a backlog needs to know of a controller.Impl.
type workQueue struct {
	add     func(types.NamespacedName)
	length  func() int
	workers int
}

// backlog holds the keys that Promote enqueues, and feeds them to the work queue as that has room, so new
// events wait for only a few of them. Knative's slow lane would not do, since it empties at once into the
// queue that the workers read.
//
// Its maps are indexed by the form that a key has in Reconcile. No method waits for a worker.
type backlog struct {
	queue workQueue

	mu      sync.Mutex
	waiting map[string]waitingKey
	// urgent has the waiting keys that had an event lately, the latest last. ordinary has the others,
	// the first first. Both may still list keys that have left waiting.
	urgent   []event
	ordinary []string
	// due has the keys that are about to be reconciled: those that the backlog has put into
	// the queue, and those that a worker has taken and not yet begun.
	due    map[string]bool
	events recentEvents
	// finished counts the reconciles since the backlog last fed a key.
	finished int
	// started means that a reconcile has begun. listed counts the keys that were queued then, and still are.
	started bool
	listed  int
}

type waitingKey struct {
	key types.NamespacedName
	// bucket names the bucket whose Demote drops the key. It is empty if none does.
	bucket string
}

func newBacklog(queue workQueue) *backlog {
	return &backlog{queue: queue, waiting: map[string]waitingKey{}, due: map[string]bool{}}
}

// add is the function that Promote is given. A reconciler may keep it, and call it at any time.
func (b *backlog) add(bucket reconciler.Bucket, key types.NamespacedName) {
	if !bucket.Has(key) {
		return
	}
	queued := strings.TrimPrefix(key.String(), "/")
	b.mu.Lock()
	defer b.mu.Unlock()
	// A second reconcile would follow so soon that the informer might not yet have what the first one wrote.
	if b.due[queued] {
		return
	}
	if earlier, found := b.waiting[queued]; found {
		if earlier.bucket != bucket.Name() {
			b.waiting[queued] = waitingKey{key: key}
		}
		return
	}
	b.waiting[queued] = waitingKey{key, bucket.Name()}
	// This pod has skipped the key's event, and the last owner may have missed it, so the object may be unfinished and timing out.
	if number, found := b.events.latest(queued); found {
		i, _ := slices.BinarySearchFunc(b.urgent, number, func(e event, number uint64) int { return cmp.Compare(e.number, number) })
		b.urgent = slices.Insert(b.urgent, i, event{queued, number})
	} else {
		b.ordinary = append(b.ordinary, queued)
	}
	b.fill()
}

// drop forgets a bucket's keys, which its next owner queues for itself.
func (b *backlog) drop(bucket reconciler.Bucket) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.waiting, func(_ string, w waitingKey) bool { return w.bucket == bucket.Name() })
	b.urgent = slices.DeleteFunc(b.urgent, func(e event) bool { return !b.isWaiting(e.key) })
	b.ordinary = slices.DeleteFunc(b.ordinary, func(key string) bool { return !b.isWaiting(key) })
	b.shrink()
}

// take says that a worker has taken a key from the queue, and reports whether to reconcile it now.
//
// A controller starts with every object in its queue, because its informers have listed them. If those keys
// are in the backlog too they stay there, or new events would wait for them all.
func (b *backlog) take(key string) (now bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.fill()
	if b.listed > 0 {
		b.listed--
		if w, found := b.waiting[key]; found {
			// A reconciler that observes other pods' objects has yet to see this one, so a Demote must not drop it.
			b.waiting[key] = waitingKey{key: w.key}
			return false
		}
	}
	if !b.due[key] {
		b.events.note(key)
	}
	b.markDue(key)
	return true
}

// begin says that a key which was taken has passed the gate.
func (b *backlog) begin(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.due, key)
	if !b.started {
		b.started, b.listed = true, b.queue.length()
	}
}

// finish says that a reconcile has returned, and did not skip its key. Skips come too fast to earn the backlog a share.
func (b *backlog) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished++; b.finished >= share && b.listed == 0 {
		b.feed()
	}
}

// length counts the keys in the backlog and in the queue.
func (b *backlog) length() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) + b.queue.length()
}

// fill feeds the queue while it has room. mu is held.
func (b *backlog) fill() {
	for len(b.waiting) > 0 && b.queue.length() < roomPerWorker*b.queue.workers {
		b.feed()
	}
}

// feed moves the next key, if there is one, to the queue. mu is held.
func (b *backlog) feed() {
	b.finished = 0
	for len(b.waiting) > 0 {
		var next string
		if last := len(b.urgent) - 1; last >= 0 {
			next, b.urgent = b.urgent[last].key, b.urgent[:last]
		} else {
			next, b.ordinary = b.ordinary[0], b.ordinary[1:]
		}
		if w, found := b.waiting[next]; found {
			b.events.forget(next)
			b.markDue(next)
			b.queue.add(w.key)
			return
		}
	}
}

// markDue takes a key that is about to be reconciled out of the backlog. mu is held.
func (b *backlog) markDue(key string) {
	b.due[key] = true
	delete(b.waiting, key)
	b.shrink()
}

// shrink gives back the memory of a backlog that has ended. mu is held.
func (b *backlog) shrink() {
	if len(b.waiting) == 0 && (b.urgent != nil || b.ordinary != nil) {
		b.waiting, b.urgent, b.ordinary = map[string]waitingKey{}, nil, nil
	}
}

func (b *backlog) isWaiting(key string) bool {
	_, found := b.waiting[key]
	return found
}

// event is a key that reached a worker by some other way than the backlog. Later events have higher numbers.
type event struct {
	key    string
	number uint64
}

// recentEvents has the numbers of the latest events, by key.
type recentEvents struct {
	count        uint64
	newer, older map[string]uint64
}

func (r *recentEvents) note(key string) {
	if r.newer == nil || len(r.newer) >= remembered {
		r.newer, r.older = map[string]uint64{}, r.newer
	}
	r.count++
	r.newer[key] = r.count
}

func (r *recentEvents) latest(key string) (number uint64, found bool) {
	number = max(r.newer[key], r.older[key])
	return number, number > 0
}

func (r *recentEvents) forget(key string) {
	delete(r.newer, key)
	delete(r.older, key)
}
