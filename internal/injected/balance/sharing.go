package balance

import (
	"maps"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// noteChange is called after every change of a Lease.
func (m *Machine) noteChange(before, after claims.Lease) {
	m.noteRelease(before, after)
	if before.Member != nil && !after.Exists() {
		m.roomMadeUntil = m.Now + m.RetryPeriod
	}
	if before.Successor != "" && claims.IsPatched(after.Holder) && after.Holder != before.Successor {
		m.shunnedUntil[before.Successor] = m.Now + claims.LongLeaseFactor*m.LeaseDuration
	}
	// A rebalance waits until the moves under way have ended, since half-made moves would suggest more.
	moved := before.Holder != after.Holder && slices.ContainsFunc(m.groups, func(g *group) bool { return g.GroupID == after.Group })
	switch {
	case moved:
		m.rebalanceAt = m.Now + m.WatchDelay()
	case after.Member != nil && (before.Member == nil || before.Member.State != after.Member.State || !slices.Equal(before.Member.Groups, after.Member.Groups)):
		m.rebalanceAt = min(m.rebalanceAt, m.Now+m.WatchDelay())
	}
}

// shouldTake reports whether to claim a Lease that this process does not hold.
func (m *Machine) shouldTake(u *unit) bool {
	switch {
	case !m.FreeElseWake(u.Entry):
		return false
	case m.Inherits(u.Entry):
		return true
	}
	// A release names its successor, so that processes whose views differ do not race for the Lease.
	taker := u.Successor
	if u.Holder != "" || !u.group.runBy(m.MemberOf(taker)) {
		m.plan()
		taker = u.target
	}
	// Coverage comes before balance, so after one turn anyone may take the Lease.
	return taker == m.Identity() || m.DueElseWake(m.FreeAt(u.Entry)+m.Turn())
}

// chooseSuccessor returns the member that an idle unit, whose Lease this process holds, should go to.
func (m *Machine) chooseSuccessor(u *unit) string {
	if !u.group.runBy(m.MemberOf(u.nextHolder)) {
		u.nextHolder = ""
	}
	if u.nextHolder == "" && !m.wanted(u.group) {
		m.plan()
		return u.target
	}
	return u.nextHolder
}

// rebalance starts to drain the units that placement gives to another member.
func (m *Machine) rebalance() {
	if m.Stopping || !m.DueElseWake(m.rebalanceAt) {
		return
	}
	m.rebalanceAt = m.Now + m.RetryPeriod
	m.WakeBy(m.rebalanceAt)
	maps.DeleteFunc(m.shunnedUntil, func(_ string, until time.Duration) bool { return until <= m.Now })
	m.Forget(m.Now, func(e *claims.Entry) bool { return m.unit(e.Name) != nil })
	m.plan()
	m.eachUnit(func(u *unit) {
		if u.phase != machine.Active || u.stuck || u.target == m.Identity() {
			return
		}
		if m.isTrusted(u.group, m.MemberOf(u.target)) {
			u.phase, u.nextHolder = machine.Draining, u.target
		}
	})
}

// plan sets the units' targets, at most once in a step.
func (m *Machine) plan() {
	if m.planned {
		return
	}
	m.planned = true

	// Every process lists the members in the order of their slots, and so makes the same plan.
	self := &claims.Member{Identity: m.Identity(), State: m.State(), Revision: m.Revision, Groups: m.served()}
	var members []*claims.Member
	for _, e := range m.Slots {
		if e == m.OwnSlot() {
			members = append(members, self)
		} else if m.IsPeer(e) && e.Member.State != claims.Gone {
			members = append(members, e.Member)
		}
	}
	if !m.Joined() {
		members = append(members, self)
	}

	candidates := make([]candidate, len(members))
	for i, member := range members {
		candidates[i] = candidate{member.Groups, member.Revision, member.State == claims.Restarted || m.shunnedUntil[member.Identity] > m.Now}
	}
	holdings := make([]holding, len(m.groups))
	for i, g := range m.groups {
		holdings[i] = m.holdingOf(g, members)
	}
	for i, targets := range place(candidates, holdings) {
		for j, target := range targets {
			u := m.groups[i].units[j]
			if u.target = ""; target >= 0 {
				u.target = members[target].Identity
			}
		}
	}
}

// holdingOf describes a group to the placement, with the moves under way as if they were made.
func (m *Machine) holdingOf(g *group, members []*claims.Member) holding {
	h := holding{holders: make([]int, len(g.units))}
	for i, member := range members {
		if g.runBy(member) {
			h.candidates = append(h.candidates, i)
		}
	}
	for j, u := range g.units {
		holder := u.Holder
		switch mine := m.Holds(u.Entry); {
		case mine && u.nextHolder != "":
			holder = u.nextHolder
		case m.handsOn(u):
			h.holders[j] = free
			continue
		case mine || m.Inherits(u.Entry):
			holder = m.Identity()
		case holder == "":
			holder = u.Successor
		}
		switch i := slices.IndexFunc(members, func(member *claims.Member) bool { return member.Identity == holder }); {
		case i >= 0 && g.runBy(members[i]):
			h.holders[j] = i
		case i >= 0 || m.Now >= m.FreeAt(u.Entry) || u.Holder == "" && !u.Displaced():
			h.holders[j] = free
		default:
			h.holders[j] = outsider
		}
	}
	return h
}
