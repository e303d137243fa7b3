package balance

import "github.com/everyshard/everyshard/internal/injected/claims"

// A restarted container may be in a crash loop, and has lost its memory in any case.
// So it hands on what it inherits, if it has a peer that is known to work.

// isTrusted reports whether a member, which may be nil, is such a peer for a group. No unit is drained for any other either.
func (m *Machine) isTrusted(g *group, member *claims.Member) bool {
	return g.runBy(member) && member.State == claims.Running && member.Revision == m.Revision && m.shunnedUntil[member.Identity] <= m.Now
}

// firstHeir returns the identity of any such peer, or "".
func (m *Machine) firstHeir(g *group) string {
	for _, e := range m.Slots {
		if m.IsPeer(e) && m.isTrusted(g, e.Member) {
			return e.Member.Identity
		}
	}
	return ""
}

// handsOn reports whether the unit is inherited, and is to go to a peer.
func (m *Machine) handsOn(u *unit) bool { return m.Inherits(u.Entry) && m.firstHeir(u.group) != "" }

func (m *Machine) chooseHeir(u *unit) string {
	if m.plan(); m.isTrusted(u.group, m.MemberOf(u.target)) {
		return u.target
	}
	return m.firstHeir(u.group)
}
