// Package seeds has the tests that the simulations share: random schedules, named
// scenarios, and the removal of safety rules. They go by what the pods were sent and
// what they did, never by their own account, and require:
//
//   - Safety: no key has two owners, unless the schedule's history shows one of its simulation's limits.
//   - Liveness: no key waits longer than its mode promises, with the same exception.
//   - Rest: once faults stop, every unit has exactly one owner, and handoffs end.
//   - Ceilings: only so many schedules reach each limit.
//   - Scenarios: each limit has one, in limits_test.go. Those of promises_test.go reach none.
//   - Mutations: with any one rule taken out of the source, a schedule fails.
//
// To print the trace of a failure:
//
//	go test ./test/simulation/statefulset -run TestSchedules -schedules 1 -seed 42
package seeds

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

var (
	schedules = flag.Uint64("schedules", 10_000, "how many schedules to play; a fiftieth of that with -short")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first schedule")
	failures  = flag.Int("failures", 1, "how many failed schedules end the run")
)

// traceTail is how many lines of a failed schedule are printed, unless it is the only one.
const traceTail = 80

// Play acts out a schedule in an empty world.
type Play func(*world.World)

func (play Play) result(seed uint64) world.Result { return world.New(seed, nil).Play(play) }

func (play Play) trace(seed uint64) string {
	var trace strings.Builder
	world.New(seed, &trace).Play(play)
	return trace.String()
}

// drifting gives every fifth schedule clocks whose rates differ by up to a fifth. The docs allow
// up to the ratio of the lease duration to the renew deadline, which here is 1.29 or more.
// Every seventh has wall clocks that differ, by a few seconds or by minutes.
func (play Play) drifting(seed uint64) Play {
	return func(w *world.World) {
		if seed%5 == 0 {
			w.Drift = 0.2
		}
		if seed%7 == 0 {
			w.Skew = [...]time.Duration{3 * time.Second, 10 * time.Minute}[seed%2]
		}
		play(w)
	}
}

// Ceilings has, for each limit, how many schedules in 10,000 may reach it.
type Ceilings map[world.Limit]int

// Schedules plays as many seeds as the flags say. None may break a promise, and no
// limit may be reached more often than its ceiling allows.
func Schedules(t *testing.T, play Play, ceilings Ceilings) {
	// The live heap is tiny, so by default the collector would hardly ever stop.
	defer debug.SetGCPercent(debug.SetGCPercent(2000))
	count := *schedules
	if testing.Short() {
		count = max(1, count/50)
	}

	var (
		next              atomic.Uint64
		mu                sync.Mutex
		steps, handoffs   int
		happened, reached = map[string]int{}, map[world.Limit]int{}
		failed            []uint64
		players           sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for n := next.Add(1); n <= count; n = next.Add(1) {
				seed := *firstSeed + n - 1
				result := play.drifting(seed).result(seed)
				mu.Lock()
				steps, handoffs = steps+result.Steps, handoffs+result.Handoffs
				for name, times := range result.Happened {
					happened[name] += times
				}
				for limit := range result.Reached {
					reached[limit]++
				}
				if result.Err != nil {
					t.Errorf("seed %d %v", seed, result.Err)
					if failed = append(failed, seed); len(failed) >= *failures {
						next.Store(count)
					}
				}
				mu.Unlock()
			}
		})
	}
	players.Wait()

	if playedAll := len(failed) < *failures; playedAll {
		t.Logf("%d schedules, %d steps, %d handoffs\noperations and faults:\n%sschedules that reached a limit:\n%s",
			count, steps, handoffs, tabulate(happened), tabulate(reached))
		for limit, times := range reached {
			if ceiling := ceilings[limit] * int(max(count, 10_000)) / 10_000; times > ceiling {
				t.Errorf("too many excuses: %d schedules reached %q, and %d may", times, limit, ceiling)
			}
		}
	}
	if len(failed) > 0 {
		seed := slices.Min(failed)
		trace := strings.Split(play.drifting(seed).trace(seed), "\n")
		if count > 1 {
			trace = trace[max(0, len(trace)-traceTail):]
		}
		t.Fatalf("seed %d:\n%s\nFor the whole trace, add: -schedules 1 -seed %[1]d", seed, strings.Join(trace, "\n"))
	}
}

// Repeatable checks that a schedule is a function of its seed.
func Repeatable(t *testing.T, play Play) {
	for seed := range uint64(20) {
		if first, second := play.drifting(seed).trace(seed), play.drifting(seed).trace(seed); first != second {
			t.Fatalf("seed %d gave two traces:\n%s\nand\n%s", seed, first, second)
		}
	}
	if play.trace(1) == play.trace(2) {
		t.Fatal("seeds 1 and 2 gave the same trace")
	}
}

func tabulate[Name ~string](counts map[Name]int) string {
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "%10d  %s\n", counts[name], name)
	}
	return table.String()
}
