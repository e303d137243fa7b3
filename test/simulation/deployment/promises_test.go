package deployment

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// None of these may reach a limit. Time runs five times as fast as at Knative's defaults.
func TestPromises(t *testing.T) {
	large := template{reconcilers: 5, buckets: 10}
	promises := map[string]func(c *cluster){
		"pods that start one by one share evenly, and then make few requests": func(c *cluster) {
			for range 4 {
				c.add(large)
				c.Run(time.Second)
			}
			c.require(2*retryPeriod, "balance", func() bool { return len(c.processes) == 4 && c.unrest() == "" })
			c.comeToRest()
			before := c.Requests
			c.requireNoMove(20 * leaseDuration)
			if each := (c.Requests - before) / 20; each > 55 {
				c.Fail(fmt.Sprintf("%d requests in a lease duration", each))
			}
		},
		"one pod makes no more requests than stock and a heartbeat": func(c *cluster) {
			requests := func(t template) int {
				c.rollOut(t)
				c.scale(1, t)
				c.Run(leaseDuration)
				c.comeToRest()
				before := c.Requests
				c.Run(10 * leaseDuration)
				return c.Requests - before
			}
			if theirs, ours := requests(stock(10)), requests(patched(10)); ours > theirs+int(10*leaseDuration/retryPeriod) {
				c.Fail(fmt.Sprintf("%d requests, and stock makes %d", ours, theirs))
			}
		},
		"a new pod takes only its share": func(c *cluster) {
			c.running(3, template{reconcilers: 2, buckets: 4})
			before := c.Handoffs
			if c.running(1, template{reconcilers: 2, buckets: 4}); c.Handoffs != before+2 {
				c.Fail(fmt.Sprintf("%d buckets moved, want 2", c.Handoffs-before))
			}
		},
		"a second pod takes no reconciler that has one bucket": func(c *cluster) {
			c.running(1, template{reconcilers: 4, buckets: 1})
			c.add(c.pods[0].template)
			c.requireNoMove(2 * leaseDuration)
		},
		"a rollout's new pod gets nothing while the old ones stay": func(c *cluster) {
			c.running(2, patched(6))
			c.add(template{reconcilers: 1, buckets: 6, revision: 1})
			c.requireNoMove(2 * leaseDuration)
		},
		"a restarted container takes its Leases back at once": func(c *cluster) {
			c.running(2, patched(4))
			c.pod(0).kill()
			c.require(time.Second+retryPeriod/5, "coverage", c.covered)
		},
		"a dead pod's Leases are taken after a lease duration": func(c *cluster) {
			c.running(3, patched(4))
			c.lose(c.pods[0])
			c.require(leaseDuration+retryPeriod/5, "coverage", c.covered)
		},
		"a pod that shares a host name is no predecessor": func(c *cluster) {
			c.running(1, template{reconcilers: 1, buckets: 1, hostNetwork: true})
			c.add(c.pods[0].template)
			c.requireNoMove(2 * leaseDuration)
		},
		"a crash-looping pod attracts no work": func(c *cluster) {
			c.running(1, patched(4))
			looping := c.add(patched(4))
			c.Await(retryPeriod, func() bool { return looping.process != nil })
			c.Run(retryPeriod / 4)
			for range 5 {
				looping.process.kill()
				c.requireNoMove(leaseDuration / 2)
			}
		},
		"a canary runs a reconciler that the others lack": func(c *cluster) {
			c.running(2, patched(3))
			c.running(1, template{reconcilers: 2, buckets: 3, late: leaseDuration / 2})
		},
		"a lone canary that dies holds stock up no longer than stock would": func(c *cluster) {
			c.running(2, patched(2))
			c.running(1, stock(2))
			c.remove(c.pods[0])
			c.comeToRest()
			c.lose(c.pods[0])
			c.require(stockTakeover(leaseDuration), "coverage", c.covered)
		},
		"stock pods lose nothing to patched ones": func(c *cluster) {
			c.running(1, stock(4))
			if c.running(2, patched(4)); c.pod(0).total() != 4 {
				c.Fail("the stock pod lost a Lease")
			}
		},
		"the bucket count changes": func(c *cluster) {
			c.running(3, patched(2))
			c.rollOut(patched(4))
		},
		"slots do not pile up": func(c *cluster) {
			c.running(2, patched(2))
			for range 5 {
				c.rollOut(patched(2))
				c.comeToRest()
			}
			if slots := slices.DeleteFunc(slices.Clone(c.Names), func(name string) bool { return !claims.IsSlot(name) }); len(slots) > 4 {
				c.Fail(fmt.Sprintf("there are %d slots", len(slots)))
			}
		},
		"the slots are deleted while a holder is cut off": func(c *cluster) {
			c.running(2, patched(2))
			c.Run(leaseDuration)
			c.pod(0).Cut(2 * leaseDuration)
			for _, name := range slices.DeleteFunc(slices.Clone(c.Names), func(name string) bool { return !claims.IsSlot(name) }) {
				c.Delete(name)
			}
		},
		"a slow creation arrives after another's Lease has been deleted": func(c *cluster) {
			c.SlowWrites(renewDeadline/3, time.Second+retryPeriod/10)
			c.add(patched(1))
			c.Run(time.Second + retryPeriod/10)
			c.add(stock(1))
			c.require(retryPeriod, "the stock pod's claim", c.covered)
			c.DeleteAll()
		},
		"a Lease that a stock pod has just released is deleted": func(c *cluster) {
			c.running(1, stock(1))
			c.running(1, patched(1))
			c.pod(0).bucket().Prolong(retryPeriod/3, false)
			c.remove(c.pods[0])
			c.Run(retryPeriod / 10)
			c.DeleteAll()
		},
		"every Lease is deleted": func(c *cluster) {
			c.running(3, patched(4))
			c.DeleteAll()
			c.requireNoMove(2 * leaseDuration)
		},
		"a copy from before a deletion is put back, with more transitions than the Lease has": func(c *cluster) {
			c.running(1, patched(1))
			name, first := c.pod(0).names[0], c.pod(0)
			old := c.Get(name)
			first.Cut(3 * leaseDuration)
			c.Run(leaseDuration)
			c.DeleteAll()
			c.running(1, stock(1))
			c.Put(old)
			c.Run(leaseDuration)
		},
		"such a copy is of a release, and a pod that stands by sees it before the holder": func(c *cluster) {
			c.running(1, patched(1))
			name := c.pod(0).names[0]
			c.remove(c.pods[0])
			c.Run(leaseDuration)
			old := c.Get(name)
			c.DeleteAll()
			c.running(1, patched(1))
			c.running(1, patched(1))
			c.pod(0).DeafUntil = c.Now + retryPeriod
			c.Put(old)
			c.Run(leaseDuration)
		},
		"such a copy is from a clock that was ahead, and the pod that it names sees it": func(c *cluster) {
			c.running(1, patched(1))
			name, first := c.pod(0).names[0], c.pod(0)
			first.Skew = 10 * time.Minute
			c.Run(leaseDuration)
			old := c.Get(name)
			first.Cut(3 * leaseDuration)
			c.Run(leaseDuration)
			c.DeleteAll()
			c.running(1, stock(1))
			c.Run(3 * leaseDuration)
			c.Put(old)
			c.Run(leaseDuration)
		},
		"renewed Leases are put back as a cut-off pod last saw them": func(c *cluster) {
			c.running(1, patched(1))
			c.running(1, patched(1))
			old := c.List().Leases
			c.pod(1).DeafUntil = c.Now + 2*leaseDuration
			c.pod(1).Cut(leaseDuration)
			c.Run(leaseDuration - retryPeriod)
			c.pod(0).Cut(leaseDuration)
			for _, lease := range old {
				c.Put(lease)
			}
			c.Run(leaseDuration)
		},
		"a container comes back late, takes its slot, and starts a reconciler later still": func(c *cluster) {
			c.running(2, template{reconcilers: 2, buckets: 2, late: leaseDuration})
			c.Run(leaseDuration)
			c.pods[0].downUntil = c.Now + leaseDuration - 2*retryPeriod
			c.pod(0).kill()
			c.require(leaseDuration+retryPeriod, "coverage", c.covered)
		},
		"a quota refuses the slots": func(c *cluster) {
			c.running(1, stock(2))
			c.FullUntil = c.Now + 5*leaseDuration
			c.rollOut(patched(2))
			c.require(2*retryPeriod, "coverage", func() bool { return len(c.processes) == 1 && c.covered() })
			c.requireNoMove(4 * leaseDuration)
		},
		"the watch stalls in a pod that a quota refuses a slot": func(c *cluster) {
			c.FullUntil, c.Quota = c.Now+6*leaseDuration, 1
			c.running(1, patched(1))
			c.running(1, patched(1))
			c.pod(1).DeafUntil = c.Now + 3*leaseDuration
			c.remove(c.pods[0])
			c.requireStops(2*leaseDuration, 3*retryPeriod)
		},
		"the watch stalls": func(c *cluster) {
			c.running(2, patched(2))
			c.pod(0).DeafUntil = c.Now + 5*leaseDuration
			c.requireNoMove(5 * leaseDuration)
		},
		"a holder that can neither list nor watch has its Lease deleted": func(c *cluster) {
			c.running(2, patched(2))
			c.pod(0).blind(2 * leaseDuration)
			c.Delete(c.group(0, 2).Units[c.pod(0).bucket().Index])
		},
		"each write takes a retry period": func(c *cluster) {
			c.running(4, patched(4))
			c.SlowWrites(retryPeriod, 5*leaseDuration)
			c.requireNoMove(5 * leaseDuration)
		},
		"a reconcile never returns through a scale-up": func(c *cluster) {
			c.running(1, patched(4))
			c.pod(0).Holds()[3].Prolong(time.Minute, false)
			c.scale(4, patched(4))
			c.Run(leaseDuration)
			c.requireNoMove(2 * leaseDuration)
		},
		"a bucket with a slow, retried key moves, and its other keys hardly stop": func(c *cluster) {
			c.running(1, patched(2))
			c.pod(0).Holds()[1].SlowKey(c.Between(retryPeriod, leaseDuration), time.Minute)
			c.Run(c.Between(0, leaseDuration))
			c.add(patched(2))
			c.requireStops(2*leaseDuration, retryPeriod/2)
			c.require(0, "balance", func() bool { return c.pod(1).total() == 1 })
		},
		"a second pod dies whenever it has work": func(c *cluster) {
			c.running(1, patched(4))
			c.add(patched(4)).crashesUntil = c.Now + time.Minute
			c.requireStops(30*time.Second, retryPeriod)
		},
		"a pod that crashes each time that it is trusted again is trusted ever later": func(c *cluster) {
			c.running(1, patched(4))
			sick := c.add(patched(4))
			sick.crashesUntil = c.Now + 7*time.Minute
			if c.Run(7 * time.Minute); sick.starts != 4 {
				c.Fail(fmt.Sprintf("stopped: it has crashed %d times, want 3", sick.starts-1))
			}
		},
		"four requests in five are throttled": func(c *cluster) {
			c.running(1, patched(8))
			c.BusyUntil = c.Now + 8*leaseDuration
			c.requireNoMove(4 * leaseDuration)
			c.add(template{reconcilers: 1, buckets: 8, revision: 1})
			c.requireNoMove(4 * leaseDuration)
		},
		"a Lease of another count names a pod that died long ago": func(c *cluster) {
			c.running(1, stock(3))
			c.Put(claims.Lease{Name: c.group(0, 1).Units[0], Claim: claims.Claim{Holder: "dead", Duration: leaseDuration}, Abandoned: true})
			c.add(patched(3))
			c.Run(retryPeriod)
			// Stock fails to release a Lease whose renewal is under way.
			c.require(leaseDuration, "a pause in its writes", func() bool { return c.Now-c.pod(0).wroteAt > retryPeriod/4 && c.Now-c.pod(0).wroteAt < retryPeriod/2 })
			c.remove(c.pods[0])
			c.requireStops(leaseDuration, retryPeriod)
		},
		"the last holder's clock was ten minutes ahead, and a stock pod stands by": func(c *cluster) {
			c.running(1, patched(1))
			c.pod(0).Skew = 10 * time.Minute
			c.Run(leaseDuration)
			c.rollOut(patched(1))
			c.comeToRest()
			c.add(stock(1))
			c.requireNoMove(4 * leaseDuration)
		},
		"a holder's clock was ten minutes ahead, and its writes are slow": func(c *cluster) {
			c.running(1, patched(1))
			c.pod(0).Skew = 10 * time.Minute
			c.Run(leaseDuration)
			c.pod(0).Skew = 0
			c.running(1, stock(1))
			c.SlowWrites(renewDeadline*2/5, 4*leaseDuration)
			c.requireNoMove(4 * leaseDuration)
		},
		"a restarted container's only peer is cut off, and is offered its buckets once": func(c *cluster) {
			c.running(1, patched(2))
			c.add(patched(2))
			for m := (*claims.Member)(nil); m == nil || m.State != claims.Running; m = c.Get("everyshard-member-1").Member {
				c.Run(retryPeriod / 100)
			}
			c.pod(1).Cut(leaseDuration - retryPeriod)
			c.pod(0).kill()
			c.requireStops(leaseDuration-retryPeriod, 5*retryPeriod/4)
		},
		"a quota has room for the buckets' Leases alone": func(c *cluster) {
			c.FullUntil, c.Quota = c.Now+4*leaseDuration, 10
			c.scale(2, patched(10))
			c.require(retryPeriod, "coverage", c.covered)
			c.requireNoMove(3 * leaseDuration)
		},
		"a quota has no room for a reconciler that starts after the slots are made": func(c *cluster) {
			c.FullUntil, c.Quota = c.Now+4*leaseDuration, 4
			c.scale(2, template{reconcilers: 2, buckets: 2, late: leaseDuration})
			c.require(leaseDuration+2*retryPeriod, "coverage", c.covered)
		},
		"a quota's room is taken by the slots of pods that lack the reconciler": func(c *cluster) {
			c.FullUntil, c.Quota = c.Now+8*leaseDuration, 4
			c.running(2, patched(2))
			c.add(template{reconcilers: 2, buckets: 2, revision: 1})
			c.require(leaseDuration, "coverage", func() bool { return c.owners(1, 0)+c.owners(1, 1) == 2 })
		},
		"a reconcile outlasts a shutdown's grace": func(c *cluster) {
			c.running(1, patched(1))
			c.running(1, patched(1))
			c.pod(0).bucket().Prolong(time.Hour, true)
			c.remove(c.pods[0])
			c.requireStops(2*leaseDuration, retryPeriod*6/5)
		},
	}
	for _, why := range []world.Refusal{world.Failed, world.Conflict, world.Forbidden, world.Invalid, world.Throttled} {
		promises["writes get "+why.String()+" for a retry period"] = func(c *cluster) {
			c.running(2, patched(2))
			c.RefuseWrites(why, retryPeriod)
			c.requireNoMove(2 * leaseDuration)
		}
	}
	seeds.Promises(t, story, promises)
}
