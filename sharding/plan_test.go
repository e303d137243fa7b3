package sharding

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// crowded returns four clusters, and the indexes of two that rendezvous-url puts on one of two shards.
func crowded(t *testing.T) (clusters []Cluster, a, b int) {
	clusters, _ = inventFleet(1, 4, 0)
	shards := mustAssign(t, RendezvousURL, 2, clusters, nil).Distribution()
	return clusters, 0, 1 + slices.IndexFunc(clusters[1:], func(c Cluster) bool { return shards[c.Server] == shards[clusters[0].Server] })
}

func fiftyAt(destination App) (apps []App) {
	for i := range 50 {
		destination.Name = fmt.Sprint(destination.Server, destination.ClusterName, i)
		apps = append(apps, destination)
	}
	return apps
}

func TestWhatWeighsUnderBalanced(t *testing.T) {
	clusters, a, b := crowded(t)
	byServer := fiftyAt(App{Server: clusters[b].Server})
	for name, test := range map[string]struct {
		edit   func(*Cluster)
		apps   []App
		weighs bool
	}{
		"apps by server":             {apps: byServer, weighs: true},
		"apps by server and a slash": {apps: fiftyAt(App{Server: clusters[b].Server + "/"}), weighs: true},
		"apps by name":               {apps: fiftyAt(App{ClusterName: clusters[b].Name}), weighs: true},
		"apps by both":               {apps: fiftyAt(App{Server: clusters[b].Server, ClusterName: clusters[b].Name})},
		"a weight":                   {edit: func(c *Cluster) { c.Weight = " 50\n" }, weighs: true},
		"a weight of 0":              {edit: func(c *Cluster) { c.Weight = "0" }, apps: byServer},
		"a malformed weight":         {edit: func(c *Cluster) { c.Weight = "-1" }, apps: byServer, weighs: true},
		"a skipped cluster":          {edit: func(c *Cluster) { c.Weight, c.SkipReconcile = "50", true }, apps: byServer},
		"a split cluster":            {edit: func(c *Cluster) { c.Split = "true" }, apps: byServer},
	} {
		edited := slices.Clone(clusters)
		if test.edit != nil {
			test.edit(&edited[b])
		}
		apps := append(fiftyAt(App{Server: clusters[a].Server}), test.apps...)
		if moves := moved(mustAssign(t, RendezvousURL, 2, edited, nil), mustAssign(t, Balanced, 2, edited, apps)); (moves > 0) != test.weighs {
			t.Errorf("%s: %d clusters move", name, moves)
		}
	}
}

func TestAPinnedClusterWeighsAndStays(t *testing.T) {
	clusters, apps := inventFleet(1, 20, 200)
	clusters[0].Shard, clusters[0].Weight = pin(1), "1000"
	plan := Plan{Replicas: 2, Moved: map[string]int{ServerKey(clusters[0].Server): 0}}
	proposal, err := Rebalance(plan, 2, clusters, apps)
	if err != nil {
		t.Fatal(err)
	}
	if shard, _ := weighedFleet(clusters).under(t, plan, 2).Shard(clusters[0].Server); shard != 1 {
		t.Error("a plan wins over a pin")
	}
	shards, kept := weighedFleet(clusters).under(t, proposal.Plan, 2).Distribution(), 0
	for _, app := range apps {
		if app.Server != clusters[0].Server && shards[app.Server] == 1 {
			kept++
		}
	}
	if shards[clusters[0].Server] != 1 || kept > 50 {
		t.Errorf("the pinned cluster is on shard %d, beside %d other apps", shards[clusters[0].Server], kept)
	}
}

