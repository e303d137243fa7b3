package ordinal

// counter follows the StatefulSet, and never forgets what it has learnt from it.
type counter struct {
	Count
	// answered means that the StatefulSet has been read at some time.
	answered bool
	// settled means that its last state was [Scaled.Settled].
	settled bool
	// stale means that it has been read, and is now unavailable.
	stale bool
}

func (c *counter) update(e Scaled) {
	c.settled, c.stale = e.Settled && !e.Unavailable, e.Unavailable && c.answered
	c.answered = c.answered || !e.Unavailable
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
