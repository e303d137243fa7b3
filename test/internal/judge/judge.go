// Package judge finds keys with two owners, from the start and end times of reconciles alone.
package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
)

// Work is one controller's key: the unit that must have exactly one owner.
type Work struct{ Controller, Key string }

// Reconcile is one call of a reconciler on a key that it believed its own.
type Reconcile struct {
	Work
	Process    *kubelet.Process
	Start, End time.Time
	// Running is set if the process has not reported the end. End is then now, or the process's own.
	Running   bool
	Cancelled bool
}

// Overlap is two processes in a reconcile of the same work at once. Second started later.
type Overlap struct{ First, Second Reconcile }

func (o Overlap) String() string {
	const clock = "15:04:05.000"
	return fmt.Sprintf("%s %s: %s from %s to %s, and %s from %s", o.First.Controller, o.First.Key,
		o.First.Process.Pod, o.First.Start.Format(clock), o.First.End.Format(clock), o.Second.Process.Pod, o.Second.Start.Format(clock))
}

// Overlaps finds every overlapping pair among reconciles that are in order of start.
func Overlaps(reconciles []Reconcile) []Overlap {
	var overlaps []Overlap
	running := map[Work][]Reconcile{}
	for _, r := range reconciles {
		others := slices.DeleteFunc(running[r.Work], func(other Reconcile) bool { return !other.End.After(r.Start) })
		for _, other := range others {
			if other.Process != r.Process {
				overlaps = append(overlaps, Overlap{other, r})
			}
		}
		running[r.Work] = append(others, r)
	}
	return overlaps
}
