package ordinal

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Config describes one process.
type Config struct {
	machine.Timings
	AbsenceGrace time.Duration

	Pod     string
	Ordinal int
	// Nonce differs between any two processes. Seed drives the jitter.
	Nonce string
	Seed  uint64
	// Release is the version of everyshard.
	Release string

	Wants Names
	// Declared is the declared replica count, or 0.
	Declared      int
	Failover      bool
	Misconfigured bool
}

// StoredTimings returns the timings as the record has them.
func (c *Config) StoredTimings() Timings {
	return Timings{Duration(c.LeaseDuration), Duration(c.RenewDeadline), Duration(c.RetryPeriod), Duration(c.AbsenceGrace)}
}

// DrainPatience is how long a drain waits for a reconcile that does not return.
func (c *Config) DrainPatience() time.Duration { return c.LeaseDuration / 2 }

// Machine is one member's side of the protocol. It is not safe for concurrent use.
type Machine struct {
	Config
	count   counter
	view    view
	pacer   pacer
	planner planner
	// watched is the record of the last watch event.
	watched *Record

	// phases has one entry per bucket of names. The names follow the record's as soon as every bucket is vacant.
	names  Names
	phases []machine.Phase
	// holdups has the buckets that have had a [Stuck] and not yet the [Drained] after it.
	holdups []Holdup
	// working means that the last grant had an active or a draining bucket.
	working bool

	// renewedUntil is the send time of the last successful write plus the renew
	// deadline. Nobody evicts this member's claims before then.
	renewedUntil time.Duration
	// ownAdmittedUntil is how long the pod may go on running its own bucket. A request that renews nothing can extend it too.
	ownAdmittedUntil time.Duration
	// markSilentFrom is when this member may next mark another as silent. After
	// an outage of its own it waits, since the others may have shared that outage.
	markSilentFrom time.Duration
	// removeFrom is when this member may next remove another's entry. Slow writes put that off,
	// since they let one pod win every time while the others are alive and trying. So does an outage
	// of its own, in which the other may have written to a record that was then put back as it had been.
	removeFrom time.Duration

	// beat is the highest heartbeat counter that this process has sent. beatAtLoss is what it was when the record was last lost.
	beat, beatAtLoss uint64
	// wroteSinceLoss means that this process has written to the record since the record was last lost. Until
	// then, a record that lacks this process's claims has not heard of them, rather than evicted them.
	wroteSinceLoss bool
	// superseded means that another process has taken this pod's entry, and is live.
	superseded bool
	// unclaimed means that the pod runs its own bucket though the record does not list that claim.
	unclaimed bool
	// readForbidden means that the last request that the server looked at was a read, and was forbidden. shutOut means
	// that the pod has concluded from this that it must do without the Lease.
	readForbidden, shutOut bool

	// crashes is what the record should have for this pod until probationEndsAt.
	crashes         int
	probationEndsAt time.Duration

	stopping bool
	// A stopping process lapses the loans that have not drained by lapseLoansAt, and releases
	// them at releaseLoansAt. Each is Never unless it is the next to come.
	lapseLoansAt, releaseLoansAt time.Duration
	// exitBy is set once a stopping process has drained.
	exitBy time.Duration
}

// New returns the machine of a process that has just started.
func New(config Config) *Machine {
	m := &Machine{
		Config: config, count: counter{Count: Count{Source: Pending, Declared: config.Declared}},
		pacer: newPacer(config.Timings, config.Seed), exitBy: machine.Never, lapseLoansAt: machine.Never, releaseLoansAt: machine.Never,
	}
	m.rename(config.Wants)
	return m
}

// Step applies an event at the given time, which never goes back.
func (m *Machine) Step(now time.Duration, event machine.Event) Output {
	switch event := event.(type) {
	case Answered:
		m.applyAnswer(now, event)
	case Watched:
		m.applyWatched(now, event.Lease)
	case Scaled:
		m.count.update(now, event)
	case Drained:
		for _, b := range event.Units {
			m.noteDrained(b)
		}
	case Stuck:
		m.noteStuck(event)
	case machine.Stop:
		if !m.stopping {
			m.stopping, m.lapseLoansAt = true, now+m.RetryPeriod
		}
	}
	m.lapseIfExpired(now)
	if m.shutOut {
		m.runOwnUnclaimed(now)
	}
	m.abandonLoans(now)
	m.drainUnwanted(now)

	out := Output{Grant: m.grant(), Done: m.done(now), WakeAt: machine.Never}
	m.working = len(out.Active)+len(out.Draining) > 0
	if !out.Done {
		out.Requests, out.WakeAt = m.nextRequest(now)
	}
	if m.needsRenewal(machine.Active) || m.needsRenewal(machine.Draining) {
		out.WakeAt = min(out.WakeAt, m.renewedUntil)
	}
	if m.shutOut {
		out.WakeAt = min(out.WakeAt, m.view.nextSilence(now))
	}
	out.WakeAt = min(out.WakeAt, m.lapseLoansAt, m.releaseLoansAt, m.exitBy)
	return out
}

