package machine

import (
	"math/rand/v2"
	"time"
)

// Alarm holds the time of the current step, and finds the earliest time that the step is waiting for.
type Alarm struct{ Now, WakeAt time.Duration }

// NewAlarm returns an alarm that is waiting for nothing.
func NewAlarm(now time.Duration) Alarm { return Alarm{now, Never} }

// WakeBy asks for another step at the given time, unless that time has come.
func (a *Alarm) WakeBy(at time.Duration) {
	if at > a.Now {
		a.WakeAt = min(a.WakeAt, at)
	}
}

// DueElseWake reports whether the given time has come. If it has not, it asks for another step then.
func (a *Alarm) DueElseWake(at time.Duration) bool {
	a.WakeBy(at)
	return at <= a.Now
}

// Jitter is a seeded source of random waits.
type Jitter struct{ random *rand.Rand }

// NewJitter returns a source whose waits depend only on the seed.
func NewJitter(seed uint64) Jitter { return Jitter{rand.New(rand.NewPCG(seed, 0))} }

// UpTo returns a wait from 0 to the limit.
func (j Jitter) UpTo(limit time.Duration) time.Duration {
	return time.Duration(j.random.Int64N(int64(limit) + 1))
}

// Pacer spaces out the requests for one Lease, or the lists.
type Pacer struct {
	Outstanding bool
	// MustRead means that the known state of the Lease may be stale, so a write on it would only conflict.
	MustRead bool
	// Failures counts the back-offs in a row, and NotBefore is the end of the last one.
	Failures  int
	NotBefore time.Duration
}

// BackOff puts off the next request. The wait doubles with each failure, and reaches the
// longest after the given number of doublings. Jitter then adds up to a fifth.
func (p *Pacer) BackOff(now time.Duration, jitter Jitter, shortest, longest time.Duration, doublings int) {
	wait := max(shortest, longest>>max(0, doublings-p.Failures))
	p.Failures++
	p.NotBefore = now + wait + jitter.UpTo(wait/5)
}
