package balance

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Machine is one process's side of Lease mode. It is not safe for concurrent use.
type Machine struct {
	claims.Core
	// The caller may change these between steps. NotAfter is when every claim lapses, however it is renewed.
	// StandsBy has the process run no group, though it goes on timing the claims on their Leases.
	NotAfter time.Duration
	StandsBy bool

	groups []*group
	// releases has the last release of each Lease, by the Lease's name.
	releases map[string]Release

	// shunnedUntil has the members that did not claim a Lease which was released for them.
	shunnedUntil map[string]time.Duration
	// rebalanceAt is when to look next for units to give up.
	rebalanceAt time.Duration
	// roomMadeUntil is when the room of a deleted slot may be used for another, unless a bucket's Lease has taken it.
	roomMadeUntil time.Duration
	// planned means that the units' targets have been worked out in this step.
	planned bool
}

// Serve gives the machine all the groups that the process is to run from now on.
type Serve struct {
	machine.Input
	Groups []claims.Group
}

// New returns the machine of a process that has just started.
func New(config claims.Config) *Machine {
	m := &Machine{NotAfter: machine.Never, shunnedUntil: map[string]time.Duration{}, releases: map[string]Release{}}
	m.Core = claims.NewCore(config, func(l claims.Lease) bool { return l.Group.Size > 0 }, m.noteChange)
	return m
}

// Step applies an event at the given time, which never goes back.
func (m *Machine) Step(now time.Duration, event machine.Event) claims.Output {
	m.BeginStep(now)
	m.planned = false
	switch event := event.(type) {
	case Serve:
		m.serve(event.Groups)
	case claims.Answered:
		// This comes first, so that a late answer does not revive a claim that has run out.
		m.eachUnit(m.lapseIfExpired)
		if sent := m.ApplyAnswer(event); event.Outcome == machine.OK && sent.IsClaim() {
			m.noteClaimWritten(sent, event.Lease)
		} else if event.OverQuota && sent.IsClaim() {
			m.MakeRoom()
		} else if event.Outcome == machine.Forbidden && !m.Joined() {
			// Without heartbeats, nothing would show that the watch has stalled.
			m.ListSoon()
		}
	case claims.Drained:
		for _, name := range event.Units {
			m.noteDrained(m.unit(name))
		}
	case claims.Stuck:
		m.noteStuck(m.unit(event.Unit), event.Task)
	default:
		m.Apply(event)
	}
	m.eachUnit(m.lapseIfExpired)

	m.ListIfDue()
	if m.HasListed {
		m.CheckSlot()
		m.MarkSilent()
		m.eachUnit(m.updatePhase)
		m.checkRivals()
		m.rebalance()
		m.SavesRoom = m.findUnit(m.lacksLease) != nil || !m.DueElseWake(m.roomMadeUntil)
		m.eachUnit(m.writeIfNeeded)
		m.WriteSlot(claims.Member{Groups: m.served(), Holdups: m.holdups()}, m.Stopping && m.released())
	}
	m.eachUnit(func(u *unit) { m.Publish(u.Name, u.phase, m.goodUntil(u)) })
	return m.FinishStep(m.released)
}

func (m *Machine) serve(groups []claims.Group) {
	for _, g := range m.groups {
		g.served = false
	}
	for _, wanted := range groups {
		i, found := slices.BinarySearchFunc(m.groups, wanted.GroupID, (*group).compare)
		if !found {
			g := &group{GroupID: wanted.GroupID}
			for _, name := range wanted.Units {
				g.units = append(g.units, &unit{Entry: m.Entry(name), group: g})
			}
			m.groups = slices.Insert(m.groups, i, g)
		}
		m.groups[i].served = true
	}
}

func (m *Machine) served() []claims.GroupID {
	ids := make([]claims.GroupID, 0, len(m.groups))
	for _, g := range m.groups {
		if m.runs(g) {
			ids = append(ids, g.GroupID)
		}
	}
	return ids
}

func (m *Machine) holdups() (holdups []claims.Holdup) {
	m.eachUnit(func(u *unit) {
		if u.stuck && (u.target != m.Identity() || m.Stopping) {
			holdups = append(holdups, claims.Holdup{Lease: u.Name, Task: u.holdup})
		}
	})
	return holdups
}

func (m *Machine) eachUnit(visit func(*unit)) {
	for _, g := range m.groups {
		for _, u := range g.units {
			visit(u)
		}
	}
}

// findUnit returns the first unit that passes a test, or nil.
func (m *Machine) findUnit(test func(*unit) bool) *unit {
	for _, g := range m.groups {
		if i := slices.IndexFunc(g.units, test); i >= 0 {
			return g.units[i]
		}
	}
	return nil
}

func (m *Machine) unit(name string) *unit {
	return m.findUnit(func(u *unit) bool { return u.Name == name })
}

func (m *Machine) released() bool {
	return m.findUnit(func(u *unit) bool { return u.phase != machine.Idle || u.Outstanding || m.Holds(u.Entry) }) == nil
}
