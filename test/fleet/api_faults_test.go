package fleet

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/test/fleet/internal/journal"
	"github.com/everyshard/everyshard/test/fleet/internal/probe"
	"github.com/everyshard/everyshard/test/fleet/internal/proxy"
)

func TestOnePodCutOff(t *testing.T) {
	t.Parallel()
	for s, want := range map[source]shape{inferred: like("0 1 2 ? ? ?").withoutLoansOn(1), failover: spreadOver(0, 2)} {
		t.Run(string(s), func(t *testing.T) {
			f := deploy(t, spec{buckets: 6, replicas: 3, source: s, proxied: true})
			f.reach(balanced(3))
			since := time.Now()
			f.proxy.Set(proxy.BlackHole, f.pods(1)...)
			f.keep(want, renewDeadline)
			f.await("pod 1 to say so", func() bool { return f.hasLogged(1, errorLevel, "cannot reach Lease") })
			if s != failover {
				f.wantHomesKept(since)
			}
			f.proxy.Set(nil, f.pods(1)...)
			f.reach(balanced(3))
		})
	}
}

func TestAllPodsCutOff(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		source source
		fault  proxy.Fault
		want   string
	}{
		"no answer":          {statefulSet, proxy.BlackHole, "0 1 2 - - -"},
		"unavailable":        {inferred, proxy.Unavailable, "0 1 2 - - -"},
		"failover no answer": {failover, proxy.BlackHole, "- - - - - -"},
	} {
		t.Run(name, func(t *testing.T) {
			f := deploy(t, spec{buckets: 6, replicas: 3, source: tc.source, proxied: true})
			f.reach(balanced(3))
			f.proxy.Set(tc.fault, f.pods(0, 1, 2)...)
			f.keep(like(tc.want), leaseDuration)
			f.proxy.Set(nil, f.pods(0, 1, 2)...)
			f.reach(balanced(3))
		})
	}
}

// The reconciles never end by themselves.
func TestLapsedLoanCancelsItsReconciles(t *testing.T) {
	f := deploy(t, spec{buckets: 4, replicas: 2, source: statefulSet, proxied: true, pending: []int{0}, probe: probe.Settings{Duration: time.Hour}})
	f.reach(like("- 1 1 1"))
	f.proxy.Set(proxy.BlackHole, f.pods(1)...)
	f.revive(0)
	f.await("pod 0 to take the loans", func() bool { return like("0 0").matches(f.layoutSince(f.process(0).Started)[2:]) })
	for _, r := range f.reconcilesOf(f.process(1), ever) {
		if isLoan := f.bucketOf[r.Key] != 1; r.Cancelled != isLoan {
			t.Errorf("the reconcile of %s, in bucket %d: cancelled = %v, want %v", r.Key, f.bucketOf[r.Key], r.Cancelled, isLoan)
		}
	}
}

func TestStartWithoutAnAnswerRunsNothing(t *testing.T) {
	f := deploy(t, spec{buckets: 4, replicas: 2, proxied: true, pending: []int{1}})
	f.reach(like("0 0 0 0"))
	f.proxy.Set(proxy.When(proxy.IsLease, proxy.Unavailable), f.pods(1)...)
	f.revive(1)
	f.await("pod 1 to say so", func() bool { return f.hasLogged(1, errorLevel, "cannot reach Lease") })
	f.keep(like("0 0 0 0"), 3*retryPeriod)
	f.proxy.Set(nil, f.pods(1)...)
	f.reach(balanced(2))
}

