package fence

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Divided is the holder of a whole's Lease while its parts are worked on. No process has that
// identity, so one that knows no parts takes it for an unpatched holder's, and waits for it to expire.
const Divided = "everyshard-parts"

// partMark is in no whole's [WantKey].
const partMark = "-part"

// PartName returns the Lease of one part of a unit.
func PartName(whole string, part int) string { return fmt.Sprintf("%s%s%d", whole, partMark, part) }

// WholeOf returns the unit that a Lease is a part of, and which part. For a whole it returns the name itself and -1.
func WholeOf(name string) (whole string, part int) {
	if i := strings.LastIndex(name, partMark); i > strings.LastIndexByte(name, '.') {
		if part, err := strconv.Atoi(name[i+len(partMark):]); err == nil && part >= 0 {
			return name[:i], part
		}
	}
	return name, -1
}

// Obstacle is why a unit that should be divided is not.
type Obstacle uint8

// The obstacles.
const (
	NoObstacle Obstacle = iota
	// NoLeases means that this process cannot write its slot, or the parts' Leases.
	NoLeases
	// MemberKnowsNoParts is a member of release 0.2.0.
	MemberKnowsNoParts
	// ShardHasNoMember may be a process that is down, is unpatched, or cannot use Leases.
	ShardHasNoMember
)

// division is what a whole knows of its parts.
type division struct {
	// parts is empty unless the whole should be divided, is, or has a part whose Lease exists.
	parts []*unit
	// split means that the last [Assign] asks for parts, and dividing that this process also sees no obstacle.
	split, dividing bool
	obstacle        Obstacle
	// gatherer means that this process is to collect the parts, and make the unit whole.
	gatherer bool
}

func (u *unit) isDivided() bool { return len(u.parts) > 0 && u.RightfulHolder() == Divided }

// addParts gives a whole a unit for each of its parts.
func (m *Machine) addParts(whole *unit) {
	if len(whole.parts) > 0 || m.partCount == 0 {
		return
	}
	whole.parts, m.divisible, m.surveyed = make([]*unit, m.partCount), append(m.divisible, whole), false
	for i := range whole.parts {
		whole.parts[i] = m.unit(PartName(whole.Name, i))
		whole.parts[i].whole = whole
	}
}

// noteParts is called after every change of a unit's Lease.
func (m *Machine) noteParts(u *unit) {
	switch whole, part := WholeOf(u.Name); {
	case part >= 0 && u.Exists():
		m.addParts(m.unit(whole))
	case part < 0 && u.Holder == Divided:
		m.addParts(u)
	}
	if len(u.parts) > 0 {
		m.surveyed = false
	}
}

// forgetParts leaves a whole without parts once nothing is left of them.
func (m *Machine) forgetParts() {
	m.divisible = slices.DeleteFunc(m.divisible, func(whole *unit) bool {
		if whole.split || whole.assigned && whole.isDivided() || slices.ContainsFunc(whole.parts, func(p *unit) bool { return p.assigned || p.working() || !p.Forgettable(m.Now) }) {
			return false
		}
		for _, p := range whole.parts {
			p.whole = nil
		}
		whole.division = division{}
		return true
	})
}

// placeParts assigns a whole's parts, by the members that have just been surveyed.
func (m *Machine) placeParts(whole *unit) {
	divided := whole.isDivided()
	switch {
	case m.memberKnowsNoParts:
		whole.obstacle = MemberKnowsNoParts
	case !divided && !m.noShardMissing:
		whole.obstacle = ShardHasNoMember
	default:
		whole.obstacle = NoObstacle
	}
	whole.dividing = whole.split && whole.obstacle == NoObstacle

	able := slices.DeleteFunc(slices.Clone(m.placed), func(member claims.Member) bool { return !member.Shard.Parts })
	shardIsAble := func(shard int) bool {
		return slices.ContainsFunc(able, func(member claims.Member) bool { return member.Shard.Index == shard })
	}
	// Without a member, the whole's own shard may be working on all of it: unpatched, or by rule 6.
	served := whole.assigned && len(able) > 0 && (m.failover || m.hasMember(whole.shard)) && (divided || whole.dividing)
	gatherer := whole.shard
	if served && !shardIsAble(gatherer) {
		gatherer = slices.MinFunc(able, func(a, b claims.Member) int { return a.Shard.Index - b.Shard.Index }).Shard.Index
	}
	whole.gatherer = served && !whole.dividing && gatherer == m.shard.Index

	for i, p := range whole.parts {
		switch p.assigned, p.shard = served, gatherer; {
		case !served || !whole.dividing:
		case shardIsAble(m.partShards[i]):
			p.shard = m.partShards[i]
		default:
			p.shard = substitute(able, p).Shard.Index
		}
	}
}

