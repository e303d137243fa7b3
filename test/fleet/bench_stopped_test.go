package fleet_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func BenchmarkStoppedWork(b *testing.B) {
	two := fleet.Spec{Unproxied: true, Buckets: 2, Replicas: 1, Probe: probe.Settings{Duration: 100 * time.Millisecond}}
	one, proxied, rolling := two, two, fiveReconcilers
	one.Buckets, one.Edit = 1, rig.WithGracePeriod(30)
	proxied.Unproxied, proxied.Buckets, proxied.Probe.Duration = false, 8, time.Second
	fleet.RunTogether(b, 3*time.Second, slices.Concat(
		stockAndPatched("SlowKey", two, measureSlowKey),
		across("SlowKey", two, measureSlowKey, ours(fleet.Inferred)),
		stockAndPatched("SlowShutdown", one, measureSlowShutdown),
		stockAndPatched("CrashLoop", two, measureCrashLoop),
		stockAndPatched("BusyServer", proxied, measureBusyServer),
		stockAndPatched("RollingRestart", rolling, measureRollingRestarts),
	)...)
}

// stoppedSince returns the most time that any key without a fault has spent without a reconcile, in all.
func stoppedSince(f *fleet.Fleet, since time.Time) fleet.Figures {
	var most time.Duration
	now, reconciles := time.Now(), f.Journal.Reconciles(journal.Ever)
	for _, work := range f.Work() {
		// A key is queued again as its reconcile returns, so a shorter pause is no stop.
		most = max(most, judge.TimeStopped(reconciles, work, since, now.Add(-time.Second), 50*time.Millisecond))
	}
	return fleet.Figures{"s-stopped": most.Seconds()}
}

func measureSlowKey(f *fleet.Fleet) fleet.Figures {
	f.AwaitCovered()
	f.SetFault(f.KeyIn(1), probe.Slow(30*time.Second))
	since := time.Now()
	f.Scale(2)
	time.Sleep(200 * time.Second)
	result := stoppedSince(f, since)
	result["on-new-pod"] = float64(f.Loads()[f.Process(1)].Total())
	return result
}

// measureSlowShutdown has the worst reconcile: it ignores its cancellation, and outlasts the grace period.
func measureSlowShutdown(f *fleet.Fleet) fleet.Figures {
	f.MayOverlap = true
	f.AwaitCovered()
	f.Scale(2)
	time.Sleep(20 * time.Second)
	f.SetFault(f.KeyIn(0), probe.Hang)
	since := time.Now()
	f.Must(f.DeletePod(f.Context(), f.Process(0).Pod))
	time.Sleep(100 * time.Second)
	return stoppedSince(f, since)
}

// measureCrashLoop kills the second pod 5 s after it gets work. A kubelet restarts a container at once, and then after 10 s, 20 s and so on.
func measureCrashLoop(f *fleet.Fleet) fleet.Figures {
	f.AwaitCovered()
	f.Scale(2)
	since, crashes := f.Process(1).Started, 0
	end := since.Add(150 * time.Second)
	for backOff := time.Duration(0); f.Poll(time.Until(end), func() bool { return f.Loads()[f.Process(1)].Total() > 0 }); backOff = max(10*time.Second, 2*backOff) {
		time.Sleep(5 * time.Second)
		f.Kill(1)
		time.Sleep(backOff)
		f.Revive(1)
		crashes++
	}
	result := stoppedSince(f, since)
	result["crashes"] = float64(crashes)
	return result
}

func measureBusyServer(f *fleet.Fleet) fleet.Figures {
	f.AwaitCovered()
	since := time.Now()
	f.Proxy.Set(throttleMost(), f.Pods(0)...)
	time.Sleep(200 * time.Second)
	result := stoppedSince(f, since)
	result["demotions"] = float64(len(f.Journal.Events(since, probe.Demoted)))
	return result
}

// measureRollingRestarts restarts three pods, twice with pods that are ready at once and once with pods that take 20 s.
func measureRollingRestarts(f *fleet.Fleet) fleet.Figures {
	result := fleet.Figures{}
	f.Scale(3)
	for i, ready := range []int32{0, 0, 20} {
		settle(f)
		time.Sleep(15 * time.Second)
		since := time.Now()
		f.RollOut(rig.Restarted, rig.WithMinReadySeconds(ready))
		settle(f)
		time.Sleep(15 * time.Second)
		result[fmt.Sprint("moves-", i+1)] = float64(len(f.Journal.Events(since, probe.Promoted)))
	}
	return result
}

// BenchmarkArgoShutdown times a sole replica from SIGTERM to its exit.
func BenchmarkArgoShutdown(b *testing.B) {
	for _, clusters := range []int{300, 3000} {
		s := fleet.Spec{Image: images.Argo, Buckets: clusters, Replicas: 1, Unproxied: true, Probe: probe.Settings{Duration: 100 * time.Millisecond, Workers: 20}}
		fleet.RunTogether(b, 0, fleet.Measurement{Name: fmt.Sprint(clusters, "-clusters"), Spec: s, Measure: func(f *fleet.Fleet) fleet.Figures {
			held := func() (count int) {
				for _, lease := range f.ListLeases() {
					if *lease.Spec.HolderIdentity != "" && lease.Annotations["everyshard/claim"] != "" {
						count++
					}
				}
				return count
			}
			for held() < clusters {
				time.Sleep(2 * time.Second)
			}
			time.Sleep(5 * time.Second)
			f.Kubelet.Hold(f.Pod(0))
			since := time.Now()
			took := f.AwaitExit(f.Signal(0, syscall.SIGTERM)).Time.Sub(since)
			return fleet.Figures{"s-to-exit": took.Seconds(), "unreleased": float64(held())}
		}})
	}
}
