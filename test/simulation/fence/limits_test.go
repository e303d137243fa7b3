package fence

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

func toStock(t *template) { t.stock = true }

// limits has a scenario for each case of limits.go.
var limits = []struct {
	limit world.Limit
	name  string
	tell  func(f *fleet)
}{
	{unpatchedReplica, "it does not wait for the old owner's step", func(f *fleet) {
		f.running(2, template{})
		f.rollOut(f.with(toStock), 1)
		f.Run(time.Second)
		f.pod(0).Holds()[0].Prolong(retryPeriod, false)
		f.pin(0, 1)
		f.require(time.Second, "the fenced replica stops", func() bool { return !f.serves(0, 0)() })
		f.Run(retryPeriod)
		f.rollOut(f.template, 0)
	}},
	{unpatchedReplica, "a slot that is put back does not make it last longer", func(f *fleet) {
		f.running(2, template{})
		slots := f.List().Leases
		f.rollOut(f.with(toStock), 1)
		f.Run(2 * leaseDuration)
		for _, lease := range slots {
			if lease.Member != nil && lease.Member.Shard.Index == 1 {
				f.Put(lease)
			}
		}
		f.pod(0).Holds()[0].Prolong(time.Second, false)
		f.pin(0, 1)
		f.Run(2 * leaseDuration)
		f.rollOut(f.template, 0)
	}},
	{failoverBeside, "it is taken for dead", func(f *fleet) {
		f.running(2, template{stock: true})
		f.rollOut(template{failover: true, variable: 2}, 1)
		f.Run(2 * leaseDuration)
		f.pod(1).kill()
		f.rollOut(f.template, 0)
	}},
	{cannotWrite, "its cluster moves while it is cut off and hears nothing", func(f *fleet) {
		f.running(2, template{})
		f.pod(0).Cut(2 * leaseDuration)
		f.pod(0).staleUntil = f.Now + 2*leaseDuration
		f.Run(leaseDuration)
		f.pin(0, 1)
	}},
	{world.OutlivedClaim, "the step goes on after failover", func(f *fleet) {
		f.running(2, failover)
		f.pod(0).Holds()[0].Prolong(3*leaseDuration, false)
		f.pod(0).Freeze(2 * leaseDuration)
	}},
	{world.SlowClock, "its machine is suspended", func(f *fleet) {
		f.running(2, failover)
		f.pod(0).Suspend(2 * leaseDuration)
	}},
	{leaseTampered, "a new pod never saw it held", func(f *fleet) {
		f.running(1, template{})
		f.pod(0).Cut(renewDeadline / 2)
		f.Delete(leaseNames[1])
		f.template.variable = 2
		f.scale(2)
		f.Run(leaseDuration)
		f.rollOut(f.template, 0)
	}},
	{forceDeleted, "its successor takes over at once", func(f *fleet) {
		f.running(1, template{})
		old := f.pod(0)
		old.DeafUntil = f.Now + retryPeriod
		f.gone(old.pod)
		f.Run(renewDeadline)
		old.pod.terminating = true
		old.kill()
	}},

	{cannotWrite, "the old owner's step is stuck, and the cluster's other apps go on", func(f *fleet) {
		f.running(2, template{})
		f.pod(1).LoseWrites(4 * leaseDuration)
		f.Run(2 * leaseDuration)
		f.pod(0).Holds()[0].Prolong(leaseDuration, false)
		f.pin(0, 1)
	}},
	{holderFails, "the new owner waits for a lease duration", func(f *fleet) {
		f.running(2, template{})
		f.pod(0).goDown(2 * leaseDuration)
		f.pin(0, 1)
	}},
	{tamperedUnheld, "the Lease names a stranger", func(f *fleet) {
		f.running(1, template{})
		lease := f.Get(leaseNames[0])
		lease.Holder = "somebody"
		f.Put(lease)
		f.Run(leaseDuration)
	}},
	{tamperedUnheld, "a new pod counts from its own start", func(f *fleet) {
		f.running(1, template{})
		lease := f.Get(leaseNames[0])
		lease.Holder = "somebody"
		f.pod(0).goDown(leaseDuration)
		f.Put(lease)
		f.Run(3 * leaseDuration)
	}},
	{cannotFollow, "it does not see the release", func(f *fleet) {
		f.running(2, template{})
		f.pod(1).Blind(2 * leaseDuration)
		f.pin(0, 1)
	}},
	{cannotFollow, "it is cut off once it has asked", func(f *fleet) {
		f.running(2, template{})
		f.pod(0).Holds()[0].Prolong(retryPeriod, false)
		f.pin(0, 1)
		f.Run(time.Second)
		f.pod(1).Cut(renewDeadline)
	}},
	{partsNeedLeases, "a replica is frozen, and the others then stand in for it", func(f *fleet) {
		f.runningSplit(3, template{})
		f.pod(1).Freeze(3 * leaseDuration)
		f.Run(takeoverTime)
		f.require(0, "every part is served", f.partsCovered)
	}},
	{partsNeedLeases, "every write is refused, and the cluster's own shard then runs all of it", func(f *fleet) {
		f.runningSplit(3, template{})
		f.pod(1).LoseWrites(3 * leaseDuration)
		f.Run(2 * retryPeriod)
		f.RefuseWrites(world.Invalid, 3*leaseDuration)
		f.require(takeoverTime, "the whole is served", f.serves(0, 0))
		if f.Run(3 * leaseDuration); f.Reached[cannotWrite] {
			f.Fail("two owners once writes work again")
		}
	}},
	{holderFails, "a dead replica's parts wait for a lease duration", func(f *fleet) {
		f.runningSplit(3, template{})
		f.pod(1).goDown(3 * leaseDuration)
		f.require(takeoverTime, "the others stand in", func() bool { return f.owners(maxClusters+1) == 1 })
	}},
	{rolledBackSplit, "every pod is replaced at once", func(f *fleet) {
		f.runningSplit(2, template{})
		f.template.early = true
		f.remove(f.pods[0])
		f.remove(f.pods[1])
	}},
	{failoverStops, "every claim lapses", func(f *fleet) {
		f.running(2, failover)
		f.RefuseWrites(world.Invalid, 2*leaseDuration)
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
