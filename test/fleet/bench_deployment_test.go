package fleet_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
)

// stockAndPatched makes a measurement of each as a Deployment, which begins with one pod.
func stockAndPatched(name string, s fleet.Spec, measure func(*fleet.Fleet) fleet.Figures) []fleet.Measurement {
	s.Deployment, s.Replicas = true, 1
	return across(name, s, measure, variant{name: "stock", image: images.Stock}, variant{name: "everyshard"})
}

// staggered adds pods 5 s apart until there are four, and then measures.
func staggered(measure func(*fleet.Fleet) fleet.Figures) func(*fleet.Fleet) fleet.Figures {
	return func(f *fleet.Fleet) fleet.Figures {
		for replicas := 2; replicas <= 4; replicas++ {
			time.Sleep(time.Until(f.Process(replicas - 2).Started.Add(5 * time.Second)))
			f.Scale(replicas)
		}
		settle(f)
		return measure(f)
	}
}

var fiveReconcilers = fleet.Spec{Unproxied: true, Buckets: 10, KeysPerBucket: 1, Probe: probe.Settings{Controllers: 5, Duration: time.Second}}

func BenchmarkDeployment(b *testing.B) {
	proxied, quick, busy, frozen, five := fiveReconcilers, fiveReconcilers, fiveReconcilers, fiveReconcilers, fiveReconcilers
	proxied.Unproxied = false
	quick.Unproxied, quick.Timings = false, map[string]string{"lease-duration": "4s", "renew-deadline": "3s", "retry-period": "500ms"}
	busy.KeysPerBucket, busy.Probe.Workers = 4, 2
	frozen.KeysPerBucket, frozen.Probe.Duration = 2, 2*time.Second
	five.Buckets, five.KeysPerBucket = 5, 2

	fleet.RunTogether(b, 3*time.Second, slices.Concat(
		stockAndPatched("Freeze", frozen, staggered(measureFreeze)),
		stockAndPatched("Steady", proxied, staggered(func(f *fleet.Fleet) fleet.Figures {
			result := measureBalance(f)
			time.Sleep(time.Minute) // Until the last pod has been up for a lease duration.
			maps.Copy(result, measureRequests(f, 4*time.Minute))
			return result
		})),
		stockAndPatched("OnePod", proxied, func(f *fleet.Fleet) fleet.Figures {
			result := measureFirstStart(f)
			maps.Copy(result, measureRequests(f, 2*time.Minute))
			return result
		}),
		stockAndPatched("Throughput", busy, staggered(measureThroughput)),
		stockAndPatched("DeadPod", proxied, staggered(measureDeadDeploymentPod)),
		stockAndPatched("Restart", fiveReconcilers, staggered(measureRestart)),
		stockAndPatched("BucketCountChange", five, staggered(measureBucketChange)),
		stockAndPatched("QuickTakeover", quick, staggered(func(f *fleet.Fleet) fleet.Figures {
			time.Sleep(10 * time.Second)
			result := measureRequests(f, time.Minute)
			maps.Copy(result, measureDeadDeploymentPod(f))
			return result
		})),
	)...)
}

func BenchmarkDeploymentHandoff(b *testing.B) {
	s := fiveReconcilers
	s.Probe.Duration = 50 * time.Millisecond
	fleet.RunTogether(b, 3*time.Second, stockAndPatched("SIGTERM", s, staggered(func(f *fleet.Fleet) fleet.Figures {
		since := time.Now()
		// The pods' informers see the jobs, so each release has marks to wait for.
		f.MakeJobsDuring(func() {
			for len(f.Handoffs(since)) < 300 {
				p, _ := busiest(f)
				f.Must(f.DeletePod(f.Context(), p.Pod))
				f.AwaitExit(p)
				settle(f)
			}
		})
		var gaps []float64
		for _, h := range f.Handoffs(since) {
			gaps = append(gaps, h.Gap().Seconds())
		}
		slices.Sort(gaps)
		return fleet.Figures{"handoffs": float64(len(gaps)), "median-s": gaps[len(gaps)/2], "p99-s": gaps[len(gaps)*99/100], "slowest-s": gaps[len(gaps)-1]}
	}))...)
}

func BenchmarkLargeDeployment(b *testing.B) {
	const pods = 30
	s := fleet.Spec{Deployment: true, Buckets: 10, Replicas: pods, KeysPerBucket: 1, Probe: probe.Settings{Controllers: 20, Workers: 10, Duration: 5 * time.Second}}
	fleet.RunTogether(b, 0, fleet.Measurement{Name: fmt.Sprint(pods, "-pods"), Spec: s, Measure: func(f *fleet.Fleet) fleet.Figures {
		settle(f)
		result := measureBalance(f)
		time.Sleep(time.Minute)
		maps.Copy(result, measureRequests(f, 4*time.Minute))
		return result
	}})
}

// measureBalance counts from the start of the last process.
func measureBalance(f *fleet.Fleet) fleet.Figures {
	processes, fullest := f.Kubelet.Processes(), 0
	for _, load := range f.Loads() {
		fullest = max(fullest, load.Total())
	}
	return fleet.Figures{"on-fullest-pod": float64(fullest), "s-to-balance": max(0, lastPromote(f).Sub(processes[len(processes)-1].Started).Seconds())}
}

// measureRequests counts every request of every pod. Four minutes take in one renewal of a long Lease.
func measureRequests(f *fleet.Fleet, period time.Duration) fleet.Figures {
	since := time.Now()
	time.Sleep(period)
	return fleet.Figures{"requests/min": float64(len(f.Proxy.Requests(since, proxy.IsAny))) / period.Minutes()}
}

func measureThroughput(f *fleet.Fleet) fleet.Figures {
	const period = time.Minute
	since := time.Now()
	time.Sleep(period)
	return fleet.Figures{"reconciles/s": float64(len(f.Journal.Reconciles(since))) / period.Seconds()}
}

// measureDeadDeploymentPod kills the busiest pod just after a write, which is the worst moment.
func measureDeadDeploymentPod(f *fleet.Fleet) fleet.Figures {
	p, work := busiest(f)
	if f.Image != images.Stock {
		since := time.Now()
		f.Await("a heartbeat of "+p.Pod, func() bool {
			return slices.ContainsFunc(f.Proxy.Requests(since, proxy.IsLeaseWrite), func(r proxy.Request) bool { return r.Pod == p.Pod })
		})
	}
	f.Kill(f.Ordinal(p))
	return timeToCover(f, work, f.AwaitExit(p).Time, takeoverPatience)
}

// settleDeployment waits for every key afresh, since workers may be too few for a key to come up often.
func settleDeployment(f *fleet.Fleet) {
	running := len(f.Loads())
	f.Await("the buckets to be shared", func() bool {
		total := 0
		for _, load := range f.Loads() {
			total += load.Total()
		}
		return f.Even(running) || f.Image == images.Stock && total >= len(f.Controllers)*f.Buckets
	})
	since := time.Now()
	f.Await("every key to be reconciled", func() bool {
		reconciled := sets.New[journal.Work]()
		for _, r := range f.Journal.Reconciles(since) {
			reconciled.Insert(r.Work)
		}
		return reconciled.HasAll(f.Work()...)
	})
}
