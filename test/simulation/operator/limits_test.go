package operator

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// limits has a scenario for each case of limits.go.
var limits = []struct {
	limit world.Limit
	name  string
	tell  func(f *fleet)
}{
	{world.OutlivedClaim, "it ignores its cancellation", func(f *fleet) {
		f.running(2, template{buckets: 2})
		for _, h := range f.follower().Holds() {
			h.Prolong(3*leaseDuration, false)
		}
		f.follower().Cut(2 * leaseDuration)
	}},
	{world.SlowClock, "its machine is suspended", func(f *fleet) {
		f.running(2, patched)
		f.follower().Suspend(2 * leaseDuration)
	}},
	{stockOverstays, "it is frozen, and works on when it thaws", func(f *fleet) {
		f.running(1, stock)
		f.running(1, patched)
		f.leaders[0].Freeze(3 * leaseDuration)
	}},
	{leaseTampered, "a stock pod takes it while the leader is cut off", func(f *fleet) {
		f.running(1, patched)
		f.running(1, stock)
		f.leaders[0].Cut(leaseDuration)
		f.Delete(leaderLease)
	}},
	{extenderFails, "only a stock pod is left", func(f *fleet) {
		f.running(2, patched)
		f.running(1, stock)
		follower := f.follower()
		follower.elector.Stop()
		f.lose(f.leaders[0])
		f.Run(leaseDuration + renewDeadline)
		f.lose(follower)
	}},
	{quotaUsedUp, "the quota is of one Lease", func(f *fleet) {
		f.running(1, stock)
		f.FullUntil, f.Quota = f.Now+4*leaseDuration, 1
		f.rollOut(patched)
	}},
}

func TestLimits(t *testing.T) {
	var all []world.Limit
	for _, scenario := range limits {
		all = append(all, scenario.limit)
		t.Run(string(scenario.limit)+"/"+scenario.name, func(t *testing.T) { seeds.Scenario(t, story(scenario.tell), scenario.limit) })
	}
	seeds.Tied(t, breaches, all, ceilings, world.CleanExits)
}
