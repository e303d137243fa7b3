package sharding

import (
	"fmt"
	"testing"
)

func benchmarkEachAlgorithm(b *testing.B, benchmark func(*testing.B, Algorithm)) {
	for _, algorithm := range Algorithms() {
		b.Run(string(algorithm), func(b *testing.B) {
			b.ReportAllocs()
			benchmark(b, algorithm)
		})
	}
}

// BenchmarkAssign has ten apps a cluster. It builds the ring each time, which a Cache does once.
func BenchmarkAssign(b *testing.B) {
	for _, size := range []struct{ clusters, shards int }{{1000, 10}, {10_000, 10}, {10_000, 100}} {
		b.Run(fmt.Sprintf("clusters=%d/shards=%d", size.clusters, size.shards), func(b *testing.B) {
			clusters, apps := inventFleet(1, size.clusters, 10*size.clusters)
			benchmarkEachAlgorithm(b, func(b *testing.B, algorithm Algorithm) {
				for b.Loop() {
					mustAssign(b, algorithm, size.shards, clusters, apps)
				}
			})
		})
	}
}

func BenchmarkIsManagedCluster(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprintf("clusters=%d", size), func(b *testing.B) {
			clusters, _ := inventFleet(1, size, 0)
			cache := mustCache(b, RendezvousURL, 0, 10)
			cache.Init(clusters, nil)
			cache.Assignment()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				cache.IsManagedCluster(&clusters[i%size])
			}
		})
	}
}

// BenchmarkAppBurst adds or deletes 100 apps, then asks about a cluster.
func BenchmarkAppBurst(b *testing.B) {
	clusters, apps := inventFleet(1, 1000, 10_000)
	benchmarkEachAlgorithm(b, func(b *testing.B, algorithm Algorithm) {
		cache := mustCache(b, algorithm, 0, 10)
		cache.Init(clusters, apps)
		last, recomputations := cache.Assignment(), 0
		for i := 0; b.Loop(); i++ {
			for _, app := range apps[:100] {
				if i%2 == 0 {
					cache.DeleteApp(app)
				} else {
					cache.AddApp(app)
				}
			}
			cache.IsManagedCluster(&clusters[0])
			if now := cache.Assignment(); now != last {
				last = now
				recomputations++
			}
		}
		b.ReportMetric(float64(recomputations)/float64(b.N), "recomputations/op")
	})
}

// BenchmarkPlacement reports balance and movement over 100 fleets of 1,000 clusters and 10,000 apps on 10 shards.
func BenchmarkPlacement(b *testing.B) {
	const fleets, size, shards = 100, 1000, 10
	benchmarkEachAlgorithm(b, func(b *testing.B, algorithm Algorithm) {
		for b.Loop() {
			var worstLoad, worstScale, totalScale, totalAdd int
			for seed := range uint64(fleets) {
				clusters, apps := inventFleet(seed, size+1, 10*size)
				// The cluster that is added later is one with a typical number of apps.
				clusters[size/3], clusters[size] = clusters[size], clusters[size/3]
				base := mustAssign(b, algorithm, shards, clusters[:size], apps)
				scale := moved(base, mustAssign(b, algorithm, shards+1, clusters[:size], apps))
				worstLoad, worstScale, totalScale = max(worstLoad, fullest(base)), max(worstScale, scale), totalScale+scale
				totalAdd += moved(base, mustAssign(b, algorithm, shards, clusters, apps))
			}
			b.ReportMetric(float64(worstLoad)*shards/size, "worst-fullest/mean")
			b.ReportMetric(float64(worstScale)*100/size, "worst-%moved/new-shard")
			b.ReportMetric(float64(totalScale)*100/size/fleets, "mean-%moved/new-shard")
			b.ReportMetric(float64(totalAdd)/fleets, "mean-moved/new-cluster")
		}
	})
}
