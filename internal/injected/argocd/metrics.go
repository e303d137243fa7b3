package argocd

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
)

type metrics struct {
	// Metrics drops the measurements for which there is no metric here.
	report.Metrics
	held, unfenced, unowned, unlisted, stuck, stalled prometheus.Gauge
	handoffs, staleStarts                             prometheus.Counter
	handoffSeconds                                    prometheus.Histogram
}

func newMetrics() *metrics {
	gauge := func(name, help string) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &metrics{
		Metrics:  report.NoMetrics,
		held:     gauge("everyshard_clusters_held", "Clusters that this pod manages."),
		unfenced: gauge("everyshard_clusters_unfenced", "Clusters that this pod manages without holding their Lease."),
		unowned:  gauge("everyshard_clusters_unowned", "Clusters for which this pod knows no owner."),
		unlisted: gauge("everyshard_cluster_list_failing", "1 while this pod cannot list the clusters."),
		stuck:    gauge("everyshard_cluster_drains_stuck", "Refreshes and sync steps that have held up a handoff and still run."),
		stalled:  gauge("everyshard_cluster_stalled", "1 while this pod holds clusters, has apps queued, and has finished no work on any for a lease duration."),
		handoffs: prometheus.NewCounter(prometheus.CounterOpts{Name: "everyshard_cluster_handoffs_total", Help: "Clusters that this pod has drained and given up."}),
		staleStarts: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "everyshard_cluster_stale_starts_total", Help: "Clusters that this pod started on before its informer had caught up with their last owner.",
		}),
		handoffSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "everyshard_cluster_handoff_duration_seconds", Help: "Time for which a cluster that was given up waited for its running work.",
			Buckets: []float64{0.01, 0.1, 0.5, 1, 2.5, 5, 10, 20, 60},
		}),
	}
}

// Collectors returns the metrics, for the controller's registry.
func (o *Owner) Collectors() []prometheus.Collector {
	m := o.metrics
	return []prometheus.Collector{m.held, m.unfenced, m.unowned, m.unlisted, m.stuck, m.stalled, m.handoffs, m.staleStarts, m.handoffSeconds}
}

func (m *metrics) update(grant machine.Grant[string], status fence.Status) {
	m.held.Set(clustersAmong(grant.Active))
	m.unfenced.Set(clustersAmong(status.Unclaimed))
	m.unowned.Set(clustersAmong(status.Unowned))
}

// clustersAmong counts Leases, but for the one that stands for no cluster.
func clustersAmong(names []string) float64 {
	if slices.Contains(names, fencename.Strays) {
		return float64(len(names) - 1)
	}
	return float64(len(names))
}

func (m *metrics) Stuck(tasks int) { m.stuck.Set(float64(tasks)) }

func (m *metrics) Stalled(stalled bool) {
	if stalled {
		m.stalled.Set(1)
	} else {
		m.stalled.Set(0)
	}
}

func (m *metrics) Handoff(took time.Duration) {
	m.handoffs.Inc()
	m.handoffSeconds.Observe(took.Seconds())
}
