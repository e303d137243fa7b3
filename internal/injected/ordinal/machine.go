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
	// count follows the StatefulSet; its range never shrinks on an unsettled answer.
	count Count
	// settled: the StatefulSet's last answer was a settled one.
	settled bool

	view  view
	pacer pacer

	// phases has one entry per bucket of names. The names follow the record's as
	// soon as every bucket is Idle.
	names  Names
	phases []Phase

	// renewedUntil is the send time of the last successful write plus the renew
	// deadline. Nobody evicts this member's claims before then.
	renewedUntil Time
	// triedUntil is the same for the last attempt that did not end in a conflict.
	triedUntil Time
	// judgeFrom is when this member may next find another silent or absent. After
	// an outage of its own it waits, since the others may have shared that outage.
	judgeFrom Time

	// beat is the highest counter that this process has sent.
	beat uint64
	// joined: this process has an entry in the current epoch. Until then the
	// record's silence about its claims is ignorance, not eviction.
	joined bool
	// superseded: another process took this one's entry, and is live.
	superseded bool
	// unclaimed: the home runs with no claim because Leases are forbidden.
	unclaimed bool

	stopping bool
	// exitBy is set once a stopping process has drained.
	exitBy Time
}

// New returns the machine of a process that has just started.
func New(config Config) *Machine {
	return &Machine{
		config: config,
		count:  Count{Source: Pending, Declared: config.Declared},
		pacer:  pacer{timings: config.Timings, random: rand.New(rand.NewPCG(config.Seed, 0)), mustRead: true},
		names:  config.Wants,
		phases: make([]Phase, config.Wants.Buckets),
		exitBy: Never,
	}
}

// Step applies an event at the given time, which never goes back.
func (m *Machine) Step(now Time, event Event) Output {
	// This comes first so that no answer, however good, revives a loan that ran out.
	m.lapse(now)
	event.apply(m, now)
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
	// Renewed: its last successful write is younger than the renew deadline.
	Renewed bool
	// Superseded: another live process has this pod's entry.
	Superseded bool
	// Unclaimed: it runs its home without a claim.
	Unclaimed bool
	// Starved: its writes have all ended in conflicts for so long that the operator should know.
	Starved bool
	// Losses counts the times that the record was found deleted, corrupt or replaced.
	Losses int
}

// Status describes the machine as of its last step, which was at now.
func (m *Machine) Status(now Time) Status {
	return Status{
		Lease: m.view.lease, Count: m.count, Renewed: now < m.renewedUntil,
		Superseded: m.superseded, Unclaimed: m.unclaimed, Losses: m.view.losses,
	}
}

func (Tick) apply(*Machine, Time) {}

func (Stop) apply(m *Machine, _ Time) { m.stopping = true }

func (e Drained) apply(m *Machine, _ Time) {
	if m.phases[e.Bucket] != Active {
		m.phases[e.Bucket] = Idle
	}
}

func (Stuck) apply(*Machine, Time) {}

func (e Scaled) apply(m *Machine, _ Time) {
	m.settled = e.Settled && !e.Unavailable
	switch {
	case e.Unavailable && m.config.Declared > 0:
		m.count.Source, m.count.Range = Declared, Range{}
	case e.Unavailable:
		m.count.Source, m.count.Range = Inferred, Range{}
	case e.Settled:
		m.count.Source, m.count.Range = StatefulSet, e.Range
	case m.count.Source == StatefulSet:
		m.count.Range = m.count.Range.cover(e.Range)
	default:
		// Pods of an earlier range may live on, and this process never saw that range.
		m.count.Source = Pending
	}
}

func (e Watched) apply(m *Machine, now Time) {
	known, seen := m.view.lease.Record, e.Lease.Record
	switch {
	case known == nil || seen == nil || known.Epoch != seen.Epoch:
		// Only a read can order this against what is known.
		m.pacer.doubt(now, e.Lease.Revision != m.view.lease.Revision)
	case seen.Serial > known.Serial:
		m.observe(now, e.Lease)
	case seen.Serial == known.Serial:
		// The Lease was edited by someone who is no member.
		m.pacer.doubt(now, e.Lease.Revision != m.view.lease.Revision)
	}
}

func (e Answered) apply(m *Machine, now Time) {
	sent := m.pacer.answered()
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
		}
	case Conflict:
		m.pacer.conflicted(now, m.view.lease.Revision == sent.known.Revision, len(sent.write.Members))
	case Forbidden:
		m.failed(now, sent, true)
		m.runHomeUnclaimed()
	case Throttled:
		m.tried(now, sent)
		m.pacer.throttled(now, sent, Duration(e.RetryAfter))
	case Refused, Failed:
		m.failed(now, sent, false)
	}
}

// observe takes in a snapshot that is no older than the last, and gives up every
// bucket that it contradicts.
func (m *Machine) observe(now Time, lease Snapshot) {
	if lost := m.view.update(now, lease); lost {
		m.joined = false
	}
	record := lease.Record
	if record == nil {
		if lease.Content == UnknownVersion && m.unclaimed {
			m.abandonAll()
		}
		return
	}

	entry := record.Member(m.config.Ordinal)
	taken := entry != nil && entry.Nonce != m.config.Nonce && entry.Live()
	m.superseded = taken && (m.joined || m.superseded)
	if entry != nil && entry.Nonce == m.config.Nonce {
		m.joined = true
	}

	if m.superseded || record.Names != m.names {
		m.abandonAll()
		return
	}
	for b, phase := range m.phases {
		holder := record.Holders[b]
		if phase != Idle && holder != m.config.Ordinal && (m.joined || holder != Nobody) {
			m.phases[b] = Lapsed
		}
	}
	if m.joined && (entry == nil || entry.Nonce != m.config.Nonce) {
		// A successor came and went unseen, so whatever is listed was its claim.
		m.abandonAll()
	}
}

