package ordinal

import (
	"cmp"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

const (
	// conflictWindow is the longest wait after a first conflict. Each further conflict doubles it.
	conflictWindow = 10 * time.Millisecond
	// failureDoublings is how many failures it takes for the back-off to reach its longest.
	failureDoublings = 5
)

// attempt is a request that has been sent.
type attempt struct {
	at    time.Duration
	known Snapshot
	// write is nil for a read. gains are the vacant buckets that the write claims.
	write *Record
	gains []int
}

// pacer decides when a member may talk to the API server.
type pacer struct {
	machine.Pacer
	machine.Timings
	jitter machine.Jitter

	sent               attempt
	nextBeatAt, readAt time.Duration
	// conflicts counts the conflicts since the last successful write.
	conflicts int
	// failingSince is when the present run of unsuccessful writes began, and
	// conflictingSince is the same for conflicts alone. Both are Never outside such a run.
	failingSince, conflictingSince time.Duration
	// starved means that the run of conflicts has lasted a renew deadline.
	starved bool
	// throttled means that the server has turned a request away since the last successful write.
	throttled bool
}

func newPacer(timings machine.Timings, seed uint64) pacer {
	return pacer{Pacer: machine.Pacer{MustRead: true}, Timings: timings, jitter: machine.NewJitter(seed), failingSince: machine.Never, conflictingSince: machine.Never}
}

func (p *pacer) send(a attempt) Request {
	p.Outstanding, p.sent, p.MustRead = true, a, false
	// With this timeout, attempts that all hang still follow each other within the
	// renew deadline, so the pod never stops running its own bucket.
	request := Request{Base: a.known.Object, Timeout: p.RenewDeadline / 3}
	if a.write == nil {
		p.readAt = a.at
	} else {
		request.Verb, request.Lease = machine.Write, Snapshot{Content: Valid, ResourceVersion: a.known.ResourceVersion, Record: a.write}
	}
	return request
}

func (p *pacer) noteAnswer(now time.Duration, outcome machine.Outcome) attempt {
	p.Outstanding = false
	a := p.sent
	switch {
	case p.wasFrozen(now, a) || a.write != nil && outcome == machine.OK || a.write == nil && outcome == machine.Failed:
		// A freeze, or a server out of reach, says nothing about the next write.
		p.failingSince, p.conflictingSince = machine.Never, machine.Never
	case a.write == nil:
	case outcome == machine.Conflict:
		p.failingSince, p.conflictingSince = min(p.failingSince, a.at), min(p.conflictingSince, a.at)
	default:
		p.failingSince, p.conflictingSince = min(p.failingSince, a.at), machine.Never
	}
	p.starved = now-p.conflictingSince >= p.RenewDeadline
	return a
}

// wasFrozen reports whether an answer comes so long after its timeout that the process cannot have been running.
func (p *pacer) wasFrozen(now time.Duration, a attempt) bool { return now >= a.at+p.RenewDeadline }

// cannotWrite reports whether every write has been unsuccessful for a retry period.
func (p *pacer) cannotWrite(now time.Duration) bool { return now-p.failingSince >= p.RetryPeriod }

// readOverdue reports whether a pod that cannot write has gone a retry period without a read.
func (p *pacer) readOverdue(now time.Duration) bool {
	return p.cannotWrite(now) && now >= p.readAt+p.RetryPeriod
}

// noteSuccess schedules the next heartbeat. While the server turns requests away, a pod with
// claims to renew begins that heartbeat early, so that more tries fit in before they would lapse.
func (p *pacer) noteSuccess(a attempt, mustRenew bool) {
	if p.scheduleBeat(a.at); p.throttled && mustRenew {
		p.nextBeatAt = a.at + p.RetryPeriod/5
	}
	p.conflicts, p.Failures, p.throttled = 0, 0, false
}

// scheduleBeat puts the next heartbeat a little before a retry period is up, because
// that is how long a new record waits to hear from earlier holders.
func (p *pacer) scheduleBeat(from time.Duration) {
	tenth := p.RetryPeriod / 10
	p.nextBeatAt = from + 8*tenth + p.jitter.UpTo(tenth)
}

// noteConflict spreads the members' next writes over a window. The window is longer in a large
// fleet, where all members may have something to write at once, and each write sends them all an event.
func (p *pacer) noteConflict(now time.Duration, readNext bool, members int) {
	p.MustRead = p.MustRead || readNext
	window := min(conflictWindow<<min(p.conflicts, 16), p.RetryPeriod/8)
	p.NotBefore = now + p.jitter.UpTo(window*time.Duration(min(1+members/16, 8)))
	p.conflicts++
}

// backOff waits at least as long as asked, but never so long that the pod's own bucket would stop.
func (p *pacer) backOff(now time.Duration, readNext bool, atLeast time.Duration) {
	longest := min(p.RetryPeriod, p.RenewDeadline/3)
	p.BackOff(now, p.jitter, atLeast, longest, failureDoublings)
	p.NotBefore = min(p.NotBefore, now+longest)
	p.nextBeatAt, p.MustRead = 0, p.MustRead || readNext
}

// noteThrottled waits as long as the server asked and no longer, as client-go does. A busy server lets
// a share of the requests through, so a wait that doubled would leave too few tries before a loan lapses.
func (p *pacer) noteThrottled(now time.Duration, readNext bool, retryAfter time.Duration) {
	p.throttled = true
	retryAfter = cmp.Or(retryAfter, p.RetryPeriod/10)
	p.backOff(now, readNext, retryAfter)
	p.NotBefore = min(p.NotBefore, now+retryAfter)
}

// hurry cuts the wait after a 429 short, because a loan is about to lapse.
func (p *pacer) hurry(now time.Duration) { p.NotBefore = min(p.NotBefore, now+p.RetryPeriod/30) }

// readSoon asks for a read, and cuts a back-off short, because the Lease has changed.
func (p *pacer) readSoon(now time.Duration) {
	p.MustRead, p.NotBefore = true, min(p.NotBefore, now+p.RetryPeriod/8)
}
