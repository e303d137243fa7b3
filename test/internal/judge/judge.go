// Package judge tells who owned which keys, from the start and end times of reconciles alone.
package judge

import (
	"fmt"
	"slices"

	"github.com/everyshard/everyshard/test/internal/journal"
)

// Owners returns, for each work, the names of the pods that reconciled it.
func Owners(reconciles []journal.Reconcile) map[journal.Work][]string {
	owners := map[journal.Work][]string{}
	for _, r := range reconciles {
		if !slices.Contains(owners[r.Work], r.Process.Pod) {
			owners[r.Work] = append(owners[r.Work], r.Process.Pod)
		}
	}
	return owners
}

// Overlap is two processes in a reconcile of the same work at once. Second started later.
type Overlap struct{ First, Second journal.Reconcile }

func (o Overlap) String() string {
	const clock = "15:04:05.000"
	return fmt.Sprintf("%s %s: %s from %s to %s, and %s from %s", o.First.Controller, o.First.Key,
		o.First.Process.Pod, o.First.Start.Format(clock), o.First.End.Format(clock), o.Second.Process.Pod, o.Second.Start.Format(clock))
}

// Overlaps finds every overlapping pair among reconciles that are in order of start.
func Overlaps(reconciles []journal.Reconcile) []Overlap {
	var overlaps []Overlap
	running := map[journal.Work][]journal.Reconcile{}
	for _, r := range reconciles {
		others := slices.DeleteFunc(running[r.Work], func(other journal.Reconcile) bool { return !other.End.After(r.Start) })
		for _, other := range others {
			if other.Process != r.Process {
				overlaps = append(overlaps, Overlap{other, r})
			}
		}
		running[r.Work] = append(others, r)
	}
	return overlaps
}
