package ordinal

import (
	"math/rand/v2"
	"slices"
	"time"
)

// maxFarewell bounds how long a drained process delays its exit to release its claims.
const maxFarewell = Duration(3 * time.Second)

// Config describes one process.
type Config struct {
	Pod     string
	Ordinal int
	// Nonce differs between any two processes. Seed drives the jitter.
	Nonce string
	Seed  uint64

	Timings Timings
	Wants   Names
	// Declared is the declared replica count, or 0.
	Declared      int
	Failover      bool
	Misconfigured bool
}

// Machine is one member's side of the protocol. It is not safe for concurrent use.
type Machine struct {
	config Config
	count  counter
	view   view
	pacer  pacer
	// watched is the record of the last watch event.
	watched *Record

	// phases and stuck have one entry per bucket of names. The names follow the
	// record's as soon as every bucket is vacant.
	names  Names
	phases []Phase
	// stuck marks the buckets that have had a [Stuck] and not yet the [Drained] after it.
	stuck []bool

	// renewedUntil is the send time of the last successful write plus the renew
	// deadline. Nobody evicts this member's claims before then.
	renewedUntil Time
	// triedUntil is the same for the last request that lets the pod go on running its
	// own bucket, though it may have renewed nothing.
	triedUntil Time
	// judgeFrom is when this member may next find another silent or absent. After
	// an outage of its own it waits, since the others may have shared that outage.
	judgeFrom Time
	// forgetFrom is when it may next find another absent. Slow writes put that off,
	// since they let one pod win every time while the others are alive and trying.
	forgetFrom Time

	// beat is the highest counter that this process has sent, and beatAtLoss what it
	// was when the record was last lost.
	beat, beatAtLoss uint64
	// joined: this process has written to the record since it was last lost. Until
	// then the record's silence about its claims is ignorance, not eviction.
	joined bool
	// superseded: another process took this one's entry, and is live.
	superseded bool
	// unclaimed: the record does not back this pod's running of its own bucket.
	unclaimed bool
	// readForbidden: the last request was a read, and the answer Forbidden.
	readForbidden bool

	stopping bool
	// exitBy is set once a stopping process has drained.
	exitBy Time
}

// New returns the machine of a process that has just started.
func New(config Config) *Machine {
	m := &Machine{
		config: config,
		count:  counter{Count: Count{Source: Pending, Declared: config.Declared}},
		pacer:  newPacer(config.Timings, rand.New(rand.NewPCG(config.Seed, 0))),
		exitBy: Never,
	}
	m.rename(config.Wants)
	return m
}

// Step applies an event at the given time, which never goes back.
func (m *Machine) Step(now Time, event Event) Output {
	event.apply(m, now)
	m.lapse(now)
	m.drainUnwanted(now)

	out := Output{Done: m.done(now), WakeAt: Never}
	if !out.Done {
		out.Request, out.WakeAt = m.nextRequest(now)
	}
	out.Names, out.Phases, out.AdmitUntil = m.names, m.phases, m.admitUntil()
	if m.holdsFenced(Active) || m.holdsFenced(Draining) {
		out.WakeAt = min(out.WakeAt, m.renewedUntil)
	}
	out.WakeAt = min(out.WakeAt, m.exitBy)
	return out
}

// Status describes a machine, for logs and metrics.
type Status struct {
	// Lease is the newest snapshot that the machine trusts.
	Lease Snapshot
	// Count is this member's own.
	Count Count
	// CountStale: it could once read its StatefulSet and now cannot, so Count is what it
	// last learnt. It stays so until the StatefulSet answers or the process restarts.
	CountStale bool
	// Renewed: its last successful write is younger than the renew deadline.
	Renewed bool
	// Superseded: another live process has this pod's entry.
	Superseded bool
	// Unclaimed: it runs its own bucket without a claim.
	Unclaimed bool
	// Starved: its writes have all ended in conflicts for a renew deadline.
	Starved bool
	// Losses counts the times that the record was found deleted, corrupt or replaced.
	Losses int
}

