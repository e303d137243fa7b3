package report

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// Metrics receives the measurements of one member, from one goroutine.
type Metrics interface {
	// Buckets gives the number that this pod holds, and the number that it knows no owner for.
	Buckets(held, unowned int)
	// Handoff counts a bucket given up, with the time from its drain's start to its release.
	Handoff(took time.Duration)
	RenewalFailed()
	// StartedBehind counts a bucket that was started before the informers had caught up with its last owner.
	StartedBehind()
	// Stuck gives the number of reconciles that have outlasted a drain's patience and still run.
	Stuck(reconciles int)
	// Starved says whether this pod's writes keep losing to those of other pods.
	Starved(bool)
}

// NewMetrics makes the metrics of a member. It is a variable because older
// releases of knative.dev/pkg have no OpenTelemetry: where there is, package
// telemetry sets it.
var NewMetrics = func(ordinal.FleetID) Metrics { return noMetrics{} }

type noMetrics struct{}

func (noMetrics) Buckets(int, int)      {}
func (noMetrics) Handoff(time.Duration) {}
func (noMetrics) RenewalFailed()        {}
func (noMetrics) StartedBehind()        {}
func (noMetrics) Stuck(int)             {}
func (noMetrics) Starved(bool)          {}

func reportStopped(m Metrics) {
	m.Buckets(0, 0)
	m.Stuck(0)
	m.Starved(false)
}

// meter derives the metrics from a member's steps.
type meter struct {
	Metrics
	self int
	// leaving has the buckets being given up, with the start of their drain.
	leaving map[int]ordinal.Time
}

func newMeter(metrics Metrics, self int) *meter {
	return &meter{Metrics: metrics, self: self, leaving: map[int]ordinal.Time{}}
}

func (m *meter) update(now ordinal.Time, out ordinal.Output, status ordinal.Status, s survey) {
	m.Buckets(len(bucketsIn(out.Phases, ordinal.Active)), countUnowned(out, status, s))
	m.Starved(status.Starved)
	m.timeHandoffs(now, out, status.Lease.Record)
}

// countUnowned counts the buckets that this pod knows nobody to be reconciling. The
// record lags behind its own drains, so of its own buckets the phases have the last word.
func countUnowned(out ordinal.Output, status ordinal.Status, s survey) int {
	if s.record == nil && !status.Superseded {
		return out.Names.Buckets - len(bucketsIn(out.Phases, ordinal.Active))
	}
	unowned := map[int]bool{}
	for _, f := range s.findings {
		for _, b := range f.Buckets {
			unowned[b] = true
		}
	}
	for b, phase := range out.Phases {
		switch phase {
		case ordinal.Active:
			delete(unowned, b)
		case ordinal.Draining, ordinal.Lapsed:
			unowned[b] = true
		}
	}
	return len(unowned)
}

func (m *meter) timeHandoffs(now ordinal.Time, out ordinal.Output, record *ordinal.Record) {
	for _, b := range bucketsIn(out.Phases, ordinal.Draining) {
		if _, timed := m.leaving[b]; !timed {
			m.leaving[b] = now
		}
	}
	for b, began := range m.leaving {
		switch {
		case b >= len(out.Phases) || record == nil || record.Names != out.Names ||
			out.Phases[b] == ordinal.Idle && record.Holders[b] != m.self:
			m.Handoff(time.Duration(now - began))
			delete(m.leaving, b)
		case out.Phases[b] == ordinal.Active:
			delete(m.leaving, b)
		}
	}
}
