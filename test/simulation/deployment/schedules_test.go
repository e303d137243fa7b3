package deployment

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// The faults are far harsher than any cluster's, so these say nothing of how often a limit
// is met. They keep a change from hiding behind one.
var ceilings = seeds.Ceilings{
	world.OutlivedClaim: 150, stockOverstays: 45, stockOtherCount: 110, leaseTampered: 50,
	patchedAllDead: 215, tamperedUnheld: 20, countChanges: 10, verySlowWrites: 10, blinded: 30, quotaUsedUp: 10,
}

func play(w *world.World) { newCluster(w).play() }

func TestSchedules(t *testing.T) { seeds.Schedules(t, play, ceilings) }

func TestScheduleIsAFunctionOfItsSeed(t *testing.T) { seeds.Repeatable(t, play) }
