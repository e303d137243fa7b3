package sharding

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const c1 = "https://c1.example.com"

var (
	red  = Cluster{ID: "uid-red", Name: "red", Server: c1}
	blue = Cluster{ID: "uid-blue", Name: "blue", Server: c1}
)

// replicaSet is one initialised cache for each shard.
type replicaSet []*Cache

func newReplicaSet(t *testing.T, algorithm Algorithm, replicas int) (set replicaSet) {
	for shard := range replicas {
		set = append(set, mustCache(t, algorithm, shard, replicas))
		set[shard].Init(nil, nil)
	}
	return set
}

// add gives odd replicas the clusters in reverse.
func (s replicaSet) add(clusters ...Cluster) replicaSet {
	for _, cache := range s {
		for _, cluster := range clusters {
			cache.Add(cluster)
		}
		slices.Reverse(clusters)
	}
	return s
}

// owner fails unless exactly one replica manages all of the clusters, and no other manages any.
func (s replicaSet) owner(t *testing.T, clusters ...Cluster) int {
	t.Helper()
	var owners []int
	for shard, cache := range s {
		for _, cluster := range clusters {
			if cache.IsManagedCluster(&cluster) {
				owners = append(owners, shard)
			}
		}
	}
	if len(owners) != len(clusters) || owners[0] != owners[len(owners)-1] {
		t.Fatalf("%q has the owners %v", clusters[0].Server, owners)
	}
	return owners[0]
}

func pinned(c Cluster, shard int64) Cluster {
	c.Shard = &shard
	return c
}

func TestDuplicatesHaveOneOwnerInEitherOrder(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		first, _ := inventFleet(1, 100, 0)
		second, _ := inventFleet(2, 100, 0)
		for i := range second {
			second[i].Server = first[i].Server
		}
		set := newReplicaSet(t, algorithm, 2).add(slices.Concat(first, second, []Cluster{red, blue})...)
		set.owner(t, red, blue)
		for i := range first {
			set.owner(t, first[i], second[i])
		}
	})
}

func TestAPinOnOneDuplicateTakesBoth(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		for shard := range 2 {
			for _, pair := range [][]Cluster{{red, pinned(blue, int64(shard))}, {pinned(red, int64(shard)), blue}} {
				if got := newReplicaSet(t, algorithm, 2).add(pair...).owner(t, red, blue); got != shard {
					t.Errorf("on shard %d, want %d", got, shard)
				}
			}
		}
	})
}

func TestDeletingADuplicateLeavesOneOwner(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		set := newReplicaSet(t, algorithm, 3).add(red, blue)
		for _, cache := range set {
			cache.Delete(red)
		}
		set.owner(t, blue)
		set[0].Delete(blue)
		if _, known := set[0].IsManagedClusterByServer(c1); known {
			t.Error("the server outlived its last cluster")
		}
	})
}

func TestSpellingsAreOneServerAndPathsAreNot(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		respelled := Cluster{ID: blue.ID, Server: "https://C1.example.com:443/"}
		for replicas := 2; replicas < 6; replicas++ {
			newReplicaSet(t, algorithm, replicas).add(red, respelled).owner(t, red, respelled)
		}
		a := Cluster{ID: "a", Server: c1 + "/k8s/clusters/c-a", Shard: pin(0)}
		b := Cluster{ID: "b", Server: c1 + "/k8s/clusters/c-b", Shard: pin(1)}
		if set := newReplicaSet(t, algorithm, 2).add(a, b); set.owner(t, a) != 0 || set.owner(t, b) != 1 || kinds(set[0].Assignment()) != nil {
			t.Error("two paths on one host were taken for one cluster")
		}
	})
}

func TestAnInvalidPinIsReportedAndIgnored(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		clusters, _ := inventFleet(1, 10, 0)
		set := newReplicaSet(t, algorithm, 2).add(clusters...)
		for _, cluster := range clusters {
			want := set.owner(t, cluster)
			for _, shard := range []int64{7, 2, -1, 1 << 32} {
				set.add(pinned(cluster, shard))
				if got, warned := set.owner(t, cluster), kinds(set[0].Assignment()); got != want || !slices.Equal(warned, []WarningKind{IgnoredPin}) {
					t.Errorf("pin %d: shard %d, want %d; warnings %v", shard, got, want, warned)
				}
			}
			set.add(cluster)
		}
	})
}

