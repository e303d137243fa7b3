// Package simulation runs the real protocol machine in an invented cluster: an API
// server, a StatefulSet controller, stock and patched pods, an operator, and
// faults. A schedule is a function of its seed.
//
// It models the engine's guard by the contract of ordinal.Output, and takes every
// bucket that may be reconciled as being reconciled. It does not model JSON, or
// clocks that run at different rates.
package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// The timings of most pods. They are short so that a schedule has few idle steps.
const (
	retryPeriod   = 2 * time.Second
	renewDeadline = 5 * time.Second
	leaseDuration = 8 * time.Second
	absenceGrace  = 24 * time.Second
	// longLease is the lease duration of pods with other timings.
	longLease = 14 * time.Second
)

// Result is how a schedule went.
type Result struct {
	// Err is the first broken promise.
	Err error
	// Steps counts the steps of protocol machines, and Handoffs the buckets drained.
	Steps, Handoffs int
	// Happened counts the operations and faults, by name.
	Happened map[string]int
	// Excused has the reasons, all documented, for which two owners were let pass.
	Excused map[string]bool
}

// Run plays the schedule of a seed.
func Run(seed uint64) Result { return play(seed, nil) }

// Trace plays the schedule of a seed and tells what happened in it.
func Trace(seed uint64) string {
	var trace strings.Builder
	play(seed, &trace)
	return trace.String()
}

type world struct {
	random *rand.Rand
	now    time.Duration
	agenda agenda
	// scheduled counts the actions, to order those that fall due together.
	scheduled uint64
	trace     *strings.Builder
	result    Result
	finished  bool

	server server
	set    statefulSet
	// processes has those that are running.
	processes []*process
	started   int
	// lastWrite has, per ordinal, the send time of its last committed write.
	lastWrite map[int]time.Duration
	// lastChange is when any process last gained or lost a bucket.
	lastChange time.Duration
	// calm: faults have stopped.
	calm bool
}

func play(seed uint64, trace *strings.Builder) Result {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 1)), trace: trace, lastWrite: map[int]time.Duration{},
		result: Result{Happened: map[string]int{}, Excused: map[string]bool{}},
	}
	w.begin()
	for !w.finished {
		next := w.agenda[0]
		w.agenda.removeFirst()
		w.now = next.at
		next.do()
	}
	return w.result
}

func (w *world) after(delay time.Duration, do func()) {
	w.scheduled++
	w.agenda.add(action{w.now + delay, w.scheduled, do})
}

func (w *world) fail(problem string) {
	if !w.finished {
		w.log("FAILED: " + problem)
		w.result.Err, w.finished = fmt.Errorf("at %s: %s", w.now.Round(time.Millisecond), problem), true
	}
}

// note counts an operation or a fault.
func (w *world) note(name string) {
	w.result.Happened[name]++
	w.log("* " + name)
}

func (w *world) log(line string) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%8.3fs %s\n", w.now.Seconds(), line)
	}
}

func (w *world) chance(probability float64) bool { return w.random.Float64() < probability }

func (w *world) between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.random.Int64N(int64(high-low)))
}

// latency is the time that a message takes, one way.
func (w *world) latency() time.Duration { return w.between(time.Millisecond, 25*time.Millisecond) }

type action struct {
	at    time.Duration
	order uint64
	do    func()
}

// agenda is a heap of actions, the earliest first.
type agenda []action

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}

// Push and Pop complete heap.Interface. add and removeFirst go round them, which
// spares an allocation per action.
func (a *agenda) Push(x any) { *a = append(*a, x.(action)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (a *agenda) add(x action) {
	*a = append(*a, x)
	heap.Fix(a, len(*a)-1)
}

func (a *agenda) removeFirst() {
	last := len(*a) - 1
	a.Swap(0, last)
	if *a = (*a)[:last]; last > 0 {
		heap.Fix(a, 0)
	}
}
