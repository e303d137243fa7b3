package deployment

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// limits has a scenario for each case of limits.go.
var limits = []struct {
	limit world.Limit
	name  string
	tell  func(c *cluster)
}{
	{world.OutlivedClaim, "it ignores its cancellation", func(c *cluster) {
		c.running(2, patched(2))
		c.pod(1).bucket().Prolong(3*leaseDuration, false)
		c.pod(1).Cut(2 * leaseDuration)
	}},
	{world.OutlivedClaim, "it ignores its cancellation at a shutdown", func(c *cluster) {
		c.running(2, patched(2))
		c.pod(0).bucket().Prolong(time.Hour, false)
		c.remove(c.pods[0])
	}},
	{world.MappedKey, "it outlasts the drain of the other key's bucket", func(c *cluster) {
		c.running(1, patched(2))
		holds := c.pod(0).Holds()
		holds[1].ProlongFor(holds[0], 2*leaseDuration, true)
		c.running(1, patched(2))
	}},
	{world.SlowClock, "its machine is suspended", func(c *cluster) {
		c.running(2, patched(2))
		c.pod(1).Suspend(2 * leaseDuration)
	}},
	{stockOverstays, "it is frozen, and works on when it thaws", func(c *cluster) {
		c.running(1, stock(1))
		c.running(1, patched(1))
		c.pod(0).Freeze(2 * leaseDuration)
	}},
	{stockOtherCount, "it does not look at the other count's Leases", func(c *cluster) {
		c.running(1, patched(2))
		c.rollOut(stock(3))
	}},
	{leaseTampered, "a stock pod takes it while the holder is cut off", func(c *cluster) {
		c.running(1, patched(1))
		c.running(1, stock(1))
		c.pod(0).Cut(leaseDuration)
		c.DeleteAll()
	}},
	{leaseTampered, "a pod that starts just then takes it, and hands it to one that saw it held", func(c *cluster) {
		c.running(1, patched(1))
		c.running(1, patched(1))
		c.pod(0).Cut(leaseDuration)
		c.DeleteAll()
		newcomer := c.add(patched(1))
		c.require(retryPeriod*3/2, "a new holder", func() bool { return newcomer.process != nil && newcomer.process.total() > 0 })
		c.remove(newcomer)
	}},
	{twoInOnePod, "the second takes the first for its predecessor", func(c *cluster) {
		c.running(1, patched(1))
		c.pod(0).DeafUntil = c.Now + time.Second
		c.start(c.pods[0])
	}},

	{patchedAllDead, "stock pods wait five lease durations", func(c *cluster) {
		c.running(2, patched(2))
		c.running(1, stock(2))
		c.lose(c.pods[0])
		c.lose(c.pods[0])
	}},
	{tamperedUnheld, "the wait for it begins again", func(c *cluster) {
		c.running(2, patched(2))
		c.lose(c.pods[0])
		c.Run(leaseDuration - retryPeriod)
		c.DeleteAll()
	}},
	{countChanges, "the old count's pods die one after the other", func(c *cluster) {
		c.running(2, patched(2))
		c.running(1, patched(1))
		wrote := c.pod(0).wroteAt
		c.require(renewDeadline, "a heartbeat", func() bool { return c.pod(0).wroteAt > wrote })
		c.lose(c.pods[0])
		c.Run(leaseDuration - retryPeriod/4)
		c.lose(c.pods[0])
	}},
	{blinded, "the pod cannot make sure that no other count is running", func(c *cluster) {
		c.running(1, patched(1))
		c.running(1, patched(1))
		c.pod(1).blind(3 * leaseDuration)
		c.remove(c.pods[0])
	}},
	{quotaUsedUp, "a stock pod needs a Lease that the patched ones did not", func(c *cluster) {
		c.FullUntil, c.Quota = c.Now+5*leaseDuration, 2
		c.running(1, patched(1))
		c.rollOut(template{reconcilers: 2, buckets: 1, stock: true})
	}},
	{verySlowWrites, "claims lapse between renewals", func(c *cluster) {
		c.running(1, patched(1))
		c.SlowWrites(renewDeadline*3/4, 2*leaseDuration)
	}},
}

func TestLimits(t *testing.T) {
	var all []world.Limit
	for _, scenario := range limits {
		all = append(all, scenario.limit)
		t.Run(string(scenario.limit)+"/"+scenario.name, func(t *testing.T) { seeds.Scenario(t, story(scenario.tell), scenario.limit) })
	}
	seeds.Tied(t, breaches, all, ceilings)
}
