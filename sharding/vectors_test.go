package sharding

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type vectorFleet struct {
	Name     string
	Clusters []struct {
		Cluster
		Apps int
	}
	Cases []vectorCase
}

type vectorCase struct {
	Algorithm Algorithm
	Replicas  int
	Shards    []int
}

func readVectors(t *testing.T, name string) []vectorFleet {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Fleets []vectorFleet }
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	return file.Fleets
}

func (f vectorFleet) inputs() (clusters []Cluster, apps []App) {
	for _, c := range f.Clusters {
		clusters = append(clusters, c.Cluster)
		for range c.Apps {
			apps = append(apps, App{Name: fmt.Sprint(len(apps)), Server: c.Server})
		}
	}
	return clusters, apps
}

// The deliberate differences from Argo CD.
const (
	same          = "no difference"
	zeroReplicas  = "zero replicas is one shard, where Argo CD's functions give -1"
	negativePin   = "a negative pin is ignored, where Argo CD follows it to no shard"
	tooLargePin   = "a too large pin is ignored, where Argo CD's cache uses shard 0"
	duplicates    = "a fleet with duplicates is placed as if each server had only its lowest ID"
	canonicalHash = "legacy-url hashes the canonical server, not the spelling"
)

// expectations returns a function that says what cluster i must get, and why if that need not be Argo CD's answer.
func (f vectorFleet) expectations(t *testing.T, c vectorCase, ofCache bool) func(i int) (shard int, reason string) {
	clusters, apps := f.inputs()
	tidyClusters, tidyApps := tidy(clusters, apps, c.Replicas)
	tidied := mustAssign(t, c.Algorithm, c.Replicas, tidyClusters, tidyApps)
	return func(i int) (int, string) {
		cluster := clusters[i]
		shardIfTidy, _ := tidied.Shard(cluster.Server)
		_, pinned := cluster.validPin(c.Replicas)
		switch {
		case c.Replicas == 0 && c.Shards[i] == -1 && !ofCache:
			return 0, zeroReplicas
		case len(tidyClusters) < len(clusters):
			return shardIfTidy, duplicates
		case cluster.Shard != nil && *cluster.Shard < 0:
			return shardIfTidy, negativePin
		case cluster.Shard != nil && !pinned && ofCache:
			return shardIfTidy, tooLargePin
		case c.Algorithm == LegacyURL && !pinned && c.Replicas > 0 && cluster.Server != strings.ToLower(cluster.Server):
			hash := fnv.New32a()
			hash.Write([]byte(strings.ToLower(cluster.Server)))
			return int(hash.Sum32() % uint32(c.Replicas)), canonicalHash
		default:
			return c.Shards[i], same
		}
	}
}

// tidy rewrites a fleet with no invalid pin, and a single cluster for each canonical server.
func tidy(clusters []Cluster, apps []App, replicas int) (merged []Cluster, mergedApps []App) {
	for _, c := range slices.SortedFunc(slices.Values(clusters), func(a, b Cluster) int { return strings.Compare(a.ID, b.ID) }) {
		c.Server = CanonicalServer(c.Server)
		if _, valid := c.validPin(replicas); !valid {
			c.Shard = nil
		}
		if first := slices.IndexFunc(merged, func(m Cluster) bool { return m.Server == c.Server }); first < 0 {
			merged = append(merged, c)
		} else if merged[first].Shard == nil {
			merged[first].Shard = c.Shard
		}
	}
	for _, app := range apps {
		mergedApps = append(mergedApps, App{Name: app.Name, Server: CanonicalServer(app.Server)})
	}
	return merged, mergedApps
}

// Every vector is compared with something: Argo CD's answer, or the rule of a named difference.
func TestVectors(t *testing.T) {
	for file, wantReasons := range map[string][]string{
		"vectors.json":       {same, zeroReplicas, negativePin, duplicates, canonicalHash},
		"vectors-cache.json": {same, negativePin, tooLargePin, duplicates, canonicalHash},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			compared, differing := make(map[string]int), make(map[string]int)
			for _, fleet := range readVectors(t, file) {
				clusters, apps := fleet.inputs()
				for _, c := range fleet.Cases {
					a := mustAssign(t, c.Algorithm, c.Replicas, clusters, apps)
					expect := fleet.expectations(t, c, file == "vectors-cache.json")
					for i, cluster := range clusters {
						want, reason := expect(i)
						if got, known := a.Shard(cluster.Server); got != want || !known {
							t.Errorf("%s, %s on %d, cluster %d: shard %d, want %d (%s)", fleet.Name, c.Algorithm, c.Replicas, i, got, want, reason)
						}
						if compared[reason]++; want != c.Shards[i] {
							differing[reason]++
						}
					}
				}
			}
			for _, reason := range wantReasons {
				t.Logf("%5d compared, %4d differ: %s", compared[reason], differing[reason], reason)
				if compared[reason] == 0 || (differing[reason] == 0) != (reason == same) {
					t.Errorf("the vectors do not show this: %s", reason)
				}
			}
			if len(compared) != len(wantReasons) {
				t.Errorf("unexpected reasons among %v", compared)
			}
		})
	}
}

func TestLegacyGivesDuplicatesArgoCDsShardOfTheLowestID(t *testing.T) {
	fleets := readVectors(t, "vectors.json")
	fleet := fleets[slices.IndexFunc(fleets, func(f vectorFleet) bool { return f.Name == "duplicate-servers" })]
	clusters, _ := fleet.inputs()
	for _, c := range fleet.Cases {
		if c.Algorithm != Legacy || c.Replicas == 0 {
			continue
		}
		want, lowest := make(map[string]int), make(map[string]string)
		for i, cluster := range clusters {
			if id, seen := lowest[cluster.Server]; !seen || cluster.ID < id {
				lowest[cluster.Server], want[cluster.Server] = cluster.ID, c.Shards[i]
			}
		}
		if diff := cmp.Diff(want, mustAssign(t, Legacy, c.Replicas, clusters, nil).Distribution()); diff != "" {
			t.Errorf("%d replicas: %s", c.Replicas, diff)
		}
	}
}

func TestLegacyURLFunctionEqualsTheProposalOnCanonicalServers(t *testing.T) {
	compared := 0
	for _, fleet := range readVectors(t, "vectors.json") {
		for _, c := range fleet.Cases {
			for i, cluster := range fleet.Clusters {
				// TestVectors covers the spellings and the negative pins.
				if c.Algorithm != LegacyURL || CanonicalServer(cluster.Server) != cluster.Server || cluster.Shard != nil && *cluster.Shard < 0 {
					continue
				}
				compared++
				if got := LegacyDistributionByURLFunction(c.Replicas)(&cluster.Cluster); got != c.Shards[i] {
					t.Errorf("%s on %d, cluster %d: shard %d, want %d", fleet.Name, c.Replicas, i, got, c.Shards[i])
				}
			}
		}
	}
	if compared < 1000 {
		t.Errorf("compared only %d vectors", compared)
	}
}