// Status describes the machine as of its last step, which was at now.
func (m *Machine) Status(now Time) Status {
	return Status{
		Lease: m.view.lease, Count: m.count.Count, CountStale: m.count.stale, Renewed: now < m.renewedUntil,
		Superseded: m.superseded, Unclaimed: m.runsUnclaimed(), Starved: m.pacer.starved, Losses: m.view.losses,
	}
}

func (Tick) apply(*Machine, Time) {}

func (Stop) apply(m *Machine, _ Time) { m.stopping = true }

func (e Drained) apply(m *Machine, _ Time) {
	m.stuck[e.Bucket] = false
	if m.phases[e.Bucket] != Active {
		m.phases[e.Bucket] = Idle
	}
}

// A stuck bucket cannot be handed over, so its other keys are best served here. One
// that has lapsed must wait for a write to renew its claim.
func (e Stuck) apply(m *Machine, _ Time) {
	m.stuck[e.Bucket] = true
	if m.phases[e.Bucket] == Draining && !m.stopping {
		m.phases[e.Bucket] = Active
	}
}

func (e Scaled) apply(m *Machine, _ Time) { m.count.update(e) }

func (e Watched) apply(m *Machine, now Time) {
	known, seen, last := m.view.lease.Record, e.Lease.Record, m.watched
	m.watched = seen
	switch {
	case known == nil || seen == nil || known.Epoch != seen.Epoch:
		// Only a read can order this against what is known.
	case seen.Serial > known.Serial:
		m.observe(now, e.Lease)
		return
	case seen.Serial == known.Serial:
		// The Lease may have been edited by someone who is no member.
	case last != nil && seen.follows(last):
		// The watch is only behind an answer. Were it behind itself, a copy may have been put back.
		return
	}
	m.pacer.doubt(now, e.Lease.Revision != m.view.lease.Revision)
}

func (e Answered) apply(m *Machine, now Time) {
	// No answer, however good, revives a loan that ran out.
	m.lapse(now)
	sent := m.pacer.answered(now, e.Outcome)
	if sent.write != nil && now >= sent.at.add(m.config.Timings.RetryPeriod/2) {
		m.forgetFrom = now.add(m.config.Timings.LeaseDuration)
	}
	forbiddenBefore := m.readForbidden
	m.readForbidden = e.Outcome == Forbidden && sent.write == nil

	switch e.Outcome {
	case OK:
		// The watch may have run ahead of this answer.
		if !m.view.overtook(sent.known, e.Lease) {
			m.observe(now, e.Lease)
		}
		switch {
		case sent.write != nil:
			m.committed(now, sent)
		case m.view.lease.Content == UnknownVersion:
			m.failed(now, sent, true)
		case m.superseded:
			m.pacer.rest(now)
		case m.pacer.cannotWrite(sent.at) && !m.pacer.stalled(now, sent):
			m.triedUntil = sent.at.add(m.config.Timings.RenewDeadline)
			m.runHomeUnclaimed(sent.at)
		}
	case Conflict:
		stale := m.view.lease.Revision == sent.known.Revision
		m.pacer.conflicted(now, stale || m.pacer.readOverdue(now), len(sent.write.Members))
	case Forbidden, Refused:
		m.failed(now, sent, true)
		// A restarting API server forbids everything for a moment, which is no reason
		// to go by a record that is out of date.
		if m.readForbidden && (forbiddenBefore || m.view.remembered == nil) {
			m.runHomeUnclaimed(sent.at)
		}
	case Throttled:
		m.tried(now, sent)
		// A read between two writes uses up what the server lets through, so only a
		// pod that is not yet running what it should makes one.
		waiting := (m.names != m.config.Wants || !slices.Contains(m.phases, Active)) && m.pacer.readOverdue(now)
		m.pacer.throttled(now, sent.write == nil || waiting, Duration(e.RetryAfter))
	case Failed:
		m.failed(now, sent, false)
	}
}

