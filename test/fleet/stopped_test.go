package fleet_test

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// In these something is slow, sick or busy, and other work must go on.

func TestBucketWithASlowKeyMoves(t *testing.T) {
	t.Parallel()
	for name, deployment := range map[string]bool{"Lease mode": true, "StatefulSet mode": false} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Deployment: deployment, Buckets: 2, Replicas: 1, Timings: longLease})
			f.AwaitEven(1)
			f.SetFault(f.KeyIn(1), probe.Slow(5*time.Second))
			since := time.Now()
			f.Scale(2)
			f.AwaitEven(2)
			// The first attempt may find the key's reconcile young, and the second finds it held back.
			if demotions := f.Journal.Events(since, probe.Demoted); len(demotions) > 2 {
				t.Errorf("%d demotions, want 2 at most", len(demotions))
			}
		})
	}
}

func TestShutdownCancelsASlowReconcile(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 1, Replicas: 1, Timings: endlessLease, Edit: rig.WithGracePeriod(3600)})
	f.AwaitEven(1)
	f.SetFault(f.KeyIn(0), probe.Slow(time.Hour))
	old := f.Process(0)
	f.Must(f.DeletePod(f.Context(), old.Pod))
	f.AwaitExit(old)
	f.AwaitEven(1)
	if len(f.LoggedBy(old, fleet.Warning, "is shutting down, and has cancelled the reconciles")) != 1 {
		t.Error("the pod did not say once that it had cancelled a reconcile")
	}
}

func TestRestartedContainerHandsItsBucketsOn(t *testing.T) {
	f := evenDeployment(t, fleet.Spec{Timings: endlessLease})
	f.AwaitHeartbeats(3, time.Now())
	survivor := f.Process(1)
	f.Crash(0)
	f.Await("the other pod to have every bucket", func() bool { return f.Loads()[survivor].Total() == 4 && f.Covered() })
	since := time.Now()
	f.Crash(0)
	f.AwaitLogOf(fleet.Info, "holding 0 of 4 Leases", 0)
	f.WantNoHandoff(since)
}

func TestPodThatFinishesNothingSaysSo(t *testing.T) {
	t.Parallel()
	for name, deployment := range map[string]bool{"Lease mode": true, "StatefulSet mode": false} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Deployment: deployment, Buckets: 1, Replicas: 1, Metrics: true, Probe: probe.Settings{Workers: 1}})
			f.AwaitEven(1)
			f.AwaitMetric(0, "everyshard_stalled", 0, 0)
			f.SetFault(f.KeyIn(0), probe.Hang)
			f.AwaitLogOf(fleet.Error, `holds buckets, but controller ".*" has \d+ keys queued and has finished no reconcile for 1\ds`, 0)
			f.AwaitMetric(0, "everyshard_stalled", 1, 1)
			f.SetFault(f.KeyIn(0), probe.NoFault)
			f.AwaitMetric(0, "everyshard_stalled", 0, 0)
		})
	}
}

// throttleMost turns away four in five of the requests for Leases.
func throttleMost() proxy.Fault {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 1))
	return proxy.When(func(r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		return proxy.IsLease(r) && random.IntN(5) > 0
	}, proxy.Throttle)
}

// The timings are Knative's, since Retry-After cannot be less than a second.
func TestDeploymentRidesOutABusyServer(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 8, Replicas: 1, Timings: map[string]string{}})
	f.AwaitEven(1)
	since := time.Now()
	f.Proxy.Set(throttleMost(), f.Pods(0)...)
	f.AwaitHeartbeats(1, since.Add(time.Minute))
	f.WantNoHandoff(since)
}

func TestLeaseOfAnotherCountFromLongAgoHoldsNothingUp(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Deployment: true, Buckets: 3, Replicas: 1})
	_, err := f.Leases().Create(f.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: rig.LeaseRing(probe.Component, probe.ControllerName(0), 1).BucketList()[0]},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("dead"), LeaseDurationSeconds: new(int32(3600)), RenewTime: &metav1.MicroTime{Time: time.Now().AddDate(0, -3, 0)},
		},
	}, metav1.CreateOptions{})
	f.Must(err)
	f.Launch().AwaitEven(1)
}

func TestStockTakesNothingAfterAHolderWhoseClockWasAhead(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 1, Replicas: 1})
	f.AwaitEven(1)
	ahead := `{"spec":{"renewTime":"` + time.Now().Add(10*time.Minute).Format(metav1.RFC3339Micro) + `"}}`
	name := rig.LeaseRing(probe.Component, probe.ControllerName(0), 1).BucketList()[0]
	_, err := f.Leases().Patch(f.Context(), name, types.MergePatchType, []byte(ahead), metav1.PatchOptions{})
	f.Must(err)
	since := time.Now()
	f.AddDeployment("stock", f.WithImage(images.Stock))
	started := f.Process(1).Started
	f.Await("two lease durations of the stock pod's polls", func() bool {
		return len(f.Proxy.Requests(started.Add(2*rig.LeaseDuration), func(r *http.Request) bool { return proxy.IsLease(r) && r.Method == http.MethodGet })) > 0
	})
	f.WantNoHandoff(since)
}

func TestQuotaWithRoomForTheBucketsAlone(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Deployment: true, Buckets: 10, Replicas: 2, KeysPerBucket: 1})
	f.LimitLeases(10)
	f.Launch().AwaitCovered()
	f.AwaitLog(journal.Ever, fleet.Error, "a ResourceQuota does not allow Lease .*everyshard-member-")
}

func TestPodJoinsAfterA403AtItsStart(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Deployment: true, Buckets: 2, Replicas: 1})
	f.Proxy.SetForNewPods(proxy.When(proxy.IsLease, proxy.Forbid))
	f.Launch()
	f.Await("ten refusals", func() bool { return len(f.Proxy.Requests(journal.Ever, proxy.IsLease)) >= 10 })
	f.Proxy.Set(nil, f.Pods(0)...)
	f.AwaitLogOf(fleet.Info, "holding 2 of 2 Leases", 0)
}

func TestPodActsAsStockWhereVersionsAreNoNumbers(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]fleet.Spec{
		"Lease mode": {Deployment: true, Buckets: 2, Replicas: 1},
		"Argo CD":    {Image: images.Argo, Buckets: 2, Replicas: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleet.Prepare(t, spec)
			f.Proxy.SetForNewPods(proxy.When(proxy.IsLeaseList, proxy.OpaqueVersions))
			f.Launch().AwaitCovered()
			f.AwaitLogOf(fleet.Warning, `resource versions are not numbers, such as "v\d+"`, 0)
			for _, lease := range f.ListLeases() {
				if strings.Contains(lease.Name+*lease.Spec.HolderIdentity, "everyshard") {
					t.Errorf("Lease %s is held by %s", lease.Name, *lease.Spec.HolderIdentity)
				}
			}
		})
	}
}
