package leases

import (
	"math"
	"time"
)

// Never is later than every reading of the clock, which counts from the process's start.
const Never time.Duration = math.MaxInt64

// Event is something that a state machine is told.
type Event interface{ event() }

func (Tick) event()         {}
func (Answered) event()     {}
func (Listed) event()       {}
func (Watched) event()      {}
func (WatchExpired) event() {}
func (Drained) event()      {}
func (Stuck) event()        {}
func (Stop) event()         {}

// Tick says only that time has passed.
type Tick struct{}

// Answered ends a [Request].
type Answered struct {
	Name    string
	Outcome Outcome
	// Lease is what was read or written, if the outcome is OK.
	Lease Lease
}

// Listed ends the list that an [Output] asked for.
type Listed struct {
	// Forbidden is one way to have Failed.
	Failed, Forbidden bool
	Revision          uint64
	Leases            []Lease
}

// Watched passes on the next event of a watch that began at the last list's
// revision. It may be late, but none may be skipped.
type Watched struct{ Lease Lease }

// WatchExpired says that the watch cannot go on without a list.
type WatchExpired struct{}

// Drained says that a unit was demoted, and that the work which began before that has
// returned. After a [Stuck] it comes when that work returns, whatever the phase.
type Drained struct{ Unit string }

// Stuck says that work on a unit has outlasted [Timings.DrainPatience].
type Stuck struct{ Unit string }

// Stop asks the machine to drain, release and leave.
type Stop struct{}

// Outcome is how a request ended.
type Outcome int

// The outcomes of a request.
const (
	// OK includes a read that finds no Lease, and a deletion.
	OK Outcome = iota
	// Conflict means that a write was refused because the Lease had changed.
	Conflict
	// Failed is any other end. A write may have been applied, or may yet be.
	Failed
)

// Request is a read, a write or a deletion of one Lease. At most one for each is outstanding.
type Request struct {
	// Lease is what to write in place of its revision, or to create if it does not
	// exist; or the revision to delete. A read needs only its name.
	Lease         Lease
	Write, Delete bool
}

// Output is what the caller must do after a step.
type Output struct {
	// Active units are to be promoted. Draining ones are to be demoted, and then reported
	// as [Drained]. So are Lapsed ones, whose running work is also to be cancelled.
	Active, Draining, Lapsed []string
	// AdmitUntil is the time from which no work may start, until a later output moves it.
	AdmitUntil time.Duration
	// Requests are to be sent, and given up after the renew deadline.
	Requests []Request
	// List asks for every Lease of the namespace, and then for a watch from there.
	List bool
	// WakeAt is when to send a [Tick] if nothing else happens.
	WakeAt time.Duration
	// Done means that the machine has stopped.
	Done bool
}
