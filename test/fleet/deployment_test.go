package fleet_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// These fleets are Deployments, in Lease mode. Their pods all share this machine's host name.

func isSlot(lease coordinationv1.Lease) bool {
	return strings.HasPrefix(lease.Name, "everyshard-member-")
}

func bucketLeases(f *fleet.Fleet) []coordinationv1.Lease {
	return slices.DeleteFunc(f.ListLeases(), isSlot)
}

func TestCoreDeploymentScalesAndRollsOut(t *testing.T) {
	fleet.EachRoute(t, func(t *testing.T, image string) {
		f := fleet.Deploy(t, fleet.Spec{Deployment: true, Image: image, Buckets: 5, Replicas: 1, Probe: probe.Settings{Controllers: 2}})
		f.AwaitEven(1)
		since := time.Now()
		for _, replicas := range []int{3, 2} {
			f.Scale(replicas)
			f.AwaitEven(replicas)
		}
		f.RollOut(rig.Restarted)
		f.AwaitEven(2)
		f.WantNoPause(since, rig.LeaseDuration)
		f.AwaitLog(since, fleet.Info, "holding 5 of 10 Leases, beside 1 other")
		if slots := len(f.ListLeases()) - 10; slots > 4 {
			t.Errorf("%d slots have piled up", slots)
		}
	})
}

func TestDeploymentWithTheDefaultBucketMovesNothing(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 1, Replicas: 1, Probe: probe.Settings{Controllers: 2}})
	f.AwaitEven(1)
	since := time.Now()
	f.Scale(3)
	f.AwaitLogOf(fleet.Info, "beside 2 other", 0)
	f.AwaitHeartbeats(4, time.Now())
	f.WantNoHandoff(since)

	// Knative's HA tests take what comes before the first underscore for the leader's pod.
	host, err := os.Hostname()
	f.Must(err)
	var names []string
	for _, lease := range bucketLeases(f) {
		names = append(names, lease.Name)
		if pod, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_"); pod != host {
			t.Errorf("%s is held by %q, want %s_…", lease.Name, *lease.Spec.HolderIdentity, host)
		}
	}
	if want := []string{"probe.controller0.00-of-01", "probe.controller1.00-of-01"}; !slices.Equal(names, want) {
		t.Errorf("the Leases are %q, want stock's: %q", names, want)
	}
}

func TestRolloutThatSticksStopsNoKey(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 6, Replicas: 2})
	f.AwaitEven(2)
	since, broken := time.Now(), f.Probe
	broken.Duration = time.Hour
	f.Update(rig.WithVar(probe.SettingsVariable, broken.Variable()), rig.WithMinReadySeconds(590))
	f.AwaitLogOf(fleet.Info, "beside 2 other", 2)
	f.AwaitHeartbeats(4, time.Now())
	f.WantNoHandoff(since)
	f.AwaitCovered()
}

func TestDeploymentChangesItsBucketCount(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 5, Replicas: 2})
	f.AwaitEven(2)
	since := time.Now()
	f.SetBuckets(10)
	f.RollOut(rig.Restarted)
	f.AwaitEven(2)
	f.WantNoPause(since, rig.LeaseDuration)
	f.AwaitLog(since, fleet.Info, "has 10 buckets.*stands by until no pod with 5")
}

// Stock releases its Leases before its reconciles end, so only overlaps in which a patched pod was first count.
func TestCoreDeploymentBesideStock(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Image: images.Stock, Buckets: 4, Replicas: 1, MayOverlap: true})
	f.AwaitEven(1)
	since := time.Now()
	remove := f.AddDeployment("canary", f.WithImage(images.Patched))
	f.AwaitLogOf(fleet.Info, "holding 0 of 4 Leases", 1)
	f.AwaitHeartbeats(3, time.Now())
	f.WantNoHandoff(since)
	remove()
	f.AwaitExit(f.Process(1))

	f.RollOut(f.WithImage(images.Patched), rig.WithReplicas(2))
	f.AwaitEven(2)
	f.Await("the Leases to be held for five lease durations", func() bool {
		return !slices.ContainsFunc(bucketLeases(f), func(l coordinationv1.Lease) bool { return *l.Spec.LeaseDurationSeconds != 60 })
	})
	rolledBack := time.Now()
	f.RollOut(f.WithImage(images.Stock))
	f.AwaitCovered()
	f.WantNoPause(rolledBack, rig.LeaseDuration)
	for _, o := range f.Overlaps() {
		if o.First.Process.Image != images.Stock {
			t.Errorf("a patched pod overstayed: %v", o)
		}
	}
}

func TestSecondDeploymentWithTheSameComponentAndAnotherReconciler(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 4, Replicas: 1})
	f.AwaitEven(1)
	more := f.Probe
	more.Controllers = 2
	f.AddDeployment("canary", rig.WithVar(probe.SettingsVariable, more.Variable()))
	f.Controllers = append(f.Controllers, probe.ControllerName(1))
	f.Await("the canary to have only the reconciler that nobody held", func() bool {
		load := f.Loads()[f.Process(1)]
		return load[f.Controllers[0]] == 0 && load[f.Controllers[1]] == 4 && f.Covered()
	})
}

func TestDeploymentWithALateControllerAndAWebhook(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 2, Replicas: 2, Probe: probe.Settings{Late: true, Webhook: true}})
	f.AwaitEven(2)
	f.AwaitLogOf(fleet.Info, "unblocking admission webhooks", 0, 1)
	f.Await("the webhook's key to be reconciled", func() bool {
		return slices.ContainsFunc(f.Recent(), func(r journal.Reconcile) bool { return r.Key == probe.WebhookKey.String() })
	})
	f.Controllers = []string{probe.LateController}
	f.Signal(0, syscall.SIGUSR1)
	f.AwaitCovered()
	f.Signal(1, syscall.SIGUSR1)
	f.AwaitEven(2)
}

func TestDeploymentStaysStock(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		spec    fleet.Spec
		warning string
	}{
		"disabled":         {spec: fleet.Spec{Env: env{compat.EnvDisable: "true"}}},
		"no list or watch": {fleet.Spec{LeaseVerbs: []string{"get", "create", "update"}}, "elects leaders as an unpatched pod does.*RBAC permission to get, list, watch, create and update leases"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.spec.Deployment, tc.spec.Buckets, tc.spec.Replicas = true, 2, 1
			f := fleet.Deploy(t, tc.spec)
			f.AwaitEven(1)
			if tc.warning != "" {
				f.AwaitLogOf(fleet.Warning, tc.warning, 0)
			}
			for _, lease := range f.ListLeases() {
				if strings.Contains(lease.Name+*lease.Spec.HolderIdentity, "everyshard") {
					t.Errorf("Lease %s is held by %s", lease.Name, *lease.Spec.HolderIdentity)
				}
			}
		})
	}
}

func TestDeploymentUnderTheRaceDetector(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Image: images.Race, Buckets: 3, Replicas: 2, Probe: probe.Settings{Controllers: 2}, Edit: rig.WithGracePeriod(60)})
	f.AwaitEven(2)
	f.Scale(1)
	f.AwaitEven(1)
}
