package leases

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Config describes one process.
type Config struct {
	Timings
	Host string
	// Nonce differs between any two processes, and has no dot. Seed drives the jitter.
	Nonce string
	Seed  uint64
	// Container and Revision are for the process's [Member].
	Container, Revision string
}

// core is what a process does whatever it shares out: it follows the Leases, keeps a
// slot, marks silent members as gone, and knows when a Lease is free.
type core struct {
	config Config
	random *rand.Rand
	// process is the part of its identities that never changes.
	process string
	// changed follows every change of the view.
	changed func(before, after Lease)

	// steps counts them, and now and out belong to the current one.
	steps uint64
	now   time.Duration
	out   Output

	view  view
	lists pacer
	// listAt is when to list, unless the watch reaches revision awaited first.
	listAt  time.Duration
	awaited uint64

	slot slot

	stopping bool
	// exitBy is set once a stopping process has drained.
	exitBy time.Duration
}

func newCore(config Config, changed func(before, after Lease)) core {
	return core{
		config: config, random: rand.New(rand.NewPCG(config.Seed, 0)), process: config.Host + identityMark + config.Nonce,
		changed: changed, exitBy: Never,
	}
}

func (m *core) beginStep(now time.Duration) {
	m.steps++
	m.now, m.out = now, Output{AdmitUntil: Never, WakeAt: Never}
}

// apply takes the events that concern no unit.
func (m *core) apply(event Event) {
	switch event := event.(type) {
	case Listed:
		m.listed(event)
	case Watched:
		m.watched(event.Lease)
	case WatchExpired:
		m.awaited, m.listAt = 0, m.now
	case Stop:
		m.stopping = true
	}
}

// phase is what a process is doing with a unit.
type phase uint8

const (
	idle phase = iota
	// claimed units wait for proof that no rival group is running.
	claimed
	active
	draining
	lapsed
)

// publish puts a unit in the output. If it is active, work may start until the given time.
func (m *core) publish(name string, p phase, until time.Duration) {
	switch p {
	case active:
		m.out.Active = append(m.out.Active, name)
		m.out.AdmitUntil = min(m.out.AdmitUntil, until)
	case draining:
		m.out.Draining = append(m.out.Draining, name)
	case lapsed:
		m.out.Lapsed = append(m.out.Lapsed, name)
	}
}

// finish completes the output. released reports whether no Lease names this process, or is about to.
func (m *core) finish(released func() bool) Output {
	if m.stopping && len(m.out.Active)+len(m.out.Draining)+len(m.out.Lapsed) == 0 {
		m.exitBy = min(m.exitBy, m.now+min(maxFarewell, m.config.RenewDeadline))
		m.out.Done = m.reached(m.exitBy) || released() && !m.slot.joined() && !slices.ContainsFunc(m.view.slots, func(e *entry) bool { return e.outstanding })
	}
	return m.out
}

// review brings up to date what time and the slots say of a Lease.
func (m *core) review(e *entry) {
	m.view.noteOrphan(m.now, e)
	if e.Holder != "" && m.reached(e.displacedUntil()) {
		e.displaced, e.contested = Claim{}, false
	}
}

// holds reports whether the Lease is this process's, or was until no elector took it away.
func (m *core) holds(e *entry) bool {
	if e.displaced.Holder != "" {
		return processOf(e.displaced.Holder) == m.process && !e.contested
	}
	return processOf(e.Holder) == m.process
}

// heartbeatCovers reports whether the last heartbeat vouches for a claim that this process
// wrote. It does once the view has caught up with it: had the Lease been deleted before
// then, this process would know.
func (m *core) heartbeatCovers(e *entry, written Claim) bool {
	return m.slot.joined() && m.view.complete >= m.slot.beatRevision && e.Claim == written && e.Holder == m.slot.identity
}

// isFree reports whether the Lease may be taken from whoever it names.
func (m *core) isFree(e *entry) bool {
	return m.inherits(e) || m.reached(e.freeAt(m.config.Timings))
}

func (m *core) inherits(e *entry) bool {
	return m.slot.predecessor != "" && e.displaced.Holder == "" && processOf(e.Holder) == m.slot.predecessor
}

// nextClaim is what this process writes to take a Lease or to renew it, for one lease duration.
func (m *core) nextClaim(e *entry) Claim {
	claim := Claim{Holder: m.identity(), Duration: m.config.silence(), Transitions: e.Transitions, Silence: m.config.silence()}
	if claim.Holder != e.Holder || e.displaced.Holder != "" {
		claim.Transitions++
	}
	return claim
}

func (m *core) release(e *entry, heir string) {
	// The count of transitions rises so that this is taken for an elector's doing, whoever held the Lease.
	m.write(e, Claim{Duration: releasedByUs, Transitions: e.Transitions + 1, Group: e.Group, Successor: heir}, nil)
}

// reached reports whether a time has come, and otherwise asks to be woken then.
func (m *core) reached(at time.Duration) bool {
	if at > m.now {
		m.out.WakeAt = min(m.out.WakeAt, at)
	}
	return at <= m.now
}

func (m *core) upTo(limit time.Duration) time.Duration {
	return time.Duration(m.random.Int64N(int64(limit) + 1))
}
