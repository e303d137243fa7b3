package leases

import (
	"maps"
	"slices"
	"time"
)

// sharing is what a process needs to share the work with its peers.
type sharing struct {
	placement Placement
	// shunned has the members that left a release unclaimed, and until when that counts.
	shunned map[string]time.Duration
	// reviewAt is when to look next for units to give up.
	reviewAt time.Duration
	// planned: the units' targets were worked out in this step.
	planned bool
}

// noteChange follows a change of a Lease.
func (m *Machine) noteChange(before, after Lease) {
	m.noteRelease(before, after)
	if before.Successor != "" && IsOurs(after.Holder) && after.Holder != before.Successor {
		m.shunned[before.Successor] = m.now + longLeases*m.config.LeaseDuration
	}
	// Half-made moves would suggest more, so a review waits until they have stopped.
	moved := before.Holder != after.Holder && slices.ContainsFunc(m.groups, func(g *group) bool { return g.GroupID == after.Group })
	switch {
	case moved:
		m.reviewAt = m.now + m.config.moment()
	case after.Member != nil && (before.Member == nil || before.Member.State != after.Member.State || !slices.Equal(before.Member.Groups, after.Member.Groups)):
		m.reviewAt = min(m.reviewAt, m.now+m.config.moment())
	}
}

// runs reports whether a member, which may be nil, would take a unit of the group.
func (member *Member) runs(g *group) bool {
	return member != nil && member.State != Leaving && member.State != Gone && slices.Contains(member.Groups, g.GroupID)
}

func (m *Machine) hasPeer(g *group) bool {
	return slices.ContainsFunc(m.view.slots, func(e *entry) bool { return m.isPeer(e) && e.Member.runs(g) })
}

// shouldTake reports whether to claim a Lease that another process had, or none.
func (m *Machine) shouldTake(u *unit) bool {
	switch {
	case !m.isFree(u.entry):
		return false
	case m.inherits(u.entry):
		return true
	}
	// A release names its taker, so that views which differ do not race for it, and nobody need plan.
	taker := u.Successor
	if u.Holder != "" || !m.view.member(taker).runs(u.group) {
		m.plan()
		taker = u.target
	}
	// Coverage comes first, so the taker has only one turn.
	return taker == m.identity() || m.reached(u.freeAt(m.config.Timings)+m.config.turn())
}

// heirOf returns the member that an idle unit, whose Lease this process holds, should go to.
func (m *Machine) heirOf(u *unit) string {
	if !m.view.member(u.heir).runs(u.group) {
		u.heir = ""
	}
	if u.heir == "" && !m.wanted(u.group) {
		m.plan()
		return u.target
	}
	return u.heir
}

// rebalance starts to drain the units that placement gives to another member.
func (m *Machine) rebalance() {
	if m.stopping || !m.reached(m.reviewAt) {
		return
	}
	m.reviewAt = m.now + m.config.RetryPeriod
	m.reached(m.reviewAt)
	maps.DeleteFunc(m.shunned, func(_ string, until time.Duration) bool { return until <= m.now })
	m.plan()
	m.eachUnit(func(u *unit) {
		if u.phase != active || u.stuck || u.target == m.identity() {
			return
		}
		if heir := m.view.member(u.target); heir != nil && heir.State == Running {
			u.phase, u.heir = draining, u.target
		}
	})
}

// plan asks the placement for the units' targets, once in a step at most.
func (m *Machine) plan() {
	if m.planned {
		return
	}
	m.planned = true

	// Everyone lists the members in the order of their slots, and so makes the same plan.
	self := &Member{Identity: m.identity(), State: m.state(), Revision: m.config.Revision, Groups: m.served()}
	var members []*Member
	for _, e := range m.view.slots {
		if e == m.slot.entry {
			members = append(members, self)
		} else if m.isPeer(e) && e.Member.State != Gone {
			members = append(members, e.Member)
		}
	}
	if !m.slot.joined() {
		members = append(members, self)
	}

	candidates := make([]Candidate, len(members))
	for i, member := range members {
		candidates[i] = Candidate{Groups: member.Groups, Revision: member.Revision, Wary: member.State == Restarted || m.shunned[member.Identity] > m.now}
	}
	holdings := make([]Holding, len(m.groups))
	for i, g := range m.groups {
		holdings[i] = m.holding(g, members)
	}
	for i, targets := range m.placement(candidates, holdings) {
		for j, target := range targets {
			u := m.groups[i].units[j]
			if u.target = ""; target >= 0 {
				u.target = members[target].Identity
			}
		}
	}
}

// holding describes a group to the placement, with the moves under way as if they were made.
func (m *Machine) holding(g *group, members []*Member) Holding {
	h := Holding{Holders: make([]int, len(g.units))}
	for i, member := range members {
		if member.runs(g) {
			h.Candidates = append(h.Candidates, i)
		}
	}
	for j, u := range g.units {
		holder := u.Holder
		switch mine := m.holds(u.entry); {
		case mine && u.heir != "":
			holder = u.heir
		case mine || m.inherits(u.entry):
			holder = m.identity()
		case holder == "":
			holder = u.Successor
		}
		switch i := slices.IndexFunc(members, func(member *Member) bool { return member.Identity == holder }); {
		case i >= 0 && members[i].runs(g):
			h.Holders[j] = i
		case i >= 0 || m.now >= u.freeAt(m.config.Timings) || u.Holder == "" && u.displaced.Holder == "":
			h.Holders[j] = Free
		default:
			h.Holders[j] = Outsider
		}
	}
	return h
}
