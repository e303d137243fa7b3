package fleet

import (
	"fmt"
	"maps"
	"slices"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
)

// In Lease mode each controller has buckets of its own, and no bucket belongs to a certain
// pod. So fleets are judged there by their loads, and not by a Layout.

// Load is how many buckets a process has promoted, by controller.
type Load map[string]int

// Total counts those of all controllers.
func (l Load) Total() (buckets int) {
	for _, n := range l {
		buckets += n
	}
	return buckets
}

// Loads has every running process.
func (f *Fleet) Loads() map[*kubelet.Process]Load {
	loads := map[*kubelet.Process]Load{}
	for _, p := range f.Kubelet.Processes() {
		if _, exited := p.Exit(); !exited {
			loads[p] = Load{}
		}
	}
	type promotion struct {
		process            *kubelet.Process
		controller, bucket string
	}
	// Stock demotes buckets that it has never promoted.
	promoted := map[promotion]bool{}
	for _, e := range f.Journal.Events(journal.Ever, probe.Promoted, probe.Demoted) {
		promoted[promotion{e.Process, e.Controller, e.Bucket}] = e.Kind == probe.Promoted
	}
	for p, is := range promoted {
		if load, running := loads[p.process]; running && is {
			load[p.controller]++
		}
	}
	return loads
}

// Covered reports whether every key is being reconciled by exactly one pod.
func (f *Fleet) Covered() bool {
	owners := judge.Owners(f.Recent())
	return !slices.ContainsFunc(f.Work(), func(work journal.Work) bool { return len(owners[work]) != 1 })
}

// AwaitCovered waits until it is.
func (f *Fleet) AwaitCovered() {
	f.Helper()
	f.Await("every key to have one owner", f.Covered)
}

// Even reports whether that many processes share all the buckets, with loads within one
// of each other in each controller, and in all of them together.
func (f *Fleet) Even(processes int) bool {
	loads := slices.Collect(maps.Values(f.Loads()))
	even := func(controllers ...string) bool {
		counts, total := make([]int, len(loads)), 0
		for i, load := range loads {
			for _, controller := range controllers {
				counts[i], total = counts[i]+load[controller], total+load[controller]
			}
		}
		return total == len(controllers)*len(f.names) && slices.Max(counts)-slices.Min(counts) <= 1
	}
	return len(loads) == processes && even(f.Controllers...) && !slices.ContainsFunc(f.Controllers, func(c string) bool { return !even(c) })
}

// AwaitEven waits until the fleet is Even and Covered.
func (f *Fleet) AwaitEven(processes int) {
	f.Helper()
	f.Await(fmt.Sprintf("%d processes to share the keys evenly", processes), func() bool { return f.Even(processes) && f.Covered() })
}
