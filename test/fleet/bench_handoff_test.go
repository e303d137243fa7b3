package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// handoffPeriod is how long a fleet is kept handing buckets over.
const handoffPeriod = 20 * time.Second

func BenchmarkHandoff(b *testing.B) {
	// A drain waits for the pod's other running reconciles too, so their length is part of every gap.
	s := fleet.Spec{Unproxied: true, Buckets: 10, Replicas: 4, KeysPerBucket: 1, Probe: probe.Settings{Duration: 50 * time.Millisecond}}
	// Starting pods is costly, so our fleets take turns. Stock's, which hands over rarely, runs beside them.
	fleet.RunTogether(b, handoffPeriod+3*time.Second, slices.Concat(
		across("SIGTERM", s, measureHandoffs(deleteBusiest), stockLease, ours(fleet.Inferred), ours(fleet.Failover)),
		across("Scaling", s, measureHandoffs(scaleAbout), ours(fleet.StatefulSet), ours(fleet.Failover)),
	)...)
}

func scaleAbout(f *fleet.Fleet) {
	for _, replicas := range []int{2, 5, 3, 4} {
		f.Scale(replicas)
		settle(f)
	}
}

func deleteBusiest(f *fleet.Fleet) {
	p, _ := busiest(f)
	f.Must(f.DeletePod(f.Context(), p.Pod))
	f.AwaitExit(p)
	f.AwaitLogOf(fleet.Info, rig.ReadyLine, f.Ordinal(p))
	settle(f)
}

// measureHandoffs counts every bucket that passes to another process, in one of two kinds. The gap of one that
// goes "to-running" is the protocol's. One that goes "to-starting" also waits for a pod to be created and to
// start, as the own bucket of a restarted or added pod does. The samples are too few for a high percentile.
func measureHandoffs(disturb func(*fleet.Fleet)) func(*fleet.Fleet) fleet.Figures {
	return func(f *fleet.Fleet) fleet.Figures {
		period := handoffPeriod
		if f.LeaseMode {
			period *= 5
		}
		settle(f)
		since := time.Now()
		f.MakeJobsDuring(func() {
			for time.Since(since) < period {
				disturb(f)
			}
		})
		gaps := map[string][]float64{}
		for _, h := range f.Handoffs(since) {
			kind := "to-starting"
			if f.LoggedBy(h.Promote.Process, fleet.Info, rig.ReadyLine)[0].Time.Before(h.Last.End) {
				kind = "to-running"
			}
			gaps[kind] = append(gaps[kind], h.Gap().Seconds())
		}
		if len(gaps) == 0 {
			f.Fatal("no bucket changed hands")
		}
		result := fleet.Figures{}
		for kind, all := range gaps {
			slices.Sort(all)
			result[kind+"-handoffs"], result[kind+"-median-s"], result[kind+"-slowest-s"] = float64(len(all)), all[len(all)/2], all[len(all)-1]
		}
		return result
	}
}
