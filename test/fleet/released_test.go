package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// In between, the mixed fleet scales, and loses a pod to kill -9.
func TestUpgradeAndDowngradeBesideTheLastRelease(t *testing.T) {
	const grace = rig.LeaseDuration
	fleet.EachSource(t, []fleet.Source{fleet.Inferred, fleet.StatefulSet, fleet.Failover}, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Image: images.Released, Buckets: 8, Replicas: 3, Source: s, Env: env{graceVar: grace.String()}})
		f.Reach(fleet.Balanced(3))
		rollOutFrom := func(partition int32, image string, want ...string) {
			t.Helper()
			f.RollOut(f.WithImage(image), rig.WithPartition(partition))
			f.Keep(fleet.Balanced(3))
			if got := []string{f.Process(0).Image, f.Process(1).Image, f.Process(2).Image}; !slices.Equal(got, want) {
				t.Fatalf("the pods run %v, want %v", got, want)
			}
		}
		const old, current = images.Released, images.Patched

		rollOutFrom(2, current, old, old, current)
		f.RollOut(rig.WithReplicas(4))
		f.Reach(fleet.Balanced(4))
		f.RollOut(rig.WithReplicas(3))
		f.Reach(fleet.Balanced(3))
		rollOutFrom(0, current, current, current, current)

		rollOutFrom(1, old, current, old, old)
		f.Kill(1)
		if s == fleet.Failover {
			f.Reach(fleet.SpreadOver(0, 2))
		} else {
			f.Reach(fleet.Like("0 - 2 ? ? ? ? ?"))
		}
		f.Revive(1)
		f.Reach(fleet.Balanced(3))
		rollOutFrom(0, old, old, old, old)
		f.WantNoLog(journal.Ever, fleet.Warning, `replacing the record|unknown version|deleted or replaced`)
	})
}

func TestDeploymentUpgradesAndDowngradesBesideTheLastRelease(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Image: images.Released, Buckets: 6, Replicas: 2})
	f.AwaitEven(2)
	since := time.Now()
	for _, image := range []string{images.Patched, images.Released} {
		f.RollOut(f.WithImage(image), rig.WithMinReadySeconds(int32(2*rig.RetryPeriod/time.Second)))
		f.AwaitEven(2)
	}
	f.WantNoPause(since, rig.LeaseDuration)
}
