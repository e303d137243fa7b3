package fleet

import (
	"slices"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/fleet/internal/journal"
	"github.com/everyshard/everyshard/test/fleet/internal/probe"
)

// The benchmarks measure how quick these are. The tests only tell a release from an expiry.

func TestSIGTERMHandsLoansOn(t *testing.T) {
	eachRoute(t, func(t *testing.T, image string) {
		f := deploy(t, spec{image: image, buckets: 8, replicas: 3, source: statefulSet})
		f.keep(balanced(3), 2*retryPeriod)
		since := time.Now()
		f.evict(1)
		f.reach(like("0 - 2 ? ? ? ? ?").withoutLoansOn(1))
		handoffs := f.handoffs(since)
		if len(handoffs) == 0 {
			t.Fatal("no bucket changed hands")
		}
		for _, h := range handoffs {
			if h.Gap() > leaseDuration/2 {
				t.Errorf("bucket %d was unowned for %v: it was not released", f.bucket(h.Promote), h.Gap())
			}
		}
		f.revive(1)
		f.reach(balanced(3))
	})
}

// The reconciles outlast the lease, so only a claim that is renewed keeps them exclusive.
func TestSIGTERMDuringALongReconcile(t *testing.T) {
	const duration = leaseDuration + 8*time.Second
	f := deploy(t, spec{buckets: 4, replicas: 2, source: failover, pending: []int{1}, probe: probe.Settings{Duration: duration}, edit: withGracePeriod(120)})
	f.reach(like("0 0 0 0"))
	p := f.evict(0)
	f.revive(1)
	if exit := f.awaitExit(p); exit.Code != 0 {
		t.Fatalf("pod 0 ended with status %d", exit.Code)
	}
	f.await("pod 1 to take everything", func() bool { return like("1 1 1 1").matches(f.layoutSince(f.process(1).Started)) })
	for _, r := range f.reconcilesOf(p, ever) {
		if r.Cancelled || r.Running {
			t.Errorf("the reconcile of %s was cut short", r.Key)
		}
	}
	for _, h := range f.handoffs(ever) {
		if h.Gap() > leaseDuration/2 {
			t.Errorf("bucket %d was unowned for %v: it was not released", f.bucket(h.Promote), h.Gap())
		}
	}
}

func TestSIGTERMDropsTheBacklog(t *testing.T) {
	eachRoute(t, func(t *testing.T, image string) {
		const workers = 2
		f := deploy(t, spec{image: image, buckets: 4, replicas: 1, keysPerBucket: 25, probe: probe.Settings{Duration: time.Second, Workers: workers}, edit: withGracePeriod(120)})
		f.await("every bucket to be promoted", func() bool { return len(f.journal.Events(probe.Promoted, ever)) == 4 })
		p := f.evict(0)
		f.awaitExit(p)
		shutdown := f.logged(ever, info, "Shutting down workers")
		if len(shutdown) == 0 {
			t.Fatal("the pod did not shut down in order")
		}
		// Stock would work through all hundred. A worker may have been just past the guard.
		if late := f.reconcilesOf(p, shutdown[0].Time); len(late) > workers {
			t.Errorf("%d reconciles started during the shutdown", len(late))
		}
	})
}

func TestKilledPod(t *testing.T) {
	eachSource(t, []source{inferred, statefulSet, failover}, func(t *testing.T, s source) {
		f := deploy(t, spec{buckets: 8, replicas: 4, source: s})
		f.reach(balanced(4))
		since := time.Now()
		f.kill(1)
		if s == failover {
			f.reach(spreadOver(0, 2, 3))
		} else {
			f.keep(like("0 - 2 3 ? ? ? ?"), 2*retryPeriod)
			f.awaitLog(since, errorLevel, `no known owner for bucket 1: .*`+failoverVar)
		}
		f.revive(1)
		f.reach(balanced(4))
		f.wantHomesKept(since)
	})
}

// With the default timings, a restart that had to wait for its claims to expire would take a minute.
func TestRestartedPodInheritsItsBuckets(t *testing.T) {
	f := deploy(t, spec{buckets: 8, replicas: 2, source: statefulSet, defaultTimings: true})
	before := f.reach(balanced(2))
	since := time.Now()
	f.crash(1)
	f.await("the same layout", func() bool { return slices.Equal(f.layoutSince(f.process(1).Started), before) })
	if waited := time.Since(f.process(1).Started); waited > 30*time.Second {
		t.Errorf("the new process had its buckets after %v: it did not inherit them", waited)
	}
	if demoted := f.journal.Events(probe.Demoted, since); len(demoted) > 0 {
		t.Errorf("%s demoted bucket %d", demoted[0].Process.Pod, f.bucket(demoted[0]))
	}
}

func TestCrashLoop(t *testing.T) {
	eachSource(t, []source{inferred, failover}, func(t *testing.T, s source) {
		f := deploy(t, spec{buckets: 8, replicas: 3, source: s})
		f.reach(balanced(3))
		since := time.Now()
		for i := range 10 {
			f.process(2)
			time.Sleep(time.Duration(i) * 150 * time.Millisecond)
			f.crash(2)
		}
		f.keep(balanced(3), 2*retryPeriod)
		f.wantHomesKept(since)
	})
}

func TestFrozenPodStartsNothingOnOthersKeys(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		spec   spec
		frozen shape
	}{
		"inferred": {spec{}, like("0 - 2 ? ? ? ? ?").withoutLoansOn(1)},
		"failover": {spec{source: failover}, spreadOver(0, 2)},
		"library":  {spec{source: failover, image: library}, spreadOver(0, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			tc.spec.buckets, tc.spec.replicas, tc.spec.probe.Duration = 8, 3, 2*time.Second
			f := deploy(t, tc.spec)
			f.reach(balanced(3))
			f.freeze(1)
			f.reach(tc.frozen)
			if frozenFor := time.Since(f.frozenAt[f.process(1)]); frozenFor < renewDeadline {
				t.Fatalf("its buckets were taken after only %v", frozenFor)
			}
			f.thaw(1)
			f.reach(balanced(3))
		})
	}
}

func (f *fleet) handoffs(since time.Time) []journal.Handoff {
	return journal.Handoffs(f.journal.Events(probe.Promoted, since), f.journal.Reconciles(ever))
}