// Names returns the bucket names of the last output. They change only while every bucket is
// idle, or lapsed and stuck. No [Drained] is then due for a bucket of the old names.
func (m *Machine) Names() Names { return m.names }

func (m *Machine) applyWatched(now time.Duration, lease Snapshot) {
	known, seen, last := m.view.lease.Record, lease.Record, m.watched
	m.watched = seen
	switch {
	case known == nil || seen == nil || known.Epoch != seen.Epoch:
		// Only a read can tell whether this event is newer than what is known.
	case seen.Serial > known.Serial && seen.follows(known):
		m.observe(now, lease)
		return
	case seen.Serial >= known.Serial:
		// The Lease may have been edited by someone who is no member, or the event may be from before a copy was put back.
	case last != nil && seen.follows(last):
		// The watch is in order, and only behind an answer. An event out of order may be an old copy that was put back.
		return
	}
	if lease.ResourceVersion != m.view.lease.ResourceVersion {
		m.pacer.readSoon(now)
	}
}

func (m *Machine) applyAnswer(now time.Duration, a Answered) {
	// This comes first, so that a late answer does not revive a loan that has run out.
	m.lapseIfExpired(now)
	sent := m.pacer.noteAnswer(now, a.Outcome)
	if sent.write != nil && now >= sent.at+m.RetryPeriod/2 {
		m.removeFrom = max(m.removeFrom, now+m.LeaseDuration)
	}
	// A restarting API server forbids everything for a moment, so a pod that has seen a record waits for a second refusal.
	if a.Outcome != machine.Throttled {
		forbidden := a.Outcome == machine.Forbidden && sent.write == nil
		m.shutOut = forbidden && (m.readForbidden || m.view.remembered == nil) && !m.pacer.wasFrozen(now, sent)
		m.readForbidden = forbidden
	}

	switch a.Outcome {
	case machine.OK:
		if !m.view.isAheadOf(sent.known, a.Lease) {
			m.observe(now, a.Lease)
		}
		switch {
		case sent.write != nil:
			m.noteCommitted(now, sent)
		case m.view.lease.Content == UnknownVersion:
			m.noteFailed(now, sent, true)
		case m.superseded:
			m.pacer.scheduleBeat(now)
		case m.pacer.cannotWrite(sent.at) && !m.pacer.wasFrozen(now, sent):
			m.ownAdmittedUntil = sent.at + m.RenewDeadline
			m.runOwnUnclaimed(sent.at)
		}
	case machine.Conflict:
		stale := m.view.lease.ResourceVersion == sent.known.ResourceVersion
		m.pacer.noteConflict(now, stale || m.pacer.readOverdue(now), len(sent.write.Members))
	case machine.Forbidden, machine.Refused:
		m.noteFailed(now, sent, true)
		// A quota or a policy refuses the Lease itself, so there is no record to wait for.
		if sent.write != nil && m.view.remembered == nil && !m.pacer.wasFrozen(now, sent) {
			m.runOwnUnclaimed(sent.at)
		}
	case machine.Throttled:
		m.noteTried(now, sent)
		// A read between two writes uses up what the server lets through, so only a
		// pod that is not yet running what it should makes one.
		waiting := (m.names != m.Wants || !slices.Contains(m.phases, machine.Active)) && m.pacer.readOverdue(now)
		m.pacer.noteThrottled(now, sent.write == nil || waiting, a.RetryAfter)
		if left := m.renewedUntil - now; 0 < left && left <= m.RetryPeriod && m.needsRenewal(machine.Active) {
			m.pacer.hurry(now)
		}
	case machine.Failed:
		m.noteFailed(now, sent, false)
	}
}

