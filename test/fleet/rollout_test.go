package fleet

import (
	"testing"
	"time"
)

var stockAt8On4 = like("0 1 2 3 - - - -")

func TestCanaryRolloutAndRollback(t *testing.T) {
	eachSource(t, countSources, func(t *testing.T, s source) {
		f := deploy(t, spec{image: stock, buckets: 8, replicas: 4, source: s, edit: orderedReady})
		f.reach(stockAt8On4)

		// One canary fixes the fleet, and leaves the stock pods' homes alone for longer than a lease.
		f.rollOut(f.withImage(patched), withPartition(3))
		f.keep(like("0 1 2 3 3 3 3 3"), leaseDuration+2*retryPeriod)
		f.awaitLog(ever, errorLevel, `no known owner for buckets 0, 1, 2: .*they are unpatched`)

		f.rollOut(withPartition(0))
		f.reach(balanced(4))

		f.rollOut(f.withImage(stock), withPartition(2))
		f.keep(like("0 1 2 3 ? ? ? ?").withoutLoansOn(2).withoutLoansOn(3), leaseDuration+2*retryPeriod)
		f.rollOut(withPartition(0))
		f.reach(stockAt8On4)
	})
}

func TestUninterruptedRollouts(t *testing.T) {
	eachSource(t, countSources, func(t *testing.T, s source) {
		f := deploy(t, spec{image: stock, buckets: 8, replicas: 4, source: s})
		f.reach(stockAt8On4)
		for _, image := range []string{patched, library} {
			f.rollOut(f.withImage(image))
			f.reach(balanced(4))
		}
		f.rollOut(f.withImage(stock))
		f.reach(stockAt8On4)
	})
}

// Inference cannot do this: it takes the first patched pod for the highest.
func TestLowestPodPatchedFirst(t *testing.T) {
	eachSource(t, []source{declared, statefulSet}, func(t *testing.T, s source) {
		f := deploy(t, spec{image: stock, buckets: 8, replicas: 4, source: s})
		f.reach(stockAt8On4)
		f.update(f.withImage(patched), onDelete)
		f.await("the new revision", func() bool { set := f.statefulSet(); return set.Status.ObservedGeneration == set.Generation })
		f.evict(0)
		f.revive(0)
		f.keep(like("0 1 2 3 0 0 0 0"), 3*retryPeriod)
	})
}

func TestBucketCountChange(t *testing.T) {
	eachSource(t, []source{inferred, statefulSet, failover}, func(t *testing.T, s source) {
		f := deploy(t, spec{buckets: 2, replicas: 3, source: s, keysPerBucket: 4})
		f.reach(balanced(3))
		for _, buckets := range []int{4, 10, 3} {
			f.awaitRollout()
			f.setBuckets(buckets)
			f.rollOut(restarted)
			f.reach(balanced(3))
			f.wantLeases(1)
		}
	})
}

func TestNamesSwitchOnlyWhenEveryPodAgrees(t *testing.T) {
	f := deploy(t, spec{buckets: 6, replicas: 3, keysPerBucket: 4})
	f.reach(balanced(3))
	f.rollOut(withVar("STATEFUL_SERVICE_PORT", "8080"), withPartition(1))
	f.keep(balanced(3), 3*retryPeriod)
	f.awaitLog(ever, warning, `is configured for .*:8080.* and the fleet runs .*:80"`)
	f.rollOut(withPartition(0))
	f.useNames(6, 8080)
	f.reach(balanced(3))
}

func TestFailoverOnAndOff(t *testing.T) {
	f := deploy(t, spec{buckets: 6, replicas: 3})
	f.reach(balanced(3))

	// Pod 0 has it off, so its home stays reserved.
	f.rollOut(withVar(failoverVar, "true"), withPartition(1))
	f.reach(balanced(3))
	f.kill(0)
	f.keep(like("- 1 2 ? ? ?"), 3*retryPeriod)
	f.revive(0)
	f.reach(balanced(3))

	f.rollOut(withPartition(0))
	f.reach(balanced(3))
	f.evict(0)
	f.reach(spreadOver(1, 2))
	f.revive(0)
	f.reach(balanced(3))

	f.rollOut(withVar(failoverVar, "false"))
	f.reach(balanced(3))
	f.evict(1)
	f.keep(like("0 - 2 ? ? ?"), 3*retryPeriod)
	f.revive(1)
	f.reach(balanced(3))
	f.rollOut(f.withImage(stock))
	f.reach(like("0 1 2 - - -"))
}

func TestDisable(t *testing.T) {
	eachRoute(t, func(t *testing.T, image string) {
		f := deploy(t, spec{image: image, buckets: 8, replicas: 4, source: declared, env: env{disableVar: "true"}})
		f.keep(stockAt8On4, 3*time.Second)
		f.wantLeases(0)
		f.rollOut(withVar(disableVar, "false"))
		f.reach(balanced(4))
		f.rollOut(withVar(disableVar, " TRUE\n"))
		f.reach(stockAt8On4)
	})
}