func TestWhatOwnsNothing(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		uninitialised := mustCache(t, algorithm, 0, 1)
		uninitialised.Add(red)
		if uninitialised.IsManagedCluster(&red) || uninitialised.IsManagedCluster(nil) || len(uninitialised.GetDistribution()) > 0 {
			t.Error("a cache owns something before Init")
		}
		clusters, _ := inventFleet(1, 30, 0)
		for _, shard := range []int{-1, 3, 4} {
			cache := mustCache(t, algorithm, shard, 3)
			cache.Init(clusters, nil)
			if cache.IsManagedCluster(nil) || slices.ContainsFunc(clusters, func(c Cluster) bool { return cache.IsManagedCluster(&c) }) {
				t.Errorf("shard %d of 3 owns something", shard)
			}
		}
		for shard, cache := range newReplicaSet(t, algorithm, 2) {
			if cache.IsManagedCluster(&red) || cache.IsManagedCluster(nil) != (shard == 0) {
				t.Errorf("shard %d is wrong about an unknown cluster or the nil one", shard)
			}
		}
	})
}

func TestSkipReconcileHoldsForOneSpelling(t *testing.T) {
	skipped, alias := red, Cluster{ID: "uid-alias", Server: c1 + ":443"}
	skipped.SkipReconcile = true
	set := newReplicaSet(t, Legacy, 2).add(skipped, blue, alias)
	for _, cache := range set {
		if managed, known := cache.IsManagedClusterByServer(c1); managed || !known || cache.IsManagedCluster(&blue) {
			t.Error("a skipped server is managed")
		}
		if !slices.Contains(kinds(cache.Assignment()), ConflictingSkip) {
			t.Error("no warning says why blue is not managed")
		}
	}
	set.owner(t, alias)
	if owner := set.add(red).owner(t, red, blue); set[owner].IsManagedCluster(&skipped) {
		t.Error("the argument's own SkipReconcile is ignored")
	}
}

func TestRecomputesOnlyWhenAnInputChanges(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		clusters, apps := inventFleet(1, 50, 1000)
		cache := mustCache(t, algorithm, 0, 3)
		cache.Init(clusters, apps)
		renamed := clusters[0]
		renamed.Name = "renamed"
		each := func(do func(App)) func() {
			return func() {
				for _, app := range apps {
					do(app)
				}
			}
		}
		for _, step := range []struct {
			name       string
			do         func()
			recomputes bool
		}{
			{"1,000 apps refreshed", each(cache.UpdateApp), false},
			{"the same list", func() { cache.Init(clusters, apps) }, false},
			{"a new name", func() { cache.Update(clusters[0], renamed) }, algorithm == Balanced},
			{"an unknown cluster deleted", func() { cache.Delete(red) }, false},
			{"an app for an unknown server", func() { cache.AddApp(App{Name: "stray", Server: c1}) }, algorithm == Balanced},
			{"a new shard", func() { cache.UpdateShard(1) }, false},
			{"the same count", func() { _, _ = cache.UpdateReplicas(3) }, false},
			{"an app redirected", func() { cache.UpdateApp(App{Name: "stray", Server: renamed.Server}) }, algorithm.UsesApps()},
			{"apps deleted", each(cache.DeleteApp), algorithm.UsesApps()},
			{"apps added", each(cache.AddApp), algorithm.UsesApps()},
			{"a list without apps", func() { cache.Init(clusters, nil) }, algorithm.UsesApps()},
			{"a pin", func() { cache.Add(pinned(renamed, 1)) }, true},
			{"the same pin", func() { cache.Add(pinned(renamed, 1)) }, false},
			{"a new count", func() { _, _ = cache.UpdateReplicas(4) }, true},
		} {
			before := cache.Assignment()
			step.do()
			if deferred := cache.current.Load() == nil; deferred != step.recomputes || (cache.Assignment() != before) != step.recomputes {
				t.Errorf("%s: want recomputation at the next query to be %t", step.name, step.recomputes)
			}
		}
	})
}

func TestAppsAreToldApartByNamespace(t *testing.T) {
	cache := mustCache(t, ConsistentHashing, 0, 2)
	cache.Init(nil, []App{{Namespace: "a", Name: "web", Server: c1}, {Namespace: "b", Name: "web", Server: c1}, {Namespace: "c", Name: "web", Server: "gone"}})
	cache.DeleteApp(App{Namespace: "c", Name: "web"})
	if diff := cmp.Diff(map[string]int{c1: 2}, cache.GetAppDistribution()); diff != "" {
		t.Error(diff)
	}
}

