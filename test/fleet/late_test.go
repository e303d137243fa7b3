package fleet_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// In these fleets the pods' informers are behind the API server, and their watches of Leases are not.

// patient leaves a busy machine room under the bound of a wait, which is the retry period.
var patient = map[string]string{"lease-duration": "60s", "renew-deadline": "40s", "retry-period": "6s"}

func TestNoJobIsDoneTwiceWhenEveryWatchIsLate(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]fleet.Spec{
		"Deployment":                        {Deployment: true},
		"Deployment, library":               {Deployment: true, Image: images.Library},
		"Deployment, library with no calls": {Deployment: true, Image: images.Library, Probe: probe.Settings{Unfollowed: true}},
		"StatefulSet":                       {Source: fleet.StatefulSet},
		"StatefulSet, library":              {Source: fleet.StatefulSet, Image: images.Library},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.Buckets, s.Replicas, s.KeysPerBucket, s.Timings, s.Probe.Jobs = 6, 3, 1, patient, true
			s.Env = env{"KUBE_API_QPS": "200", "KUBE_API_BURST": "200"}
			f := fleet.Prepare(t, s)
			f.Proxy.Lag(proxy.IsInformerWatch).Set(500 * time.Millisecond)
			f.Launch().AwaitCovered()
			f.WantEachJobDoneOnce(func() {
				for _, change := range []rig.Change{rig.Restarted, rig.WithReplicas(2), rig.WithReplicas(1)} {
					f.RollOut(change)
					f.AwaitCovered()
				}
			})
			f.WantNoLog(journal.Ever, fleet.Warning, "old copies")
		})
	}
}

func TestCoreNoJobIsDoneTwiceWhenTheBucketCountChanges(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Deployment: true, Buckets: 2, Replicas: 1, Timings: patient, Probe: probe.Settings{Jobs: true}, Env: env{"KUBE_API_QPS": "200"}})
	f.Launch().AwaitCovered()
	f.Proxy.Lag(proxy.IsInformerWatch).Set(2 * time.Second)
	f.WantEachJobDoneOnce(func() {
		f.SetBuckets(3)
		f.RollOut(rig.Restarted, rig.WithMinReadySeconds(3))
		f.AwaitCovered()
	})
}

func TestAWaitForAWatchThatHasStalledEndsAndIsReported(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]fleet.Spec{"Deployment": {Deployment: true}, "StatefulSet": {Source: fleet.StatefulSet}} {
		t.Run(name, func(t *testing.T) {
			s.Buckets, s.Replicas, s.Metrics = 2, 2, !s.Deployment
			t.Parallel()
			f := fleet.Prepare(t, s)
			lag := f.Proxy.Lag(proxy.IsInformerWatch)
			if f.Launch(); s.Deployment {
				f.AwaitEven(2)
			} else {
				f.Reach(fleet.Balanced(2))
			}
			since := time.Now()
			lag.Set(time.Hour, f.Pod(0))
			f.SetFault(f.KeyIn(0), probe.NoFault)
			f.AwaitHeartbeats(1, time.Now())
			f.Kubelet.Hold(f.Pod(1))
			if s.Deployment {
				f.Signal(1, syscall.SIGTERM)
			} else {
				f.Scale(1)
			}
			f.AwaitLogOf(fleet.Warning, `its watches of \["configmaps in namespace .*old copies`, 0)
			f.AwaitCovered()
			f.WantNoPause(since, rig.LeaseDuration)
			if s.Metrics {
				f.AwaitMetric(0, "everyshard_stale_starts_total", 1, 1)
			}
		})
	}
}

func TestCoreArgoDoesNoJobTwiceWhenTheNewOwnersWatchIsLate(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Image: images.Argo, Buckets: 2, Replicas: 2})
	f.Proxy.Lag(proxy.IsWatchOf("configmaps")).Set(time.Second)
	f.Launch().Reach(fleet.Like("0 1"))
	f.WantEachJobDoneOnce(func() {
		for _, layout := range []string{"1 0", "0 1", "1 0"} {
			f.Pin(0, int(layout[0]-'0'))
			f.Pin(1, int(layout[2]-'0'))
			f.Keep(fleet.Like(layout))
		}
	})
}
