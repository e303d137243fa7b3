package fleet_test

import (
	"testing"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/proxy"
)

// The names are those that the alerts and the dashboard rely on.
func TestCorePrometheusMetrics(t *testing.T) {
	fleet.EachRoute(t, func(t *testing.T, image string) {
		f := fleet.Deploy(t, fleet.Spec{Image: image, Buckets: 6, Replicas: 2, Source: fleet.StatefulSet, Metrics: true})
		f.Reach(fleet.Balanced(2))
		f.AwaitMetric(0, "everyshard_buckets_held", 3, 3)
		f.AwaitMetric(0, "everyshard_buckets_unowned", 0, 0)

		f.Scale(3)
		f.Reach(fleet.Balanced(3))
		f.Evict(2)
		f.AwaitMetric(0, "everyshard_buckets_unowned", 1, 1)
		f.Revive(2)
		f.Reach(fleet.Balanced(3))
		for ordinal := range 2 {
			f.AwaitMetric(ordinal, "everyshard_buckets_held", 2, 2)
			f.AwaitMetric(ordinal, "everyshard_buckets_unowned", 0, 0)
			f.AwaitMetric(ordinal, "everyshard_handoffs_total", 1, 20)
			f.AwaitMetric(ordinal, "everyshard_handoff_duration_seconds_count", 1, 20)
		}

		f.AwaitDocumentedMetrics(0)

		f.Proxy.Set(proxy.Unavailable, f.Pods(1)...)
		f.AwaitMetric(1, "everyshard_renewal_failures_total", 1, 1000)
		f.AwaitMetric(1, "everyshard_buckets_held", 1, 1)
	})
}
