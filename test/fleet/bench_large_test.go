package fleet

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/fleet/internal/probe"
)

// BenchmarkLargeFleet runs 256 buckets on 64 pods, each a process of its own, all started at once.
func BenchmarkLargeFleet(b *testing.B) {
	s := spec{buckets: 256, replicas: 64, keysPerBucket: 1, probe: probe.Settings{Duration: 3 * time.Second}}
	runTogether(b, 0, across("256on64", s, measureLargeFleet, ours(statefulSet))...)
}

func measureLargeFleet(f *fleet) figures {
	start := f.leaseWrites()
	f.settle()
	converged := f.leaseWrites()
	processes := f.kubelet.Processes()
	result := figures{
		"s-to-start-all":      processes[len(processes)-1].Started.Sub(processes[0].Started).Seconds(),
		"s-to-converge":       f.lastPromote().Sub(processes[0].Started).Seconds(),
		"%-conflicts-joining": converged.conflictsSince(start),
		"record-bytes":        float64(len(f.record())),
	}

	since := time.Now()
	time.Sleep(time.Minute)
	steady := f.leaseWrites()
	result["%-conflicts-steady"] = steady.conflictsSince(converged)
	result["writes/min"] = (steady.all - converged.all) / time.Since(since).Minutes()
	f.wantNoHandoff(since)

	since = time.Now()
	f.scale(48)
	f.settle()
	result["s-to-scale-to-48"] = f.lastPromote().Sub(since).Seconds()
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
