package leases

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"
)

// assignment is who wants what: this process by its last [Assign], and the others by their slots.
type assignment struct {
	shard     *Shard
	allFenced bool
	// heardAt has, for each shard, when a member last spoke for it.
	heardAt map[int]time.Duration
	// renewed has the slots whose last change was a renewal by the member that they named already.
	renewed map[string]bool

	// The rest is worked out again when surveyed is false. placed has the live members
	// that have a shard, this one among them, and wanted the keys that the others want.
	surveyed bool
	placed   []Member
	wanted   map[string]bool
	// full: every shard has a member.
	full bool
}

func (f *Fence) noteChange(before, after Lease) {
	switch member := after.Member; {
	case strings.HasPrefix(after.Name, FencePrefix):
		f.unit(after.Name)
	case IsSlot(after.Name):
		f.surveyed = false
		if after.Claim == before.Claim {
			return
		}
		f.renewed[after.Name] = member != nil && before.Member != nil && member.Identity == before.Member.Identity && after.Renewed > before.Renewed
		if member != nil && member.Shard != nil && member.State != Gone {
			f.heardAt[member.Shard.Index] = f.now
		}
	}
}

func (f *Fence) survey() {
	if f.surveyed {
		return
	}
	f.surveyed, f.placed, f.wanted = true, nil, map[string]bool{}
	if f.shard.Index >= 0 {
		f.placed = []Member{{Identity: f.identity(), Shard: f.shard}}
	}
	for _, e := range f.view.slots {
		if member := e.Member; f.isPeer(e) && member.Shard != nil && member.Shard.Index >= 0 && member.State != Leaving && member.State != Gone {
			// A slot that has not been seen renewed may be that of a dead process, with an unpatched one in its place.
			if f.allFenced || f.failover || f.renewed[e.Name] {
				f.placed = append(f.placed, *member)
			}
			for _, key := range strings.Fields(member.Shard.Wants) {
				f.wanted[key] = true
			}
		}
	}
	f.full = true
	for shard := range f.shard.Of {
		f.full = f.full && f.hasMember(shard)
	}
}

func (f *Fence) hasMember(shard int) bool {
	return slices.ContainsFunc(f.placed, func(member Member) bool { return member.Shard.Index == shard })
}

// owns reports whether the process assigns the unit to itself.
func (f *Fence) owns(u *fenced) bool { return u.assigned && u.home == f.shard.Index && !f.stopping }

// keeps reports whether the process should go on with a unit that it holds. One that is
// not its own it keeps until a member wants it, so that views which differ leave no gap.
// A process without a fence would not ask, and has begun already.
func (f *Fence) keeps(u *fenced) bool {
	switch {
	case !u.assigned || f.stopping:
		return false
	case u.home == f.shard.Index:
		return true
	case f.wanted[u.key]:
		// One stuck task must not stop the rest of its unit.
		return u.stuck
	}
	return f.allFenced || f.failover || f.hasMember(u.home)
}

// takes reports whether to claim a free Lease.
func (f *Fence) takes(u *fenced) bool {
	if f.owns(u) {
		return true
	}
	missing := f.failover && f.view.listed && !f.hasMember(u.home) && f.reached(max(f.listedAt, f.heardAt[u.home])+f.config.LeaseDuration)
	spare := missing || f.full || f.failover && f.hasMember(u.home)
	if !spare || !u.assigned || f.stopping || f.shard.Index < 0 || f.wanted[u.key] {
		u.spareSince = Never
		return false
	}
	// The wait is for a member that has yet to hear of the unit, or for the substitute.
	u.spareSince = min(u.spareSince, f.now)
	return missing && f.substitute(u) == f.identity() || f.reached(u.spareSince+f.config.turn())
}

// substitute picks the member that stands in for a missing one, by rendezvous hashing.
func (f *Fence) substitute(u *fenced) (identity string) {
	var best uint64
	for _, member := range f.placed {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(member.Identity + u.key)) // A hash never fails to write.
		// The last bytes hardly reach the high bits of an FNV hash.
		if score := hash.Sum64() * 0x9e3779b97f4a7c15; score >= best {
			best, identity = score, member.Identity
		}
	}
	return identity
}
