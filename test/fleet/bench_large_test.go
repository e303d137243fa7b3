package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/fleet/internal/probe"
)

// convergencePatience is how long a large fleet gets. One that needs more is reported as not converged.
const convergencePatience = 2 * time.Minute

// BenchmarkLargeFleet starts all pods at once, each a process of its own, and four buckets for each.
// The pods share this machine's cores with each other and with the API server.
func BenchmarkLargeFleet(b *testing.B) {
	for _, replicas := range []int{16, 32, 64} {
		s := spec{buckets: 4 * replicas, replicas: replicas, keysPerBucket: 1, probe: probe.Settings{Duration: 3 * time.Second}}
		b.Run(fmt.Sprintf("%don%d", s.buckets, replicas), func(b *testing.B) {
			runTogether(b, 0, across("Start", s, measureLargeFleet, ours(statefulSet))...)
		})
	}
}

func measureLargeFleet(f *fleet) figures {
	start := f.leaseWrites()
	converged := f.pollFor(convergencePatience, func() bool { return balanced(f.replicas).matches(f.layout()) })
	joined := f.leaseWrites()
	result := figures{
		"%-conflicts-joining": joined.conflictsSince(start),
		"record-bytes":        float64(len(f.record())),
		"promotes":            float64(len(f.events(probe.Promoted))),
	}
	if !converged {
		result["converged"] = 0
		result["%-unowned-at-end"] = 100 * float64(len(f.layout().heldBy(nobody))) / float64(f.buckets)
		return result
	}
	result["converged"] = 1
	result["s-to-converge"] = f.lastPromote().Sub(f.kubelet.Processes()[0].Started).Seconds()

	since := time.Now()
	time.Sleep(30 * time.Second)
	steady := f.leaseWrites()
	result["%-conflicts-steady"] = steady.conflictsSince(joined)
	result["writes/min"] = (steady.all - joined.all) / time.Since(since).Minutes()
	result["promotes-steady"] = float64(len(f.journal.Events(probe.Promoted, since)))
	return result
}

func (f *fleet) lastPromote() time.Time {
	promotions := f.events(probe.Promoted)
	return promotions[len(promotions)-1].Time
}

// writeCount is the API server's own count of updates to Leases. It renews one of its own every ten seconds.
type writeCount struct{ all, conflicts float64 }

func (f *fleet) leaseWrites() writeCount {
	text, err := f.plane.Client().Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(f.Context())
	f.must(err)
	count := func(code string) float64 {
		sum, _ := sumSeries(text, `apiserver_request_total\{code="`+code+`".*resource="leases".*verb="PUT".*\}`)
		return sum
	}
	return writeCount{all: count(`\d+`), conflicts: count("409")}
}

func (c writeCount) conflictsSince(earlier writeCount) (percent float64) {
	return 100 * (c.conflicts - earlier.conflicts) / (c.all - earlier.all)
}
