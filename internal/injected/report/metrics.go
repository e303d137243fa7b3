package report

import "time"

// Fleet names the processes that share some work. It labels their metrics.
type Fleet struct{ StatefulSet, Component, Group string }

// Metrics receives the measurements of one process.
type Metrics interface {
	// Units gives the number of units that this pod holds, and the number that it knows no owner for.
	Units(held, unowned int)
	// Handoff counts a unit that was given up, with the time that it took from the start of the drain.
	Handoff(took time.Duration)
	RequestFailed()
	// StartedBehind counts a unit that was started before the informers had caught up with its last owner.
	StartedBehind()
	// Stuck gives the number of tasks that have outlasted a drain's patience and still run.
	Stuck(tasks int)
	// Stalled says whether a controller has had keys queued, and has finished none, for a lease duration.
	Stalled(bool)
	// Starved says whether this pod's writes keep losing to those of other pods.
	Starved(bool)
}

// These describe the metrics of buckets, whichever library exports them.
const (
	HeldHelp            = "Buckets that this pod reconciles."
	UnownedHelp         = "Buckets of the fleet for which this pod knows no owner."
	HandoffsHelp        = "Buckets that this pod has drained and released."
	HandoffDurationHelp = "Time from the start of a bucket's drain to its release."
	FailuresHelp        = "Attempts to renew this pod's claims that failed, conflicts aside."
	StaleStartsHelp     = "Buckets that this pod started before its informers had caught up with their last owner."
	StuckHelp           = "Reconciles that have held up a handoff for too long, and have still not returned."
	StalledHelp         = "1 while this pod holds buckets, has keys queued, and has finished no reconcile for a lease duration."
	StarvedHelp         = "1 while every write of this pod to its Lease loses to another pod's."
)

// HandoffSeconds has the bounds of a histogram of handoffs.
var HandoffSeconds = []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}

// NewMetrics makes the metrics of a process. Importing package telemetry replaces it.
var NewMetrics = func(Fleet) Metrics { return NoMetrics }

// NoMetrics drops every measurement.
var NoMetrics Metrics = noMetrics{}

type noMetrics struct{}

func (noMetrics) Units(int, int)        {}
func (noMetrics) Handoff(time.Duration) {}
func (noMetrics) RequestFailed()        {}
func (noMetrics) StartedBehind()        {}
func (noMetrics) Stuck(int)             {}
func (noMetrics) Stalled(bool)          {}
func (noMetrics) Starved(bool)          {}