// observe takes in a snapshot that is no older than the last, and gives up every
// bucket that the snapshot contradicts.
func (m *Machine) observe(now time.Duration, lease Snapshot) {
	if m.view.remembered == nil && lease.Record != nil {
		m.noteStart(now, lease.Record)
	}
	if now >= m.renewedUntil {
		m.removeFrom = max(m.removeFrom, now+m.AbsenceGrace)
	}
	if lost := m.view.update(now, lease, m.isErasedFrom(now, lease.Record)); lost {
		m.wroteSinceLoss, m.beatAtLoss = false, m.beat
	}
	record := lease.Record
	if record == nil {
		if lease.Content == UnknownVersion && m.unclaimed {
			m.lapseAll()
		}
		return
	}
	m.count.widenIfStale(record)

	entry := record.Member(m.Ordinal)
	mine := entry != nil && entry.Nonce == m.Nonce
	m.superseded = entry != nil && !mine && m.view.isWriting(now, entry) && (m.wroteSinceLoss || m.superseded)
	m.wroteSinceLoss = m.wroteSinceLoss || mine && entry.Beat > m.beatAtLoss

	for b, phase := range m.phases {
		if phase == machine.Idle {
			continue
		}
		sameNames := record.Names == m.names
		// A claim under another process's entry is that of a replacement that came and went.
		listed := sameNames && record.Holders[b] == m.Ordinal && (mine || !m.wroteSinceLoss)
		unheardOf := sameNames && record.Holders[b] == Nobody && !m.wroteSinceLoss
		switch {
		case m.superseded:
			m.phases[b] = machine.Lapsed
		case listed || unheardOf:
		case m.needsClaim(b) || m.ownIsTaken(now):
			m.phases[b] = machine.Lapsed
		default:
			m.unclaimed = true
		}
	}
}

// isErasedFrom reports whether a record, which may be nil, has no live entry for this pod, though nobody may
// have evicted this process yet. Such a record is a copy that was put back, however high its serial.
func (m *Machine) isErasedFrom(now time.Duration, record *Record) bool {
	if record == nil || now >= m.renewedUntil || !m.wroteSinceLoss || m.superseded {
		return false
	}
	entry := record.Member(m.Ordinal)
	return entry == nil || entry.Nonce != m.Nonce && !entry.Live()
}

// noteCommitted starts the buckets that a successful write has claimed.
func (m *Machine) noteCommitted(now time.Duration, sent attempt) {
	m.renewedUntil = sent.at + m.RenewDeadline
	m.ownAdmittedUntil = m.renewedUntil
	m.unclaimed = false
	m.pacer.noteSuccess(sent, m.needsRenewal(machine.Active))
	if sent.write.Member(m.Ordinal).State == Left {
		m.exitBy = now
	}

	record := m.view.lease.Record
	if record == nil || m.superseded || m.stopping || now >= m.renewedUntil {
		return
	}
	if len(sent.gains) > 0 && m.names != sent.write.Names {
		m.rename(sent.write.Names)
	}
	for _, b := range sent.gains {
		if record.Names == m.names && record.Holders[b] == m.Ordinal && m.vacant(b) {
			m.phases[b] = machine.Active
		}
	}
}

// noteTried lets the pod go on running its own bucket, after a request that brought no news of the Lease.
func (m *Machine) noteTried(now time.Duration, sent attempt) {
	m.ownAdmittedUntil = max(m.ownAdmittedUntil, sent.at+m.RenewDeadline)
	if now >= m.renewedUntil {
		m.markSilentFrom = now + m.RenewDeadline
	}
}

// noteFailed backs off, and then reads, since a failed write may have been applied. A failure is lasting if trying again soon is no use.
func (m *Machine) noteFailed(now time.Duration, sent attempt, lasting bool) {
	m.noteTried(now, sent)
	if !lasting {
		m.pacer.backOff(now, true, 0)
		return
	}
	m.pacer.backOff(now, true, m.RetryPeriod)
	if m.exitBy != machine.Never {
		m.exitBy = now
	}
}

func (m *Machine) done(now time.Duration) bool {
	return m.exitBy != machine.Never && (now >= m.exitBy || m.beat == 0 || m.superseded)
}

// replacementSilentAt is when the process that superseded this one will have been silent for its lease duration.
func (m *Machine) replacementSilentAt() time.Duration {
	return m.view.silentAt(m.view.remembered.Member(m.Ordinal))
}

// nextRequest returns the request to send now, or else when to look again.
func (m *Machine) nextRequest(now time.Duration) ([]Request, time.Duration) {
	next := attempt{at: now, known: m.view.lease}
	switch {
	case m.pacer.Outstanding:
		return nil, machine.Never
	case now < m.pacer.NotBefore:
		return nil, m.pacer.NotBefore
	case m.pacer.MustRead:
	case m.superseded && now < m.replacementSilentAt():
		if now < m.pacer.nextBeatAt {
			return nil, min(m.pacer.nextBeatAt, m.replacementSilentAt())
		}
	default:
		m.superseded = false
		proposal := m.propose(now)
		if !proposal.urgent && now < m.pacer.nextBeatAt {
			return nil, min(m.pacer.nextBeatAt, proposal.nextVerdict)
		}
		next.write, next.gains = m.seal(proposal.draft), proposal.gains
	}
	return []Request{m.pacer.send(next)}, machine.Never
}
