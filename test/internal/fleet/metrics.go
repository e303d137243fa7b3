package fleet

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func (f *Fleet) serveMetrics() {
	f.Plane.RequireControllerManager(f.TB)
	f.portPrefix = freePortPrefix()
	f.Workload.Edit = func(set *appsv1.StatefulSet) {
		rig.SetVar(set, rig.FieldVar("ORDINAL", "metadata.labels['"+appsv1.PodIndexLabel+"']"))
		if f.Deployment {
			// Only the first pod gets the port.
			rig.WithVar("ORDINAL", "0")(set)
		}
		rig.WithVar("METRICS_PROMETHEUS_HOST", "127.0.0.1")(set)
		rig.WithVar("METRICS_PROMETHEUS_PORT", f.portPrefix+"$(ORDINAL)")(set)
		if f.Edit != nil {
			f.Edit(set)
		}
	}
	_, err := f.configMaps().Create(f.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "config-observability"},
		Data:       map[string]string{"metrics-protocol": "prometheus"},
	}, metav1.CreateOptions{})
	f.Must(err)
}

// Metric scrapes a pod, and returns the sum of a metric's series if it has any.
func (f *Fleet) Metric(ordinal int, name string) (sum float64, found bool) {
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%s%d/metrics", f.portPrefix, ordinal))
	if err != nil {
		return 0, false
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	sum, found = SumSeries(text, name+`(?:\{.*\})?`)
	return sum, found && err == nil
}

// AwaitMetric waits until a pod's is from low to high.
func (f *Fleet) AwaitMetric(ordinal int, name string, low, high float64) {
	f.Helper()
	f.Await(fmt.Sprintf("%s on pod %d to be from %v to %v", name, ordinal, low, high), func() bool {
		got, found := f.Metric(ordinal, name)
		return found && low <= got && got <= high
	})
}

// AwaitDocumentedMetrics waits until a pod exports every metric of its kind that the alert rules or the dashboard query.
func (f *Fleet) AwaitDocumentedMetrics(ordinal int) {
	f.Helper()
	others := []string{"everyshard_statefulset", "everyshard_component", "everyshard_group"}
	if images.IsOperator(f.Image) {
		others = append(others, "everyshard_writes_starved")
	}
	for _, name := range regexp.MustCompile(`everyshard_\w+`).FindAllString(f.Doc("alerts.yaml")+f.Doc("dashboard.json"), -1) {
		if strings.HasPrefix(name, "everyshard_cluster") == (f.Image == images.Argo) && !slices.Contains(others, name) {
			f.AwaitMetric(ordinal, name, 0, math.Inf(1))
		}
	}
}

// SumSeries adds up the series, in Prometheus's text format, that a regular expression matches.
func SumSeries(text []byte, series string) (sum float64, found bool) {
	for _, match := range regexp.MustCompile(`(?m)^`+series+` (\S+)$`).FindAllSubmatch(text, -1) {
		if value, err := strconv.ParseFloat(string(match[1]), 64); err == nil {
			sum, found = sum+value, true
		}
	}
	return sum, found
}

var (
	firstPrefix   = rand.Int32N(1000)
	prefixesTried atomic.Int32
)

// freePortPrefix finds digits that no other fleet has, and that give a free loopback port with any
// one digit appended. They lie below the range from which the kernel hands out ports.
func freePortPrefix() string {
	for {
		prefix, free := fmt.Sprint(2000+(firstPrefix+prefixesTried.Add(1))%1000), 0
		for digit := range 10 {
			if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", prefix, digit)); err == nil {
				listener.Close()
				free++
			}
		}
		if free == 10 {
			return prefix
		}
	}
}
