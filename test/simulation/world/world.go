// Package world is what the simulations share: a scheduler, processes with a gate
// and a connection to the API server, their faults, and the check that no key has
// two owners. A schedule is a function of its seed.
//
// It runs the real drains over a model of the gate, and takes every unit that may be worked on as
// being worked on.
package world

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/everyshard/everyshard/internal/injected/drain"
)

// Result is how a schedule went.
type Result struct {
	// Err is the first broken promise.
	Err error
	// Steps counts the steps of state machines, and Handoffs the units drained.
	Steps, Handoffs int
	// Happened counts the operations and faults, by name.
	Happened map[string]int
	// Reached has the limits that a broken promise was put down to.
	Reached map[Limit]bool
}

// World is one schedule.
type World struct {
	*rand.Rand
	Result
	Now time.Duration
	// Calm means that nothing goes wrong unless a scenario makes it.
	Calm bool
	// Drift is how much faster than the world's clock a process's may run, as a fraction.
	Drift float64
	// Skew is how far from the world's a process's wall clock may be.
	Skew time.Duration
	// Server is the state of the API server that is the same for every process.
	Server Server
	// LastChange is when any process last gained or lost a unit.
	LastChange time.Duration

	// Excuse returns the limit that lets two holds overlap at this moment, or "". It is
	// asked both ways round, and again at every moment for as long as they do.
	Excuse func(a, b *Hold) Limit
	// Check runs after the actions of every moment.
	Check func()

	agenda    agenda
	trace     *strings.Builder
	processes []*Process
	overlaps  []overlap
	// tasks counts the long tasks that there have been.
	tasks drain.Ticket
	slow  []slowKey
}

// New returns an empty world, which tells what happens in it unless trace is nil.
func New(seed uint64, trace *strings.Builder) *World {
	return &World{
		Rand: rand.New(rand.NewPCG(seed, 1)), trace: trace,
		Result: Result{Happened: map[string]int{}, Reached: map[Limit]bool{}},
	}
}

// After schedules an action.
func (w *World) After(delay time.Duration, do func()) { w.agenda.add(w.Now+delay, do) }

// Play acts out a schedule, up to its end or to the first broken promise.
func (w *World) Play(schedule func(*World)) Result {
	// On a goroutine of its own, so that Fail can end it from anywhere.
	var playing sync.WaitGroup
	playing.Go(func() { schedule(w) })
	playing.Wait()
	return w.Result
}

// Run lets time pass.
func (w *World) Run(length time.Duration) {
	end := w.Now + length
	for len(w.agenda.heap) > 0 && w.agenda.heap[0].at <= end {
		next := w.agenda.take()
		w.Now = next.at
		next.do()
		// A state that lasts no time is not judged: a drain is refused in two actions, where the real loop needs microseconds.
		if len(w.agenda.heap) == 0 || w.agenda.heap[0].at > w.Now {
			w.checkOverlaps()
			w.Check()
		}
	}
	w.Now = end
}

// Await lets time pass until a condition holds, and reports whether it did so in time.
func (w *World) Await(patience time.Duration, condition func() bool) bool {
	for end := w.Now + patience; !condition(); w.Run(250 * time.Millisecond) {
		if w.Now >= end {
			return false
		}
	}
	return true
}

// Fail ends the schedule with a broken promise.
func (w *World) Fail(problem string) {
	w.Log("FAILED: " + problem)
	w.Err = fmt.Errorf("at %s: %s", w.Now.Round(time.Millisecond), problem)
	runtime.Goexit()
}

// Reach counts a limit.
func (w *World) Reach(limit Limit) {
	if !w.Reached[limit] && limit != Unpatched {
		w.Reached[limit] = true
		w.Log("not promised: " + string(limit))
	}
}

// Note counts an operation or a fault.
func (w *World) Note(name string) {
	w.Happened[name]++
	w.Log("* " + name)
}

// Tracing reports whether it is worth putting a line together for [World.Log].
func (w *World) Tracing() bool { return w.trace != nil }

// Log adds a line to the trace.
func (w *World) Log(line string) {
	if w.Tracing() {
		fmt.Fprintf(w.trace, "%8.3fs %s\n", w.Now.Seconds(), line)
	}
}

// Chance is true with the given probability.
func (w *World) Chance(probability float64) bool { return w.Float64() < probability }

// Mishap is [World.Chance] until the calm, and false from then on.
func (w *World) Mishap(probability float64) bool { return !w.Calm && w.Chance(probability) }

// Between picks a duration from low up to high.
func (w *World) Between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.Int64N(int64(high-low)))
}

// Soonest is the least time that can pass while a process's clock shows the given length.
func (w *World) Soonest(length time.Duration) time.Duration {
	return time.Duration(float64(length) / (1 + w.Drift))
}

// Latency picks the time that a message takes, one way.
func (w *World) Latency() time.Duration { return w.Between(time.Millisecond, 25*time.Millisecond) }
