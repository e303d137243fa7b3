package claims

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// These are package machine's types, as they are used here. A unit goes by the name of its Lease.
//
//nolint:revive // Package machine describes each.
type (
	Output   = machine.Output[string, Lease]
	Request  = machine.Request[Lease]
	Answered = machine.Answered[Lease]
	Listed   = machine.Listed[Lease]
	Watched  = machine.Watched[Lease]
	Drained  = machine.Drained[string]
	Stuck    = machine.Stuck[string]
)

// Lease is a Lease as it was at some moment.
type Lease struct {
	Name string
	// UID is empty if the Lease is missing. ResourceVersion is then that of its deletion, or 0.
	UID             string
	ResourceVersion uint64
	Claim
	// Member is set in a slot that can be read.
	Member *Member
	Object machine.Object
	// Abandoned means that the claim's time is more than [MaxSkew] behind this process's wall clock.
	Abandoned bool
	// Bare asks a write to change only the holder, the duration and the transitions, in a Lease that is not a unit's.
	Bare bool
}

// MaxSkew is how far apart the wall clocks of two pods are taken to be at most. Only a claim
// under another bucket count is judged by its time, and an unpatched process would ignore that claim.
const MaxSkew = time.Hour

// Exists reports whether the Lease was there.
func (l Lease) Exists() bool { return l.UID != "" }

// Claim is the part of a Lease that says who holds it.
type Claim struct {
	Holder   string
	Duration time.Duration
	// Transitions rises whenever an elector takes the Lease from another.
	Transitions int32
	// Renewed is in microseconds, and rises with every write by an elector. The codec raises it to the wall clock's time.
	Renewed int64

	// Group is the group of the Lease's unit, if the Lease's name or annotation shows that.
	Group GroupID
	// MaxSilence is a patched holder's own lease duration. Duration may be longer.
	MaxSilence time.Duration
	// Successor is the member that a patched process released the Lease for.
	Successor string
	// Marks is what a release leaves for the next holder. The codec sets it, and no machine reads it.
	Marks string
	// A Tied claim is not renewed. It lasts as long as its holder's slot, whatever Duration says.
	Tied bool
}

// The durations that a released Lease is left with. An unpatched process releases before
// its reconciles have ended and a patched one after, so the two must be told apart.
const (
	releasedByUnpatched = time.Second
	releasedByPatched   = 2 * time.Second
)

// WrittenByPatched reports whether a patched process made or released the claim.
func (c Claim) WrittenByPatched() bool {
	return IsPatched(c.Holder) || c.Holder == "" && c.Duration == releasedByPatched
}

// GroupID names a set of units that cover some work once. Groups of one family
// and different sizes divide the same work differently, so only one of them may run.
type GroupID struct {
	Family string `json:"family"`
	Size   int    `json:"size"`
}

// Group is a group and the names of its units' Leases, in an order that all processes agree on.
type Group struct {
	GroupID
	Units []string
}