// committed follows a successful write: the claims in it may now be run.
func (m *Machine) committed(now Time, sent attempt) {
	m.renewedUntil = sent.at.add(m.config.Timings.RenewDeadline)
	m.triedUntil = m.renewedUntil
	m.unclaimed = false
	m.pacer.succeeded(sent)

	record := m.view.lease.Record
	if record == nil || m.superseded || m.stopping || now >= m.renewedUntil {
		return
	}
	if len(sent.gains) > 0 && m.names != sent.write.Names {
		m.names, m.phases = sent.write.Names, make([]Phase, sent.write.Names.Buckets)
	}
	for _, b := range sent.gains {
		if record.Names == m.names && record.Holders[b] == m.config.Ordinal && m.phases[b] == Idle {
			m.phases[b] = Active
		}
	}
}

// tried follows an attempt that taught nothing. The home fails open on it.
func (m *Machine) tried(now Time, sent attempt) {
	m.triedUntil = max(m.triedUntil, sent.at.add(m.config.Timings.RenewDeadline))
	if now >= m.renewedUntil {
		m.judgeFrom = now.add(m.config.Timings.RenewDeadline)
	}
}

func (m *Machine) failed(now Time, sent attempt, lasting bool) {
	m.tried(now, sent)
	m.pacer.failed(now, lasting)
	if lasting && m.exitBy != Never {
		m.exitBy = now
	}
}

// runHomeUnclaimed keeps a fleet without the right to use Leases working as stock does.
func (m *Machine) runHomeUnclaimed() {
	home := m.config.Ordinal
	if m.config.Failover || m.renewedUntil != 0 || m.superseded || m.stopping || home >= len(m.phases) || m.phases[home] != Idle {
		return
	}
	if m.view.lease.Content == UnknownVersion {
		return
	}
	if record := m.view.lease.Record; record != nil {
		if record.Names != m.names || record.Holders[home] != Nobody && record.Holders[home] != home {
			return
		}
	}
	m.phases[home], m.unclaimed = Active, true
}

// fenced reports whether a bucket may be run only under a claim that is being renewed.
func (m *Machine) fenced(b int) bool { return b != m.config.Ordinal || m.config.Failover }

func (m *Machine) holdsFenced(phase Phase) bool {
	for b, p := range m.phases {
		if p == phase && m.fenced(b) {
			return true
		}
	}
	return false
}

func (m *Machine) idle() bool {
	return !slices.ContainsFunc(m.phases, func(p Phase) bool { return p != Idle })
}

func (m *Machine) lapse(now Time) {
	if now < m.renewedUntil {
		return
	}
	for b, phase := range m.phases {
		if phase != Idle && m.fenced(b) {
			m.phases[b] = Lapsed
		}
	}
}

func (m *Machine) abandonAll() {
	m.unclaimed = false
	for b, phase := range m.phases {
		if phase != Idle {
			m.phases[b] = Lapsed
		}
	}
}

// drainUnwanted starts the planned handoffs. It goes by what is committed and by
// this member's own entry, never by verdicts that it has yet to write: a pod that
// is cut off would find everyone else dead.
func (m *Machine) drainUnwanted(now Time) {
	var plan *Plan
	if record := m.view.lease.Record; record != nil && record.Names == m.names {
		standing := record.clone()
		standing.put(m.entry(record))
		plan = standing.Plan()
	}
	for b, phase := range m.phases {
		if phase == Active && (m.stopping || plan != nil && m.unwanted(b, plan)) {
			m.phases[b] = Draining
		}
	}
	if m.stopping && m.exitBy == Never && m.idle() {
		m.exitBy = now.add(min(maxFarewell, m.config.Timings.RenewDeadline))
		m.pacer.hurry()
	}
}

func (m *Machine) unwanted(b int, plan *Plan) bool {
	if plan.Agreed != nil {
		return true
	}
	// A loan that placement gives to nobody is better kept than dropped.
	target := plan.Targets[b]
	return target != m.config.Ordinal && target != Nobody
}

func (m *Machine) admitUntil() Time {
	switch {
	case m.holdsFenced(Active):
		return m.renewedUntil
	case slices.Contains(m.phases, Active):
		return m.triedUntil
	case m.triedUntil == 0:
		// Stock promotes the home before its first reconcile. So do we, if we can.
		return 0
	}
	return Never
}

func (m *Machine) done(now Time) bool {
	if m.exitBy == Never {
		return false
	}
	if now >= m.exitBy || m.beat == 0 || m.superseded {
		return true
	}
	record := m.view.lease.Record
	if record == nil {
		return false
	}
	entry := record.Member(m.config.Ordinal)
	return entry != nil && entry.Nonce == m.config.Nonce && entry.State == Left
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
		successorDies := m.view.silentAt(m.view.remembered.Member(m.config.Ordinal))
		if now < successorDies {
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
