package claims

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// LongLeaseFactor is how many lease durations a holder writes when its slot can vouch for
// it. A member that may be failing gets no new share for as many.
const LongLeaseFactor = 5

// Config describes one process.
type Config struct {
	machine.Timings
	Host string
	// Nonce differs between any two processes, and has no dot. Seed drives the jitter.
	Nonce string
	Seed  uint64
	// Container, Revision and everyshard's Version go into the process's [Member].
	Container, Revision, Version string
}

// ValidTimings reports whether client-go's elector accepts the timings, and they fit a Lease's whole seconds.
func ValidTimings(t machine.Timings) bool {
	return t.RetryPeriod > 0 && t.RetryPeriod*6/5 < t.RenewDeadline && t.RenewDeadline < t.LeaseDuration &&
		time.Second <= t.LeaseDuration && t.LeaseDuration <= 720*time.Hour
}

// DrainPatience is the longest that a drain waits for a task that does not return.
func (c *Config) DrainPatience() time.Duration { return c.RenewDeadline / 2 }

// RoundedLease is the lease duration, rounded up to the whole seconds that a Lease can hold.
func (c *Config) RoundedLease() time.Duration {
	return (c.LeaseDuration + time.Second - 1).Truncate(time.Second)
}

// RenewalPeriod is the longest that a claim goes without a write or a heartbeat. It is a little
// over the retry period, so that a lone process writes no more often than an unpatched one.
func (c *Config) RenewalPeriod() time.Duration { return min(c.RetryPeriod*6/5, c.RenewDeadline/2) }

// Turn is how long a Lease is left to another process, to finish with it or to take it.
func (c *Config) Turn() time.Duration { return c.RetryPeriod / 2 }

// WatchDelay is ample time for the watches to bring a change to every process.
func (c *Config) WatchDelay() time.Duration { return c.RetryPeriod / 10 }
