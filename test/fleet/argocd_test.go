package fleet_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// Every fleet is also checked for two pods working on one server at once, and for a step
// whose cluster stopped being managed under it, which is how Argo CD comes to fail a sync.

const (
	argoReplicasVar  = "ARGOCD_CONTROLLER_REPLICAS"
	argoAlgorithmVar = "ARGOCD_CONTROLLER_SHARDING_ALGORITHM"
)

func TestCoreArgoPinChangesDuringSyncs(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 6, Replicas: 2, Metrics: true, Probe: probe.Settings{Duration: time.Second}})
	f.Reach(fleet.Like("0 1 0 1 0 1"))
	for round := range 10 {
		since, to := time.Now(), (round+1)%2
		for cluster := range 6 {
			f.Pin(cluster, to)
		}
		f.Reach(fleet.Like(strings.Repeat([]string{"0 ", "1 "}[to], 6)))
		f.AwaitEvent(since, probe.CacheBuilt, to, 0)
		f.AwaitEvent(since, probe.CacheDropped, 1-to, 0)
	}
	f.AwaitMetric(0, "everyshard_clusters_held", 6, 6)
	f.AwaitMetric(0, "everyshard_clusters_unowned", 0, 0)
	f.AwaitMetric(0, "everyshard_cluster_handoffs_total", 27, 27)
	f.AwaitMetric(1, "everyshard_cluster_handoff_duration_seconds_count", 30, 30)
	f.AwaitDocumentedMetrics(0)
}

func TestArgoDuplicateSecrets(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 2, Replicas: 2, Probe: probe.Settings{Duration: time.Second}})
	f.Reach(fleet.Like("0 1"))

	// Its ID is the lowest of all, so the two servers change places.
	since := time.Now()
	f.AddSecret("a-tenant", strings.ToUpper(fleet.Server(1))+":443")
	f.Reach(fleet.Like("1 0"))
	f.AwaitEvent(since, probe.CacheDropped, 1, 1)

	f.AddSecret("z-tenant", fleet.Server(0))
	f.AwaitLogOf(fleet.Warning, "c0.example.com", 1)
	since = time.Now()
	f.DeleteSecret("z-tenant")
	f.AwaitEvent(since, probe.CacheDropped, 1, 0)
	f.AwaitEvent(since, probe.CacheBuilt, 1, 0)
}

func TestArgoRollouts(t *testing.T) {
	fleet.EachSource(t, []fleet.Source{fleet.Inferred, fleet.StatefulSet}, func(t *testing.T, s fleet.Source) {
		f := fleet.DeployArgo(t, fleet.Spec{Buckets: 12, Replicas: 3, Source: s})
		f.Reach(fleet.Like(strings.Repeat("0 1 2 ", 4)))
		since := time.Now()
		f.RollOut(rig.Restarted)
		f.Reach(fleet.Like(strings.Repeat("0 1 2 ", 4)))
		if moves := f.Moves(since); len(moves) > 0 {
			t.Errorf("a rolling restart made %d moves", len(moves))
		}

		// Halfway, the pods differ over the count, unless they read it.
		f.RollOut(rig.WithReplicas(4), rig.WithVar(argoReplicasVar, "4"), rig.WithPartition(2))
		f.Keep(fleet.Like(strings.Repeat("? ", 12)))
		f.RollOut(rig.WithPartition(0))
		f.Reach(fleet.Like(strings.Repeat("0 1 2 3 ", 3)))

		f.RollOut(rig.WithVar(argoAlgorithmVar, "rendezvous-url"), rig.WithPartition(2))
		f.Keep(fleet.Like(strings.Repeat("? ", 12)))
	})
}

func TestArgoFollowsItsStatefulSet(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 6, Replicas: 2, Source: fleet.StatefulSet, Env: env{argoReplicasVar: "3"}, Pending: []int{2, 3}})
	f.Reach(fleet.Like("0 1 0 1 0 1"))
	f.AwaitLogOf(fleet.Warning, `has 2 replicas, which wins over `+argoReplicasVar+`="3"`, 0, 1)

	// The old owners keep the new pods' clusters until those ask.
	f.Scale(4)
	f.AwaitLogOf(fleet.Info, "shard . of 4", 0, 1)
	f.Keep(fleet.Like("0 1 0 1 0 1"))
	f.Revive(2, 3)
	f.Reach(fleet.Like("0 1 2 3 0 1"))

	since := time.Now()
	f.RollOut(rig.Restarted)
	f.Reach(fleet.Like("0 1 2 3 0 1"))
	if moves := f.Moves(since); len(moves) > 0 {
		t.Errorf("a rolling restart made %d moves", len(moves))
	}
	f.Scale(1)
	f.Reach(fleet.Like("0 0 0 0 0 0"))
}

