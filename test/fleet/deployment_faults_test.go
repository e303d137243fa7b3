package fleet_test

import (
	"net/http"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func evenDeployment(t *testing.T, s fleet.Spec) *fleet.Fleet {
	s.Deployment, s.Buckets, s.Replicas = true, 4, 2
	f := fleet.Deploy(t, s)
	f.AwaitEven(2)
	return f
}

func TestRestartedContainerTakesItsLeasesBack(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 4, Replicas: 1, Timings: endlessLease})
	f.AwaitEven(1)
	// The first pod claims the buckets before it writes its slot, which is how its successor knows them.
	f.AwaitLeases(f.Buckets + 1)
	f.Crash(0)
	f.AwaitEven(1)
}

func TestDeadPodsLeasesAreTakenAndItsRestartsAttractNoWork(t *testing.T) {
	f := evenDeployment(t, fleet.Spec{})
	f.Kill(0)
	f.AwaitEven(1)
	since := time.Now()
	f.Revive(0)
	f.AwaitLogOf(fleet.Info, "holding 0 of 4 Leases", 0)
	f.AwaitHeartbeats(4, time.Now())
	f.WantNoHandoff(since)
}

func TestThawedPodStartsNothingOnOthersKeys(t *testing.T) {
	f := evenDeployment(t, fleet.Spec{})
	f.Freeze(0)
	f.Await("the other pod to have every bucket", func() bool { return f.Loads()[f.Process(1)].Total() == 4 })
	f.Thaw(0)
	f.AwaitLogOf(fleet.Error, "can no longer be sure that it holds", 0)
	f.AwaitEven(2)
}

func TestCoreCutOffPodStopsAndSaysSo(t *testing.T) {
	f := evenDeployment(t, fleet.Spec{})
	f.Proxy.Set(proxy.BlackHole, f.Pods(0)...)
	f.Await("the other pod to have every bucket", func() bool { return f.Loads()[f.Process(1)].Total() == 4 })
	f.AwaitLogOf(fleet.Error, "can no longer be sure that it holds", 0)
	f.Proxy.Set(nil, f.Pods(0)...)
	f.AwaitEven(2)
}

// Stock would ride out each of these.
func TestDeploymentKeepsItsBucketsThrough(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]func(*fleet.Fleet){
		"the deletion of every Lease": func(f *fleet.Fleet) {
			f.Must(f.Leases().DeleteCollection(f.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
			f.AwaitLog(f.Process(0).Started, fleet.Warning, "deleted or edited Lease")
		},
		"an edit of every Lease": func(f *fleet.Fleet) {
			for _, lease := range f.ListLeases() {
				patch := []byte(`{"metadata":{"annotations":null},"spec":{"holderIdentity":null}}`)
				_, err := f.Leases().Patch(f.Context(), lease.Name, types.MergePatchType, patch, metav1.PatchOptions{})
				f.Must(err)
			}
		},
		"a watch that hangs": func(f *fleet.Fleet) { f.Proxy.Set(proxy.When(proxy.IsShardingWatch, proxy.BlackHole), f.Pods(0, 1)...) },
		"a watch that expires": func(f *fleet.Fleet) {
			f.Proxy.Set(proxy.When(proxy.IsShardingWatch, proxy.ExpireWatch), f.Pods(0, 1)...)
		},
		"slow writes": func(f *fleet.Fleet) { f.InstallWebhook(registrationv1.Ignore, fleet.Hang) },
		"a brief 403": func(f *fleet.Fleet) {
			until := time.Now().Add(2 * rig.RetryPeriod)
			f.Proxy.Set(proxy.When(func(*http.Request) bool { return time.Now().Before(until) }, proxy.Forbid), f.Pods(0, 1)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := evenDeployment(t, fleet.Spec{})
			since := time.Now()
			trouble(f)
			f.AwaitHeartbeats(3, since.Add(rig.LeaseDuration))
			f.AwaitEven(2)
			f.WantNoHandoff(since)
		})
	}
}

func TestDeploymentNamesWhatRefusesItsWrites(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Deployment: true, Buckets: 2, Replicas: 1, Metrics: true})
	remove := f.DemandLabel()
	f.Launch()
	f.AwaitLogOf(fleet.Error, "admission", 0)
	f.AwaitLogOf(fleet.Error, "no known owner for Lease", 0)
	f.AwaitMetric(0, "everyshard_buckets_unowned", 2, 2)
	f.AwaitMetric(0, "everyshard_renewal_failures_total", 1, 1e6)
	remove()
	f.AwaitEven(1)
	f.AwaitMetric(0, "everyshard_buckets_unowned", 0, 0)
}

func TestHungReconcileInADeployment(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 4, Replicas: 1, Metrics: true})
	f.AwaitEven(1)
	key := f.KeyIn(3)
	f.SetFault(key, probe.Hang)
	since := time.Now()
	f.Scale(2)
	awaitHoldup(f, 0, key)
	f.AwaitHeartbeats(3, time.Now())
	f.AwaitCovered()
	f.WantNoPause(since, rig.LeaseDuration)

	letReturn(f, 0, key)
	f.AwaitEven(2)
	f.AwaitMetric(0, "everyshard_handoffs_total", 2, 2)
}
