package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// The benchmarks measure how quick these are. The tests only tell a release from an expiry.

func TestCoreSIGTERMHandsLoansOn(t *testing.T) {
	fleet.EachRoute(t, func(t *testing.T, image string) {
		f := fleet.Deploy(t, fleet.Spec{Image: image, Buckets: 8, Replicas: 3, Source: fleet.StatefulSet})
		f.Keep(fleet.Balanced(3))
		since := time.Now()
		f.Evict(1)
		f.Reach(fleet.Like("0 - 2 ? ? ? ? ?").WithoutLoansOn(1))
		handoffs := f.Handoffs(since)
		if len(handoffs) == 0 {
			t.Fatal("no bucket changed hands")
		}
		for _, h := range handoffs {
			if h.Gap() > rig.LeaseDuration/2 {
				t.Errorf("bucket %d was unowned for %v: it was not released", f.Bucket(h.Promote), h.Gap())
			}
		}
		f.Revive(1)
		f.Reach(fleet.Balanced(3))
	})
}

// The reconciles outlast the lease, so only a claim that is renewed keeps those of the pod's own bucket exclusive.
func TestSIGTERMDuringALongReconcile(t *testing.T) {
	const duration = rig.LeaseDuration + 8*time.Second
	f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 2, Source: fleet.Failover, Pending: []int{1}, Probe: probe.Settings{Duration: duration}, Edit: rig.WithGracePeriod(120)})
	f.Reach(fleet.Like("0 0 0 0"))
	p := f.Evict(0)
	f.Revive(1)
	if exit := f.AwaitExit(p); exit.Code != 0 {
		t.Fatalf("pod 0 ended with status %d", exit.Code)
	}
	f.Await("pod 1 to take everything", func() bool { return fleet.Like("1 1 1 1").Matches(f.LayoutSince(f.Process(1).Started)) })
	for _, r := range f.ReconcilesOf(p, journal.Ever) {
		if r.Running || r.Cancelled && f.BucketOf[r.Key] == 0 {
			t.Errorf("the reconcile of %s was cut short", r.Key)
		}
	}
	for _, h := range f.Handoffs(journal.Ever) {
		if h.Gap() > rig.LeaseDuration/2 {
			t.Errorf("bucket %d was unowned for %v: it was not released", f.Bucket(h.Promote), h.Gap())
		}
	}
}

func TestSIGTERMDropsTheBacklog(t *testing.T) {
	fleet.EachRoute(t, func(t *testing.T, image string) {
		const workers = 2
		f := fleet.Deploy(t, fleet.Spec{Image: image, Buckets: 4, Replicas: 1, KeysPerBucket: 25, Probe: probe.Settings{Duration: time.Second, Workers: workers}, Edit: rig.WithGracePeriod(120)})
		f.Await("every bucket to be promoted", func() bool { return len(f.Journal.Events(journal.Ever, probe.Promoted)) == 4 })
		p := f.Evict(0)
		f.AwaitExit(p)
		shutdown := f.Logged(journal.Ever, fleet.Info, "Shutting down workers")
		if len(shutdown) == 0 {
			t.Fatal("the pod did not shut down in order")
		}
		// Stock would work through all hundred. A worker may have been just past the guard.
		if late := f.ReconcilesOf(p, shutdown[0].Time); len(late) > workers {
			t.Errorf("%d reconciles started during the shutdown", len(late))
		}
	})
}

func TestKilledPod(t *testing.T) {
	fleet.EachSource(t, []fleet.Source{fleet.Inferred, fleet.StatefulSet, fleet.Failover}, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 4, Source: s})
		f.Reach(fleet.Balanced(4))
		since := time.Now()
		f.Kill(1)
		if s == fleet.Failover {
			f.Reach(fleet.SpreadOver(0, 2, 3))
		} else {
			f.Keep(fleet.Like("0 - 2 3 ? ? ? ?"))
			f.AwaitLog(since, fleet.Error, `no known owner for bucket 1: .*`+failoverVar)
		}
		f.Revive(1)
		f.Reach(fleet.Balanced(4))
		f.WantHomesKept(since)
	})
}

// With the default timings, a restart that had to wait for its claims to expire would take a minute.
func TestRestartedPodInheritsItsBuckets(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 2, Source: fleet.StatefulSet, Timings: map[string]string{}})
	before := f.Reach(fleet.Balanced(2))
	since := time.Now()
	f.Crash(1)
	f.Await("the same layout", func() bool { return slices.Equal(f.LayoutSince(f.Process(1).Started), before) })
	if waited := time.Since(f.Process(1).Started); waited > 30*time.Second {
		t.Errorf("the new process had its buckets after %v: it did not inherit them", waited)
	}
	if demoted := f.Journal.Events(since, probe.Demoted); len(demoted) > 0 {
		t.Errorf("%s demoted bucket %d", demoted[0].Process.Pod, f.Bucket(demoted[0]))
	}
}

func TestCrashLoop(t *testing.T) {
	fleet.EachSource(t, []fleet.Source{fleet.Inferred, fleet.Failover}, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 3, Source: s})
		f.Reach(fleet.Balanced(3))
		since := time.Now()
		// It crashes at each stage of a start: at work, at once, and as it joins.
		for range 3 {
			f.Crash(2)
			f.Crash(2)
			f.AwaitLogOf(fleet.Info, rig.ReadyLine, 2)
			f.Crash(2)
			f.Await("pod 2 to reconcile", func() bool { return len(f.ReconcilesOf(f.Process(2), since)) > 0 })
		}
		f.Keep(fleet.Like("0 1 2 ? ? ? ? ?").WithoutLoansOn(2))
		f.WantHomesKept(since)
	})
}

func TestFrozenPodStartsNothingOnOthersKeys(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		spec   fleet.Spec
		frozen fleet.Shape
	}{
		"inferred": {fleet.Spec{}, fleet.Like("0 - 2 ? ? ? ? ?").WithoutLoansOn(1)},
		"failover": {fleet.Spec{Source: fleet.Failover}, fleet.SpreadOver(0, 2)},
		"library":  {fleet.Spec{Source: fleet.Failover, Image: images.Library}, fleet.SpreadOver(0, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			tc.spec.Buckets, tc.spec.Replicas, tc.spec.Probe.Duration = 8, 3, 2*time.Second
			f := fleet.Deploy(t, tc.spec)
			f.Reach(fleet.Balanced(3))
			f.Freeze(1)
			since := time.Now()
			f.Reach(tc.frozen)
			if frozenFor := time.Since(since); frozenFor < rig.RenewDeadline {
				t.Fatalf("its buckets were taken after only %v", frozenFor)
			}
			f.Thaw(1)
			f.Reach(fleet.Balanced(3))
		})
	}
}
