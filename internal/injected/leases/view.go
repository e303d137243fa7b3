package leases

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// view is what one process has seen of the namespace's Leases, and since when.
type view struct {
	// leases is sorted by name, and slots has those of them that are slots.
	leases, slots []*entry
	// listed: there has been a list. Every change up to revision complete has been seen.
	listed   bool
	complete uint64
}

// entry is the newest that is known of one Lease.
type entry struct {
	Lease
	// since is when its claim was first seen. That is after it was sent, which is what makes expiry safe.
	since time.Duration
	// learnt is the step in which it was last seen.
	learnt uint64

	// displaced is the claim that a deletion, an edit or a restore took away while its
	// holder may be working still. It has no holder if the last change was an elector's.
	displaced Claim
	// contested: since then the Lease has named another holder, who may be working too.
	contested bool
	// orphanAt is when a holder of ours is known to have had no heartbeat for its lease duration.
	orphanAt time.Duration

	pacer
}

func (v *view) find(name string) (int, bool) {
	return slices.BinarySearchFunc(v.leases, name, func(e *entry, name string) int { return strings.Compare(e.Name, name) })
}

// entry returns the entry for a name, which is missing unless it has been seen.
func (v *view) entry(name string) *entry {
	i, found := v.find(name)
	if !found {
		v.leases = slices.Insert(v.leases, i, &entry{Lease: Lease{Name: name}, orphanAt: Never})
		if IsSlot(name) {
			v.slots = append(v.slots, v.leases[i])
			slices.SortFunc(v.slots, func(a, b *entry) int { return strings.Compare(a.Name, b.Name) })
		}
	}
	return v.leases[i]
}

// slotOf returns the slot that names an identity, or nil.
func (v *view) slotOf(identity string) *entry {
	for _, slot := range v.slots {
		if slot.Member != nil && slot.Member.Identity == identity {
			return slot
		}
	}
	return nil
}

// member returns the slot's record of an identity, or nil.
func (v *view) member(identity string) *Member {
	if slot := v.slotOf(identity); slot != nil {
		return slot.Member
	}
	return nil
}

// update takes in a newer state of the Lease.
func (e *entry) update(now time.Duration, next Lease) {
	before := e.Lease
	if !next.Exists() {
		// Whoever creates it again counts on from here.
		next.Claim = Claim{Group: before.Group, Transitions: before.Transitions}
		next.Revision = max(next.Revision, before.Revision)
	}
	e.Lease = next
	if next.Revision != before.Revision || next.UID != before.UID {
		e.news()
	}
	if next.Claim == before.Claim {
		return
	}

	e.since, e.orphanAt = now, Never
	switch {
	case byElector(before.Claim, next.Claim):
		e.displaced, e.contested = Claim{}, false
		return
	case e.displaced.Holder == "":
		e.displaced, e.contested = before.Claim, false
	}
	e.contested = e.contested || next.Holder != "" && processOf(next.Holder) != processOf(e.displaced.Holder)
}

// byElector reports whether electors that keep to the rules can have made a change.
// Stock does not always: when it fails to renew, it releases the Lease whoever has it.
func byElector(before, after Claim) bool {
	switch {
	case after.Renewed < before.Renewed:
		// The count of transitions begins again after a deletion, so an old copy's may be the higher.
		return false
	case after.Transitions != before.Transitions:
		return after.Transitions > before.Transitions
	case after.Holder != "":
		return after.Holder == before.Holder
	}
	return before.Holder != "" && !IsOurs(before.Holder) && after.Duration == releasedByStock
}

// noteOrphan looks for the slot of a Lease's holder. Its absence proves something
// only in a view that is complete up to the claim, since the slot came first.
func (v *view) noteOrphan(now time.Duration, e *entry) {
	if e.Silence == 0 || e.Holder == "" || e.Revision > v.complete {
		return
	}
	switch member := v.member(e.Holder); {
	case member == nil:
		e.orphanAt = min(e.orphanAt, now+e.Silence)
	case member.State == Gone:
		e.orphanAt = min(e.orphanAt, now)
	default:
		e.orphanAt = Never
	}
}

// noteVanished follows the loss of a slot whose last heartbeat is known to have been seen at heardAt.
func (v *view) noteVanished(identity string, heardAt time.Duration) {
	for _, e := range v.leases {
		if e.Holder == identity && e.Silence != 0 {
			e.orphanAt = min(e.orphanAt, max(heardAt, e.since)+e.Silence)
		}
	}
}

// displacedUntil is when the holder of the displaced claim must have stopped, or 0 if there is none.
func (e *entry) displacedUntil() time.Duration {
	if e.displaced.Holder == "" {
		return 0
	}
	return e.since + cmp.Or(e.displaced.Silence, e.displaced.Duration)
}

// freeAt is when nobody else can be working under the Lease, if it stays as it is.
func (e *entry) freeAt(t Timings) time.Duration {
	at := e.since
	switch {
	case e.Holder != "" && e.Tied:
		at = e.orphanAt
	case e.Holder != "":
		at = min(e.since+e.Duration, max(e.since+e.Silence, e.orphanAt))
	case e.Exists() && e.Duration != releasedByUs:
		// Stock's own peers would wait as long, on average.
		at += t.turn()
	}
	return max(at, e.displacedUntil())
}
