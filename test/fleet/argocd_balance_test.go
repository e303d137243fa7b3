package fleet_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/sharding"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const hotApps = 24

// deployHot has two clusters. The second is on shard 1, and has further apps.
func deployHot(t *testing.T, s fleet.Spec) *console {
	s.Image, s.Buckets, s.Probe.Duration = images.Argo, 2, 500*time.Millisecond
	c := deployWithConsole(t, s)
	c.SetInSecret(1, probe.AppsEntry, fmt.Sprint(hotApps))
	return c
}

func (c *console) split(on bool) { c.Annotate(1, sharding.SplitAnnotation, fmt.Sprint(on)) }

// awaitHotOn waits until each app of the second cluster is worked on by one pod, and these pods have them all.
func (c *console) awaitHotOn(ordinals ...int) {
	c.Helper()
	c.Await(fmt.Sprint("the hot cluster's apps to be on the pods ", ordinals), func() bool {
		pods, apps := map[int]bool{}, 0
		for work, owners := range judge.Owners(c.Recent()) {
			if strings.HasPrefix(work.Key, fleet.Server(1)+" ") && len(owners) == 1 {
				pods[c.OrdinalOf(owners[0])], apps = true, apps+1
			}
		}
		return apps == hotApps && slices.Equal(slices.Sorted(maps.Keys(pods)), ordinals)
	})
}

func hasNote(text string) func(*report.Fleet) bool {
	return func(f *report.Fleet) bool {
		return f.Settled && slices.ContainsFunc(f.Notes, func(note string) bool { return strings.Contains(note, text) })
	}
}

func TestCoreArgoSplitsAndJoinsDuringSyncs(t *testing.T) {
	c := deployHot(t, fleet.Spec{Replicas: 3, Source: fleet.StatefulSet, Metrics: true})
	c.awaitHotOn(1)
	c.AwaitMetric(0, "everyshard_clusters_hot", 1, 1)
	for range 3 {
		c.split(true)
		c.awaitHotOn(0, 1, 2)
		since := time.Now()
		c.split(false)
		c.awaitHotOn(1)
		c.AwaitEvent(since, probe.CacheDropped, 2, 1)
	}
	c.AwaitMetric(1, "everyshard_cluster_apps_held", hotApps, hotApps)

	c.split(true)
	c.awaitHotOn(0, 1, 2)
	c.AwaitMetric(0, "everyshard_clusters_hot", 0, 0)
	c.AwaitMetric(0, "everyshard_clusters_held", 2, 2)
	c.AwaitMetric(2, "everyshard_cluster_apps_held", 1, hotApps/2)
	c.awaitStatus("the split", hasNote("are split among the replicas"))
	c.everyshard("status probe --argocd-cluster "+fleet.Server(1)).Expect(t, 0, "is split, managed by probe-0 and probe-1 and probe-2")

	c.Pin(1, 2)
	c.awaitHotOn(2)
	c.AwaitLogOf(fleet.Warning, "is not split, because its server is pinned to shard 2", 0, 1, 2)
	c.WantNoLog(journal.Ever, fleet.Error, "")
	for _, e := range c.Journal.Events(journal.Ever, probe.CacheDropped) {
		if c.Ordinal(e.Process) == 1 && e.Time.Before(c.Logged(journal.Ever, fleet.Warning, "is pinned")[0].Time) {
			t.Error("the cluster's own shard dropped its cache during a split or a join")
		}
	}
}

func TestArgoSplitThroughScalingKillsAndLateWatches(t *testing.T) {
	c := deployHot(t, fleet.Spec{Replicas: 2, Source: fleet.StatefulSet})
	c.split(true)
	c.awaitHotOn(0, 1)
	c.Scale(3)
	c.awaitHotOn(0, 1, 2)
	c.Kill(2)
	c.awaitHotOn(0, 1)
	c.Revive(2)
	c.awaitHotOn(0, 1, 2)
	c.Crash(1)
	c.awaitHotOn(0, 1, 2)
	c.RollOut(rig.Restarted)
	c.awaitHotOn(0, 1, 2)

	c.Proxy.Lag(proxy.IsWatchOf("secrets")).Set(2*rig.RetryPeriod, c.Pod(0))
	c.Crash(0)
	for range 2 {
		c.awaitHotOn(0, 1, 2)
		c.split(false)
		c.awaitHotOn(1)
		c.split(true)
	}
	c.Scale(1)
	c.awaitHotOn(0)

	c.split(false)
	c.AwaitLeases(6) // Three slots, the two clusters', and the one for unknown destinations.
}

