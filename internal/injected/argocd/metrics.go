package argocd

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/sharding"
)

type metrics struct {
	// Metrics drops the measurements for which there is no metric here.
	report.Metrics
	held, unfenced, unowned, unlisted, stuck, stalled, unsplit prometheus.Gauge
	handoffs, staleStarts                                      prometheus.Counter
	handoffSeconds                                             prometheus.Histogram
}

func newMetrics() *metrics {
	gauge := func(name, help string) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &metrics{
		Metrics:  report.NoMetrics,
		held:     gauge("everyshard_clusters_held", "Clusters that this pod manages, in whole or in part."),
		unfenced: gauge("everyshard_clusters_unfenced", "Clusters that this pod manages without holding their Lease."),
		unowned:  gauge("everyshard_clusters_unowned", "Clusters for which this pod knows no owner."),
		unlisted: gauge("everyshard_cluster_list_failing", "1 while this pod cannot list the clusters."),
		stuck:    gauge("everyshard_cluster_drains_stuck", "Refreshes and sync steps that have held up a handoff and still run."),
		stalled:  gauge("everyshard_cluster_stalled", "1 while this pod holds clusters, has apps queued, and has finished no work on any for a lease duration."),
		unsplit:  gauge("everyshard_clusters_unsplit", "Clusters that wait to be split."),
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
	ofFleet := func(name, help string, count func(*fleet) int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(count(cmp.Or(o.fleet.Load(), new(fleet)))) })
	}
	return []prometheus.Collector{
		m.held, m.unfenced, m.unowned, m.unlisted, m.stuck, m.stalled, m.unsplit, m.handoffs, m.staleStarts, m.handoffSeconds,
		ofFleet("everyshard_cluster_apps_held", "Apps that this pod manages.", o.countApps),
		ofFleet("everyshard_clusters_hot", "Clusters that outweigh a shard's share, and are not split.", func(f *fleet) int {
			return len(sharding.FindHot(f.replicas, f.clusters, f.apps))
		}),
	}
}

func (o *Owner) countApps(f *fleet) (held int) {
	for _, app := range f.apps {
		target := Target{App: app}
		if server, found := f.directory.Resolve(app); found {
			target.Cluster = &sharding.Cluster{Server: server}
		}
		if !o.replica.skips(target.Cluster) && o.managesApp(target) {
			held++
		}
	}
	return held
}

func (m *metrics) update(grant machine.Grant[string], status fence.Status) {
	m.held.Set(clustersAmong(grant.Active))
	m.unfenced.Set(clustersAmong(status.Unclaimed))
	m.unowned.Set(clustersAmong(status.Unowned))
	m.unsplit.Set(float64(len(status.Undivided)))
}

// clustersAmong counts the clusters of some Leases, which are in order. One Lease stands for no cluster.
func clustersAmong(names []string) (clusters float64) {
	last := ""
	for _, name := range names {
		if whole, _ := fence.WholeOf(name); whole != last && whole != fencename.Strays {
			last, clusters = whole, clusters+1
		}
	}
	return clusters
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
