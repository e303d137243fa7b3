package fleet_test

import (
	"syscall"
	"testing"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

var stockAt8On4 = fleet.Like("0 1 2 3 - - - -")

func TestCanaryRolloutAndRollback(t *testing.T) {
	fleet.EachSource(t, countSources, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Image: images.Stock, Buckets: 8, Replicas: 4, Source: s, Edit: rig.OrderedReady})
		f.Reach(stockAt8On4)

		// One canary fixes the fleet, and leaves the stock pods' homes alone for longer than a lease.
		f.RollOut(f.WithImage(images.Patched), rig.WithPartition(3))
		f.KeepPast(fleet.Like("0 1 2 3 3 3 3 3"), rig.LeaseDuration)
		f.AwaitLog(journal.Ever, fleet.Error, `no known owner for buckets 0, 1, 2: .*they are unpatched`)

		f.RollOut(rig.WithPartition(0))
		f.Reach(fleet.Balanced(4))

		f.RollOut(f.WithImage(images.Stock), rig.WithPartition(2))
		f.KeepPast(fleet.Like("0 1 2 3 ? ? ? ?").WithoutLoansOn(2).WithoutLoansOn(3), rig.LeaseDuration)
		f.RollOut(rig.WithPartition(0))
		f.Reach(stockAt8On4)
	})
}

func TestUninterruptedRollouts(t *testing.T) {
	fleet.EachSource(t, countSources, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Image: images.Stock, Buckets: 8, Replicas: 4, Source: s})
		f.Reach(stockAt8On4)
		for _, image := range []string{images.Patched, images.Library} {
			f.RollOut(f.WithImage(image))
			f.Reach(fleet.Balanced(4))
		}
		f.RollOut(f.WithImage(images.Stock))
		f.Reach(stockAt8On4)
	})
}

// Inference cannot do this: it takes the first patched pod for the highest.
func TestLowestPodPatchedFirst(t *testing.T) {
	fleet.EachSource(t, []fleet.Source{fleet.Declared, fleet.StatefulSet}, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Image: images.Stock, Buckets: 8, Replicas: 4, Source: s})
		f.Reach(stockAt8On4)
		f.Update(f.WithImage(images.Patched), rig.OnDelete)
		f.Evict(0)
		f.Revive(0)
		f.Keep(fleet.Like("0 1 2 3 0 0 0 0"))
	})
}

// An evicted pod comes back on the new template, whatever the rollout has reached.
func TestEvictionAsTheRolloutBegins(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Image: images.Stock, Buckets: 8, Replicas: 4, Timings: longLease})
	f.Reach(stockAt8On4)
	f.Kubelet.Hold(f.Pods(3)...)
	f.Update(f.WithImage(images.Patched))
	f.AwaitExit(f.Evict(0))
	f.Revive(0)
	if image := f.Process(0).Image; image != images.Patched {
		t.Fatalf("pod 0 came back on the image %s", image)
	}
	f.KeepPast(fleet.Like("0 1 2 - - - - -"), 5*rig.RetryPeriod)
	f.Revive(3)
	f.AwaitRollout()
	f.Reach(fleet.Balanced(4))
}

func TestCoreBucketCountChange(t *testing.T) {
	fleet.EachSource(t, []fleet.Source{fleet.Inferred, fleet.StatefulSet, fleet.Failover}, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Buckets: 2, Replicas: 3, Source: s, KeysPerBucket: 4})
		f.Reach(fleet.Balanced(3))
		for _, buckets := range []int{4, 10, 3} {
			f.AwaitRollout()
			f.SetBuckets(buckets)
			f.RollOut(rig.Restarted)
			f.Reach(fleet.Balanced(3))
			f.AwaitLeases(1)
		}
	})
}

func TestNamesSwitchOnlyWhenEveryPodAgrees(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, KeysPerBucket: 4})
	f.Reach(fleet.Balanced(3))
	f.RollOut(rig.WithVar("STATEFUL_SERVICE_PORT", "8080"), rig.WithPartition(1))
	f.Keep(fleet.Balanced(3))
	f.AwaitLog(journal.Ever, fleet.Warning, `is configured for .*:8080.* and the fleet runs .*:80"`)
	f.RollOut(rig.WithPartition(0))
	f.UseNames(6, 8080)
	f.Reach(fleet.Balanced(3))
}

func TestFailoverOnAndOff(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3})
	f.Reach(fleet.Balanced(3))

	// Pod 0 has it off, so its home stays reserved.
	f.RollOut(rig.WithVar(failoverVar, "true"), rig.WithPartition(1))
	f.Reach(fleet.Balanced(3))
	f.Kill(0)
	f.Keep(fleet.Like("- 1 2 ? ? ?"))
	f.Revive(0)
	f.Reach(fleet.Balanced(3))

	f.RollOut(rig.WithPartition(0))
	f.Reach(fleet.Balanced(3))
	f.Evict(0)
	f.Reach(fleet.SpreadOver(1, 2))
	f.Revive(0)
	f.Reach(fleet.Balanced(3))

	f.RollOut(rig.WithVar(failoverVar, "false"))
	f.Reach(fleet.Balanced(3))
	f.Evict(1)
	f.Keep(fleet.Like("0 - 2 ? ? ?"))
	f.Revive(1)
	f.Reach(fleet.Balanced(3))
	f.RollOut(f.WithImage(images.Stock))
	f.Reach(fleet.Like("0 1 2 - - -"))
}

func TestDisable(t *testing.T) {
	fleet.EachRoute(t, func(t *testing.T, image string) {
		f := fleet.Deploy(t, fleet.Spec{Image: image, Buckets: 8, Replicas: 4, Source: fleet.Declared, Env: env{disableVar: "true"}})
		f.Keep(stockAt8On4)
		f.AwaitLeases(0)
		f.RollOut(rig.WithVar(disableVar, "false"))
		f.Reach(fleet.Balanced(4))
		f.RollOut(rig.WithVar(disableVar, " TRUE\n"))
		f.Reach(stockAt8On4)
	})
}

// Every test fails on a report of the race detector, and this one has pods that can make one.
func TestUnderTheRaceDetector(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{
		Image: images.Race, Buckets: 6, Replicas: 2, Source: fleet.StatefulSet, KeysPerBucket: 1, Metrics: true,
		Probe: probe.Settings{Controllers: 2, Workers: 10, Late: true, PromoteFailures: 1},
	})
	f.Reach(fleet.Balanced(2))
	f.Signal(0, syscall.SIGUSR1)
	f.Scale(3)
	f.Reach(fleet.Balanced(3))
	f.DeleteLease()
	f.Proxy.Set(proxy.Unavailable, f.Pods(0)...)
	f.AwaitMetric(0, "everyshard_buckets_held", 1, 1)
	f.Proxy.Set(nil, f.Pods(0)...)
	f.Reach(fleet.Balanced(3))
	f.SetBuckets(4)
	f.RollOut(rig.Restarted)
	f.Reach(fleet.Balanced(3))
}
