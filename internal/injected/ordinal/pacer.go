package ordinal

import (
	"math/rand/v2"
	"time"
)

// conflictWindow is the longest wait after a first conflict. Each further one doubles it.
const conflictWindow = Duration(10 * time.Millisecond)

// attempt is a request that has been sent.
type attempt struct {
	at    Time
	known Snapshot
	// write is nil for a read. gains are the vacant buckets that it claims.
	write *Record
	gains []int
}

// pacer decides when a member may talk to the API server.
type pacer struct {
	timings Timings
	random  *rand.Rand

	outstanding bool
	sent        attempt
	// mustRead: the snapshot in hand may be stale, so a write on it is pointless.
	mustRead bool
	// dueAt is the next heartbeat, and notBefore the end of the current back-off.
	dueAt, notBefore Time
	// conflicts and failures count those since the last successful write.
	conflicts, failures int

	// failingSince is when the present run of unsuccessful writes began, and
	// conflictingSince the same for conflicts alone. Both are Never outside one.
	failingSince, conflictingSince Time
	// starved: the run of conflicts has lasted a renew deadline.
	starved bool
	// readAt is when the last read was sent.
	readAt Time
}

func newPacer(timings Timings, random *rand.Rand) pacer {
	return pacer{timings: timings, random: random, mustRead: true, failingSince: Never, conflictingSince: Never}
}

func (p *pacer) readyAt() Time {
	if p.outstanding {
		return Never
	}
	return p.notBefore
}

func (p *pacer) send(a attempt) *Request {
	p.outstanding, p.sent, p.mustRead = true, a, false
	if a.write == nil {
		p.readAt = a.at
	}
	// With this timeout, attempts that all hang still follow each other within the
	// renew deadline, so the pod never stops running its own bucket.
	return &Request{Write: a.write, Base: a.known, Timeout: time.Duration(p.timings.RenewDeadline / 3)}
}

func (p *pacer) answered(now Time, outcome Outcome) attempt {
	p.outstanding = false
	a := p.sent
	switch {
	case p.stalled(now, a) || a.write != nil && outcome == OK || a.write == nil && outcome == Failed:
		// A stall, or a server out of reach, says nothing about the next write.
		p.failingSince, p.conflictingSince = Never, Never
	case a.write == nil:
	case outcome == Conflict:
		p.failingSince, p.conflictingSince = min(p.failingSince, a.at), min(p.conflictingSince, a.at)
	default:
		p.failingSince, p.conflictingSince = min(p.failingSince, a.at), Never
	}
	p.starved = Duration(now-p.conflictingSince) >= p.timings.RenewDeadline
	return a
}

// stalled reports whether an answer comes so late that the process must have been frozen.
func (p *pacer) stalled(now Time, a attempt) bool { return now >= a.at.add(p.timings.RenewDeadline) }

// cannotWrite reports whether every write has been unsuccessful for a retry period.
func (p *pacer) cannotWrite(now Time) bool {
	return Duration(now-p.failingSince) >= p.timings.RetryPeriod
}

// readOverdue reports whether a pod that cannot write has gone a retry period without a read.
func (p *pacer) readOverdue(now Time) bool {
	return p.cannotWrite(now) && now >= p.readAt.add(p.timings.RetryPeriod)
}

func (p *pacer) succeeded(a attempt) {
	p.conflicts, p.failures = 0, 0
	p.rest(a.at)
}

// rest schedules the next heartbeat. It comes a little before the retry period is
// up, for that is how long a new record waits for earlier holders.
func (p *pacer) rest(from Time) {
	tenth := p.timings.RetryPeriod / 10
	p.dueAt = from.add(8*tenth + p.upTo(tenth))
}

// conflicted backs off, for longer in a large fleet: all its members may have
// something to write at once, and each write makes every one of them read it.
func (p *pacer) conflicted(now Time, readNext bool, members int) {
	p.mustRead = p.mustRead || readNext
	crowd := Duration(min(1+members/16, 8))
	p.notBefore = now.add(p.upTo(crowd * min(conflictWindow<<min(p.conflicts, 16), p.timings.RetryPeriod/8)))
	p.conflicts++
}

// failed backs off, for a whole retry period if trying sooner is no use. A failed
// write may have been applied, so the next request is a read.
func (p *pacer) failed(now Time, lasting bool) {
	var atLeast Duration
	if lasting {
		atLeast = p.timings.RetryPeriod
	}
	p.backOff(now, atLeast)
	p.mustRead = true
}

func (p *pacer) throttled(now Time, readNext bool, retryAfter Duration) {
	p.backOff(now, retryAfter)
	p.mustRead = p.mustRead || readNext
}

func (p *pacer) backOff(now Time, atLeast Duration) {
	longest := min(p.timings.RetryPeriod, p.timings.RenewDeadline/3)
	wait := max(longest>>max(0, 5-p.failures), atLeast)
	p.failures++
	p.dueAt = 0
	p.notBefore = now.add(min(wait+p.upTo(wait/5), longest))
}

// doubt asks for a read if the Lease has changed in a way that only a read can
// place. That is news, so it cuts a back-off short.
func (p *pacer) doubt(now Time, changed bool) {
	if changed {
		p.mustRead = true
		p.notBefore = min(p.notBefore, now.add(p.timings.RetryPeriod/8))
	}
}

// hurry ends the back-off.
func (p *pacer) hurry() { p.notBefore = 0 }

func (p *pacer) upTo(limit Duration) Duration {
	return Duration(p.random.Int64N(int64(limit) + 1))
}
