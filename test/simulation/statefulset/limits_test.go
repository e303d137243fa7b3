package statefulset

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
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
		c.running(2, patched(4))
		c.pod(1).loan().Prolong(3*leaseDuration, false)
		c.pod(1).Cut(2 * leaseDuration)
	}},
	{world.OutlivedClaim, "its process is frozen", func(c *cluster) {
		c.running(2, patched(4))
		c.pod(1).loan().Prolong(time.Second, true)
		c.pod(1).Freeze(2 * leaseDuration)
	}},
	{world.OutlivedClaim, "its process thaws after the others have taken its home", func(c *cluster) {
		c.running(2, patched(2))
		c.pod(1).buckets[1].Prolong(absenceGrace+3*leaseDuration, true)
		c.pod(1).Freeze(absenceGrace + 2*leaseDuration)
	}},
	{world.MappedKey, "it outlasts the drain of the other key's bucket", func(c *cluster) {
		c.running(1, patched(2))
		c.pod(0).loan().ProlongFor(c.pod(0).buckets[0], 2*leaseDuration, true)
		c.scale(2)
	}},
	{world.SlowClock, "it runs at less than half speed", func(c *cluster) {
		c.running(2, patched(4))
		c.pod(1).SetClockRate(0.4)
		c.pod(1).Cut(2 * leaseDuration)
	}},
	{world.SlowClock, "its machine is suspended", func(c *cluster) {
		c.running(2, patched(4))
		c.pod(1).Suspend(2 * leaseDuration)
	}},
	{forceDeleted, "its process lives on, cut off", func(c *cluster) {
		c.running(2, patched(2))
		old := c.pod(1)
		old.Cut(leaseDuration)
		c.forget(old.pod)
		c.Run(3 * leaseDuration)
		c.requireServed(2)
		old.kill()
	}},
	{pastGrace, "the others take it for scaled away", func(c *cluster) {
		c.running(2, patched(2))
		c.pod(1).Cut(absenceGrace + leaseDuration)
		c.Run(absenceGrace)
	}},
	{cutOffInRename, "the others take it for a former fleet", func(c *cluster) {
		c.running(2, patched(2))
		c.pod(0).Cut(2 * leaseDuration)
		c.updateFrom(1, patched(4))
		c.Run(3 * leaseDuration)
		c.rollOut(patched(4))
	}},
	{unclaimedHome, "it cannot read either, and its home is lent", func(c *cluster) {
		c.running(1, patched(2))
		c.Forbid(leaseDuration)
		c.scale(2)
	}},
	{unclaimedHome, "peers that can write do not know of it", func(c *cluster) {
		c.install(1, patched(2))
		c.awaitSteady()
		c.scaleAtOnce()
		c.pod(1).LoseWrites(3 * leaseDuration)
	}},
	{lostWhileCutOff, "a new pod takes what the holder still runs", func(c *cluster) {
		c.running(1, patched(2))
		c.pod(0).Cut(renewDeadline)
		c.lose(&c.leases[0], ordinal.Missing)
		c.scale(2)
	}},
	{lostAtStart, "it writes before the holder has noticed", func(c *cluster) {
		c.running(1, patched(2))
		holder := c.pod(0)
		c.Await(retryPeriod, func() bool { return c.Now-holder.wroteAt < retryPeriod/4 })
		holder.watchedAt = c.Now + retryPeriod/4
		c.lose(&c.leases[0], ordinal.Missing)
		c.scaleAtOnce()
	}},
	{twoRecords, "each record lends the same buckets", func(c *cluster) {
		c.running(2, patched(4))
		regrouped := patched(4)
		regrouped.group++
		c.updateFrom(1, regrouped)
		c.Run(2 * leaseDuration)
		c.rollOut(regrouped)
	}},
	{stockOtherNames, "the rollout of the patch changes the count too", func(c *cluster) {
		c.running(2, stock(2))
		c.rollOut(patched(4))
	}},
	{stockOtherNames, "its ordinal is beyond the buckets", func(c *cluster) {
		c.running(2, patched(1))
		c.updateFrom(1, stock(1))
		c.Run(leaseDuration)
		c.rollOut(patched(1))
	}},
	{stockScaledUp, "its home is still being drained", func(c *cluster) {
		c.set.readable = true
		c.running(1, patched(2))
		c.pod(0).loan().Prolong(2*retryPeriod, true)
		c.updateFrom(1, stock(2))
		c.scale(2)
	}},
	{stockUncounted, "ordinals.start is raised past it", func(c *cluster) {
		c.set.readable = true
		c.running(2, stock(4))
		c.updateFrom(1, patched(4))
		c.comeToRest()
		c.set.want = ordinal.Range{Start: 1, End: 3}
		c.edited()
	}},
	{stockHidden, "a lower pod is patched long before it", func(c *cluster) {
		c.running(2, stock(2))
		c.updateBelow(1, patched(2))
		c.Run(2 * leaseDuration)
		c.rollOut(patched(2))
	}},
	{stockHidden, "a rollback outlasts the absence grace", func(c *cluster) {
		c.running(2, patched(2))
		c.updateFrom(1, stock(2))
		c.Run(2 * absenceGrace)
		c.rollOut(stock(2))
	}},
	{countTooLow, "a lower pod is patched first", func(c *cluster) {
		stale := stock(2)
		stale.declared = 1
		c.running(2, stale)
		stale.stock = false
		c.updateBelow(1, stale)
		c.Run(leaseDuration / 2)
		c.rollOut(stale)
	}},
	{accessWithdrawn, "a scale-up adds a stock pod unseen", func(c *cluster) {
		c.set.readable = true
		c.running(1, patched(2))
		c.set.readable = false
		c.updateFrom(1, stock(2))
		c.scale(2)
		c.Run(leaseDuration)
		c.rollOut(stock(2))
	}},
	{stockFailover, "it looks dead", func(c *cluster) {
		c.running(2, stock(2))
		failover := patched(2)
		failover.failover = true
		c.updateFrom(1, failover)
		c.Run(leaseDuration)
		c.rollOut(failover)
	}},

	{failedHolder, "a new pod's home is lent to a frozen one", func(c *cluster) {
		c.running(1, patched(2))
		c.pod(0).Freeze(2 * leaseDuration)
		c.scale(2)
	}},
	{lostLoan, "the wait for a frozen borrower begins again", func(c *cluster) {
		c.running(1, patched(2))
		c.pod(0).Freeze(2 * leaseDuration)
		c.scale(2)
		c.Run(leaseDuration / 2)
		c.lose(&c.leases[0], ordinal.Missing)
	}},
	{lostLoan, "a copy that looks newer names the pod's last process, and writes are refused", func(c *cluster) {
		c.running(1, patched(1))
		copied := *c.leases[0].Record
		c.pod(0).kill()
		c.Run(leaseDuration)
		copied.Serial = c.leases[0].Record.Serial + 1
		c.restore(&c.leases[0], &copied)
		c.RefuseWrites(world.Conflict, 4*leaseDuration)
		c.Run(2 * leaseDuration)
		c.requireServed(1)
	}},
	{stuckShutdown, "a change of the buckets waits for SIGKILL", func(c *cluster) {
		c.set.readable = true
		c.running(3, patched(3))
		c.updateFrom(1, patched(2))
		c.awaitSteady()
		c.Run(retryPeriod)
		c.pod(2).buckets[2].Prolong(time.Hour, false)
		c.rollOut(patched(2))
		c.awaitSteady()
		c.scale(2)
	}},
	{stuckRename, "a pod that only the old names need is frozen", func(c *cluster) {
		c.set.readable = true
		c.running(3, patched(3))
		c.updateFrom(1, patched(2))
		c.awaitSteady()
		c.Run(retryPeriod)
		c.pod(1).buckets[1].Prolong(4*leaseDuration, false)
		c.rollOut(patched(2))
		c.Run(leaseDuration)
		c.pod(2).Freeze(4 * leaseDuration)
	}},
	{unknownVersion, "a starting pod runs nothing", func(c *cluster) {
		c.running(2, patched(2))
		c.lose(&c.leases[0], ordinal.UnknownVersion)
		c.pod(1).kill()
		c.Run(2 * leaseDuration)
		c.requireServed(1)
		c.lose(&c.leases[0], ordinal.Missing)
	}},
	{lostRestartsWaits, "a departed pod's absence grace begins again", func(c *cluster) {
		c.running(3, patched(3))
		c.scale(2)
		c.Run(absenceGrace - retryPeriod)
		c.lose(&c.leases[0], ordinal.Missing)
	}},
	{takerFails, "it dies just before it would have claimed the bucket", func(c *cluster) {
		failover := patched(3)
		failover.failover = true
		c.running(3, failover)
		for ordinal := range 2 {
			c.set.pod(ordinal).downUntil = c.Now + 3*leaseDuration
			c.pod(ordinal).kill()
			c.Run(leaseDuration * 2 / 3)
		}
	}},
	{killedAtScaleDown, "another pod is frozen, so the StatefulSet's count proves nothing", func(c *cluster) {
		c.set.readable = true
		c.running(3, patched(3))
		c.pod(1).Freeze(absenceGrace - retryPeriod)
		c.Run(retryPeriod)
		c.scale(2)
		c.pod(2).pod.downUntil = c.Now + leaseDuration
		c.pod(2).kill()
	}},
	{panickingKey, "each pod in turn borrows it and crashes", func(c *cluster) {
		c.running(2, patched(3))
		c.poisoned = func(b int) bool { return b == 2 }
		c.Run(2 * leaseDuration)
		c.requireServed(0)
		c.poisoned = nil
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
