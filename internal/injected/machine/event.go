package machine

import "time"

// Event is something that a state machine is told.
type Event interface{ event() }

// Input makes an Event of any type that embeds it. Each machine has one such event of its own.
type Input struct{}

type (
	// Tick says only that time has passed.
	Tick struct{}

	// Answered ends a read, a write or a deletion.
	Answered[L any] struct {
		Name    string
		Outcome Outcome
		// Lease is the state after the request, if the outcome is OK.
		Lease L
		// RetryAfter is the wait that the server asked for, if the outcome is Throttled. It is 0 if that is not known.
		RetryAfter time.Duration
		// OverQuota means that the outcome is Forbidden because a quota has no room for the Lease.
		OverQuota bool
	}

	// Listed ends a list.
	Listed[L any] struct {
		Outcome         Outcome
		ResourceVersion uint64
		Leases          []L
	}

	// Watched passes on a change of a Lease, which may be late. A watch that follows a list
	// skips no change. A watch of a single Lease may skip, repeat or reorder changes.
	Watched[L any] struct{ Lease L }

	// WatchExpired says that the watch cannot go on without a new list.
	WatchExpired struct{}

	// Drained says that some units have been demoted, and that the tasks which began before then have returned.
	// After a [Stuck], it comes when the stuck tasks return, even if the unit is active again.
	Drained[U comparable] struct{ Units []U }

	// Stuck says that a task has outlasted the patience of a draining or lapsed unit's drain. It comes at
	// most once for each drain. If the handoff is still due at the next [Drained], that very step must begin it again.
	Stuck[U comparable] struct {
		Unit U
		// Task names the oldest such task, for the operator.
		Task string
	}

	// Stop asks the machine to drain its units, release them and leave.
	Stop struct{}
)

func (Input) event()        {}
func (Tick) event()         {}
func (Answered[L]) event()  {}
func (Listed[L]) event()    {}
func (Watched[L]) event()   {}
func (WatchExpired) event() {}
func (Drained[U]) event()   {}
func (Stuck[U]) event()     {}
func (Stop) event()         {}
