package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
)

// convergencePatience is how long a large fleet gets. One that needs more is reported as not converged.
const convergencePatience = 2 * time.Minute

// BenchmarkLargeFleet starts all pods at once, each a process of its own, and four buckets for each.
// The pods share this machine's cores with each other and with the API server.
func BenchmarkLargeFleet(b *testing.B) {
	for _, replicas := range []int{16, 32, 64} {
		s := fleet.Spec{Unproxied: true, Buckets: 4 * replicas, Replicas: replicas, KeysPerBucket: 1, Probe: probe.Settings{Duration: 3 * time.Second}}
		b.Run(fmt.Sprintf("%don%d", s.Buckets, replicas), func(b *testing.B) {
			fleet.RunTogether(b, 0, across("Start", s, measureLargeFleet, ours(fleet.StatefulSet))...)
		})
	}
}

func measureLargeFleet(f *fleet.Fleet) fleet.Figures {
	start := leaseWrites(f)
	converged := f.Poll(convergencePatience, func() bool { return fleet.Balanced(f.Replicas).Matches(f.Layout()) })
	joined := leaseWrites(f)
	result := fleet.Figures{
		"%-conflicts-joining": joined.conflictsSince(start),
		"record-bytes":        float64(len(f.Record())),
		"promotes":            float64(len(f.Journal.Events(journal.Ever, probe.Promoted))),
	}
	if !converged {
		result["converged"] = 0
		result["%-unowned-at-end"] = 100 * float64(len(f.Layout().HeldBy(fleet.Nobody))) / float64(f.Buckets)
		return result
	}
	result["converged"] = 1
	result["s-to-converge"] = lastPromote(f).Sub(f.Kubelet.Processes()[0].Started).Seconds()

	since := time.Now()
	time.Sleep(30 * time.Second)
	steady := leaseWrites(f)
	result["%-conflicts-steady"] = steady.conflictsSince(joined)
	result["writes/min"] = (steady.all - joined.all) / time.Since(since).Minutes()
	result["promotes-steady"] = float64(len(f.Journal.Events(since, probe.Promoted)))
	return result
}

func lastPromote(f *fleet.Fleet) time.Time {
	promotions := f.Journal.Events(journal.Ever, probe.Promoted)
	return promotions[len(promotions)-1].Time
}

// writeCount is the API server's own count of updates to Leases. It renews one of its own every ten seconds.
type writeCount struct{ all, conflicts float64 }

func leaseWrites(f *fleet.Fleet) writeCount {
	text, err := f.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(f.Context())
	f.Must(err)
	count := func(code string) float64 {
		sum, _ := fleet.SumSeries(text, `apiserver_request_total\{code="`+code+`".*resource="leases".*verb="PUT".*\}`)
		return sum
	}
	return writeCount{all: count(`\d+`), conflicts: count("409")}
}

func (c writeCount) conflictsSince(earlier writeCount) (percent float64) {
	return 100 * (c.conflicts - earlier.conflicts) / (c.all - earlier.all)
}