// observe takes in a snapshot that is no older than the last, and gives up every
// bucket that it contradicts.
func (m *Machine) observe(now Time, lease Snapshot) {
	if lost := m.view.update(now, lease); lost {
		m.joined, m.beatAtLoss = false, m.beat
	}
	record, self := lease.Record, m.config.Ordinal
	if record == nil {
		if lease.Content == UnknownVersion && m.unclaimed {
			m.abandonAll()
		}
		return
	}
	m.count.saw(record)

	entry := record.Member(self)
	mine := entry != nil && entry.Nonce == m.config.Nonce
	m.superseded = entry != nil && !mine && m.view.writing(now, entry) && (m.joined || m.superseded)
	m.joined = m.joined || mine && entry.Beat > m.beatAtLoss

	for b, phase := range m.phases {
		if phase == Idle {
			continue
		}
		sameNames := record.Names == m.names
		// A claim under another process's entry is that of a successor that came and went.
		listed := sameNames && record.Holders[b] == self && (mine || !m.joined)
		unheardOf := sameNames && record.Holders[b] == Nobody && !m.joined
		switch {
		case m.superseded:
			m.phases[b] = Lapsed
		case listed || unheardOf:
		case m.fenced(b) || m.homeTaken(now):
			m.phases[b] = Lapsed
		default:
			m.unclaimed = true
		}
	}
}

// committed follows a successful write: the claims in it may now be run.
func (m *Machine) committed(now Time, sent attempt) {
	m.renewedUntil = sent.at.add(m.config.Timings.RenewDeadline)
	m.triedUntil = m.renewedUntil
	m.unclaimed = false
	m.pacer.succeeded(sent)
	if sent.write.Member(m.config.Ordinal).State == Left {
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
		if record.Names == m.names && record.Holders[b] == m.config.Ordinal && m.vacant(b) {
			m.phases[b] = Active
		}
	}
}

// tried records a request that brought no news of the Lease, after which the pod may
// keep running its own bucket.
func (m *Machine) tried(now Time, sent attempt) {
	m.triedUntil = max(m.triedUntil, sent.at.add(m.config.Timings.RenewDeadline))
	if now >= m.renewedUntil {
		m.judgeFrom = now.add(m.config.Timings.RenewDeadline)
	}
}

// failed follows a request that failed. It is lasting if trying again soon is no use.
func (m *Machine) failed(now Time, sent attempt, lasting bool) {
	m.tried(now, sent)
	m.pacer.failed(now, lasting)
	if lasting && m.exitBy != Never {
		m.exitBy = now
	}
}

func (m *Machine) done(now Time) bool {
	return m.exitBy != Never && (now >= m.exitBy || m.beat == 0 || m.superseded)
}

// successorSilentAt is when the process that superseded this one will have been silent for its lease duration.
func (m *Machine) successorSilentAt() Time {
	return m.view.silentAt(m.view.remembered.Member(m.config.Ordinal))
}

// nextRequest returns the request to send now, if any, and else when to look again.
func (m *Machine) nextRequest(now Time) (*Request, Time) {
	if at := m.pacer.readyAt(); at > now {
		return nil, at
	}
	if m.pacer.mustRead {
		return m.pacer.send(attempt{at: now, known: m.view.lease}), Never
	}

	dueAt := m.pacer.dueAt
	if m.superseded {
		if successorDies := m.successorSilentAt(); now < successorDies {
			if now >= dueAt {
				return m.pacer.send(attempt{at: now, known: m.view.lease}), Never
			}
			return nil, min(dueAt, successorDies)
		}
		m.superseded = false
	}

	proposal := m.propose(now)
	if !proposal.urgent && now < dueAt {
		return nil, min(dueAt, proposal.nextVerdict)
	}
	return m.pacer.send(attempt{at: now, known: m.view.lease, write: m.seal(proposal.draft), gains: proposal.gains}), Never
}
