package backlog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"
)

// oneWorker is a backlog with a queue that has each key once, and a worker that the test drives.
type oneWorker struct {
	*Backlog[string, string]
	queued []string
}

// newWorker returns one that has not reconciled anything.
func newWorker() *oneWorker {
	w := &oneWorker{}
	w.Backlog = New[string](Queue[string]{func(key string) { w.enqueue(key) }, func() int { return len(w.queued) }, 1})
	return w
}

func runningWorker() *oneWorker {
	w := newWorker()
	w.enqueue("first")
	w.work(1)
	return w
}

func (w *oneWorker) enqueue(keys ...string) {
	for _, key := range keys {
		if !slices.Contains(w.queued, key) {
			w.queued = append(w.queued, key)
		}
	}
}

func (w *oneWorker) promote(bucket string, keys ...string) {
	for _, key := range keys {
		w.Add(bucket, key, key)
	}
}

// pop takes a key as far as the gate, unless the backlog puts it off.
func (w *oneWorker) pop() (key string, now bool) {
	key, w.queued = w.queued[0], w.queued[1:]
	return key, w.Take(key)
}

// work returns the next keys that are reconciled, up to a limit.
func (w *oneWorker) work(limit int) (done []string) {
	for len(w.queued) > 0 && len(done) < limit {
		if key, now := w.pop(); now {
			w.Begin(key)
			w.Finish()
			done = append(done, key)
		}
	}
	return done
}

func (w *oneWorker) wantRest(t *testing.T, keys string) {
	t.Helper()
	if diff := cmp.Diff(strings.Fields(keys), w.work(1000)); diff != "" || w.Len() != 0 {
		t.Errorf("%d keys are left; the order (-want +got):\n%s", w.Len(), diff)
	}
}

func numbered(prefix string, count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = fmt.Sprint(prefix, i)
	}
	return keys
}

const bucketA, bucketB = "a", "b"

func TestNewEventGoesBeforeTheBacklog(t *testing.T) {
	w := runningWorker()
	w.promote(bucketA, numbered("a", 6)...)
	if w.enqueue("new"); w.Len() != 7 {
		t.Errorf("%d keys are waiting, want 7", w.Len())
	}
	w.wantRest(t, "a0 a1 new a2 a3 a4 a5")
}

func TestEventOfAWaitingKeyIsItsOnlyReconcile(t *testing.T) {
	w := runningWorker()
	w.promote(bucketA, numbered("a", 7)...)
	w.enqueue("a6")
	w.wantRest(t, "a0 a1 a6 a2 a3 a4 a5")
}

func TestSkippedKeysGoFirstAndTheLatestFirstOfAll(t *testing.T) {
	w := runningWorker()
	w.enqueue("a4", "b0", "a6", "a5")
	w.work(4)
	w.promote(bucketA, numbered("a", 8)...)
	w.wantRest(t, "a0 a1 a5 a6 a4 a2 a3 a7")

	// Otherwise a bucket that came and went would always begin with the same keys.
	w.promote(bucketA, numbered("a", 8)...)
	w.wantRest(t, "a0 a1 a2 a3 a4 a5 a6 a7")
}

func TestOnlyTheLatestEventsAreRemembered(t *testing.T) {
	var events recentEvents[string]
	keys := numbered("a", 5*remembered+7)
	for _, key := range keys {
		events.note(key)
	}
	known := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { _, found := events.latest(key); return !found })
	if len(known) < remembered || len(known) > 2*remembered || !slices.Equal(known, keys[len(keys)-len(known):]) {
		t.Errorf("%d keys are known, from %s to %s", len(known), known[0], known[len(known)-1])
	}
}

func TestBusyQueueDoesNotStarveTheBacklog(t *testing.T) {
	const busy, waiting = 50, 100
	w := runningWorker()
	w.enqueue(numbered("busy", busy)...)
	w.promote(bucketA, numbered("a", waiting)...)
	var fromBacklog int
	for range share*waiting + 2*busy {
		if key := w.work(1)[0]; strings.HasPrefix(key, "busy") {
			w.enqueue(key)
		} else {
			fromBacklog++
		}
		if len(w.queued) > 2*busy {
			t.Fatalf("the backlog has swollen the queue to %d keys", len(w.queued))
		}
	}
	if fromBacklog != waiting {
		t.Errorf("%d of the backlog's %d keys were reconciled", fromBacklog, waiting)
	}
}

func TestDemoteDropsOnlyThatBucketsKeys(t *testing.T) {
	w := runningWorker()
	w.promote(bucketA, numbered("a", 6)...)
	w.promote(bucketB, numbered("b", 2)...)
	w.promote("every key", "a4")
	w.Drop(bucketA)
	w.wantRest(t, "a0 a1 a4 b0 b1")
}

func TestKeyAtTheGateIsNotQueuedAgain(t *testing.T) {
	w := runningWorker()
	w.enqueue("a1")
	key, _ := w.pop()
	w.promote(bucketA, numbered("a", 3)...)
	w.Begin(key)
	w.wantRest(t, "a0 a2")

	// Once it has begun, it may have found that this pod was not the leader.
	w.promote(bucketA, key)
	w.wantRest(t, key)
}

func TestListedKeysWaitInTheBacklog(t *testing.T) {
	start := func() *oneWorker {
		w := newWorker()
		w.enqueue(append(numbered("a", 6), "b0")...)
		w.promote(bucketA, numbered("a", 6)...)
		w.work(1)
		w.enqueue("new")
		return w
	}
	start().wantRest(t, "b0 new a1 a2 a3 a4 a5")

	// An observer must still see each of them.
	w := start()
	w.work(1)
	w.Drop(bucketA)
	w.wantRest(t, "new a1 a2 a3 a4 a5")
}

func TestNoKeyIsLostAndNoWorkerIdles(t *testing.T) {
	keys := slices.Concat(numbered("a", 20), numbered("b", 20))
	for seed := range uint64(300) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorker()
		// promoted and changed have the keys that are owed a reconcile, for each reason.
		promoted, changed := sets.New[string](), sets.New[string]()
		var atGate []string
		for step := 0; step < 200 || len(w.queued)+len(atGate) > 0; step++ {
			bucket, some := []string{bucketA, bucketB}[random.IntN(2)], keys[random.IntN(len(keys)):]
			outside := func(key string) bool { return !strings.HasPrefix(key, bucket) }
			switch action := random.IntN(20); {
			case step < 200 && (action == 0 || step == 0):
				w.enqueue(some...)
				changed.Insert(some...)
			case step < 200 && action == 1:
				some = slices.DeleteFunc(slices.Clone(some), outside)
				w.promote(bucket, some...)
				promoted.Insert(some...)
			case step < 200 && action == 2:
				w.Drop(bucket)
				promoted.Delete(slices.DeleteFunc(slices.Clone(keys), outside)...)
			case len(atGate) > 0:
				w.Begin(atGate[0])
				w.Finish()
				promoted.Delete(atGate[0])
				changed.Delete(atGate[0])
				atGate = nil
			case len(w.queued) > 0:
				if key, now := w.pop(); now {
					atGate = []string{key}
				}
			}
			if len(w.queued) == 0 && w.Len() > 0 {
				t.Fatalf("seed %d: the queue is empty, and the backlog is not", seed)
			}
		}
		if lost := promoted.Union(changed); len(lost) > 0 || len(w.due) > 0 {
			t.Fatalf("seed %d: %q were lost, and %v are still due", seed, sets.List(lost), w.due)
		}
	}
}
