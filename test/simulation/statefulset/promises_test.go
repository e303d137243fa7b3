package statefulset

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// None of these may reach a limit. Time runs five times as fast as at Knative's defaults.
func TestPromises(t *testing.T) {
	promises := map[string]func(c *cluster){
		"slow writes let one pod win every time": func(c *cluster) {
			c.running(4, patched(4))
			c.SlowWrites(retryPeriod, 2*absenceGrace)
			c.requireNoMove(2 * absenceGrace)
			c.requireServed(4)
		},
		"a reconcile never returns, through a scale-up, an outage and a change of the count": func(c *cluster) {
			c.running(1, patched(4))
			c.pod(0).buckets[0].Prolong(4*time.Minute, false)
			c.scale(4)
			c.Run(leaseDuration)
			c.requireServed(4)
			for _, p := range c.processes {
				p.Cut(2 * leaseDuration)
			}
			c.requireNoMove(3 * leaseDuration)
			c.updateFrom(1, patched(8))
			c.Run(2 * leaseDuration)
			c.requireServed(4)
			c.rollOut(patched(8))
		},
		"a reconcile of a loan never returns": func(c *cluster) {
			c.running(1, patched(4))
			c.pod(0).loan().Prolong(time.Minute, false)
			c.scale(4)
			c.Run(leaseDuration)
			c.requireNoMove(2 * leaseDuration)
			c.requireServed(4)
		},
		"the API server restarts beside stock pods": func(c *cluster) {
			c.set.readable = true
			c.running(4, stock(8))
			c.updateBelow(1, patched(8))
			c.comeToRest()
			c.restartServer(retryPeriod)
			c.requireNoMove(2 * absenceGrace)
		},
		"the API server restarts, and ordinals start at 2": func(c *cluster) {
			c.set.readable = true
			c.install(2, patched(4))
			c.set.want = ordinal.Range{Start: 2, End: 4}
			c.comeToRest()
			c.restartServer(retryPeriod)
			c.requireNoMove(2 * absenceGrace)
		},
		"pod 0 is evicted as the rollout from stock begins": func(c *cluster) {
			c.running(4, stock(8))
			c.set.parallel, c.set.pending = true, map[int]time.Duration{3: leaseDuration / 2}
			c.rollOut(patched(8))
			c.remove(c.set.pod(3))
			c.remove(c.set.pod(0))
		},
		"a copy of the Lease from two replicas is put back at four": func(c *cluster) {
			c.running(2, patched(8))
			copied := c.leases[0].Record
			c.scale(4)
			c.comeToRest()
			c.restore(&c.leases[0], copied)
		},
		"a pod with a longer lease is cut off": func(c *cluster) {
			c.running(2, patched(4))
			longer := patched(4)
			longer.longLease = true
			c.updateFrom(1, longer)
			c.Run(leaseDuration)
			c.comeToRest()
			c.pod(1).Cut(longLease + retryPeriod)
		},
		"a pod thaws after the others have taken its home": func(c *cluster) {
			c.running(2, patched(2))
			c.pod(1).Freeze(absenceGrace + leaseDuration)
		},
		"a surplus pod is cut off while a quota keeps a lower one away": func(c *cluster) {
			c.set.readable = true
			c.running(3, patched(3))
			c.set.refusedUntil = c.Now + 2*leaseDuration
			c.remove(c.set.pod(0))
			c.Run(retryPeriod)
			c.pod(2).Cut(leaseDuration + 2*retryPeriod)
			c.scale(2)
			c.After(2*leaseDuration, c.resync)
		},
		"a clock runs a fifth slower while its pod is cut off": func(c *cluster) {
			c.running(2, patched(4))
			c.pod(1).SetClockRate(0.8)
			c.pod(1).Cut(2 * leaseDuration)
		},
	}
	for _, why := range []world.Refusal{world.Failed, world.Conflict, world.Forbidden, world.Invalid, world.Throttled} {
		promises["every write gets "+why.String()+" from the start"] = func(c *cluster) {
			c.RefuseWrites(why, 2*absenceGrace)
			c.install(2, patched(2))
			c.Run(leaseDuration)
			c.requireServed(2)
			c.requireNoMove(2 * absenceGrace)
		}
	}
	seeds.Promises(t, story, promises)
}

func TestDeadFleetHoldsUpTheNextForALeaseDuration(t *testing.T) {
	seeds.Scenario(t, story(func(c *cluster) {
		c.running(4, patched(4))
		for ordinal := range 4 {
			p := c.pod(ordinal)
			c.forget(p.pod)
			p.kill()
		}
		c.install(2, patched(2))
		c.awaitSteady()
		c.Run(leaseDuration + time.Second)
		c.requireServed(2)
	}), failedHolder)
}
