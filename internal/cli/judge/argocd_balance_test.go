package judge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/argocd/planlease"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/sharding"
)

func annotated(key, value string) func(*corev1.Secret) {
	return func(s *corev1.Secret) { s.Annotations = map[string]string{key: value} }
}

// appsOfEast adds so many apps in the first part and in the last, which two shards have one each of.
func appsOfEast(first, last int) step {
	return func(c *cluster) {
		wanted := map[int]int{0: first, sharding.Parts - 1: last}
		for n := 0; wanted[0]+wanted[sharding.Parts-1] > 0; n++ {
			if app := (sharding.App{Namespace: namespace, Name: fmt.Sprint("app-", n), Server: east}); wanted[app.Part()] > 0 {
				wanted[app.Part()]--
				c.argo.Apps = append(c.argo.Apps, snapshot.App{App: app})
			}
		}
	}
}

// splitter is a member of two that knows parts. If east is divided, it holds its share of them.
func splitter(shard int, divided bool, servers ...string) step {
	return func(c *cluster) {
		pod, self := fmt.Sprint("ctl-", shard), wanting(shard, 2, servers...)
		self.Shard.Parts = true
		holding(pod, servers...)(c)
		for part, dealt := range sharding.DealParts(2) {
			if name := fence.PartName(fencename.Of(east), part); divided && dealt == shard {
				c.addLease(name, patched(pod))
				self.Shard.Wants = strings.TrimSpace(self.Shard.Wants + " " + fence.WantKey(name))
			}
		}
		slot(pod, time.Second, self)(c)
	}
}

func TestArgoCDSplit(t *testing.T) {
	const own, isSplit = clustersecret.InClusterServer, "the apps of cluster " + east + " are split…"
	fleet := func(value, pin string, more ...step) []step {
		return append(given(argoSet(2, shards("2")), secret("east", east, pin, annotated(sharding.SplitAnnotation, value)), appsOfEast(2, 3)), more...)
	}
	marked := lease(fencename.Of(east), claim{holder: fence.Divided})
	first, second := splitter(0, true, own), splitter(1, true)
	ofLastPart := func(c *cluster) {
		for _, app := range c.argo.Apps {
			if app.Part() > 0 {
				c.query.ArgoCDApp = app.Name
			}
		}
	}
	hot := `cluster "` + east + `" weighs 5 apps, and a shard's share is 2. …everyshard/split: "true"`
	table{
		"an app":      {fleet("true", "", marked, first, second, ofLastPart), findings{Buckets: "home ctl-0 2 2, home ctl-1 1 3", Lookup: east + " 1 [ctl-1] leases", Progress: "settled", Notes: texts{isSplit}}},
		"the cluster": {fleet("true", "", marked, first, second, func(c *cluster) { c.query.ArgoCDCluster = east }), findings{Lookup: east + " 0 [ctl-0 ctl-1] leases", Notes: texts{isSplit}}},
		"parts are free": {fleet("true", "", marked, first, splitter(1, false)), findings{
			Problems: texts{`unclaimed: no pod holds the Lease of 1 cluster, such as "` + east + ` (part 30)"…`}, Notes: texts{isSplit},
		}},
		"a join is due":  {fleet("false", "", marked, first, second), findings{Progress: "the replicas have yet to make cluster " + east + " whole again", Notes: texts{hot + "…"}}},
		"a split is due": {fleet("true", "", splitter(0, false, own), splitter(1, false, east)), findings{Progress: "the replicas have yet to split cluster " + east + " (if this lasts, look for a quota with no room for 60 more Leases)"}},
		"a pod of 0.2.0": {fleet("true", "", splitter(0, false, own), member("ctl-1", 1, 2, east)), findings{Notes: texts{"everyshard/split waits for…0.2.0…runs in pod ctl-1…"}}},
		"no Leases":      {fleet("true", "7"), findings{Problems: texts{"ignored-pin: …"}, Notes: texts{computedNote, "…", "everyshard/split waits for…no Lease shows that of pods ctl-0, ctl-1"}}},
		"a pin":          {fleet("true", "1"), findings{Notes: texts{"…is not split, because its server is pinned…", computedNote, hot + " and remove its pin. Every replica will then cache and watch…"}}},
		"a bad value":    {fleet("yes", "1"), findings{Notes: texts{`…everyshard/split: "yes", which is ignored…`, computedNote, hot + "…"}}},
	}.run(t)
}

func TestArgoCDPlanAndWarming(t *testing.T) {
	const own = clustersecret.InClusterServer
	fleet := func(more ...step) []step {
		return append(given(argoSet(2, shards("2"), args("--sharding-method=balanced")), secret("east", east, "")), more...)
	}
	published := func(replicas int, moved map[string]int) step {
		return func(c *cluster) {
			if err := planlease.Encode(sharding.Plan{Replicas: replicas, Moved: moved}, c.addLease(planlease.Name, claim{})); err != nil {
				t.Fatal(err)
			}
		}
	}
	plan := func(replicas, shardOfEast int) step {
		return published(replicas, map[string]int{sharding.ServerKey(own): 1 - shardOfEast, sharding.ServerKey(east): shardOfEast})
	}
	unfollowed := findings{Notes: texts{idleNote}, Progress: "the pods have yet to follow the plan"}
	first, second := member("ctl-0", 0, 2, own), member("ctl-1", 1, 2, east)
	warming := wanting(0, 2, own)
	warming.Shard.Warming = sharding.ServerKey(east)
	table{
		"followed":         {fleet(plan(2, 1), first, second), findings{Progress: "settled"}},
		"not followed yet": {fleet(plan(2, 0), first, second), findings{Progress: "the pods have yet to follow the plan"}},
		"another count":    {fleet(plan(3, 1), first, second), findings{Progress: "the plan is still for 3 shards"}},
		"none":             {fleet(first, second), findings{Progress: "there is no plan in Lease everyshard-plan yet (if this lasts, read the log of shard 0)"}},
		"no Leases":        {fleet(), findings{Notes: texts{"only a patched controller knows…", computedNote, "there is no plan…as rendezvous-url does…"}}},

		"a cluster that is no exception has yet to move": {fleet(published(2, nil), member("ctl-0", 0, 2, own, east), member("ctl-1", 1, 2)), unfollowed},
		"only the holder has read the plan": {
			fleet(published(2, map[string]int{sharding.ServerKey(own): 0, sharding.ServerKey(east): 0}), first, holding("ctl-1", east), member("ctl-1", 1, 2)), unfollowed,
		},
		"a pod fills its cache": {given(argoSet(2, shards("2")), secret("east", east, "0"), holding("ctl-0", own), slot("ctl-0", time.Second, warming), holding("ctl-1", east), member("ctl-1", 1, 2)), findings{
			Buckets: "home ctl-0 1 0, home ctl-1 1 0", Progress: "pod ctl-0 is filling its cache of cluster " + east + ", whose present owner works meanwhile",
		}},
	}.run(t)
}
