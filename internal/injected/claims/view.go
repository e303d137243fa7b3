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

// Forget drops the entry of a unit's Lease.
func (v *View) Forget(e *Entry) {
	i, _ := v.find(e.Name)
	v.Entries = slices.Delete(v.Entries, i, i+1)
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