func TestScalingAndRolloutUnderAPIFaults(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		match func(*http.Request) bool
		fault func(*fleet) proxy.Fault
	}{
		"conflicts":        {proxy.IsLeaseWrite, (*fleet).writeFirst},
		"throttling":       {proxy.IsLease, func(*fleet) proxy.Fault { return proxy.Throttle }},
		"ambiguous writes": {proxy.IsLeaseWrite, func(*fleet) proxy.Fault { return proxy.LoseReply }},
		"expired watches":  {proxy.IsShardingWatch, func(*fleet) proxy.Fault { return proxy.ExpireWatch }},
	} {
		t.Run(name, func(t *testing.T) {
			f := deploy(t, spec{buckets: 8, replicas: 3, source: statefulSet, proxied: true})
			f.reach(balanced(3))
			var matched [5]atomic.Int32
			for ordinal := range matched {
				everyOther := func(r *http.Request) bool { return tc.match(r) && matched[ordinal].Add(1)%2 == 1 }
				f.proxy.Set(proxy.When(everyOther, tc.fault(f)), f.pods(ordinal)...)
			}
			for _, replicas := range []int{5, 2} {
				f.scale(replicas)
				f.awaitRollout()
				f.reach(balanced(replicas))
			}
			f.rollOut(restarted)
			f.reach(balanced(2))
			for ordinal := range matched {
				if matched[ordinal].Load() == 0 {
					t.Errorf("pod %d never met the fault", ordinal)
				}
			}
		})
	}
}

// writeFirst causes a real conflict: it changes the Lease just ahead of the pod's write.
func (f *fleet) writeFirst() proxy.Fault {
	name := f.listLeases()[0].Name
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{"touched":"%d"}}}`, time.Now().UnixNano())
		if _, err := f.leases().Patch(r.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			proxy.Unavailable(w, r, server)
			return
		}
		server.ServeHTTP(w, r)
	}
}

// The watch is only a wake-up.
func TestSilentLeaseWatch(t *testing.T) {
	t.Parallel()
	f := prepare(t, spec{buckets: 6, replicas: 2, source: failover, proxied: true})
	leaseWatch := func(r *http.Request) bool { return proxy.IsLease(r) && proxy.IsShardingWatch(r) }
	f.proxy.Set(proxy.When(leaseWatch, proxy.BlackHole), f.pods(0, 1, 2)...)
	f.launch().reach(balanced(2))
	f.scale(3)
	f.reach(balanced(3))
	f.scale(1)
	f.reach(balanced(1))
}

func TestLeasesForbidden(t *testing.T) {
	t.Parallel()
	for s, want := range map[source]string{inferred: "0 1 2 - - -", failover: "- - - - - -"} {
		t.Run(string(s), func(t *testing.T) {
			f := deploy(t, spec{buckets: 6, replicas: 3, source: s, noLeases: true})
			for ordinal := range 3 {
				f.await("each pod to say so", func() bool { return f.hasLogged(ordinal, errorLevel, `may not use Lease.*grant`) })
			}
			f.keep(like(want), 3*retryPeriod)
			f.must(f.workload.GrantLeases(t.Context(), f.plane.Client()))
			f.reach(balanced(3))
		})
	}
}

func TestLeasesRevoked(t *testing.T) {
	f := deploy(t, spec{buckets: 6, replicas: 3, source: declared})
	f.reach(balanced(3))
	since := time.Now()
	f.must(f.plane.Client().RbacV1().RoleBindings(f.workload.Namespace).Delete(t.Context(), "leases", metav1.DeleteOptions{}))
	f.keep(like("0 1 2 - - -"), 3*retryPeriod)
	f.awaitLog(since, errorLevel, `may not use Lease.*grant`)
	f.wantHomesKept(since)
}

func TestManyControllersCostNoMoreRequests(t *testing.T) {
	f := deploy(t, spec{buckets: 4, replicas: 2, proxied: true, keysPerBucket: 1, probe: probe.Settings{Controllers: 10}})
	f.keep(balanced(2), 2*retryPeriod)
	before, since := f.proxy.Requests(), time.Now()
	time.Sleep(10 * retryPeriod)
	// One write per pod and retry period, with room for jitter and a conflict or two.
	if got, limit := f.proxy.Requests()-before, int64(3*time.Since(since)/retryPeriod); got > limit {
		t.Errorf("two pods made %d requests in %v, want at most %d", got, time.Since(since), limit)
	}
	f.wantLeases(1)
	f.scale(3)
	f.reach(balanced(3))
	if handoffs := slices.DeleteFunc(f.handoffs(since), func(h journal.Handoff) bool { return f.bucket(h.Promote) != 2 }); len(handoffs) != 10 {
		t.Errorf("pod 2's home was handed over in %d controllers, want 10", len(handoffs))
	}
}
