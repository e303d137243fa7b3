package judge

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/internal/journal"
)

// LongestPause is the longest stretch, between two moments, in which no process was in a
// reconcile of the work. The reconciles are in order of start.
func LongestPause(reconciles []journal.Reconcile, work journal.Work, from, to time.Time) time.Duration {
	return slices.Max(pauses(reconciles, work, from, to))
}

// TimeStopped adds up the same stretches, but for those that are shorter than the least.
func TimeStopped(reconciles []journal.Reconcile, work journal.Work, from, to time.Time, least time.Duration) (total time.Duration) {
	for _, pause := range pauses(reconciles, work, from, to) {
		if pause >= least {
			total += pause
		}
	}
	return total
}

func pauses(reconciles []journal.Reconcile, work journal.Work, from, to time.Time) (lengths []time.Duration) {
	for _, r := range reconciles {
		if r.Work == work && r.End.After(from) && r.Start.Before(to) {
			lengths, from = append(lengths, r.Start.Sub(from)), r.End
		}
	}
	return append(lengths, max(0, to.Sub(from)))
}
