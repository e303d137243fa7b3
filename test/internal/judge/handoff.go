package judge

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/internal/journal"
)

// Handoff is a bucket passing from one process to another, which may be a restart of the same pod.
type Handoff struct {
	// Promote is the new owner's.
	Promote journal.Event
	// Last is the old owner's last reconcile of one of the bucket's keys.
	Last journal.Reconcile
}

// Gap is the time from the end of the old owner's last reconcile to the new owner's Promote.
func (h Handoff) Gap() time.Duration { return h.Promote.Time.Sub(h.Last.End) }

// Handoffs finds the promotions whose keys were last reconciled by another process.
func Handoffs(promotions []journal.Event, reconciles []journal.Reconcile) []Handoff {
	var handoffs []Handoff
	for _, promote := range promotions {
		var last journal.Reconcile
		for _, r := range reconciles {
			if r.Start.Before(promote.Time) && r.End.After(last.End) && r.Controller == promote.Controller && slices.Contains(promote.Keys, r.Key) {
				last = r
			}
		}
		if last.Process != nil && last.Process != promote.Process {
			handoffs = append(handoffs, Handoff{promote, last})
		}
	}
	return handoffs
}
