package fleet_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func TestOnePodCutOff(t *testing.T) {
	t.Parallel()
	for s, want := range map[fleet.Source]fleet.Shape{fleet.Inferred: fleet.Like("0 1 2 ? ? ?").WithoutLoansOn(1), fleet.Failover: fleet.SpreadOver(0, 2)} {
		t.Run(string(s), func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, Source: s})
			f.Reach(fleet.Balanced(3))
			since := time.Now()
			f.Proxy.Set(proxy.BlackHole, f.Pods(1)...)
			f.KeepPast(want, rig.RenewDeadline)
			f.AwaitLogOf(fleet.Error, "cannot reach Lease", 1)
			if s != fleet.Failover {
				f.WantHomesKept(since)
			}
			f.Proxy.Set(nil, f.Pods(1)...)
			f.Reach(fleet.Balanced(3))
		})
	}
}

func TestAllPodsCutOff(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		source fleet.Source
		fault  proxy.Fault
		want   string
	}{
		"no answer":          {fleet.StatefulSet, proxy.BlackHole, "0 1 2 - - -"},
		"unavailable":        {fleet.Inferred, proxy.Unavailable, "0 1 2 - - -"},
		"failover no answer": {fleet.Failover, proxy.BlackHole, "- - - - - -"},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, Source: tc.source})
			f.Reach(fleet.Balanced(3))
			f.Proxy.Set(tc.fault, f.Pods(0, 1, 2)...)
			f.KeepPast(fleet.Like(tc.want), rig.LeaseDuration)
			f.Proxy.Set(nil, f.Pods(0, 1, 2)...)
			f.Reach(fleet.Balanced(3))
		})
	}
}

// The reconciles never end by themselves.
func TestCoreLapsedLoanCancelsItsReconciles(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 2, Source: fleet.StatefulSet, Pending: []int{0}, Probe: probe.Settings{Duration: time.Hour}})
	f.Reach(fleet.Like("- 1 1 1"))
	f.Proxy.Set(proxy.BlackHole, f.Pods(1)...)
	f.Revive(0)
	f.Await("pod 0 to take the loans", func() bool { return fleet.Like("0 0").Matches(f.LayoutSince(f.Process(0).Started)[2:]) })
	for _, r := range f.ReconcilesOf(f.Process(1), journal.Ever) {
		if isLoan := f.BucketOf[r.Key] != 1; r.Cancelled != isLoan {
			t.Errorf("the reconcile of %s, in bucket %d: cancelled = %v, want %v", r.Key, f.BucketOf[r.Key], r.Cancelled, isLoan)
		}
	}
}

func TestStartWithoutAnAnswerRunsNothing(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 2, Pending: []int{1}})
	f.Reach(fleet.Like("0 0 0 0"))
	f.Proxy.Set(proxy.When(proxy.IsLease, proxy.Unavailable), f.Pods(1)...)
	f.Revive(1)
	f.AwaitLogOf(fleet.Error, "cannot reach Lease", 1)
	f.Keep(fleet.Like("0 0 0 0"))
	f.Proxy.Set(nil, f.Pods(1)...)
	f.Reach(fleet.Balanced(2))
}

func TestScalingAndRolloutUnderAPIFaults(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		match func(*http.Request) bool
		fault func(*fleet.Fleet) proxy.Fault
	}{
		"conflicts":        {proxy.IsLeaseWrite, writeFirst},
		"throttling":       {proxy.IsLease, func(*fleet.Fleet) proxy.Fault { return proxy.Throttle }},
		"ambiguous writes": {proxy.IsLeaseWrite, func(*fleet.Fleet) proxy.Fault { return proxy.LoseReply }},
		"expired watches":  {proxy.IsShardingWatch, func(*fleet.Fleet) proxy.Fault { return proxy.ExpireWatch }},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 3, Source: fleet.StatefulSet})
			f.Reach(fleet.Balanced(3))
			var matched [5]atomic.Int32
			for ordinal := range matched {
				everyOther := func(r *http.Request) bool { return tc.match(r) && matched[ordinal].Add(1)%2 == 1 }
				f.Proxy.Set(proxy.When(everyOther, tc.fault(f)), f.Pods(ordinal)...)
			}
			for _, replicas := range []int{5, 2} {
				f.Scale(replicas)
				f.AwaitRollout()
				f.Reach(fleet.Balanced(replicas))
			}
			f.RollOut(rig.Restarted)
			f.Reach(fleet.Balanced(2))
			for ordinal := range matched {
				f.Await(fmt.Sprint("pod ", ordinal, " to meet the fault"), func() bool { return matched[ordinal].Load() > 0 })
			}
		})
	}
}

