package leases

import (
	"slices"
	"time"
)

// Machine is one process's side of Lease mode. It is not safe for concurrent use.
type Machine struct {
	core
	groups []*group
	sharing
	// releases has the last one of each Lease, by the Lease's name.
	releases map[string]Release
}

// Serve gives a [Machine] all the groups that the process is to run from now on.
type Serve struct{ Groups []Group }

func (Serve) event() {}

// New returns the machine of a process that has just started.
func New(config Config, placement Placement) *Machine {
	m := &Machine{sharing: sharing{placement: placement, shunned: map[string]time.Duration{}}, releases: map[string]Release{}}
	m.core = newCore(config, m.noteChange)
	return m
}

// Step applies an event at the given time, which never goes back.
func (m *Machine) Step(now time.Duration, event Event) Output {
	m.beginStep(now)
	m.planned = false
	switch event := event.(type) {
	case Serve:
		m.serve(event.Groups)
	case Answered:
		// No answer, however good, revives a claim that ran out.
		m.eachUnit(m.lapse)
		if sent := m.answered(event); event.Outcome == OK && sent.claims() {
			m.claimWritten(sent, event.Lease)
		}
	case Drained:
		m.unit(event.Unit).drained()
	case Stuck:
		m.stuck(m.unit(event.Unit))
	default:
		m.apply(event)
	}
	m.eachUnit(m.lapse)

	m.list()
	if m.view.listed {
		m.checkSlot()
		m.markSilent()
		m.eachUnit(m.check)
		m.checkRivals()
		m.rebalance()
		m.eachUnit(m.act)
		m.writeSlot(Member{Groups: m.served()}, m.stopping && m.released())
	}
	m.eachUnit(func(u *unit) { m.publish(u.Name, u.phase, m.goodUntil(u)) })
	return m.finish(m.released)
}

func (m *Machine) serve(groups []Group) {
	for _, g := range m.groups {
		g.served = false
	}
	for _, wanted := range groups {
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

func (m *Machine) served() []GroupID {
	ids := make([]GroupID, 0, len(m.groups))
	for _, g := range m.groups {
		if g.served {
			ids = append(ids, g.GroupID)
		}
	}
	return ids
}

func (m *Machine) eachUnit(visit func(*unit)) {
	for _, g := range m.groups {
		for _, u := range g.units {
			visit(u)
		}
	}
}

func (m *Machine) released() bool {
	for _, g := range m.groups {
		if slices.ContainsFunc(g.units, func(u *unit) bool { return u.phase != idle || u.outstanding || m.holds(u.entry) }) {
			return false
		}
	}
	return true
}
