package leases

import "time"

const (
	// longLeases is how many lease durations a holder writes when its slot can vouch for
	// it, and for how many a member that may be failing gets no new share.
	longLeases = 5
	// maxFarewell bounds how long a drained process delays its exit to release its Leases.
	maxFarewell = 3 * time.Second
)

// Timings are those of client-go's elector.
type Timings struct{ LeaseDuration, RenewDeadline, RetryPeriod time.Duration }

// Valid reports whether stock accepts them, and they fit a Lease's whole seconds.
func (t Timings) Valid() bool {
	return t.RetryPeriod > 0 && t.RetryPeriod*6/5 < t.RenewDeadline && t.RenewDeadline < t.LeaseDuration &&
		time.Second <= t.LeaseDuration && t.LeaseDuration <= 720*time.Hour
}

// DrainPatience is how long a drain waits for work that does not return.
func (t Timings) DrainPatience() time.Duration { return t.RenewDeadline / 2 }

// silence is the lease duration, rounded up to what a Lease can hold.
func (t Timings) silence() time.Duration {
	return (t.LeaseDuration + time.Second - 1).Truncate(time.Second)
}

// renewal is the longest that a claim goes without a write or a heartbeat. It is a
// little over the retry period, so that a lone process writes no more often than stock.
func (t Timings) renewal() time.Duration { return min(t.RetryPeriod*6/5, t.RenewDeadline/2) }

// turn is how long a Lease is left to another process, to finish with it or to take it.
func (t Timings) turn() time.Duration { return t.RetryPeriod / 2 }

// moment is ample for the watch to bring a change to everyone.
func (t Timings) moment() time.Duration { return t.RetryPeriod / 10 }