// The pod of 0.2.0 has the cluster's first app alone, which is enough to show two owners.
func TestArgoSplitBesideTheLastRelease(t *testing.T) {
	c := deployHot(t, fleet.Spec{Replicas: 2, Source: fleet.StatefulSet})
	for range 2 {
		c.split(true)
		c.awaitHotOn(0, 1)
		c.RollOut(c.WithImage(images.ReleasedArgo), rig.WithPartition(1))
		c.Keep(fleet.Like("0 1"))
		c.AwaitLogOf(fleet.Warning, "everyshard/split waits for .* a replica runs everyshard 0.2.0", 0)
		c.everyshard("status probe").Expect(t, 0, "everyshard 0.2.0, which cannot split a cluster, runs in pod probe-1")
		c.RollOut(rig.WithPartition(0))
		c.Keep(fleet.Like("0 1"))
		c.RollOut(c.WithImage(images.Argo))
	}
	c.awaitHotOn(0, 1)
}

func TestArgoSplitAndBalanceWaitForLeases(t *testing.T) {
	c := deployHot(t, fleet.Spec{Replicas: 2, NoLeases: true, Metrics: true, MayOverlap: true, Env: env{argoAlgorithmVar: "balanced"}})
	c.split(true)
	c.Keep(fleet.Like("? ?"))
	c.AwaitLogOf(fleet.Warning, "everyshard/split waits for .* cannot write its Leases", 0, 1)
	c.AwaitLogOf(fleet.Warning, "places clusters by rendezvous-url and not by their load", 0, 1)
	c.AwaitMetric(0, "everyshard_clusters_unsplit", 1, 1)
	c.Must(c.Workload.GrantLeases(c.Context(), c.Client))
	c.awaitHotOn(0, 1)
	c.AwaitMetric(0, "everyshard_clusters_unsplit", 0, 0)
}

func TestArgoTakerFillsItsCacheFirst(t *testing.T) {
	c := deployHot(t, fleet.Spec{Replicas: 2, Source: fleet.StatefulSet})
	c.SetInSecret(1, probe.ListTimeEntry, rig.LeaseDuration.String())
	c.awaitHotOn(1)
	c.settle()
	since := time.Now()
	c.Pin(1, 0)
	c.awaitStatus("the taker's wait", func(f *report.Fleet) bool {
		return f.Verdict == report.Covered && strings.Contains(strings.Join(f.Unsettled, ""), "probe-0 is filling its cache")
	})
	c.awaitHotOn(0)
	filled := slices.DeleteFunc(c.Journal.Events(since, probe.CacheBuilt), func(e journal.Event) bool { return c.Ordinal(e.Process) != 0 || e.Key != fleet.Server(1) })[0]
	if filled.Time.Sub(since) < rig.LeaseDuration || slices.ContainsFunc(c.ReconcilesOf(filled.Process, since), func(r journal.Reconcile) bool {
		return strings.HasPrefix(r.Key, fleet.Server(1)) && r.Start.Before(filled.Time)
	}) {
		t.Error("the taker began before its cache was filled")
	}
	if len(c.ReconcilesOf(c.Process(1), filled.Time.Add(-rig.LeaseDuration/2))) == 0 {
		t.Error("the old owner stopped meanwhile")
	}

	c.SetInSecret(1, probe.ListTimeEntry, "1h")
	c.Pin(1, 1)
	c.awaitHotOn(1)
	c.AwaitLogOf(fleet.Warning, "has not finished listing", 1)
}

func TestArgoFollowsAPublishedPlan(t *testing.T) {
	c := deployWithConsole(t, fleet.Spec{Image: images.Argo, Buckets: 6, Replicas: 2, Source: fleet.StatefulSet, Env: env{argoAlgorithmVar: "balanced"}})
	c.settle()
	first := c.Reach(fleet.Like("? ? ? ? ? ?"))
	heavy := first.HeldBy("0")
	for _, cluster := range heavy {
		c.Annotate(cluster, sharding.WeightAnnotation, "100")
	}
	c.Keep(first.Unchanged())
	spread := func(pods int) fleet.Shape {
		return fleet.Shape{Name: fmt.Sprint("the heavy clusters on ", pods, " pods"), Matches: func(l fleet.Layout) bool {
			owners := map[string]bool{}
			for _, cluster := range heavy {
				owners[l[cluster]] = true
			}
			return fleet.Like("? ? ? ? ? ?").Matches(l) && len(owners) == pods
		}}
	}
	c.Reach(spread(2))
	c.Scale(3)
	c.Reach(spread(3))
	c.settle()

	since := time.Now()
	c.Must(c.Leases().Delete(c.Context(), "everyshard-plan", metav1.DeleteOptions{}))
	c.AwaitLog(since, fleet.Info, "published a plan for 3 shards")
	c.RollOut(rig.Restarted)
	c.Keep(spread(3))
	if moves := c.Moves(since); len(moves) > 0 {
		t.Errorf("a deletion of the plan and a rolling restart made %d moves", len(moves))
	}
}