// hasOtherForm reports whether the unit is a part, or has parts.
func (u *unit) hasOtherForm() bool { return u.whole != nil || len(u.parts) > 0 }

// coversParts reports whether the unit's claim must stand for a task that began under its parts. A process
// that knows no parts would not wait for their claims.
func (u *unit) coversParts() bool { return slices.ContainsFunc(u.parts, (*unit).working) }

// formIsFree reports whether a unit's good claim is enough to work on it. Of two processes that claim a whole
// and a part, the one with the later claim sees the earlier claim before it begins.
func (m *Machine) formIsFree(u *unit) bool {
	begun := u.phase == machine.Active && !u.unclaimed
	if u.whole != nil {
		// An older mark may be about to expire in another's view, however new it is in this one.
		return u.whole.isDivided() && (begun || u.whole.ResourceVersion > u.claimedIn)
	}
	return begun || len(u.parts) == 0 || m.CompleteTo >= u.claimedIn && !m.anotherHoldsAPart(u)
}

// anotherHoldsAPart does not count a Lease that has vanished. Each join deletes them, and a gap in the watch hides their release.
func (m *Machine) anotherHoldsAPart(whole *unit) bool {
	return slices.ContainsFunc(whole.parts, func(p *unit) bool { return p.Holder != "" && !m.Holds(p.Entry) && !m.FreeElseWake(p.Entry) })
}

// holdsEveryPart reports whether no other process can be working on a part.
func (m *Machine) holdsEveryPart(whole *unit) bool {
	return len(whole.parts) > 0 && !slices.ContainsFunc(whole.parts, func(p *unit) bool { return p.written.Holder == "" || !m.Holds(p.Entry) })
}

// preparesToDivide reports whether this process holds a whole that it should divide. It first claims
// every part, so that a quota or a policy that refuses those Leases leaves the unit whole.
func (m *Machine) preparesToDivide(whole *unit) bool {
	return whole.dividing && m.isOwn(whole) && m.Holds(whole.Entry)
}

func (m *Machine) readyToDivide(u *unit) bool { return m.preparesToDivide(u) && m.holdsEveryPart(u) }

// tendDivided makes a divided unit whole, or marks it again: for a part that waits to begin, or so that the mark does not expire.
func (m *Machine) tendDivided(whole *unit) {
	if whole.gatherer && !m.Stopping && m.holdsEveryPart(whole) {
		m.claim(whole)
		return
	}
	if slices.ContainsFunc(whole.parts, func(p *unit) bool {
		return p.phase != machine.Active && p.written.Holder != "" && m.shouldKeep(p) && !m.formIsFree(p)
	}) {
		m.markDivided(whole)
		return
	}
	first := slices.IndexFunc(whole.parts, (*unit).working)
	if first < 0 {
		return
	}
	renewAt := whole.Since + m.RetryPeriod
	if first > 0 {
		// The holder of the first part has the first turn.
		renewAt += m.Turn()
	}
	if whole.Displaced() || m.DueElseWake(renewAt) {
		m.markDivided(whole)
	}
}

func (m *Machine) markDivided(whole *unit) {
	claim := claims.Claim{Holder: Divided, Duration: m.RoundedLease(), Transitions: whole.Transitions}
	if whole.Holder != Divided || whole.Displaced() {
		claim.Transitions++
	}
	// The write may be applied though no answer comes.
	whole.written = claims.Claim{}
	m.ifRoom(func() { m.Write(whole.Entry, claim, nil) })
}

// obstacleTo returns what keeps a unit from being divided, as far as this process can tell.
func (m *Machine) obstacleTo(whole *unit) Obstacle {
	switch {
	case !whole.split:
		return NoObstacle
	case !m.beating(), m.preparesToDivide(whole) && slices.ContainsFunc(whole.parts, func(p *unit) bool { return p.Failures > 0 }):
		return NoLeases
	}
	return whole.obstacle
}
