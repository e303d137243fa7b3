package statefulset

import (
	"slices"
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
		"a pod that changed the buckets comes back as stock": func(c *cluster) {
			c.running(3, patched(3))
			c.updateFrom(1, patched(4))
			c.awaitSteady()
			c.set.pending = map[int]time.Duration{2: leaseDuration}
			c.remove(c.set.pod(0))
			c.remove(c.set.pod(2))
			c.set.parallel, c.set.current, c.set.updated, c.set.partition = true, patched(4), stock(4), 2
			c.set.pod(1).template = patched(4)
			c.edited()
			c.Run(2 * leaseDuration)
			c.rollOut(patched(4))
		},
		"a missing pod joins before the status counts it, while a surplus pod is cut off": func(c *cluster) {
			c.set.readable = true
			c.running(3, patched(3))
			c.set.refusedUntil = c.Now + 2*leaseDuration
			c.remove(c.set.pod(0))
			c.Run(retryPeriod)
			c.pod(2).Cut(2 * leaseDuration)
			c.scale(2)
			c.Run(leaseDuration + retryPeriod)
			lower := &pod{template: c.set.updated}
			c.set.pods = slices.Insert(c.set.pods, 0, lower)
			c.start(lower)
			c.After(retryPeriod, c.resync)
		},
		"a frozen pod learns late that its own bucket is lent, and may not read": func(c *cluster) {
			c.running(1, patched(2))
			c.pod(0).loan().Prolong(2*leaseDuration, true)
			c.scaleAtOnce()
			c.Run(retryPeriod / 2)
			c.pod(1).Freeze(4 * leaseDuration)
			c.Run(retryPeriod)
			c.Forbid(6 * leaseDuration)
			c.Run(c.pod(1).ThawedAt() + leaseDuration - c.Now)
			c.requireServed(2)
		},
		"a copy that looks newer names the pod's last process, and reads are forbidden": func(c *cluster) {
			c.running(1, patched(1))
			copied := *c.leases[0].Record
			c.pod(0).kill()
			c.Run(leaseDuration)
			copied.Serial = c.leases[0].Record.Serial + 1
			c.restore(&c.leases[0], &copied)
			c.Run(time.Second)
			c.Forbid(4 * leaseDuration)
			c.Run(2 * leaseDuration)
			c.requireServed(1)
		},
		"a pod that could not write since the record was lost remembers entries that have been removed": func(c *cluster) {
			c.running(3, patched(3))
			c.scale(2)
			c.Run(retryPeriod)
			// It can borrow nothing, so its return moves no bucket.
			c.pod(0).engine.Misconfigured = true
			c.pod(0).LoseWrites(2 * absenceGrace)
			c.lose(&c.leases[0], ordinal.Missing)
			c.Run(absenceGrace + retryPeriod)
			c.requireLoansServed()
			c.requireNoMove(2 * absenceGrace)
		},
		"the Lease is put back to a copy that has a higher serial and lacks the pods": func(c *cluster) {
			c.running(2, patched(4))
			copied := *c.leases[0].Record
			copied.Members, copied.Holders = nil, slices.Repeat([]int{ordinal.Nobody}, 4)
			copied.Serial += 100
			c.pod(1).loan().Prolong(leaseDuration/2, true)
			c.restore(&c.leases[0], &copied)
			c.requireNoMove(2 * leaseDuration)
		},
		"a copy hides what one pod wrote while the other was cut off": func(c *cluster) {
			c.running(2, patched(2))
			copied := c.leases[0].Record
			c.pod(0).Cut(absenceGrace - retryPeriod)
			c.Run(absenceGrace - retryPeriod)
			c.pod(1).Cut(absenceGrace - 3*retryPeriod)
			c.restore(&c.leases[0], copied)
		},
		"a pod freezes just before the buckets change": func(c *cluster) {
			c.running(3, patched(3))
			c.updateFrom(1, patched(4))
			c.Run(2 * leaseDuration)
			c.pod(1).Freeze(leaseDuration - retryPeriod)
			c.updateFrom(0, patched(4))
			if c.Run(leaseDuration/2 + retryPeriod); c.served() < 2 {
				c.Fail("stopped: the other pods stay drained")
			}
		},
		"a scale-up leaves its pods pending": func(c *cluster) {
			c.set.readable, c.set.parallel = true, true
			c.running(2, patched(8))
			c.set.pending = map[int]time.Duration{2: 2 * absenceGrace, 3: 5 * absenceGrace}
			c.scale(4)
			c.requireNoMove(2 * absenceGrace)
			c.Run(leaseDuration)
			c.requireServed(8)
			c.remove(c.set.pod(0))
			c.Run(leaseDuration)
			c.remove(c.set.pod(1))
			c.Run(leaseDuration)
			c.requireServed(8)
		},
		"a pod that a scale-up left pending is rolled back to stock": func(c *cluster) {
			c.set.readable = true
			c.running(1, patched(2))
			c.set.pending = map[int]time.Duration{1: 2 * leaseDuration}
			c.scale(2)
			c.Run(leaseDuration)
			c.updateFrom(1, stock(2))
			c.remove(c.set.pod(1))
		},
		"a pod loses every write while the others start": func(c *cluster) {
			c.set.readable, c.set.parallel = true, true
			c.install(3, patched(8))
			c.awaitSteady()
			c.scaleAtOnce()
			c.pod(3).LoseWrites(2 * retryPeriod)
			c.Run(4 * retryPeriod)
			c.requireServed(8)
		},
		"four requests in five get 429": func(c *cluster) {
			c.running(3, patched(8))
			c.overload(20 * retryPeriod)
			c.requireNoMove(25 * retryPeriod)
		},
		"a quota refuses the Lease": func(c *cluster) {
			c.RefuseWrites(world.Forbidden, 2*absenceGrace)
			c.install(2, patched(2))
			c.awaitSteady()
			c.Run(retryPeriod / 4)
			c.requireServed(2)
			c.requireNoMove(3 * absenceGrace)
		},
		"the server answers 403 for a moment as a pod starts": func(c *cluster) {
			c.running(2, patched(8))
			c.set.pending = map[int]time.Duration{1: retryPeriod}
			c.remove(c.set.pod(1))
			c.Run(retryPeriod)
			c.restartServer(time.Second + retryPeriod/4)
			c.Run(4 * retryPeriod)
			c.requireServed(8)
			c.requireNoMove(2 * leaseDuration)
		},
		"the loans leave a pod that crashes whenever it has work": func(c *cluster) {
			c.running(3, patched(8))
			sick := c.set.pod(1)
			sick.sickUntil = c.Now + 20*leaseDuration
			c.Run(leaseDuration)
			for c.Now < sick.sickUntil {
				c.requireLoansServed()
				c.Run(retryPeriod / 4)
			}
		},
		"a pod that does no work is deleted": func(c *cluster) {
			c.running(2, patched(4))
			c.pod(1).loan().Prolong(time.Hour, true)
			c.set.pending = map[int]time.Duration{1: leaseDuration}
			c.remove(c.set.pod(1))
			c.Run(retryPeriod + retryPeriod/4)
			c.requireLoansServed()
		},
		"two pods have a slow key each, and the buckets change": func(c *cluster) {
			c.running(3, patched(3))
			c.updateFrom(1, patched(4))
			c.awaitSteady()
			for pod := 1; pod <= 2; pod++ {
				c.Run(2 * retryPeriod)
				c.pod(pod).buckets[pod].SlowKey(4*retryPeriod, 2*absenceGrace)
			}
			c.updateFrom(0, patched(4))
			c.awaitSteady()
			if c.Run(2 * leaseDuration); c.pod(0).names.Buckets != 4 {
				c.Fail("stopped: the buckets have not changed")
			}
		},
		"a key of a loan is slow every time": func(c *cluster) {
			c.running(1, patched(2))
			c.pod(0).loan().SlowKey(3*retryPeriod, 2*absenceGrace)
			c.scale(2)
			c.Run(5 * retryPeriod)
			if !c.pod(1).buckets[1].Serving() {
				c.Fail("stopped: the loan has not moved")
			}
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

// The pod that is cut off runs its bucket under other names than the copy's, but is never taken to be gone.
func TestCopyWithOldNamesLendsNoSilentPodsBucket(t *testing.T) {
	seeds.Scenario(t, story(func(c *cluster) {
		c.running(2, patched(3))
		old := c.leases[0].Record
		c.rollOut(patched(2))
		c.comeToRest()
		c.pod(1).Cut(2 * leaseDuration)
		c.restore(&c.leases[0], old)
	}), cutOffInRename, lostLoan)
}
