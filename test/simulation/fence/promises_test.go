package fence

import (
	"fmt"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// deletionDelay is how long a removed cluster's Lease is kept.
const deletionDelay = 5 * leaseDuration

var failover = template{failover: true}

func TestPromises(t *testing.T) {
	seeds.Promises(t, story, promisesOfParts())
	seeds.Promises(t, story, map[string]func(*fleet){
		"a cluster with a slow, retried step moves, and its other apps hardly stop": func(f *fleet) {
			f.running(2, template{})
			f.pod(0).Holds()[0].SlowKey(f.Between(retryPeriod, leaseDuration), time.Minute)
			f.pin(0, 1)
			stopped := 0
			for range 2 * leaseDuration / (retryPeriod / 100) {
				if f.Run(retryPeriod / 100); !f.covered() {
					stopped++
				}
			}
			f.require(0, "the move, with a stop of half a retry period", func() bool { return f.serves(1, 0)() && stopped <= 50 })
		},
		"four requests in five are throttled, with failover": func(f *fleet) {
			f.running(2, template{failover: true})
			f.BusyUntil = f.Now + 8*leaseDuration
			f.throughout(8*leaseDuration, "coverage", f.covered)
		},
		"a pin moves a cluster at once": func(f *fleet) {
			f.running(2, template{})
			f.pin(0, 1)
			f.require(time.Second, "the new owner starts", f.serves(1, 0))
		},
		"the new owner waits for a long step, and no other cluster does": func(f *fleet) {
			f.running(2, template{})
			f.pod(0).Holds()[0].Prolong(renewDeadline/4, false)
			f.pin(0, 1)
			f.pin(2, 1)
			f.require(time.Second, "the other cluster moves", f.serves(1, 2))
		},
		"a stuck step stops only its own app": func(f *fleet) {
			f.running(2, template{})
			f.pod(0).Holds()[0].Prolong(3*leaseDuration, false)
			f.pin(0, 1)
			f.Run(time.Second)
			f.require(renewDeadline/2, "the old owner serves the cluster again", f.serves(0, 0))
		},
		"a holder keeps a cluster until another wants it": func(f *fleet) {
			f.running(2, template{})
			f.pod(1).staleUntil = f.Now + 2*leaseDuration
			f.pin(0, 1)
			f.throughout(leaseDuration, "the old owner goes on", f.serves(0, 0))
		},
		"a holder keeps a cluster that it takes for its own": func(f *fleet) {
			f.running(2, template{})
			f.pod(0).staleUntil = f.Now + 4*leaseDuration
			f.pin(0, 1)
			f.throughout(3*leaseDuration, "the old owner goes on", f.serves(0, 0))
		},
		"a shard with no member may be unpatched, and is given its cluster unasked": func(f *fleet) {
			f.running(2, template{})
			f.pod(1).goDown(4 * leaseDuration)
			f.Run(2 * leaseDuration)
			f.pin(0, 1)
			f.require(time.Second, "the old owner lets go", func() bool { return !f.serves(0, 0)() })
		},
		"a slot left by a killed pod does not speak for the unpatched one in its place": func(f *fleet) {
			f.secrets[3].exists = false
			f.running(2, template{})
			f.RefuseWrites(world.Invalid, leaseDuration)
			f.rollOut(f.with(toStock), 0)
			f.secrets[3].exists = true
			f.changed()
			f.Run(2 * leaseDuration)
			f.pods[0].template.stock = false
			f.pod(0).kill()
			f.Run(2 * leaseDuration)
			f.rollOut(f.template, 0)
		},
		"a cluster that nobody wants is taken": func(f *fleet) {
			f.running(2, template{})
			f.rollOut(f.with(func(t *template) { t.algorithm++ }), 1)
			f.require(2*retryPeriod, "every cluster has an owner in a canary of another algorithm", f.covered)
			f.rollOut(f.template, 0)
		},
		"a scale-up leaves no gap while the new pod is pending": func(f *fleet) {
			f.readable = true
			f.running(2, template{})
			f.scale(3)
			f.Await(time.Minute, func() bool { return f.pod(2) != nil })
			f.pod(2).goDown(2 * leaseDuration)
			f.require(takeoverTime, "the others have the clusters", func() bool { return f.owners(0) == 1 && f.owners(3) == 1 })
		},
		"a rolling restart moves no cluster": func(f *fleet) {
			f.running(3, template{})
			f.rollOut(f.with(func(t *template) { t.revision++ }), 0)
			f.require(time.Second, "the last pod has its clusters", f.covered)
			f.onlyOwnShardsHeld()
		},
		"nor does it with failover": func(f *fleet) {
			f.running(3, failover)
			f.rollOut(f.with(func(t *template) { t.revision++ }), 0)
			f.comeToRest()
			f.onlyOwnShardsHeld()
		},
		"nor does an outage of the API server": func(f *fleet) {
			f.running(3, template{})
			for _, p := range f.processes {
				p.Cut(2 * leaseDuration)
			}
			f.throughout(4*leaseDuration, "every cluster has its owner", f.covered)
			f.onlyOwnShardsHeld()
		},
		"a killed pod has its clusters again at once": func(f *fleet) {
			f.running(2, failover)
			f.pod(1).kill()
			f.require(2*time.Second, "it is back", f.covered)
		},
		"survivors take a dead replica's clusters, and give them back": func(f *fleet) {
			f.running(3, failover)
			f.pod(0).goDown(3 * leaseDuration)
			f.require(leaseDuration+time.Second/2, "failover", f.covered)
		},
		"a replica that thaws with failover starts nothing": func(f *fleet) {
			f.running(2, failover)
			f.pod(0).Freeze(2 * leaseDuration)
		},
		"without failover a dead replica's clusters wait": func(f *fleet) {
			f.running(2, template{})
			f.pod(0).goDown(3 * leaseDuration)
			f.Run(2 * leaseDuration)
			f.onlyOwnShardsHeld()
		},
		"replicas that may not use Leases start at once, failover or not": func(f *fleet) {
			f.bar()
			f.template = template{failover: true, variable: 2}
			f.scale(2)
			f.require(2*time.Second, "every cluster has an owner", f.covered)
		},
		"replicas whose writes are refused start after a retry period": func(f *fleet) {
			f.RefuseWrites(world.Invalid, 2*leaseDuration)
			f.template = template{variable: 2}
			f.scale(2)
			f.require(retryPeriod+2*time.Second, "every cluster has an owner", f.covered)
			f.throughout(3*leaseDuration, "they keep them when writes work again", f.covered)
		},
		"a replica that cannot watch keeps its clusters": func(f *fleet) {
			f.running(2, failover)
			f.pod(0).Blind(2 * leaseDuration)
			f.throughout(2*leaseDuration, "every cluster has its owner", f.covered)
		},
		"deleting every Lease stops nothing": func(f *fleet) {
			f.running(3, failover)
			f.DeleteAll()
			f.throughout(2*leaseDuration, "every cluster has its owner", f.covered)
		},
		"a removed cluster's Lease goes, even if its holder is dead": func(f *fleet) {
			f.running(2, template{})
			f.pod(1).goDown(4 * leaseDuration)
			f.secrets[0].exists, f.secrets[1].exists = false, false
			f.changed()
			f.require(takeoverTime+deletionDelay, "both Leases are deleted", func() bool { return !f.Get(leaseNames[0]).Exists() && !f.Get(leaseNames[1]).Exists() })
		},
		"a cluster comes back at once after its Lease could not be deleted": func(f *fleet) {
			f.running(1, failover)
			f.secrets[0].exists = false
			f.changed()
			f.require(time.Second, "its Lease is released", func() bool { return f.Get(leaseNames[0]).Holder == "" })
			f.Run(deletionDelay - retryPeriod/2)
			f.RefuseWrites(world.Invalid, 3*retryPeriod/4)
			f.Run(2 * retryPeriod)
			f.require(0, "its Lease is still there", f.Get(leaseNames[0]).Exists)
			f.secrets[0].exists = true
			f.changed()
			f.require(time.Second, "it has its owner", f.covered)
		},
		"a cluster comes back at once to a replica that did not see it released": func(f *fleet) {
			f.running(2, template{})
			f.pod(0).Blind(2 * leaseDuration)
			f.pod(0).DeafUntil += retryPeriod
			f.secrets[1].exists = false
			f.changed()
			f.Run(2*leaseDuration + 2*retryPeriod)
			f.secrets[1].exists = true
			f.pin(1, 0)
			f.require(time.Second, "it has its owner", f.serves(0, 1))
		},
		"at rest there are only heartbeats": func(f *fleet) {
			f.running(3, template{})
			before := f.Requests
			if f.Run(10 * retryPeriod); f.Requests-before > 3*12 {
				f.Fail(fmt.Sprint(f.Requests-before, " requests in ten retry periods"))
			}
		},
	})
}