func TestArgoWithItsShardSetGoesByTheVariable(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 4, Replicas: 1, Source: fleet.StatefulSet, Metrics: true, Env: env{argoReplicasVar: "2", "ARGOCD_CONTROLLER_SHARD": "1"}})
	f.Keep(fleet.Like("- 0 - 0"))
	f.AwaitMetric(0, "everyshard_clusters_unowned", 2, 2)
	f.AwaitLogOf(fleet.Error, `no known owner.*shards \[0\]`, 0)
}

func TestArgoWithDynamicDistribution(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Deployment: true, Buckets: 6, Replicas: 2})
	f.GiveShard(0, 0)
	f.GiveShard(1, 1)
	f.Reach(fleet.Like("0 1 0 1 0 1"))
	f.Scale(3)
	// The ConfigMap can give two pods one shard for a time.
	f.GiveShard(2, 1)
	f.AwaitLogOf(fleet.Info, "shard . of 3", 0, 1, 2)
	f.Keep(fleet.Like("0 ? ? 0 ? ?"))
	f.GiveShard(2, 2)
	f.Reach(fleet.Like("0 1 2 0 1 2"))

	f.Scale(2)
	f.AwaitRollout()
	var left []int
	for ordinal := range 3 {
		if p, _ := f.Kubelet.Running(f.Pod(ordinal)); p != nil {
			f.GiveShard(ordinal, len(left))
			left = append(left, ordinal)
		}
	}
	f.Await("the two that are left to share the clusters", func() bool {
		l := f.Layout()
		return f.Covered() && len(l.HeldBy(l[0])) == 3 && l[0] != l[1]
	})
}

func TestCoreArgoFailover(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 6, Replicas: 3, Source: fleet.Failover, Probe: probe.Settings{Duration: time.Second}})
	f.Reach(fleet.Like("0 1 2 0 1 2"))
	f.Kill(2)
	f.Reach(fleet.Like("0 1 ? 0 1 ?"))
	f.Revive(2)
	f.Reach(fleet.Like("0 1 2 0 1 2"))

	f.Proxy.Set(proxy.Unavailable, f.Pod(1))
	f.Await("the others to take the clusters of the pod that is cut off", func() bool { return f.Covered() && len(f.Layout().HeldBy("1")) == 0 })
	f.Proxy.Set(nil, f.Pod(1))
	f.Reach(fleet.Like("0 1 2 0 1 2"))
}

func TestArgoWithoutFailoverKeepsItsClustersThroughAnOutage(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 4, Replicas: 2, Metrics: true})
	f.Reach(fleet.Like("0 1 0 1"))
	since := time.Now()
	f.Proxy.Set(proxy.Unavailable, f.Pods(0, 1)...)
	f.AwaitMetric(0, "everyshard_clusters_unfenced", 2, 2)
	f.KeepPast(fleet.Like("0 1 0 1"), rig.RetryPeriod)
	f.Proxy.Set(nil, f.Pods(0, 1)...)
	f.AwaitMetric(0, "everyshard_clusters_unfenced", 0, 0)
	if dropped := f.Journal.Events(since, probe.CacheDropped); len(dropped) > 0 {
		t.Errorf("%s gave up %s", dropped[0].Process.Pod, dropped[0].Key)
	}
}

func TestArgoWithoutLeasesIsGatedUntilTheyAreGranted(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 4, Replicas: 2, NoLeases: true, Metrics: true, MayOverlap: true})
	f.Reach(fleet.Like("0 1 0 1"))
	f.AwaitLogOf(fleet.Warning, "runs without the fence.*everyshard enable", 0, 1)
	f.Pin(0, 1)
	f.Reach(fleet.Like("1 1 0 1"))
	f.WantNoLog(journal.Ever, fleet.Error, "")

	f.Must(f.Workload.GrantLeases(f.Context(), f.Client))
	f.AwaitMetric(1, "everyshard_clusters_unfenced", 0, 0)
	f.Reach(fleet.Like("1 1 0 1"))
}

