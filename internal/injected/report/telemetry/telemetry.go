// Package telemetry sends package report's metrics through OpenTelemetry. Import it
// for that effect.
//
// It is a package of its own so that the patch can leave it out of a module
// that does not use OpenTelemetry already.
package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/everyshard/everyshard/internal/injected/report"
)

type metrics struct {
	fleet                     metric.MeasurementOption
	held, unowned             metric.Int64Gauge
	stuck, stalled, starved   metric.Int64Gauge
	handoffs, failures, stale metric.Int64Counter
	handoffDuration           metric.Float64Histogram
}

func init() { report.NewMetrics = newMetrics }

// newMetrics returns metrics on the global provider, which is the one that sharedmain sets up.
func newMetrics(fleet report.Fleet) report.Metrics {
	meter := otel.Meter("everyshard")
	m := &metrics{fleet: metric.WithAttributes(
		attribute.String("everyshard.statefulset", fleet.StatefulSet),
		attribute.String("everyshard.component", fleet.Component),
		attribute.String("everyshard.group", fleet.Group),
	)}

	// An instrument is usable even when it comes with an error.
	var errs [9]error
	m.held, errs[0] = meter.Int64Gauge("everyshard.buckets.held", metric.WithUnit("{bucket}"),
		metric.WithDescription(report.HeldHelp))
	m.unowned, errs[1] = meter.Int64Gauge("everyshard.buckets.unowned", metric.WithUnit("{bucket}"),
		metric.WithDescription(report.UnownedHelp))
	m.handoffs, errs[2] = meter.Int64Counter("everyshard.handoffs", metric.WithUnit("{bucket}"),
		metric.WithDescription(report.HandoffsHelp))
	m.failures, errs[3] = meter.Int64Counter("everyshard.renewal.failures", metric.WithUnit("{request}"),
		metric.WithDescription(report.FailuresHelp))
	m.handoffDuration, errs[4] = meter.Float64Histogram("everyshard.handoff.duration", metric.WithUnit("s"),
		metric.WithDescription(report.HandoffDurationHelp),
		metric.WithExplicitBucketBoundaries(report.HandoffSeconds...))
	m.stuck, errs[5] = meter.Int64Gauge("everyshard.drains.stuck", metric.WithUnit("{reconcile}"),
		metric.WithDescription(report.StuckHelp))
	m.starved, errs[6] = meter.Int64Gauge("everyshard.writes.starved", metric.WithUnit("{pod}"),
		metric.WithDescription(report.StarvedHelp))
	m.stale, errs[7] = meter.Int64Counter("everyshard.stale.starts", metric.WithUnit("{bucket}"),
		metric.WithDescription(report.StaleStartsHelp))
	m.stalled, errs[8] = meter.Int64Gauge("everyshard.stalled", metric.WithUnit("{pod}"),
		metric.WithDescription(report.StalledHelp))
	if err := errors.Join(errs[:]...); err != nil {
		otel.Handle(err)
	}

	// A counter that first appears at 1 shows no increase.
	m.handoffs.Add(context.Background(), 0, m.fleet)
	m.failures.Add(context.Background(), 0, m.fleet)
	m.stale.Add(context.Background(), 0, m.fleet)
	return m
}

func (m *metrics) Units(held, unowned int) {
	m.held.Record(context.Background(), int64(held), m.fleet)
	m.unowned.Record(context.Background(), int64(unowned), m.fleet)
}

func (m *metrics) Handoff(took time.Duration) {
	m.handoffs.Add(context.Background(), 1, m.fleet)
	m.handoffDuration.Record(context.Background(), took.Seconds(), m.fleet)
}

func (m *metrics) RequestFailed() { m.failures.Add(context.Background(), 1, m.fleet) }

func (m *metrics) StartedBehind() { m.stale.Add(context.Background(), 1, m.fleet) }

func (m *metrics) Stuck(reconciles int) {
	m.stuck.Record(context.Background(), int64(reconciles), m.fleet)
}

func (m *metrics) Stalled(stalled bool) { m.recordFlag(m.stalled, stalled) }
func (m *metrics) Starved(starved bool) { m.recordFlag(m.starved, starved) }

func (m *metrics) recordFlag(gauge metric.Int64Gauge, set bool) {
	var pods int64
	if set {
		pods = 1
	}
	gauge.Record(context.Background(), pods, m.fleet)
}