func TestCacheSharesNoMemoryWithItsCaller(t *testing.T) {
	cache := mustCache(t, Legacy, 1, 2)
	a, b := pinned(red, 1), Cluster{ID: "b", Server: "https://b", Shard: pin(1)}
	cache.Init([]Cluster{a}, nil)
	cache.Add(b)
	*a.Shard, *b.Shard = 0, 0
	clear(cache.GetDistribution())
	if diff := cmp.Diff(map[string]int{c1: 1, "https://b": 1}, cache.GetDistribution()); diff != "" {
		t.Error(diff)
	}
}

func TestQueriesDoNotAllocate(t *testing.T) {
	cache := newReplicaSet(t, RendezvousURL, 2).add(red)[0]
	for _, server := range []string{c1, "HTTPS://C1.example.com:443/", "https://unknown"} {
		if n := testing.AllocsPerRun(100, func() { cache.IsManagedCluster(&Cluster{Server: server}) }); n != 0 {
			t.Errorf("%q: %v allocations", server, n)
		}
	}
}

func TestAnyHistoryWithOneEndGivesOneMap(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		for seed := range uint64(30) {
			random := rand.New(rand.NewPCG(seed, 1))
			replicas := 1 + random.IntN(5)
			var clusters []Cluster
			var apps []App
			for i := range 20 {
				clusters, apps = append(clusters, randomCluster(random, i)), append(apps, randomApp(random, i))
			}
			liveClusters, liveApps := clusters[:random.IntN(20)], apps[:random.IntN(20)]
			want := mustAssign(t, algorithm, replicas, liveClusters, liveApps)

			set := newReplicaSet(t, algorithm, replicas)
			for _, cache := range set {
				churn(t, random, cache, replicas)
				for _, i := range random.Perm(20) {
					if cache.Add(clusters[i]); i >= len(liveClusters) {
						cache.Delete(clusters[i])
					}
					if cache.AddApp(apps[i]); i >= len(liveApps) {
						cache.DeleteApp(apps[i])
					}
					cache.IsManagedCluster(&clusters[i])
				}
				if !maps.Equal(want.Distribution(), cache.GetDistribution()) || !slices.Equal(want.Warnings(), cache.Assignment().Warnings()) {
					t.Fatalf("seed %d: %s", seed, cmp.Diff(want.Distribution(), cache.GetDistribution()))
				}
			}
			for _, cluster := range liveClusters {
				set.owner(t, cluster, Cluster{Server: CanonicalServer(cluster.Server)})
			}
		}
	})
}

func randomServer(random *rand.Rand) string {
	server := fmt.Sprintf("https://c%d.example.com", random.IntN(8))
	return []string{server, server + ":443/", strings.ToUpper(server)}[random.IntN(3)]
}

func randomCluster(random *rand.Rand, id int) Cluster {
	cluster := Cluster{ID: fmt.Sprint(id), Server: randomServer(random)}
	if random.IntN(4) == 0 {
		cluster.Shard = pin(random.Int64N(8) - 1)
	}
	return cluster
}

func randomApp(random *rand.Rand, id int) App {
	return App{Namespace: fmt.Sprint(id % 2), Name: fmt.Sprint(id / 2), Server: randomServer(random)}
}

// churn sends random events about 20 clusters and apps, and ends at the given replica count.
func churn(t *testing.T, random *rand.Rand, cache *Cache, replicas int) {
	for _, count := range []int{1 + random.IntN(5), replicas} {
		if _, err := cache.UpdateReplicas(count); err != nil {
			t.Error(err)
		}
		for range 40 {
			cluster, app := randomCluster(random, random.IntN(20)), randomApp(random, random.IntN(20))
			[]func(){
				func() { cache.Add(cluster) },
				func() { cache.Update(randomCluster(random, random.IntN(20)), cluster) },
				func() { cache.Delete(cluster) },
				func() { cache.UpdateApp(app) },
				func() { cache.DeleteApp(app) },
				func() { cache.IsManagedCluster(&cluster) },
				func() { cache.GetAppDistribution() },
			}[random.IntN(7)]()
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	cache := newReplicaSet(t, ConsistentHashing, 3)[0]
	var group sync.WaitGroup
	for seed := range uint64(8) {
		group.Go(func() { churn(t, rand.New(rand.NewPCG(seed, 2)), cache, 3) })
	}
	group.Wait()

	var apps []App
	for _, to := range cache.apps {
		apps = append(apps, App{Server: to.server})
	}
	want := mustAssign(t, ConsistentHashing, 3, slices.Collect(maps.Values(cache.clusters)), apps)
	if diff := cmp.Diff(want.Distribution(), cache.GetDistribution()); diff != "" {
		t.Errorf("the assignment is stale: %s", diff)
	}
}
