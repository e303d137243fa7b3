package fleet

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/fleet/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// The names are those that docs/alerts.yaml relies on.
func TestPrometheusMetrics(t *testing.T) {
	eachRoute(t, func(t *testing.T, image string) {
		t.Parallel()
		// Each pod's port is this prefix followed by its ordinal.
		prefix := freePortPrefix(3)
		f := prepare(t, spec{image: image, buckets: 6, replicas: 2, source: statefulSet, proxied: true, pending: []int{2}, edit: func(set *appsv1.StatefulSet) {
			rig.SetVar(set, rig.FieldVar("ORDINAL", "metadata.labels['"+appsv1.PodIndexLabel+"']"))
			withVar("METRICS_PROMETHEUS_HOST", "127.0.0.1")(set)
			withVar("METRICS_PROMETHEUS_PORT", prefix+"$(ORDINAL)")(set)
		}})
		f.plane.RequireControllerManager(t)
		_, err := f.configMaps().Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "config-observability"},
			Data:       map[string]string{"metrics-protocol": "prometheus"},
		}, metav1.CreateOptions{})
		f.must(err)
		want := func(ordinal int, name string, low, high float64) {
			t.Helper()
			var got float64
			var err error
			if !f.poll(func() bool {
				got, err = scrape(fmt.Sprintf("http://127.0.0.1:%s%d/metrics", prefix, ordinal), name)
				return err == nil && low <= got && got <= high
			}) {
				t.Fatalf("on pod %d, %s = %v (%v), want from %v to %v", ordinal, name, got, err, low, high)
			}
		}

		f.launch().reach(balanced(2))
		want(0, "everyshard_buckets_held", 3, 3)
		want(0, "everyshard_buckets_unowned", 0, 0)

		f.scale(3)
		want(0, "everyshard_buckets_unowned", 1, 1)
		f.revive(2)
		f.reach(balanced(3))
		for ordinal := range 2 {
			want(ordinal, "everyshard_buckets_held", 2, 2)
			want(ordinal, "everyshard_buckets_unowned", 0, 0)
			want(ordinal, "everyshard_handoffs_total", 1, 20)
			want(ordinal, "everyshard_handoff_duration_seconds_count", 1, 20)
		}

		f.proxy.Set(proxy.Unavailable, f.pods(1)...)
		want(1, "everyshard_renewal_failures_total", 1, 1000)
		want(1, "everyshard_buckets_held", 1, 1)
	})
}

// scrape returns the sum of a metric's series.
func scrape(url, name string) (float64, error) {
	response, err := http.Get(url)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	sum, found := sumSeries(text, name+`(?:\{.*\})?`)
	if !found {
		return 0, fmt.Errorf("no such metric among %q", regexp.MustCompile(`TYPE everyshard\S*`).FindAll(text, -1))
	}
	return sum, nil
}

// sumSeries adds up the series, in Prometheus's text format, that a regular expression matches.
func sumSeries(text []byte, series string) (sum float64, found bool) {
	for _, match := range regexp.MustCompile(`(?m)^`+series+` (\S+)$`).FindAllSubmatch(text, -1) {
		if value, err := strconv.ParseFloat(string(match[1]), 64); err == nil {
			sum, found = sum+value, true
		}
	}
	return sum, found
}

// freePortPrefix finds digits that give a free loopback port with each ordinal below pods appended.
// They lie below the range from which the kernel hands out ports.
func freePortPrefix(pods int) string {
	for {
		prefix, free := strconv.Itoa(2000+rand.IntN(1000)), 0
		for ordinal := range pods {
			if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", prefix, ordinal)); err == nil {
				listener.Close()
				free++
			}
		}
		if free == pods {
			return prefix
		}
	}
}
