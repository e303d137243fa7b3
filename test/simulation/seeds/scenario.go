package seeds

import (
	"maps"
	"slices"
	"testing"

	"github.com/everyshard/everyshard/test/simulation/world"
)

// Scenario plays a story in which nothing goes wrong by chance. Only latencies and
// jitter are left to the seed, and it must reach exactly the given limits with each of many.
func Scenario(t *testing.T, play Play, limits ...world.Limit) {
	t.Helper()
	calmly := play.calmly()
	slices.Sort(limits)
	for seed := range uint64(10) {
		result := calmly.result(seed)
		if reached := slices.Sorted(maps.Keys(result.Reached)); result.Err != nil || !slices.Equal(reached, limits) {
			t.Fatalf("seed %d: error %v and limits %q, want no error and %q\n%s", seed, result.Err, reached, limits, calmly.trace(seed))
		}
	}
}

// Promises plays scenarios that may reach no limit. story sets the stage for each.
func Promises[Cluster any](t *testing.T, story func(func(Cluster)) Play, promises map[string]func(Cluster)) {
	for _, name := range slices.Sorted(maps.Keys(promises)) {
		t.Run(name, func(t *testing.T) { Scenario(t, story(promises[name])) })
	}
}

func (play Play) calmly() Play {
	return func(w *world.World) {
		w.Calm = true
		play(w)
	}
}
