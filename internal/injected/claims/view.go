package claims

import (
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// View is what one process has seen of the namespace's Leases.
type View struct {
	// Entries is sorted by name, and Slots has the slots among them.
	Entries, Slots []*Entry
	// HasListed means that a list has succeeded.
	HasListed bool
	// CompleteTo is the resource version up to which every change has been seen.
	CompleteTo uint64
}

func (v *View) find(name string) (int, bool) {
	return slices.BinarySearchFunc(v.Entries, name, func(e *Entry, name string) int { return strings.Compare(e.Name, name) })
}

// Entry returns the entry for a name. A Lease that has never been seen counts as missing.
func (v *View) Entry(name string) *Entry {
	i, found := v.find(name)
	if !found {
		v.Entries = slices.Insert(v.Entries, i, &Entry{Lease: Lease{Name: name}, OrphanAt: machine.Never})
		if IsSlot(name) {
			v.Slots = append(v.Slots, v.Entries[i])
			slices.SortFunc(v.Slots, func(a, b *Entry) int { return strings.Compare(a.Name, b.Name) })
		}
	}
	return v.Entries[i]
}

// Forget drops the entries of missing Leases of which nothing is left to know, or they would pile up
// where Leases come and go. It keeps the slots, and the entries that are in use.
func (v *View) Forget(now time.Duration, inUse func(*Entry) bool) {
	v.Entries = slices.DeleteFunc(v.Entries, func(e *Entry) bool { return e.Forgettable(now) && !IsSlot(e.Name) && !inUse(e) })
}

// SlotOf returns the slot that names an identity, or nil.
func (v *View) SlotOf(identity string) *Entry {
	for _, slot := range v.Slots {
		if slot.Member != nil && slot.Member.Identity == identity {
			return slot
		}
	}
	return nil
}

// MemberOf returns what the slot of an identity says, or nil.
func (v *View) MemberOf(identity string) *Member {
	if slot := v.SlotOf(identity); slot != nil {
		return slot.Member
	}
	return nil
}

// HeardAt is when a Lease or its holder's slot was last seen to change.
func (v *View) HeardAt(e *Entry) time.Duration {
	if slot := v.SlotOf(e.Holder); slot != nil {
		return max(e.Since, slot.Since)
	}
	return e.Since
}

// NoteOrphan sets an entry's OrphanAt by its holder's slot. A holder takes its slot before it
// claims, so a missing slot proves something only in a view that is complete up to the claim.
func (v *View) NoteOrphan(now time.Duration, e *Entry) {
	if e.MaxSilence == 0 || e.Holder == "" || e.ResourceVersion > v.CompleteTo {
		return
	}
	switch member := v.MemberOf(e.Holder); {
	case member == nil:
		e.OrphanAt = min(e.OrphanAt, now+e.MaxSilence)
	case member.State == Gone:
		e.OrphanAt = min(e.OrphanAt, now)
	default:
		e.OrphanAt = machine.Never
	}
}

// noteLostSlot sets OrphanAt for the claims of an identity whose last heartbeat was seen at heardAt.
func (v *View) noteLostSlot(identity string, heardAt time.Duration) {
	for _, e := range v.Entries {
		if e.Holder == identity && e.MaxSilence != 0 {
			e.OrphanAt = min(e.OrphanAt, max(heardAt, e.Since)+e.MaxSilence)
		}
	}
}
