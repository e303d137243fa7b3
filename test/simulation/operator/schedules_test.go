package operator

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// The faults are far harsher than any cluster's, so these say nothing of how often a limit
// is met. They keep a change from hiding behind one.
var ceilings = seeds.Ceilings{world.OutlivedClaim: 85, stockOverstays: 30, leaseTampered: 120, extenderFails: 35}

func play(w *world.World) { newFleet(w).play() }

func TestSchedules(t *testing.T) { seeds.Schedules(t, play, ceilings) }

func TestScheduleIsAFunctionOfItsSeed(t *testing.T) { seeds.Repeatable(t, play) }
