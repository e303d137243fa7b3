package sharding

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func pin(shard int64) *int64 { return &shard }

// inventFleet returns distinct clusters with UUIDs, and apps spread unevenly over them.
func inventFleet(seed uint64, clusterCount, appCount int) ([]Cluster, []App) {
	random := rand.New(rand.NewPCG(seed, 0))
	clusters := make([]Cluster, clusterCount)
	for i := range clusters {
		clusters[i] = Cluster{
			ID: fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x",
				random.Uint32(), random.Uint32N(1<<16), random.Uint32N(1<<12), random.Uint32N(1<<12), random.Uint64N(1<<48)),
			Name:   fmt.Sprintf("c%d", i),
			Server: fmt.Sprintf("https://api.c%d-%04x.example.com:6443", i, random.Uint32N(1<<16)),
		}
	}
	apps := make([]App, appCount)
	for i := range apps {
		apps[i] = App{Namespace: "argocd", Name: fmt.Sprintf("app%d", i), Server: clusters[random.IntN(1+random.IntN(clusterCount))].Server}
	}
	return clusters, apps
}

func mustAssign(tb testing.TB, algorithm Algorithm, replicas int, clusters []Cluster, apps []App) *Assignment {
	tb.Helper()
	a, err := Assign(algorithm, replicas, clusters, apps)
	if err != nil {
		tb.Fatal(err)
	}
	return a
}

func mustCache(tb testing.TB, algorithm Algorithm, shard, replicas int) *Cache {
	tb.Helper()
	c, err := NewCache(algorithm, shard, replicas)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

func forEachAlgorithm(t *testing.T, test func(*testing.T, Algorithm)) {
	for _, algorithm := range Algorithms() {
		t.Run(string(algorithm), func(t *testing.T) { test(t, algorithm) })
	}
}

// fullest returns the number of servers on the shard that has most.
func fullest(a *Assignment) int {
	loads, most := make(map[int]int), 0
	for _, shard := range a.Distribution() {
		loads[shard]++
		most = max(most, loads[shard])
	}
	return most
}

// moved counts the servers of both assignments whose shard differs.
func moved(before, after *Assignment) (count int) {
	for server, from := range before.Distribution() {
		if to, known := after.Shard(server); known && to != from {
			count++
		}
	}
	return count
}

func kinds(a *Assignment) (all []WarningKind) {
	for _, warning := range a.Warnings() {
		all = append(all, warning.Kind)
	}
	return all
}
