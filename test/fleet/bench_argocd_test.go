package fleet_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func BenchmarkArgo(b *testing.B) {
	large := fleet.Spec{Image: images.Argo, Buckets: 1000, Replicas: 3, Source: fleet.StatefulSet, Probe: probe.Settings{Duration: time.Second}}
	failover := large
	failover.Source = fleet.Failover
	small := fleet.Spec{Image: images.Argo, Buckets: 12, Replicas: 3, Unproxied: true, Probe: probe.Settings{Duration: 50 * time.Millisecond}}
	fleet.RunTogether(b, 30*time.Second,
		fleet.Measurement{Name: "1000-clusters", Spec: large, Measure: func(f *fleet.Fleet) fleet.Figures {
			result := fleet.Figures{"s-to-claim-all": awaitCaches(f, journal.Ever, f.Buckets).Sub(f.Kubelet.Processes()[0].Started).Seconds()}
			time.Sleep(time.Minute)
			maps.Copy(result, measureRequests(f, 2*time.Minute))
			since := time.Now()
			f.RollOut(rig.Restarted)
			awaitCaches(f, since, f.Buckets)
			time.Sleep(30 * time.Second)
			result["moved-by-restart"] = float64(len(f.Moves(since)))
			return result
		}},
		fleet.Measurement{Name: "1000-clusters-failover", Spec: failover, Measure: func(f *fleet.Fleet) fleet.Figures {
			awaitCaches(f, journal.Ever, f.Buckets)
			// Just after a heartbeat is the worst moment.
			since := time.Now()
			f.Await("a heartbeat", func() bool {
				return slices.ContainsFunc(f.Proxy.Requests(since, proxy.IsLeaseWrite), func(r proxy.Request) bool { return r.Pod == f.Pod(2) })
			})
			since = time.Now()
			f.Kill(2)
			return fleet.Figures{"s-to-cover": awaitCaches(f, since, f.Buckets/3).Sub(since).Seconds()}
		}},
		fleet.Measurement{Name: "Handoff", Spec: small, Measure: measureMoves},
	)
}

// awaitCaches waits until so many clusters have been taken after since, and returns when the last was.
func awaitCaches(f *fleet.Fleet, since time.Time, clusters int) time.Time {
	var built []journal.Event
	f.Await("the clusters to be taken", func() bool {
		built = f.Journal.Events(since, probe.CacheBuilt)
		return len(built) >= clusters
	})
	return built[clusters-1].Time
}

func measureMoves(f *fleet.Fleet) fleet.Figures {
	f.Reach(fleet.Like(strings.Repeat("0 1 2 ", 4)))
	since := time.Now()
	for round := 1; round <= 30; round++ {
		for cluster := range f.Buckets {
			f.Pin(cluster, (cluster+round)%3)
		}
		f.Reach(fleet.Like(strings.Repeat("0 1 2 0 1 "[round%3*2:][:6], 4)))
	}
	gaps := f.Moves(since)
	slices.Sort(gaps)
	return fleet.Figures{
		"handoffs": float64(len(gaps)), "median-s": gaps[len(gaps)/2].Seconds(), "p99-s": gaps[len(gaps)*99/100].Seconds(), "slowest-s": gaps[len(gaps)-1].Seconds(),
	}
}
