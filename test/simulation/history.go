package simulation

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// history is what a process has been through, as seen from outside its machine.
type history struct {
	// renewedAt is the send time of its last write known to have succeeded, or its start.
	renewedAt time.Duration
	// failedAt is the send time of its last request that failed.
	failedAt time.Duration
	// overstayed: it has at some time been unable to write for the absence grace.
	overstayed bool
	// forbidden: it has been refused the use of Leases.
	forbidden bool
	// wroteAfterLoss is the number of lost records as of its last write, or -1.
	wroteAfterLoss int
	// firstSaw is when it first had a valid record, or 0.
	firstSaw time.Duration
	// gains has the circumstances in which it took each bucket.
	gains map[int]gain
}

type gain struct {
	// at is when it was promoted, and sentAt when the write that claimed it was sent.
	at, sentAt time.Duration
	// unclaimed: it had never written, and was forbidden to.
	unclaimed bool
}

func (p *process) remember(request *ordinal.Request, sentAt time.Duration, answer ordinal.Answered) {
	if answer.Lease.Record != nil && p.firstSaw == 0 {
		p.firstSaw = p.world.now
	}
	p.forbidden = p.forbidden || answer.Outcome == ordinal.Forbidden
	switch {
	case answer.Outcome == ordinal.OK && request.Write != nil:
		p.overstayed = p.overstayed || p.pastGrace()
		p.renewedAt = sentAt
	case answer.Outcome != ordinal.OK && answer.Outcome != ordinal.Conflict, answer.Lease.Content == ordinal.UnknownVersion:
		p.failedAt = sentAt
	}
}

func (p *process) rememberGain(b int) {
	if p.gains == nil {
		p.gains = map[int]gain{}
	}
	p.gains[b] = gain{p.world.now, p.renewedAt, p.forbidden && p.wroteAfterLoss < 0}
}

// pastGrace reports whether it has been trying in vain to write for the absence grace.
func (p *process) pastGrace() bool {
	return p.failedAt > p.renewedAt && p.world.now-p.renewedAt >= absenceGrace
}

// troubledUntil is the last time at which it could not count on the API server.
func (p *process) troubledUntil() time.Duration {
	return max(p.failedAt, p.frozenUntil, p.cutUntil, p.flakyUntil, p.throttledUntil, p.deafUntil)
}
