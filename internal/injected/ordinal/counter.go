package ordinal

import "time"

// counter follows the StatefulSet, and never forgets what it has learnt from it.
type counter struct {
	Count
	// answered means that the StatefulSet has been read at some time.
	answered bool
	// settled means that its last state was [Scaled.Settled], as it has been with this range from settledAt on.
	settled   bool
	settledAt time.Duration
	// oneTemplate is the last [Scaled.OneTemplate] that was read.
	oneTemplate bool
	// stale means that it has been read, and is now unavailable.
	stale bool
}

func (c *counter) update(now time.Duration, e Scaled) {
	if !c.settled || e.Range != c.Range {
		c.settledAt = now
	}
	c.settled, c.stale = e.Settled && !e.Unavailable, e.Unavailable && c.answered
	if !e.Unavailable {
		c.answered, c.oneTemplate = true, e.OneTemplate
	}
	switch {
	case c.stale:
		// A restarting API server forbids everything for a moment, so the last count stands.
	case e.Unavailable && c.Declared > 0:
		c.Source = Declared
	case e.Unavailable:
		c.Source = Inferred
	case e.Settled:
		c.Source, c.Range = StatefulSet, e.Range
	case c.Source == StatefulSet:
		// Pods outlive the edit that scales them away, so the range may only grow.
		c.Range = c.Range.cover(e.Range)
	default:
		// Pods of an earlier range may live on, and this process never saw that range.
		c.Source = Pending
	}
}

// widenIfStale widens a stale range by the live members of a record, since nothing else will
// tell of a scale-up.
func (c *counter) widenIfStale(record *Record) {
	if !c.stale || c.Source != StatefulSet {
		return
	}
	for i := range record.Members {
		if member := &record.Members[i]; member.Live() {
			c.Range = c.Range.cover(Range{member.Ordinal, member.Ordinal + 1})
		}
	}
}
