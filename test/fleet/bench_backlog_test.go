package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/fleet"
)

func BenchmarkBacklog(b *testing.B) {
	s := withIdleJobs(10_000)
	s.Unproxied = true
	fleet.RunTogether(b, 3*time.Second, slices.Concat(
		stockAndPatched("Takeover", s, func(f *fleet.Fleet) fleet.Figures { return measureBacklog(f, takeOver(f)) }),
		across("Start", s, func(f *fleet.Fleet) fleet.Figures { return measureBacklog(f, awaitBacklog(f, nil)) }, stockStatefulSet, ours(fleet.Inferred)),
	)...)
}

// measureBacklog makes two jobs a second for as long as a process works through the idle ones.
func measureBacklog(f *fleet.Fleet, p *kubelet.Process) fleet.Figures {
	made := map[string]time.Time{}
	for deadline := time.Now().Add(takeoverPatience); len(idledBy(f, p)) < f.Probe.IdleJobs; time.Sleep(500 * time.Millisecond) {
		at := time.Now()
		if at.After(deadline) {
			f.Fatal("the backlog does not end")
		}
		made[makeJob(f, len(made))] = at
	}
	var waits []float64
	for job, done := range awaitJobs(f, len(made)) {
		waits = append(waits, done.Sub(made[job]).Seconds())
	}
	slices.Sort(waits)
	idled := idledBy(f, p)
	return fleet.Figures{"median-wait-s": waits[len(waits)/2], "longest-wait-s": waits[len(waits)-1], "backlog-s": idled[len(idled)-1].Sub(idled[0]).Seconds()}
}
