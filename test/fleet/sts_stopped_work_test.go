package fleet_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func TestLoanStaysUntilItsPendingPodAsks(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 2, Source: fleet.StatefulSet, Pending: []int{2, 3}})
	before := f.Reach(fleet.Balanced(2))
	since := time.Now()
	f.Scale(4)
	f.KeepPast(before.Unchanged(), rig.LeaseDuration)
	f.WantNoHandoff(since)

	f.Revive(2)
	f.Keep(fleet.Balanced(3))
	f.WantNoPause(since, rig.LeaseDuration)

	// From now on pod 3 may start unpatched.
	f.Update(f.WithImage(images.Stock), rig.OnDelete)
	f.Keep(fleet.Like("0 1 2 - ? ? ? ?"))
}

// The refusals come twelve in a row, which a wait that doubled would not outlast at the default timings.
func TestFourRequestsInFiveThrottled(t *testing.T) {
	const renewDeadline = 40 * time.Second
	f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 2, Source: fleet.StatefulSet, Timings: map[string]string{}})
	before := f.Reach(fleet.Balanced(2))
	since := time.Now()
	var requests [2]atomic.Int32
	for ordinal := range requests {
		refused := func(r *http.Request) bool { return proxy.IsLease(r) && (requests[ordinal].Add(1)-1)%15 < 12 }
		f.Proxy.Set(proxy.When(refused, proxy.Throttle), f.Pods(ordinal)...)
	}
	f.KeepPast(before.Unchanged(), renewDeadline)
	f.WantNoHandoff(since)
	// Retry-After allows one refusal a second. The rest are requests that were served, and tries of the watch.
	for ordinal := range requests {
		if got, most := int(requests[ordinal].Load()), int(2*time.Since(since)/time.Second); got < 15 || got > most {
			t.Errorf("pod %d made %d requests, want from 15 to %d", ordinal, got, most)
		}
	}
}

func TestStatefulSetPodForbiddenForAMomentAtItsStart(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 2, Source: fleet.StatefulSet, Pending: []int{1}})
	f.Reach(fleet.Like("0 - 0 0 0 0"))
	f.Proxy.Set(proxy.When(func(r *http.Request) bool { return proxy.IsLease(r) || proxy.IsStatefulSet(r) }, proxy.Forbid), f.Pods(1)...)
	f.Revive(1)
	f.Reach(fleet.Like("0 1 0 0 0 0"))
	since := time.Now()
	f.Proxy.Set(nil, f.Pods(1)...)
	f.Reach(fleet.Balanced(2))
	f.WantHomesKept(since)
	f.WantNoPause(since, rig.LeaseDuration/2)
}

func TestLoansDoNotGoDownWithAPodThatCrashesAtWork(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 2, Source: fleet.StatefulSet})
	f.Reach(fleet.Balanced(2))
	crashAtWork := func() {
		f.Crash(1)
		f.Await("pod 1 to reconcile", func() bool { return len(f.ReconcilesOf(f.Process(1), journal.Ever)) > 0 })
	}
	crashAtWork()
	crashAtWork()
	f.Reach(fleet.Like("0 1 0 0 0 0"))
	since := time.Now()
	crashAtWork()
	crashAtWork()
	for _, e := range f.Journal.Events(since, probe.Promoted, probe.Demoted) {
		if f.Bucket(e) != 1 {
			t.Errorf("%s %s bucket %d, want the loans to stay with pod 0", e.Process.Pod, e.Kind, f.Bucket(e))
		}
	}
}

// No reconcile of pod 0 ever ends by itself.
func TestLoansLeaveAStoppingPodThatDoesNoWork(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 2, Source: fleet.StatefulSet, Pending: []int{1}, Probe: probe.Settings{Duration: time.Hour}, Edit: rig.WithGracePeriod(20)})
	f.Reach(fleet.Like("0 - 0 0"))
	p := f.Evict(0)
	f.Revive(1)
	f.Await("pod 1 to take the loans", func() bool { return fleet.Like("1 1 1").Matches(f.LayoutSince(f.Process(1).Started)[1:]) })
	if _, exited := p.Exit(); exited {
		t.Error("the loans waited until pod 0 was killed")
	}
	for _, r := range f.ReconcilesOf(p, journal.Ever) {
		if isLoan := f.BucketOf[r.Key] != 0; r.Cancelled != isLoan {
			t.Errorf("the reconcile of %s, in bucket %d: cancelled = %v, want %v", r.Key, f.BucketOf[r.Key], r.Cancelled, isLoan)
		}
	}
}
