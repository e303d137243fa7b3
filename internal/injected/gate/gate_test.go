package gate

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

var errSkipped = errors.New("skipped")

const (
	a, b unit = "a", "b"

	never time.Duration = math.MaxInt64
)

type unit string

// task is in the unit that its name starts with.
type task string

func (t task) In(u unit) bool { return strings.HasPrefix(string(t), string(u)) }

func (t task) String() string { return string(t) }

// recorder is a controller that notes its calls, and lets a test hold each one up.
type recorder struct {
	confined bool
	queued   int
	mu       sync.Mutex
	units    []unit
	calls    []string
	// hook, if set, runs inside every call, and its error is the call's.
	hook func(ctx context.Context, call string) error
}

func (r *recorder) note(ctx context.Context, call string) error {
	r.mu.Lock()
	r.calls = append(r.calls, call)
	hook := r.hook
	r.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(ctx, call)
}

func (r *recorder) Queued() int          { return r.queued }
func (r *recorder) Confined() bool       { return r.confined }
func (r *recorder) Units() []unit        { return r.units }
func (r *recorder) Name() string         { return "recorder" }
func (r *recorder) Promote(u unit) error { return r.note(context.Background(), "promote "+string(u)) }
func (r *recorder) Demote(u unit)        { _ = r.note(context.Background(), "demote "+string(u)) }

func (r *recorder) PromoteFailed(u unit, _ error, wait time.Duration) {
	_ = r.note(context.Background(), "retry "+string(u)+" in "+wait.String())
}

// holdUp makes the given calls wait until the returned function is called.
func (r *recorder) holdUp(calls ...string) (release func()) {
	released := make(chan struct{})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hook = func(ctx context.Context, call string) error {
		if slices.Contains(calls, call) {
			select {
			case <-released:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	}
	return sync.OnceFunc(func() { close(released) })
}

// want requires the calls since it was last called, once everything has come to rest.
func (r *recorder) want(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if diff := cmp.Diff(want, r.calls); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
	r.calls = nil
}

func open(units ...unit) machine.Grant[unit] {
	return machine.Grant[unit]{Active: units, AdmitUntil: never}
}

// fixture is a group with one gate.
type fixture struct {
	*Group[unit]
	gate *Gate[unit]
	r    *recorder
}

// Drained reports whether the unit has been demoted, and no task may be working on it.
func (g fixture) Drained(u unit) bool {
	tasks, promoted := g.Awaited(u)
	return !promoted && len(tasks) == 0
}

func startGate(t *testing.T, r *recorder) fixture {
	group := NewGroup[unit]()
	g := fixture{group, group.Add(r), r}
	t.Cleanup(func() { g.Remove(g.gate) })
	return g
}

func runInBackground(g fixture, name task) <-chan error {
	result := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithCancelCause(context.Background())
		ticket, ok := g.gate.Enter(name, cancel)
		if !ok {
			result <- errSkipped
			return
		}
		defer g.gate.Exit(ticket)
		result <- g.r.note(ctx, "run "+string(name))
	}()
	synctest.Wait()
	return result
}

// gateTest runs a test on a gate that has promoted a and b.
func gateTest(t *testing.T, test func(t *testing.T, g fixture, r *recorder)) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{}
		g := startGate(t, r)
		g.Grant(open(a, b))
		r.want(t, "promote a", "promote b")
		test(t, g, r)
	})
}

func TestFirstTaskWaitsForTheFirstPromote(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{}
		g := startGate(t, r)
		runInBackground(g, "k")
		r.want(t)
		g.Grant(open(a))
		r.want(t, "promote a", "run k")
	})
}

func TestPodWithNoUnitStillObserves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{}
		g := startGate(t, r)
		g.Grant(open())
		runInBackground(g, "k")
		r.want(t, "run k")
	})
}

func TestDrainWaitsForEarlierTasksOnly(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		releaseEarly := r.holdUp("run early")
		runInBackground(g, "early")
		g.Grant(open(a))
		r.want(t, "run early", "demote b")

		defer r.holdUp("run late")()
		runInBackground(g, "late")
		if g.Drained(b) {
			t.Fatal("drained while an earlier task runs")
		}
		releaseEarly()
		if r.want(t, "run late"); !g.Drained(b) {
			t.Fatal("the drain waits for a task that began after the Demote")
		}
	})
}

func TestTaskWaitsForADueDemote(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		release := r.holdUp("demote b")
		g.Grant(open(a))
		runInBackground(g, "k")
		if r.want(t, "demote b"); g.Drained(b) {
			t.Error("drained before Demote returned")
		}
		release()
		r.want(t, "run k")
	})
}

func TestNothingStartsPastTheDeadline(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		g.Grant(machine.Grant[unit]{Active: []unit{a, b}, AdmitUntil: time.Second})
		time.Sleep(time.Second)
		runInBackground(g, "k")
		r.want(t)
		g.Grant(open(a))
		r.want(t, "demote b", "run k")
	})
}

func TestFailedPromoteIsRetriedAndStillDemoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{hook: func(_ context.Context, call string) error {
			if call == "promote a" {
				return errors.New("no list")
			}
			return nil
		}}
		g := startGate(t, r)
		g.Grant(open(a, b))
		r.want(t, "promote a", "retry a in 100ms", "promote b")
		time.Sleep(3 * firstPromoteRetry)
		r.want(t, "promote a", "retry a in 200ms", "promote a", "retry a in 400ms")
		g.Grant(open(b))
		time.Sleep(time.Minute)
		r.want(t, "demote a")
	})
}

func TestSlowPromoteKeepsTheOrder(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		g.Grant(open(a))
		r.want(t, "demote b")
		release := r.holdUp("promote b")
		g.Grant(open(a, b))
		runInBackground(g, "k")
		r.mu.Lock()
		slices.Sort(r.calls)
		r.mu.Unlock()
		r.want(t, "promote b", "run k")

		g.Grant(open(a))
		if r.want(t); g.Drained(b) {
			t.Error("drained during its Promote")
		}
		release()
		r.want(t, "demote b")
	})
}

func TestStopSkipsTheBacklog(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		g.Stop(g.gate)
		if err := <-runInBackground(g, "k"); !errors.Is(err, errSkipped) {
			t.Errorf("got %v, want the task skipped", err)
		}
		r.want(t, "demote a", "demote b")
	})
}