// writeFirst causes a real conflict: it changes the Lease just ahead of the pod's write.
func writeFirst(f *fleet.Fleet) proxy.Fault {
	name := f.Lease().Name
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{"touched":"%d"}}}`, time.Now().UnixNano())
		if _, err := f.Leases().Patch(r.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			proxy.Unavailable(w, r, server)
			return
		}
		server.ServeHTTP(w, r)
	}
}

// The watch is only a wake-up.
func TestSilentLeaseWatch(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Buckets: 6, Replicas: 2, Source: fleet.Failover})
	leaseWatch := func(r *http.Request) bool { return proxy.IsLease(r) && proxy.IsShardingWatch(r) }
	f.Proxy.Set(proxy.When(leaseWatch, proxy.BlackHole), f.Pods(0, 1, 2)...)
	f.Launch().Reach(fleet.Balanced(2))
	f.Scale(3)
	f.Reach(fleet.Balanced(3))
	f.Scale(1)
	f.Reach(fleet.Balanced(1))
}

func TestLeasesForbidden(t *testing.T) {
	t.Parallel()
	for s, want := range map[fleet.Source]string{fleet.Inferred: "0 1 2 - - -", fleet.Failover: "- - - - - -"} {
		t.Run(string(s), func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, Source: s, NoLeases: true})
			f.AwaitLogOf(fleet.Error, `may not use Lease.*grant`, 0, 1, 2)
			f.Keep(fleet.Like(want))
			f.Must(f.Workload.GrantLeases(t.Context(), f.Client))
			f.Reach(fleet.Balanced(3))
		})
	}
}

func TestLeasesRevoked(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, Source: fleet.Declared})
	f.Reach(fleet.Balanced(3))
	since := time.Now()
	f.Must(f.Client.RbacV1().RoleBindings(f.Workload.Namespace).Delete(t.Context(), "leases", metav1.DeleteOptions{}))
	f.Keep(fleet.Like("0 1 2 - - -"))
	f.AwaitLog(since, fleet.Error, `may not use Lease.*grant`)
	f.WantHomesKept(since)
}

func TestManyControllersCostNoMoreRequests(t *testing.T) {
	// Pods that may not watch their StatefulSet keep asking, most often just after they start.
	f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 2, Source: fleet.StatefulSet, KeysPerBucket: 1, Timings: longLease, Probe: probe.Settings{Controllers: 10}})
	f.Keep(fleet.Balanced(2))
	since := time.Now()
	f.AwaitHeartbeats(10, since)
	// One write per pod and retry period, with room for jitter and a conflict or two.
	if got, limit := len(f.Proxy.Requests(since, proxy.IsAny)), int(3*time.Since(since)/rig.RetryPeriod); got > limit {
		t.Errorf("two pods made %d requests in %v, want at most %d", got, time.Since(since), limit)
	}
	f.AwaitLeases(1)
	f.Scale(3)
	f.Reach(fleet.Balanced(3))
	if handoffs := slices.DeleteFunc(f.Handoffs(since), func(h judge.Handoff) bool { return f.Bucket(h.Promote) != 2 }); len(handoffs) != 10 {
		t.Errorf("pod 2's home was handed over in %d controllers, want 10", len(handoffs))
	}
}