func TestArgoRunsWhileAdmissionRefusesItsLeases(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Image: images.Argo, Buckets: 4, Replicas: 2})
	f.DemandLabel()
	f.Launch()
	f.Reach(fleet.Like("0 1 0 1"))
	f.AwaitLogOf(fleet.Error, "admission", 0, 1)
}

// A pod that may not use Leases writes none, like an unpatched one or one of the last release.
func TestArgoBesideAPodThatWritesNoLeases(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Image: images.Argo, Buckets: 4, Replicas: 2, MayOverlap: true})
	f.Proxy.Set(proxy.When(proxy.IsLease, proxy.Forbid), f.Pod(0))
	f.Launch()
	f.KeepPast(fleet.Like("0 1 0 1"), rig.LeaseDuration)
	f.Pin(0, 1)
	f.Pin(1, 0)
	f.Keep(fleet.Like("1 0 0 1"))
}

func TestArgoStuckStepHoldsUpOnlyItsCluster(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 4, Replicas: 2, Metrics: true})
	f.Reach(fleet.Like("0 1 0 1"))
	f.SetInSecret(0, probe.FaultEntry, string(probe.Hang))
	f.AwaitEvent(journal.Ever, probe.Hanging, 0, 0)
	f.Pin(0, 1)
	f.Pin(2, 1)
	f.Reach(fleet.Like("- 1 1 1"))
	f.AwaitLogOf(fleet.Error, `a sync step of app "https://c0.example.com" has been running`, 0)
	f.AwaitMetric(0, "everyshard_cluster_drains_stuck", 1, 1)

	// It does not hold up the pod's exit for long, and its successor passes the cluster on.
	if exit := f.AwaitExit(f.Evict(0)); exit.Code != 0 {
		t.Errorf("the pod exited with %d, so it waited for SIGKILL", exit.Code)
	}
	f.SetInSecret(0, probe.FaultEntry, "")
	f.Revive(0)
	f.Reach(fleet.Like("1 1 1 1"))
}

func TestArgoDrainsOnSIGTERM(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 2, Replicas: 1, Timings: longLease, Probe: probe.Settings{Duration: 2 * time.Second}})
	f.Reach(fleet.Like("0 0"))
	p := f.Evict(0)
	f.AwaitExit(p)
	if slices.ContainsFunc(f.ReconcilesOf(p, journal.Ever), func(r journal.Reconcile) bool { return r.Running }) {
		t.Error("the pod exited in the middle of a step")
	}
	f.Revive(0)
	f.Reach(fleet.Like("0 0"))
}

func TestArgoLeavesNoLeaseOfARemovedCluster(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 2, Replicas: 1})
	f.Reach(fleet.Like("0 0"))
	f.DeleteSecret(fleet.SecretOf(1))
	f.Await("the cluster's Lease to go", func() bool {
		return !slices.ContainsFunc(f.ListLeases(), func(l coordinationv1.Lease) bool { return strings.Contains(l.Name, "c1-example-com") })
	})
	f.AwaitLeases(3) // The slot, the other cluster's, and the one for unknown destinations.
}

func TestArgoKnowsItsNameOnTheHostsNetwork(t *testing.T) {
	t.Parallel()
	for layout, replicas := range map[string]int{"0 0 0 0": 1, "0 1 0 1": 2} {
		t.Run(layout, func(t *testing.T) {
			fleet.DeployArgo(t, fleet.Spec{Buckets: 4, Replicas: replicas, Env: env{"HOSTNAME": "ip-10-0-1-23"}}).Reach(fleet.Like(layout))
		})
	}
}

func TestArgoSaysThatItCannotListItsClusters(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Image: images.Argo, Buckets: 2, Replicas: 1, Metrics: true, CreatesEvents: true})
	f.AddSecret(probe.UnreadableSecret, fleet.Server(0))
	f.Launch()
	f.AwaitMetric(0, "everyshard_clusters_unowned", 1, 1)
	f.AwaitMetric(0, f.MetricOfAlert("EveryshardClusterListFailing"), 1, 1)
	f.Await("an Event", func() bool {
		events, err := f.Client.CoreV1().Events(f.Workload.Namespace).List(f.Context(), metav1.ListOptions{FieldSelector: "reason=NoKnownOwner"})
		return err == nil && len(events.Items) == 1 && strings.Contains(events.Items[0].Message, "manages no cluster")
	})
	f.DeleteSecret(probe.UnreadableSecret)
	f.Reach(fleet.Like("0 0"))
	f.AwaitMetric(0, "everyshard_clusters_unowned", 0, 0)
}
