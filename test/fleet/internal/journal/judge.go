package journal

import (
	"fmt"
	"slices"
	"time"
)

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

// Handoff is a bucket passing from one pod to another.
type Handoff struct {
	// Promote is the new owner's.
	Promote Event
	// Last is the old owner's last reconcile of one of the bucket's keys.
	Last Reconcile
}

// Gap is the time from the end of the old owner's last reconcile to the new owner's Promote.
func (h Handoff) Gap() time.Duration { return h.Promote.Time.Sub(h.Last.End) }

// Handoffs finds the promotions whose keys were last reconciled by another pod.
func Handoffs(promotions []Event, reconciles []Reconcile) []Handoff {
	var handoffs []Handoff
	for _, promote := range promotions {
		var last Reconcile
		for _, r := range reconciles {
			if r.Start.Before(promote.Time) && r.End.After(last.End) && r.Controller == promote.Controller && slices.Contains(promote.Keys, r.Key) {
				last = r
			}
		}
		if last.Process != nil && last.Process.Pod != promote.Process.Pod {
			handoffs = append(handoffs, Handoff{promote, last})
		}
	}
	return handoffs
}
