package scale

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

var (
	sizes = []int{300, 3000}
	modes = []struct {
		name  string
		start func(testing.TB, int) (*process, *claims.View)
	}{{"fence", startFence}, {"lease-mode", startLeaseMode}}
)

func BenchmarkStep(b *testing.B) {
	for _, mode := range modes {
		for _, units := range sizes {
			b.Run(fmt.Sprint(mode.name, "/", units), func(b *testing.B) {
				p, _ := mode.start(b, units)
				for b.Loop() {
					p.run(machine.Tick{})
				}
			})
		}
	}
}

// BenchmarkShutdown ends when every cluster is drained and released. Give it a -benchtime of a few runs, since each needs a new replica.
func BenchmarkShutdown(b *testing.B) {
	for _, clusters := range sizes {
		b.Run(fmt.Sprint(clusters), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				p, _ := startFence(b, clusters)
				runtime.GC()
				b.StartTimer()
				p.shutDown()
			}
		})
	}
}

func TestShutdownReleasesEveryCluster(t *testing.T) {
	p, view := startFence(t, 100)
	p.shutDown()
	for _, e := range view.Entries {
		if e.Holder != "" {
			t.Errorf("%s is held by %s", e.Name, e.Holder)
		}
	}
}

// churn has another program make and delete Leases. Some have a name that shows a group, as a bucket's does.
func (p *process) churn(leases int) {
	for i := range leases {
		lease := claims.Lease{Name: fmt.Sprint("job-", i), Claim: claims.Claim{Holder: "job", Duration: time.Second}}
		if i%10 == 0 {
			lease.Group = claims.GroupID{Family: lease.Name, Size: 1}
		}
		p.run(claims.Watched{Lease: p.stored(lease)})
		p.version++
		p.run(claims.Watched{Lease: claims.Lease{Name: lease.Name, ResourceVersion: p.version}})
	}
	p.now += config.RetryPeriod
	p.run(machine.Tick{})
}

func TestOtherProgramsLeasesAreForgotten(t *testing.T) {
	for _, mode := range modes {
		p, view := mode.start(t, 100)
		before := len(view.Entries)
		if p.churn(100); len(view.Entries) != before {
			t.Errorf("%s: the view has %d entries, and had %d", mode.name, len(view.Entries), before)
		}
	}
}

func BenchmarkOtherProgramsLeases(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1024
	}
	for _, mode := range modes {
		b.Run(mode.name, func(b *testing.B) {
			p, _ := mode.start(b, 100)
			before := heap()
			for b.Loop() {
				p.churn(10_000)
			}
			b.ReportMetric(heap()-before, "KiB-more")
			runtime.KeepAlive(p)
		})
	}
}
