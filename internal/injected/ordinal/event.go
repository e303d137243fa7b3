package ordinal

import (
	"math"
	"time"
)

// Time is a reading of the process's own monotonic clock, counted from its start.
type Time time.Duration

// Never is later than every reading.
const Never Time = math.MaxInt64

func (t Time) add(d Duration) Time { return t + Time(d) }

// Event is something that a [Machine] is told: one of the types in this file.
type Event interface{ apply(m *Machine, now Time) }

// Tick says only that time has passed.
type Tick struct{}

// Answered ends the outstanding [Request].
type Answered struct {
	Outcome Outcome
	// Lease is what was read or written, if the outcome is OK.
	Lease Snapshot
	// RetryAfter is the wait that the server asked for, if the outcome is Throttled.
	RetryAfter time.Duration
}

// Watched passes on a watch event. It may be late, repeated or out of order.
type Watched struct{ Lease Snapshot }

// Scaled passes on the state of the StatefulSet.
type Scaled struct {
	// Unavailable means Forbidden or NotFound.
	Unavailable bool
	// Range is what its spec asks for.
	Range Range
	// Settled means that its status is current and counts no more pods than the spec.
	Settled bool
}

// Drained says that a bucket was demoted everywhere, and that every reconcile
// which began before that has returned. Once [Timings.DrainPatience] is over, only
// reconciles of the bucket's own keys count. After a [Stuck] it is sent when those
// have returned, whatever the bucket's phase is by then; if that is a later drain,
// it waits for that one too.
type Drained struct{ Bucket int }

// Stuck says that a Draining or Lapsed bucket has outlasted [Timings.DrainPatience]:
// a reconcile of one of its keys that began before its Demote has not returned, or
// its Promote or Demote call has not. It is sent once per drain, and a [Drained] follows.
type Stuck struct{ Bucket int }

// Stop asks the machine to drain, release and leave.
type Stop struct{}

// Outcome is how a request ended.
type Outcome int

// The outcomes of a request.
const (
	// OK includes a read that finds no Lease.
	OK Outcome = iota
	// Conflict means that a write was refused because the Lease had changed.
	Conflict
	Forbidden
	// Throttled means that the server turned the request away unread.
	Throttled
	// Refused is any other definite refusal, such as 400, 413 or 422.
	Refused
	// Failed is any other end. A write may have been applied, or may yet be.
	Failed
)

// Snapshot is the Lease as it was at some moment.
type Snapshot struct {
	Content Content
	// Revision is the Lease's resource version.
	Revision string
	// Record is set if the content is Valid.
	Record *Record
}

// Content is what a Lease turned out to hold.
type Content int

// The contents of a Lease.
const (
	Missing Content = iota
	Valid
	Corrupt
	UnknownVersion
)

// Request is a call to the API server. At most one is outstanding.
type Request struct {
	// Write is nil for a read. It replaces Base, or creates the Lease if Base is Missing.
	Write *Record
	Base  Snapshot
	// Timeout is when to give up and answer Failed.
	Timeout time.Duration
}

// Phase is what a member is doing with a bucket. It goes from Idle to Active to
// Draining or Lapsed, and to Idle. It skips Idle on the way back only after a [Stuck].
type Phase uint8

// The phases of a bucket.
const (
	// Idle buckets are not run. One that the record still lists is being released.
	Idle Phase = iota
	// Active buckets are to be promoted.
	Active
	// Draining buckets are to be demoted, and then reported as [Drained].
	Draining
	// Lapsed buckets are draining without the cover of a claim, so their running
	// reconciles are to be cancelled too.
	Lapsed
)

// Output is what the caller of [Machine.Step] must do.
type Output struct {
	// Phases has one entry per bucket of Names, and is valid until the next step.
	// Names change only while every bucket is Idle, or Lapsed and stuck. No
	// [Drained] is then due for a bucket of the old names.
	Names  Names
	Phases []Phase
	// AdmitUntil is the time from which no reconcile may start, until a later
	// output moves it. It takes effect only after the demotions in Phases.
	AdmitUntil Time
	// Request is to be sent, if not nil.
	Request *Request
	// WakeAt is when to send a [Tick] if nothing else happens.
	WakeAt Time
	// Done means that the machine has stopped.
	Done bool
}
