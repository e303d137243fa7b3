package ctrlruntime

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/everyshard/everyshard/internal/injected/report"
)

// metrics have the names and labels that Prometheus gives those of package telemetry, so the same alerts serve both.
type metrics struct {
	// Metrics drops the measurements for which there is no metric here.
	report.Metrics
	held, unowned, stuck, stalled   prometheus.Gauge
	handoffs, failures, staleStarts prometheus.Counter
	handoffSeconds                  prometheus.Histogram
}

// newMetrics registers the metrics of the manager with the given leader election ID.
func newMetrics(registry prometheus.Registerer, component string) *metrics {
	registry = prometheus.WrapRegistererWith(prometheus.Labels{"everyshard_component": component}, registry)
	gauge := func(name, help string) prometheus.Gauge {
		return register(registry, prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help}))
	}
	counter := func(name, help string) prometheus.Counter {
		return register(registry, prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help}))
	}
	return &metrics{
		Metrics:     report.NoMetrics,
		held:        gauge("everyshard_buckets_held", report.HeldHelp),
		unowned:     gauge("everyshard_buckets_unowned", report.UnownedHelp),
		stuck:       gauge("everyshard_drains_stuck", report.StuckHelp),
		stalled:     gauge("everyshard_stalled", report.StalledHelp),
		handoffs:    counter("everyshard_handoffs_total", report.HandoffsHelp),
		failures:    counter("everyshard_renewal_failures_total", report.FailuresHelp),
		staleStarts: counter("everyshard_stale_starts_total", report.StaleStartsHelp),
		handoffSeconds: register(registry, prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "everyshard_handoff_duration_seconds", Help: report.HandoffDurationHelp, Buckets: report.HandoffSeconds,
		})),
	}
}

// register returns the collector of an earlier manager, if the process has had one. A collector that the registry refuses still counts, unseen.
func register[C prometheus.Collector](registry prometheus.Registerer, collector C) C {
	var earlier prometheus.AlreadyRegisteredError
	if errors.As(registry.Register(collector), &earlier) {
		if existing, same := earlier.ExistingCollector.(C); same {
			return existing
		}
	}
	return collector
}

func (m *metrics) Units(held, unowned int) {
	m.held.Set(float64(held))
	m.unowned.Set(float64(unowned))
}

func (m *metrics) Handoff(took time.Duration) {
	m.handoffs.Inc()
	m.handoffSeconds.Observe(took.Seconds())
}

func (m *metrics) RequestFailed()       { m.failures.Inc() }
func (m *metrics) StartedBehind()       { m.staleStarts.Inc() }
func (m *metrics) Stuck(reconciles int) { m.stuck.Set(float64(reconciles)) }

func (m *metrics) Stalled(stalled bool) {
	if stalled {
		m.stalled.Set(1)
	} else {
		m.stalled.Set(0)
	}
}
