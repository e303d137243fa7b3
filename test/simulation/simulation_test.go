package simulation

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
)

var (
	schedules = flag.Uint64("schedules", 10_000, "how many schedules to play; a twentieth of that with -short")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first schedule")
)

// traceTail is how many lines of a failed schedule are printed, unless it is the only one.
const traceTail = 120

func TestSchedules(t *testing.T) {
	// The live heap is tiny, so by default the collector would hardly ever stop.
	defer debug.SetGCPercent(debug.SetGCPercent(2000))
	count := *schedules
	if testing.Short() {
		count = max(1, count/20)
	}

	var (
		next              atomic.Uint64
		mu                sync.Mutex
		steps, handoffs   int
		happened, excused = map[string]int{}, map[string]int{}
		failed            []uint64
		players           sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for n := next.Add(1); n <= count; n = next.Add(1) {
				seed := *firstSeed + n - 1
				result := Run(seed)
				mu.Lock()
				steps, handoffs = steps+result.Steps, handoffs+result.Handoffs
				for name, times := range result.Happened {
					happened[name] += times
				}
				for reason := range result.Excused {
					excused[reason]++
				}
				if result.Err != nil {
					failed = append(failed, seed)
					next.Store(count)
				}
				mu.Unlock()
			}
		})
	}
	players.Wait()

	if len(failed) > 0 {
		seed := slices.Min(failed)
		trace := strings.Split(Trace(seed), "\n")
		if count > 1 {
			trace = trace[max(0, len(trace)-traceTail):]
		}
		t.Fatalf("seed %d %v\n%s\nFor the whole trace: go test ./test/simulation -run TestSchedules -schedules 1 -seed %d",
			seed, Run(seed).Err, strings.Join(trace, "\n"), seed)
	}
	t.Logf("%d schedules, %d steps, %d handoffs\noperations and faults:\n%sschedules that reached a limit of the promise:\n%s",
		count, steps, handoffs, tabulate(happened), tabulate(excused))
}

func TestScheduleIsAFunctionOfItsSeed(t *testing.T) {
	for seed := range uint64(20) {
		if first, second := Trace(seed), Trace(seed); first != second {
			t.Fatalf("seed %d gave two traces:\n%s\nand\n%s", seed, first, second)
		}
	}
	if Trace(1) == Trace(2) {
		t.Fatal("seeds 1 and 2 gave the same trace")
	}
}

func tabulate(counts map[string]int) string {
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "%10d  %s\n", counts[name], name)
	}
	return table.String()
}
