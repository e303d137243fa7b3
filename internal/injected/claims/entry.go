package claims

import (
	"cmp"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Entry is the newest that a process knows of one Lease.
type Entry struct {
	Lease
	// Since is when the claim was first seen. That is later than its holder sent it, which makes expiry safe.
	Since time.Duration
	// OrphanAt is when a patched holder is known to have had no heartbeat for its lease duration.
	OrphanAt time.Duration
	// seenInStep is the step in which the Lease was last seen.
	seenInStep uint64

	// displaced is the claim that a deletion, an edit or a restore took away while its
	// holder may be working still. It has no holder if an elector made the last change.
	displaced Claim
	// contested means that the Lease has since named another holder, who may be working too.
	contested bool
	// shunnedUntil keeps a tied claim that was displaced from being forgotten when another holder hands the Lease on.
	shunnedUntil time.Duration
	// asked means that this process has sent a claim since the Lease's claim last changed.
	asked bool

	// NeededBy is when a claim of this process lapses, unless the Lease is written.
	NeededBy time.Duration
	machine.Pacer
	sent Attempt
}

// Displaced reports whether something other than an elector has taken a claim away, whose holder may be working still.
func (e *Entry) Displaced() bool { return e.displaced.Holder != "" }

// RightfulHolder is the Lease's holder. One that a deletion or an edit took away still counts, until another claims the Lease.
func (e *Entry) RightfulHolder() string {
	switch {
	case !e.Displaced():
		return e.Holder
	case e.contested:
		return ""
	}
	return e.displaced.Holder
}

// DisplacedUntil is when the holder of the displaced claim must have stopped, or 0 if there is none.
func (e *Entry) DisplacedUntil() time.Duration {
	if !e.Displaced() {
		return 0
	}
	return e.Since + cmp.Or(e.displaced.MaxSilence, e.displaced.Duration)
}

// Forgettable reports whether the entry says no more than one for a Lease that has never been seen.
func (e *Entry) Forgettable(now time.Duration) bool {
	return !e.Exists() && !e.Outstanding && now >= e.DisplacedUntil()
}

// update takes in a newer state of the Lease. process is the one that the entry belongs to.
func (e *Entry) update(now time.Duration, next Lease, process string) {
	before := e.Lease
	// A claim that names this process and was not asked for is an old copy, whatever its time says. Or it is the
	// process's own creation of the Lease, which has arrived after another created it and a person deleted it.
	unasked := !e.asked && processOf(next.Holder) == process && processOf(before.Holder) != process
	if !next.Exists() {
		// Whoever creates the Lease again goes on counting its transitions.
		next.Claim = Claim{Group: before.Group, Transitions: before.Transitions}
		next.ResourceVersion = max(next.ResourceVersion, before.ResourceVersion)
		if before.Holder == "" && before.Duration == releasedByUnpatched {
			// The deletion has not ended that process's reconciles, so they are still waited for.
			next.Duration = releasedByUnpatched
		}
	}
	e.Lease = next
	if next.ResourceVersion != before.ResourceVersion || next.UID != before.UID {
		// A write on the new state may succeed, so the back-off ends.
		e.Pacer = machine.Pacer{Outstanding: e.Outstanding}
	}
	if next.Claim == before.Claim {
		return
	}

	e.Since, e.OrphanAt, e.asked = now, machine.Never, false
	switch {
	case !unasked && madeByElector(before.Claim, next.Claim):
		if e.Displaced() && (!e.contested || processOf(next.Holder) == processOf(e.displaced.Holder)) {
			e.shunnedUntil = 0
		}
		e.displaced, e.contested = Claim{}, false
		return
	case !e.Displaced():
		if e.displaced, e.contested = before.Claim, false; before.Tied && processOf(before.Holder) != process {
			e.shunnedUntil = now + before.MaxSilence
		}
	}
	e.contested = e.contested || next.Holder != "" && processOf(next.Holder) != processOf(e.displaced.Holder)
}

// madeByElector reports whether electors that keep to the rules can have made a change. An unpatched
// elector breaks them in one case: when it fails to renew, it releases the Lease whoever holds it.
func madeByElector(before, after Claim) bool {
	switch {
	case after.Renewed < before.Renewed:
		// An old copy was put back. Its count of transitions may be the higher, since a deletion restarts that.
		return false
	case after.Transitions != before.Transitions:
		return after.Transitions > before.Transitions
	case after.Holder != "":
		return after.Holder == before.Holder
	}
	return before.Holder != "" && !IsPatched(before.Holder) && after.Duration == releasedByUnpatched
}
