package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// In these one reconcile hangs. Layouts and pauses are those of all the other keys, and a second
// owner of the hung one would be an overlap.

// awaitHoldup waits until a pod's log names the hung key, and the alert's metric counts it.
func awaitHoldup(f *fleet.Fleet, ordinal int, key string) {
	f.Helper()
	f.AwaitLogOf(fleet.Error, fmt.Sprintf(`held up .*in controller %q, the reconcile of key %q has been running for [1-9]\w*s`, probe.ControllerName(0), key), ordinal)
	f.AwaitMetric(ordinal, f.MetricOfAlert("EveryshardDrainStuck"), 1, 1)
}

// letReturn ends the hang, and waits until the pod counts it no more.
func letReturn(f *fleet.Fleet, ordinal int, key string) {
	f.Helper()
	f.SetFault(key, probe.NoFault)
	f.AwaitMetric(ordinal, f.MetricOfAlert("EveryshardDrainStuck"), 0, 0)
}

func TestCoreHungReconcileDuringAScaleUp(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		image  string
		bucket int
		want   string
	}{
		"in a bucket that must move": {images.Patched, 2, "0 1 0 3"},
		"in the pod's own bucket":    {images.Library, 0, "0 1 2 3"},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Image: tc.image, Buckets: 4, Replicas: 1, Metrics: true})
			f.Reach(fleet.Balanced(1))
			key := f.KeyIn(tc.bucket)
			f.SetFault(key, probe.Hang)
			since := time.Now()
			f.Scale(4)
			awaitHoldup(f, 0, key)
			f.KeepPast(fleet.Like(tc.want), rig.LeaseDuration)
			f.AwaitMetric(0, "everyshard_buckets_unowned", 0, 0)
			f.WantNoPause(since, rig.LeaseDuration)

			letReturn(f, 0, key)
			f.Reach(fleet.Balanced(4))
		})
	}
}

func TestHungReconcileAcrossAnOutage(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 2, Metrics: true})
	before := f.Reach(fleet.Balanced(2))
	key := f.KeyIn(before.HeldBy("0")[1])
	f.SetFault(key, probe.Hang)
	since := time.Now()
	f.Proxy.Set(proxy.Unavailable, f.Pods(0, 1)...)
	awaitHoldup(f, 0, key)
	f.Reach(fleet.Like("0 1 - -"))
	f.AwaitMetric(0, "everyshard_buckets_unowned", 1, 3)

	f.Proxy.Set(nil, f.Pods(0, 1)...)
	restored := time.Now()
	f.Keep(before.Unchanged())
	f.WantNoPause(restored, rig.LeaseDuration)
	f.WantHomesKept(since)

	letReturn(f, 0, key)
	f.Reach(before.Unchanged())
}

// The rollout reaches pod 1 before the hang begins, so it is the switch of names that must wait for it.
func TestHungReconcileDuringABucketCountChange(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 2, Replicas: 2, KeysPerBucket: 6, Metrics: true})
	f.Reach(fleet.Balanced(2))
	f.SetBuckets(4)
	f.UseNames(2, 80)
	f.RollOut(rig.Restarted, rig.WithPartition(1))
	f.Reach(fleet.Balanced(2))
	key := f.KeyIn(1)
	f.SetFault(key, probe.Hang)

	f.RollOut(rig.WithPartition(0))
	since := time.Now()
	awaitHoldup(f, 1, key)
	f.KeepPast(fleet.Balanced(2), rig.LeaseDuration)
	f.WantNoPause(since, rig.LeaseDuration)

	letReturn(f, 1, key)
	f.UseNames(4, 80)
	f.Reach(fleet.Balanced(2))
}
