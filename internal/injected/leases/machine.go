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
	// Container is for [Member.Container].
	Container string
	Placement Placement
}

// Machine is one process's side of the protocol. It is not safe for concurrent use.
type Machine struct {
	config Config
	random *rand.Rand
	// process is the part of its identities that never changes.
	process string

	// steps counts them, and now and out belong to the current one.
	steps uint64
	now   time.Duration
	out   Output

	view  view
	lists pacer
	// listAt is when to list, unless the watch reaches revision awaited first.
	listAt  time.Duration
	awaited uint64

	slot   slot
	groups []*group
	sharing

	stopping bool
	// exitBy is set once a stopping process has drained.
	exitBy time.Duration
}

// New returns the machine of a process that has just started.
func New(config Config) *Machine {
	return &Machine{
		config: config, random: rand.New(rand.NewPCG(config.Seed, 0)), process: config.Host + identityMark + config.Nonce,
		sharing: sharing{shunned: map[string]time.Duration{}}, exitBy: Never,
	}
}

// Step applies an event at the given time, which never goes back.
func (m *Machine) Step(now time.Duration, event Event) Output {
	m.steps++
	m.now, m.out, m.planned = now, Output{AdmitUntil: Never, WakeAt: Never}, false
	event.apply(m)
	m.eachUnit(m.lapse)

	m.list()
	if m.view.listed {
		m.checkSlot()
		m.markSilent()
		m.eachUnit(m.check)
		m.checkRivals()
		m.rebalance()
		m.eachUnit(m.act)
		m.writeSlot()
	}
	m.eachUnit(m.publish)
	m.out.Done = m.done()
	return m.out
}

func (Tick) apply(*Machine) {}

func (Stop) apply(m *Machine) { m.stopping = true }

func (s Serve) apply(m *Machine) {
	for _, g := range m.groups {
		g.served = false
	}
	for _, wanted := range s.Groups {
		i, found := slices.BinarySearchFunc(m.groups, wanted.GroupID, func(g *group, id GroupID) int { return g.compare(id) })
		if !found {
			g := &group{GroupID: wanted.GroupID}
			for _, name := range wanted.Units {
				g.units = append(g.units, &unit{entry: m.view.entry(name), group: g})
			}
			m.groups = slices.Insert(m.groups, i, g)
		}
		m.groups[i].served = true
	}
}

func (m *Machine) eachUnit(visit func(*unit)) {
	for _, g := range m.groups {
		for _, u := range g.units {
			visit(u)
		}
	}
}

func (m *Machine) publish(u *unit) {
	switch u.phase {
	case active:
		m.out.Active = append(m.out.Active, u.Name)
		m.out.AdmitUntil = min(m.out.AdmitUntil, m.goodUntil(u))
	case draining:
		m.out.Draining = append(m.out.Draining, u.Name)
	case lapsed:
		m.out.Lapsed = append(m.out.Lapsed, u.Name)
	}
}

func (m *Machine) done() bool {
	if !m.stopping || len(m.out.Active)+len(m.out.Draining)+len(m.out.Lapsed) > 0 {
		return false
	}
	m.exitBy = min(m.exitBy, m.now+min(maxFarewell, m.config.RenewDeadline))
	return m.reached(m.exitBy) || m.released() && !m.slot.joined() && !slices.ContainsFunc(m.view.slots, func(e *entry) bool { return e.outstanding })
}

// released reports whether no Lease names this process, or is about to.
func (m *Machine) released() bool {
	for _, g := range m.groups {
		if slices.ContainsFunc(g.units, func(u *unit) bool { return u.phase != idle || u.outstanding || m.holds(u.entry) }) {
			return false
		}
	}
	return true
}

// reached reports whether a time has come, and otherwise asks to be woken then.
func (m *Machine) reached(at time.Duration) bool {
	if at > m.now {
		m.out.WakeAt = min(m.out.WakeAt, at)
	}
	return at <= m.now
}

func (m *Machine) upTo(limit time.Duration) time.Duration {
	return time.Duration(m.random.Int64N(int64(limit) + 1))
}