func TestAnyPlanGivesEveryClusterAShard(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		f, replicas := inventWeighed(seed, 1+random.IntN(20), longTails["Pareto"]), 1+random.IntN(6)
		plan := Plan{Replicas: random.IntN(9) - 1, Moved: map[string]int{}}
		for i := range f {
			if plan.Moved[ServerKey(f[random.IntN(len(f))].Server)] = random.IntN(10) - 2; random.IntN(5) == 0 {
				f[i].Shard = pin(random.Int64N(8))
			}
		}
		cache := mustCache(t, Balanced, 0, 1)
		cache.Follow(plan)
		cache.Init(f, nil)
		if _, err := cache.UpdateReplicas(replicas); err != nil {
			t.Fatal(err)
		}
		shards := f.under(t, plan, replicas).Distribution()
		if diff := cmp.Diff(shards, cache.GetDistribution()); diff != "" {
			t.Fatalf("seed %d: the cache differs: %s", seed, diff)
		}
		if all := slices.Collect(maps.Values(shards)); len(all) != len(f) || slices.Min(all) < 0 || slices.Max(all) >= replicas {
			t.Fatalf("seed %d: %v on %d replicas", seed, shards, replicas)
		}
		next, _ := f.rebalance(t, plan, replicas)
		if again, _ := f.rebalance(t, next.Plan, replicas); again.Worthwhile {
			t.Errorf("seed %d: a new plan is worth replacing at once", seed)
		}
	}
}

func TestSkippedClustersAreNoLoadUnderRendezvous(t *testing.T) {
	clusters, _ := inventFleet(1, 24, 0)
	for i := range clusters[4:] {
		clusters[4+i].SkipReconcile = true
	}
	if alone, beside := mustAssign(t, RendezvousURL, 4, clusters[:4], nil), mustAssign(t, RendezvousURL, 4, clusters, nil); fullest(alone) != 1 || moved(alone, beside) > 0 {
		t.Errorf("got %v, want %v for the others", beside.Distribution(), alone.Distribution())
	}
}

func TestSplitAndItsWarnings(t *testing.T) {
	for name, test := range map[string]struct {
		clusters []Cluster
		split    bool
		warning  string
	}{
		"on":              {clusters: []Cluster{{Split: " True\n"}}, split: true},
		"off":             {clusters: []Cluster{{Split: "false"}}},
		"malformed":       {clusters: []Cluster{{Split: "3"}}, warning: `everyshard/split: "3", which is ignored: write "true" or "false"`},
		"a bad weight":    {clusters: []Cluster{{Split: "true", Weight: "1.5\x1b"}}, split: true, warning: `everyshard/weight: "1.5\x1b", which is ignored`},
		"pinned":          {clusters: []Cluster{{Split: "true", Shard: pin(1)}}, warning: "is not split, because its server is pinned to shard 1"},
		"a pin too large": {clusters: []Cluster{{Split: "true", Shard: pin(9)}}, split: true, warning: "the pin is ignored"},
		"skipped":         {clusters: []Cluster{{Split: "true", SkipReconcile: true}}},
		"a duplicate":     {clusters: []Cluster{{ID: "a"}, {ID: "b", Split: "true"}}, split: true, warning: "duplicates"},
		"a lower ID":      {clusters: []Cluster{{ID: "b", Split: "true"}, {ID: "a", Split: "false"}}, warning: "duplicates"},
	} {
		for i := range test.clusters {
			test.clusters[i].Server = c1
		}
		for _, algorithm := range Algorithms() {
			a := mustAssign(t, algorithm, 3, test.clusters, nil)
			if warnings := a.Warnings(); a.Split(c1+"/") != test.split || (len(warnings) > 0) != (test.warning != "") || len(warnings) > 0 && !strings.Contains(warnings[0].Message, test.warning) {
				t.Errorf("%s under %s: split is %t, with %v", name, algorithm, a.Split(c1), warnings)
			}
		}
	}
}

func TestPartsAreDealtEvenlyAndMoveOnlyToANewReplica(t *testing.T) {
	for replicas := 2; replicas <= Parts+1; replicas++ {
		before, held := DealParts(replicas-1), make([]int, replicas)
		for part, shard := range DealParts(replicas) {
			if held[shard]++; shard != before[part] && shard != replicas-1 {
				t.Errorf("with %d replicas, part %d moves to shard %d", replicas, part, shard)
			}
		}
		if slices.Max(held) > slices.Min(held)+1 {
			t.Errorf("%d replicas hold %v", replicas, held)
		}
	}
}

// Replicas of different releases must agree on these. The parts are the first eight bytes of what sha256sum prints, modulo 60.
func TestPartsAreAStoredFormat(t *testing.T) {
	got := []int{App{Namespace: "argocd", Name: "web"}.Part(), App{Name: "web", HydratesTo: "env/prod"}.Part(), App{Name: "db", HydratesTo: "env/prod"}.Part()}
	if want := []int{27, 21, 21}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
