package ordinal

import (
	"strconv"
	"testing"
)

// BenchmarkStep feeds one member of the largest supported fleet its peers' heartbeats.
func BenchmarkStep(b *testing.B) {
	const buckets, pods = 256, 64
	config := Config{Nonce: "0", Timings: defaults.Timings, AbsenceGrace: defaults.AbsenceGrace, Wants: Names{"pod-", ":80", buckets}}
	record := Record{Version: Version, Epoch: "0.0", Names: config.Wants}
	for i := range pods {
		record.Members = append(record.Members, Member{
			Ordinal: i, Nonce: strconv.Itoa(i), State: Running, Timings: defaultTimings, Wants: config.Wants, Count: Count{Source: Inferred},
		})
	}
	record.Holders = record.Plan().Targets

	m := New(config)
	m.Step(0, unreadable)
	claim := m.Step(0, Answered{Lease: Snapshot{Content: Valid, Record: &record}}).Requests[0].Lease.Record
	if out := m.Step(1, Answered{Lease: Snapshot{Content: Valid, Record: claim}}); len(out.Active) == 0 {
		b.Fatal("the member holds nothing")
	}
	for serial := claim.Serial + 1; b.Loop(); serial++ {
		next := *claim
		next.Serial = serial
		m.Step(1, Watched{Lease: Snapshot{Content: Valid, Record: &next}})
	}
}
