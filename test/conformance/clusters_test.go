package conformance_test

import (
	"errors"
	"hash/fnv"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/sharding"
	"github.com/everyshard/everyshard/test/conformance"
)

func hashOf(text string) int {
	hash := fnv.New32a()
	hash.Write([]byte(text))
	return int(hash.Sum32() >> 1)
}

// hashing places a cluster by one text of its own.
func hashing(text func(*sharding.Cluster) string) conformance.Distribution {
	return func(replicas int, _ []sharding.Cluster) sharding.DistributionFunction {
		return func(c *sharding.Cluster) int { return hashOf(text(c)) % replicas }
	}
}

var bySecretID = hashing(func(c *sharding.Cluster) string { return c.ID })

func TestBrokenDistributions(t *testing.T) {
	for name, test := range map[string]struct {
		distribution conformance.Distribution
		requirement  conformance.Requirement
		want         []string
	}{
		"by secret ID": {bySecretID, conformance.OneShardPerServer,
			[]string{"one shard per server fails with 2 clusters, 2 replicas", `"shard 0"`, `"shard 1"`}},
		"by URL as it is spelled": {hashing(func(c *sharding.Cluster) string { return c.Server }), conformance.OneShardPerServer,
			[]string{"fails with 2 clusters"}},
		"a pin moves one duplicate": {
			func(replicas int, _ []sharding.Cluster) sharding.DistributionFunction {
				return sharding.LegacyDistributionByURLFunction(replicas)
			},
			conformance.OneShardPerServer, []string{"fails with 2 clusters", "pinned to"}},
		"any pin is followed": {
			func(int, []sharding.Cluster) sharding.DistributionFunction {
				return func(c *sharding.Cluster) int {
					if c.Shard != nil {
						return int(*c.Shard)
					}
					return 0
				}
			},
			conformance.Coverage, []string{"coverage fails with 1 cluster, 1 replica", `"no shard"`, "pinned to"}},
		"by host alone": {
			hashing(func(c *sharding.Cluster) string {
				server, _ := url.Parse(c.Server)
				return strings.ToLower(server.Hostname())
			}),
			conformance.Balance, []string{"balance fails with 1000 clusters, 2 replicas"}},
		"modulo": {bySecretID, conformance.Movement, []string{"fails with 1000 clusters, 2 replicas, scaled to 3"}},
		"in order of arrival": {
			func(replicas int, clusters []sharding.Cluster) sharding.DistributionFunction {
				return func(c *sharding.Cluster) int {
					return slices.IndexFunc(clusters, func(other sharding.Cluster) bool { return other.ID == c.ID }) % replicas
				}
			},
			conformance.OrderIndependence, []string{"fails with 2 clusters, 2 replicas", "-listed at the start +added in reverse"}},
	} {
		t.Run(name, func(t *testing.T) {
			wantSmallest(t, conformance.CheckDistribution(test.distribution), test.requirement, test.want...)
		})
	}
}

// serverCache has the flaws of a cache that is keyed by server: the last duplicate wins, deleting one
// forgets them all, and an unknown server is everybody's.
type serverCache struct {
	shard, replicas int
	ids             map[string]string
}

func (c *serverCache) Init(clusters []sharding.Cluster, _ []sharding.App) {
	for _, cluster := range clusters {
		c.Add(cluster)
	}
}

func (c *serverCache) Add(cluster sharding.Cluster)    { c.ids[cluster.Server] = cluster.ID }
func (c *serverCache) Delete(cluster sharding.Cluster) { delete(c.ids, cluster.Server) }

func (c *serverCache) IsManagedCluster(cluster *sharding.Cluster) bool {
	id, known := c.ids[cluster.Server]
	return !known || hashOf(id)%c.replicas == c.shard
}

func TestBrokenCache(t *testing.T) {
	report := conformance.CheckClusterCache(func(shard, replicas int) (conformance.ClusterCache, error) {
		return &serverCache{shard, replicas, map[string]string{}}, nil
	})
	wantSmallest(t, report, conformance.Exclusivity, "exclusivity fails with 2 clusters, 2 replicas", `"shards [0 1]"`, "deleted later")
	wantSmallest(t, report, conformance.OrderIndependence, "fails with 2 clusters, 2 replicas")
}

func TestCacheConstructorError(t *testing.T) {
	wantError(t, conformance.CheckClusterCache(func(int, int) (conformance.ClusterCache, error) {
		return nil, errors.New("no such algorithm")
	}), "shard 0", "no such algorithm")
}
