// Package machine is what the state machines have in common: the events that they are
// given, the output that they answer with, and the pacing of their requests.
//
// A state machine does no I/O, reads no clock and starts no goroutine. Package runner does
// those things for it. Throughout, U is the type of the units that a machine shares out, such
// as buckets or clusters, and L is the machine's own form of a Lease.
package machine

import (
	"math"
	"slices"
	"strconv"
	"time"
)

// Never is later than every reading of the clock, which counts from the start of the process.
const Never time.Duration = math.MaxInt64

// MaxFarewell is the longest that a drained process delays its exit to release its claims.
const MaxFarewell = 3 * time.Second

// Timings are those of client-go's elector.
type Timings struct{ LeaseDuration, RenewDeadline, RetryPeriod time.Duration }

// Grant says which units the process may work on. Once a step has returned it, it is never modified.
type Grant[U comparable] struct {
	// Active units are to be promoted, in that order.
	Active []U
	// Draining units are to be demoted. Their claims stand, so their tasks may finish.
	Draining []U
	// Lapsed units are to be demoted. Their claims are lost, so their tasks must be cancelled.
	Lapsed []U
	// Due has the active units that are to be drained once other processes are ready too.
	Due []U
	// AdmitUntil is the time from which no task may start, until a later grant moves it.
	AdmitUntil time.Duration
}

// SameUnits reports whether two grants give each unit the same phase.
func (g *Grant[U]) SameUnits(other Grant[U]) bool {
	return slices.Equal(g.Active, other.Active) && slices.Equal(g.Draining, other.Draining) && slices.Equal(g.Lapsed, other.Lapsed)
}

// Phase is what a process is doing with a unit.
type Phase uint8

// The phases. Each but Idle has a list in a [Grant].
const (
	Idle Phase = iota
	Active
	Draining
	Lapsed
)

func (p Phase) String() string { return [...]string{"idle", "active", "draining", "lapsed"}[p] }

// Add puts a unit in the list of its phase, while the grant is being made.
func (g *Grant[U]) Add(unit U, phase Phase) {
	switch phase {
	case Active:
		g.Active = append(g.Active, unit)
	case Draining:
		g.Draining = append(g.Draining, unit)
	case Lapsed:
		g.Lapsed = append(g.Lapsed, unit)
	}
}

// Output is what the caller must do after a step.
type Output[U comparable, L any] struct {
	Grant[U]
	// Requests are to be sent. At most one is outstanding for each Lease, and at most one list.
	Requests []Request[L]
	// WakeAt is when to send a [Tick] if nothing else happens.
	WakeAt time.Duration
	// Done means that the machine has stopped.
	Done bool
}

// Request is a call to the API server.
type Request[L any] struct {
	Verb Verb
	Name string
	// Lease is what to write.
	Lease L
	// Base is the state that a write or a deletion is conditional on. A write without one creates the Lease.
	Base    Object
	Timeout time.Duration
}

// Object is a Lease as the API client has it. A machine only hands it back, as the base of a request.
type Object interface{ GetResourceVersion() string }

// ParseVersion returns a resource version as a number, or 0 if it is empty or no number.
func ParseVersion(resourceVersion string) uint64 {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return version
}

// IsOrdered reports whether a resource version is a number or empty. Kubernetes's own are, but a server need not be Kubernetes's own.
func IsOrdered(resourceVersion string) bool {
	_, err := strconv.ParseUint(resourceVersion, 10, 64)
	return err == nil || resourceVersion == ""
}

// Verb is the kind of a request.
type Verb uint8

// The verbs. List asks for every Lease of the namespace, and then for a watch from there.
const (
	Read Verb = iota
	Write
	Delete
	List
)

// Outcome is how a request ended.
type Outcome uint8

// The outcomes.
const (
	// OK includes a read that finds no Lease.
	OK Outcome = iota
	// Conflict means that the Lease had been changed, created or deleted since the request's base.
	Conflict
	Forbidden
	// Throttled means that the server turned the request away unread.
	Throttled
	// Refused is any other definite refusal, such as 400, 413 or 422.
	Refused
	// Failed is any other end. A write may have been applied, or may yet be.
	Failed
)
