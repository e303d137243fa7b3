package judge

import (
	"time"

	"github.com/everyshard/everyshard/test/internal/journal"
)

// LongestPause is the longest stretch, between two moments, in which no process was in a
// reconcile of the work. The reconciles are in order of start.
func LongestPause(reconciles []journal.Reconcile, work journal.Work, from, to time.Time) (longest time.Duration) {
	for _, r := range reconciles {
		if r.Work == work && r.End.After(from) && r.Start.Before(to) {
			longest, from = max(longest, r.Start.Sub(from)), r.End
		}
	}
	return max(longest, to.Sub(from))
}
