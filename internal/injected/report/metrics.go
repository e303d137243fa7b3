package report

import "time"

// Fleet names the processes that share some work. It labels their metrics.
type Fleet struct{ StatefulSet, Component, Group string }

// Metrics receives the measurements of one process, from one goroutine.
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
