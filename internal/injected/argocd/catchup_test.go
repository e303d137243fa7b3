package argocd

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// bound is the default lease duration.
const bound = time.Minute

func valueOf(t *testing.T, collector prometheus.Collector) float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	metric := families[0].GetMetric()[0]
	return metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
}

// gainBehind has a pod gain c1, whose app the informer has at an older version than the API server.
func gainBehind(t *testing.T, appsErr error) *pod {
	p := start(t, "legacy", 1, 2, cluster("red", 0))
	p.with(func() {
		p.listed, p.stored, p.appsErr = map[string]string{c1: "10"}, map[string]string{c1: "9"}, appsErr
	})
	p.repin(1)
	return p
}

func (p *pod) wantStart(t *testing.T, after time.Duration, want bool, staleStarts float64) {
	t.Helper()
	time.Sleep(after)
	queue := p.queue(t, c1)
	queue.ShutDown()
	if started, stale := first(queue) == c1, valueOf(t, p.owner.metrics.staleStarts); started != want || stale != staleStarts {
		t.Errorf("work starts: %t, with %v stale starts; want %t and %v", started, stale, want, staleStarts)
	}
}

func TestAGainedAppWaitsForTheInformer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := gainBehind(t, nil)
		p.wantStart(t, bound/2, false, 0)
		p.with(func() { p.stored[c1] = "10" })
		p.wantStart(t, 0, true, 0)
		if p.wantStart(t, bound, true, 0); p.forgettings.Load() != 1 {
			t.Errorf("its memory was dropped %d times", p.forgettings.Load())
		}
	})
}

func TestAWaitForTheInformerEndsAtItsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := gainBehind(t, nil)
		p.wantRequeues(t, bound/2, []string{c1})
		p.wantRequeues(t, bound, []string{c1})
		if p.wantStart(t, 0, true, 1); p.logged("old copies") != 1 {
			t.Error("the log does not say so")
		}
	})
}

func TestAGainWaitsForAListOfTheAppsUntilItsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := gainBehind(t, errors.New("no route"))
		p.wantStart(t, bound/2, false, 0)
		if p.wantStart(t, bound, true, 1); p.logged("no route") != 1 {
			t.Error("the log does not say so")
		}
	})
}

func TestAStatusIsOutdatedOnlyByALaterSyncOfOtherRevisions(t *testing.T) {
	now, a, b := time.Now(), []string{"", "a", "x"}, []string{"", "b", "x"}
	for _, test := range []struct {
		Status
		want bool
	}{
		{Status{b, now, a, now.Add(-time.Second)}, true},
		{Status{b, now, a, now}, true},
		{Status{b, now, a, now.Add(time.Second)}, false},
		{Status{a, now, a, now}, false},
	} {
		if got := test.Outdated(); got != test.want {
			t.Errorf("%+v: got %t", test.Status, got)
		}
	}
}
