package fence

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// assignment is who wants what: this process by its last [Assign], and the others by their slots.
type assignment struct {
	shard      *claims.Shard
	allPatched bool
	partShards []int
	// heardAt has, for each shard, when a member with that shard last wrote its slot.
	heardAt map[int]time.Duration
	// seenRenewed has the slots whose last change was a renewal by the member that they named already.
	seenRenewed map[string]bool

	// surveyed means that the fields below are up to date.
	surveyed bool
	// placed has the live members that have a shard, this process among them.
	placed []claims.Member
	// wantedByPeer has the keys of the units that other members assign to themselves.
	// warmingInPeer has those that they are getting ready for.
	wantedByPeer, warmingInPeer        map[string]bool
	noShardMissing, memberKnowsNoParts bool
	// wantsListed means that the shard's Wants are up to date.
	wantsListed bool
}

// noteChange is called after every change of a Lease.
func (m *Machine) noteChange(before, after claims.Lease) {
	switch member := after.Member; {
	case strings.HasPrefix(after.Name, Prefix):
		u := m.unit(after.Name)
		m.noteParts(u)
		if u.isCold() && m.isOwn(u) {
			// Its holder decides whether a cold unit is asked for.
			m.wantsListed = false
		}
	case claims.IsSlot(after.Name):
		m.surveyed = false
		if after.Claim == before.Claim {
			return
		}
		m.seenRenewed[after.Name] = member != nil && before.Member != nil && member.Identity == before.Member.Identity && after.Renewed > before.Renewed
		if member != nil && member.Shard != nil && member.State != claims.Gone {
			m.heardAt[member.Shard.Index] = m.Now
		}
	}
}

func (m *Machine) survey() {
	if !m.surveyed {
		m.surveyMembers()
		for _, whole := range m.divisible {
			m.placeParts(whole)
		}
		m.surveyed, m.wantsListed = true, false
	}
	if !m.wantsListed && !m.Stopping {
		var wants []string
		for _, u := range m.units {
			if m.isOwn(u) && !m.isWarming(u) {
				wants = append(wants, u.key)
			}
		}
		m.shard.Wants, m.wantsListed = strings.Join(wants, " "), true
	}
}

func (m *Machine) surveyMembers() {
	m.placed, m.wantedByPeer, m.warmingInPeer, m.memberKnowsNoParts = nil, map[string]bool{}, map[string]bool{}, false
	if m.shard.Index >= 0 {
		m.placed = []claims.Member{{Identity: m.Identity(), Shard: m.shard}}
	}
	for _, e := range m.Slots {
		if member := e.Member; m.IsPeer(e) && member.Shard != nil && member.Shard.Index >= 0 && member.State != claims.Leaving && member.State != claims.Gone {
			// A slot that has not been seen renewed may be that of a dead process, with an unpatched one in its place.
			if m.allPatched || m.failover || m.seenRenewed[e.Name] {
				m.placed = append(m.placed, *member)
			}
			m.memberKnowsNoParts = m.memberKnowsNoParts || !member.Shard.Parts
			for _, key := range strings.Fields(member.Shard.Wants) {
				m.wantedByPeer[key] = true
			}
			for _, key := range strings.Fields(member.Shard.Warming) {
				m.warmingInPeer[key] = true
			}
		}
	}
	m.noShardMissing = true
	for shard := range m.shard.Of {
		m.noShardMissing = m.noShardMissing && m.hasMember(shard)
	}
}

func (m *Machine) hasMember(shard int) bool {
	return slices.ContainsFunc(m.placed, func(member claims.Member) bool { return member.Shard.Index == shard })
}

// isOwn reports whether the process assigns the unit to itself.
func (m *Machine) isOwn(u *unit) bool { return u.assigned && u.shard == m.shard.Index && !m.Stopping }

// isWarming reports whether the process would ask another for the unit, if it were ready for it.
func (m *Machine) isWarming(u *unit) bool {
	return u.isCold() && m.isOwn(u) && u.Holder != "" && !u.isDivided() && !m.Holds(u.Entry) && !m.Inherits(u.Entry)
}

// shouldKeep reports whether the process should go on with a unit that it holds. It keeps another
// shard's unit until a member wants it, so that views which differ leave no gap. The exception is a
// shard that may be unpatched, since such a process never asks and has begun already.
func (m *Machine) shouldKeep(u *unit) bool {
	switch {
	case !u.assigned || m.Stopping:
		return false
	case u.whole != nil && !u.whole.isDivided():
		return m.preparesToDivide(u.whole)
	case u.shard == m.shard.Index && !m.readyToDivide(u):
		return true
	case u.shard == m.shard.Index || m.wantedByPeer[u.key]:
		// One stuck task must not stop the rest of its unit.
		return u.stuck || u.coversParts()
	}
	return m.allPatched || m.failover || m.hasMember(u.shard)
}

// shouldTake reports whether to claim a free Lease. Besides its own units, a process takes
// spare ones: those that no member wants, and that no unpatched process can be working on.
func (m *Machine) shouldTake(u *unit) bool {
	switch {
	case u.whole != nil && !u.whole.isDivided():
		u.spareSince = machine.Never
		return m.preparesToDivide(u.whole)
	case m.isOwn(u):
		return true
	}
	missing := m.failover && m.HasListed && !m.hasMember(u.shard) && m.DueElseWake(max(m.firstListAt, m.heardAt[u.shard])+m.LeaseDuration)
	spare := missing || m.noShardMissing || m.failover && m.hasMember(u.shard) || u.whole != nil
	if !spare || !u.assigned || m.Stopping || m.shard.Index < 0 || m.wantedByPeer[u.key] || m.warmingInPeer[u.key] {
		u.spareSince = machine.Never
		return false
	}
	// The first turn belongs to the substitute, or to a member that has yet to hear of the unit.
	u.spareSince = min(u.spareSince, m.Now)
	return missing && substitute(m.placed, u).Identity == m.Identity() || m.DueElseWake(u.spareSince+m.Turn())
}

// substitute picks the member that stands in for a missing one, by rendezvous hashing.
func substitute(members []claims.Member, u *unit) (chosen claims.Member) {
	var best uint64
	for _, member := range members {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(member.Identity + u.key)) // A hash never fails to write.
		// The product mixes the bits, because the last bytes hardly reach the high bits of an FNV hash.
		if score := hash.Sum64() * 0x9e3779b97f4a7c15; score >= best {
			best, chosen = score, member
		}
	}
	return chosen
}
