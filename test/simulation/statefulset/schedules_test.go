package statefulset

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// The faults are far harsher than any cluster's, so these say nothing of how often a limit
// is met. They keep a change from hiding behind one. The operator provokes no other.
var ceilings = seeds.Ceilings{
	world.OutlivedClaim: 340, pastGrace: 75, cutOffInRename: 165, unclaimedHome: 270, lostWhileCutOff: 115, lostAtStart: 15,
	stockOtherNames: 5, stockScaledUp: 5, stockUncounted: 5, stockHidden: 15,
	failedHolder: 110, lostLoan: 130, stuckShutdown: 15, stuckRename: 10, unknownVersion: 175,
	lostRestartsWaits: 200, takerFails: 95, killedAtScaleDown: 5,
}

func play(w *world.World) {
	c := newCluster(w)
	switch kind := c.Float64(); {
	case kind < 0.2:
		c.playSteady()
	case kind < 0.35:
		c.playWithLoans()
	default:
		c.installAny(0.3)
		c.play(c.faults())
	}
}

func TestSchedules(t *testing.T) { seeds.Schedules(t, play, ceilings) }

func TestScheduleIsAFunctionOfItsSeed(t *testing.T) { seeds.Repeatable(t, play) }

// playSteady has as many pods as buckets, no failover and no change of settings. Pods
// come and go only by faults.
func (c *cluster) playSteady() {
	c.Note("as many pods as buckets")
	c.set.parallel, c.set.readable = c.Chance(0.5), c.Chance(0.5)
	replicas := 1 + c.IntN(maxReplicas)
	c.install(replicas, patched(replicas))
	c.Plague(c.Between(3*time.Second, 20*time.Second), c.faults())
	c.Run(8 * leaseDuration)
	c.settle()
}

// playWithLoans keeps the settings of a patched fleet for long enough that every bucket is due an owner, and only scales it.
func (c *cluster) playWithLoans() {
	t := patched(c.pickBuckets())
	c.set.parallel, c.set.readable, t.failover = c.Chance(0.5), c.Chance(0.5), c.Chance(0.5)
	c.install(1+c.IntN(maxReplicas), t)
	c.Plague(c.Between(10*time.Second, 40*time.Second), c.faults())
	for range 2 {
		c.Run(c.Between(0, 5*leaseDuration))
		c.Note("scale")
		c.scale(1 + c.IntN(maxReplicas))
	}
	c.Run(3 * leaseDuration)
	c.settle()
}
