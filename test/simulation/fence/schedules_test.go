package fence

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// The faults are far harsher than any cluster's, so these say nothing of how often a limit
// is met. They keep a change from hiding behind one.
var ceilings = seeds.Ceilings{
	unpatchedReplica: 230, failoverBeside: 135, cannotWrite: 400, world.OutlivedClaim: 20, leaseTampered: 10,
	holderFails: 510, tamperedUnheld: 400, cannotFollow: 10, failoverStops: 860, partsNeedLeases: 70, rolledBackSplit: 40,
}

func play(w *world.World) { newFleet(w).play() }

func TestSchedules(t *testing.T) { seeds.Schedules(t, play, ceilings) }

func TestScheduleIsAFunctionOfItsSeed(t *testing.T) { seeds.Repeatable(t, play) }
