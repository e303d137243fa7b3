package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/everyshard/everyshard/sharding"
)

const (
	sampledHistories = 200
	sampledClusters  = 1000
)

// ClusterCache is what one replica knows of the clusters. A [sharding.Cache] is one.
type ClusterCache interface {
	// Init is called once, first. The checks pass no apps.
	Init([]sharding.Cluster, []sharding.App)
	Add(sharding.Cluster)
	Delete(sharding.Cluster)
	IsManagedCluster(*sharding.Cluster) bool
}

// CacheConstructor returns an empty cache for the replica that has the given shard.
type CacheConstructor func(shard, replicas int) (ClusterCache, error)

// Distribution returns the function that places the given clusters, which come in order of arrival.
type Distribution func(replicas int, clusters []sharding.Cluster) sharding.DistributionFunction

// CheckDistribution is [CheckClusterCache] for sharding that keeps no state of its own.
func CheckDistribution(distribution Distribution) Report {
	return CheckClusterCache(func(shard, replicas int) (ClusterCache, error) {
		return &listCache{distribution: distribution, shard: shard, replicas: replicas}, nil
	})
}

// CheckClusterCache checks [Coverage], [Exclusivity], [OneShardPerServer] and [OrderIndependence] on small
// seeded fleets that have duplicates, pins and deletions, and shrinks those that fail. It checks [Balance]
// and [Movement] on 1,000 distinct servers.
func CheckClusterCache(newCache CacheConstructor) Report {
	small, err := checkHistories(newCache)
	if err != nil {
		return Report{Err: err}
	}
	large, err := checkLargeFleet(newCache)
	return Report{Results: append(small, large...), Err: err}
}

func checkHistories(newCache CacheConstructor) ([]Result, error) {
	smallest := map[Requirement]failingHistory{}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range sampledHistories {
		h := randomHistory(random, 1+i%maxSecrets)
		failures, err := h.judge(newCache)
		if err != nil {
			return nil, err
		}
		for requirement, failure := range failures {
			// Shrinking ends at a local minimum, which another start may beat.
			shrunk, err := failingHistory{h, failure}.shrink(newCache, requirement)
			if err != nil {
				return nil, err
			}
			if best, found := smallest[requirement]; !found || slices.Compare(shrunk.complexity(), best.complexity()) < 0 {
				smallest[requirement] = shrunk
			}
		}
	}
	var results []Result
	for _, requirement := range []Requirement{Coverage, Exclusivity, OneShardPerServer, OrderIndependence} {
		if h, found := smallest[requirement]; found {
			results = append(results, Result{requirement, clusterCase(len(h.secrets), h.replicas), h.counterExample})
		} else {
			results = append(results, Result{requirement, count(sampledHistories, "small fleet"), ""})
		}
	}
	return results, nil
}

func checkLargeFleet(newCache CacheConstructor) ([]Result, error) {
	random := rand.New(rand.NewPCG(2, 2))
	clusters := make([]sharding.Cluster, sampledClusters)
	for i := range clusters {
		clusters[i] = sharding.Cluster{ID: randomID(random), Name: fmt.Sprint("cluster-", i), Server: serverURL(i, 0)}
	}
	var results []Result
	seen := map[int]ownership{}
	for _, replicas := range []int{1, 2, 3, 4, 10, 11} {
		o, err := clusterOwnership(newCache, replicas, clusters, func(cache ClusterCache) { cache.Init(slices.Clone(clusters), nil) })
		if err != nil {
			return results, err
		}
		seen[replicas] = o
		name, share := clusterCase(len(clusters), replicas), 1/float64(replicas)
		results = append(results,
			Result{Coverage, name, o.unowned(clustersOnShards)},
			Result{Exclusivity, name, o.shared(clustersOnShards)},
			Result{Balance, name, o.overloaded(clustersOnShards, share)})
		if before := seen[replicas-1]; before != nil {
			name := fmt.Sprint(clusterCase(len(clusters), replicas-1), ", scaled to ", replicas)
			results = append(results, Result{Movement, name, o.movedTooMuch(before, clustersOnShards, share)})
		}
	}
	return results, nil
}

func clusterCase(clusters, replicas int) string {
	return count(clusters, "cluster") + ", " + count(replicas, "replica")
}

// clusterOwnership gives each shard a cache of its own, informs it, and asks it about every cluster.
func clusterOwnership(newCache CacheConstructor, replicas int, clusters []sharding.Cluster, inform func(ClusterCache)) (ownership, error) {
	o := make(ownership, len(clusters))
	for shard := range replicas {
		cache, err := newCache(shard, replicas)
		if err != nil {
			return nil, fmt.Errorf("making the cache of shard %d of %d: %w", shard, replicas, err)
		}
		inform(cache)
		for i, cluster := range clusters {
			o[i].item = cluster.Name
			if cache.IsManagedCluster(&cluster) {
				o[i].owners = append(o[i].owners, shard)
			}
		}
	}
	return o, nil
}

// listCache is the ClusterCache of a Distribution.
type listCache struct {
	distribution    Distribution
	shard, replicas int
	clusters        []sharding.Cluster
	shardOf         sharding.DistributionFunction // nil from a change until the next query
}

func (c *listCache) Init(clusters []sharding.Cluster, _ []sharding.App) {
	c.clusters, c.shardOf = clusters, nil
}

func (c *listCache) Add(cluster sharding.Cluster) { c.Init(append(c.clusters, cluster), nil) }

func (c *listCache) Delete(cluster sharding.Cluster) {
	c.Init(slices.DeleteFunc(c.clusters, func(known sharding.Cluster) bool { return known.ID == cluster.ID }), nil)
}

func (c *listCache) IsManagedCluster(cluster *sharding.Cluster) bool {
	if c.shardOf == nil {
		c.shardOf = c.distribution(c.replicas, slices.Clone(c.clusters))
	}
	return c.shardOf(cluster) == c.shard
}
