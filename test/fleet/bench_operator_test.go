package fleet_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// operators makes a measurement of each on four pods with 16 buckets, at controller-runtime's default timings.
// measure is told how many pods work.
func operators(name string, s fleet.Spec, measure func(f *fleet.Fleet, working int) fleet.Figures) []fleet.Measurement {
	s.Buckets, s.Replicas = 16, 4
	return across(name, s, func(f *fleet.Fleet) fleet.Figures {
		f.AwaitRollout()
		time.Sleep(15 * time.Second)
		if f.Image == images.StockOperator {
			return measure(f, 1)
		}
		return measure(f, 4)
	}, variant{name: "stock", image: images.StockOperator}, variant{name: "everyshard", image: images.Operator})
}

func BenchmarkOperator(b *testing.B) {
	fleet.RunTogether(b, 3*time.Second, slices.Concat(
		operators("Throughput", fleet.Spec{KeysPerBucket: 10, Probe: probe.Settings{Workers: 4, Duration: 200 * time.Millisecond}}, func(f *fleet.Fleet, _ int) fleet.Figures {
			since := time.Now()
			time.Sleep(time.Minute)
			reconciles := slices.DeleteFunc(f.Journal.Reconciles(since), func(r journal.Reconcile) bool { return r.Work == fleet.LeaderWork })
			return fleet.Figures{"reconciles/s": float64(len(reconciles)) / 60, "requests/min": float64(len(f.Proxy.Requests(since, proxy.IsAny)))}
		}),
		operators("LeaderKilled", fleet.Spec{KeysPerBucket: 4, Probe: probe.Settings{Duration: 500 * time.Millisecond}}, func(f *fleet.Fleet, working int) fleet.Figures {
			f.AwaitShared(working)
			leader, since := f.Leader(), time.Now()
			share := f.WorkByPod()[leader.Pod]
			f.Kill(f.Ordinal(leader))
			result := timeToCover(f, sets.New(share...), since, time.Minute)
			f.Leader()
			time.Sleep(5 * time.Second)
			result["keys"], result["keys-of-leader"], result["keys-paused"] = float64(len(f.Work())), float64(len(share)), float64(len(pausedWork(f, since, time.Second)))
			return result
		}),
	)...)
}

// BenchmarkOperatorHandoff deletes the leader again and again. Beside its keys, each pod has 5,000 objects to queue.
func BenchmarkOperatorHandoff(b *testing.B) {
	s := fleet.Spec{Unproxied: true, KeysPerBucket: 2, Probe: probe.Settings{Jobs: true, Duration: 100 * time.Millisecond}}
	fleet.RunTogether(b, 3*time.Second, operators("SIGTERM", s, func(f *fleet.Fleet, working int) fleet.Figures {
		f.MakeConfigMaps("idle-", probe.JobLabel, 5000)
		time.Sleep(10 * time.Second)
		since := time.Now()
		// The pods' informers see the jobs, so each release has marks to wait for.
		f.MakeJobsDuring(func() {
			for range 20 {
				leader := f.Leader()
				f.Must(f.DeletePod(f.Context(), leader.Pod))
				f.AwaitExit(leader)
				f.AwaitShared(working)
			}
		})
		gaps := keyMoves(f, since)
		return fleet.Figures{"moves": float64(len(gaps)), "median-s": gaps[len(gaps)/2], "p99-s": gaps[len(gaps)*99/100], "slowest-s": gaps[len(gaps)-1]}
	})...)
}

// keyMoves returns, in order of length, the seconds for which each key that changed pods after since was in no reconcile.
func keyMoves(f *fleet.Fleet, since time.Time) (gaps []float64) {
	last := map[journal.Work]journal.Reconcile{}
	for _, r := range f.Journal.Reconciles(journal.Ever) {
		if before, found := last[r.Work]; found && r.Work != fleet.LeaderWork && r.Start.After(since) && before.Process != r.Process {
			gaps = append(gaps, r.Start.Sub(before.End).Seconds())
		}
		last[r.Work] = r
	}
	slices.Sort(gaps)
	return gaps
}

// BenchmarkOperatorChanges makes ten jobs a second while every watch is half a second late, and deletes each job five seconds later.
func BenchmarkOperatorChanges(b *testing.B) {
	change := func(name, from string, do func(*fleet.Fleet)) fleet.Measurement {
		s := fleet.Spec{Image: from, Buckets: 16, Replicas: 3, Probe: probe.Settings{Jobs: true, Duration: time.Second}}
		if strings.HasSuffix(name, "one-replica") {
			s.Replicas = 1
		}
		return fleet.Measurement{Name: name, Spec: s, Measure: func(f *fleet.Fleet) fleet.Figures { return measureJobs(f, do) }}
	}
	restart := func(f *fleet.Fleet) { f.RollOut(rig.Restarted) }
	scale := func(f *fleet.Fleet) {
		for _, replicas := range []int{4, 2, 1, 3} {
			f.RollOut(rig.WithReplicas(replicas))
			time.Sleep(8 * time.Second)
		}
	}
	kill := func(f *fleet.Fleet) {
		for range 2 {
			f.Kill(f.Ordinal(f.Leader()))
			time.Sleep(30 * time.Second)
		}
	}
	fleet.RunTogether(b, 20*time.Second,
		change("Kills/stock", images.StockOperator, kill), change("Kills/everyshard", images.Operator, kill),
		change("Scaling/stock", images.StockOperator, scale), change("Scaling/everyshard", images.Operator, scale),
		change("Restart/stock", images.StockOperator, restart), change("Restart/everyshard", images.Operator, restart),
		change("Rollout", images.StockOperator, func(f *fleet.Fleet) { f.RollOut(f.WithImage(images.Operator)) }),
		// With one replica no stock pod hands over to another.
		change("Rollout/one-replica", images.StockOperator, func(f *fleet.Fleet) { f.RollOut(f.WithImage(images.Operator)) }),
		change("Rollback", images.Operator, func(f *fleet.Fleet) { f.RollOut(f.WithImage(images.StockOperator)) }),
	)
}

func measureJobs(f *fleet.Fleet, change func(*fleet.Fleet)) fleet.Figures {
	f.Proxy.Lag(proxy.IsInformerWatch).Set(500 * time.Millisecond)
	f.RollOut(rig.Restarted, rig.WithMinReadySeconds(5))
	time.Sleep(10 * time.Second)

	deleted, finished := sets.New[string](), make(chan int)
	go func() {
		var made int
		// A failed change ends this goroutine.
		defer func() { finished <- made }()
		made = f.MakeJobsDuring(func() {
			time.Sleep(5 * time.Second)
			change(f)
			time.Sleep(10 * time.Second)
		})
	}()
	made := -1
	for made < 0 {
		select {
		case made = <-finished:
		case <-time.After(100 * time.Millisecond):
		}
		done := f.Journal.Events(journal.Ever, probe.DidJob)
		if i := slices.IndexFunc(done, func(e journal.Event) bool { return time.Since(e.Time) > 5*time.Second && !deleted.Has(e.Key) }); i >= 0 {
			deleted.Insert(done[i].Key)
			deleteAll(f, done[i].Key)
		}
	}
	time.Sleep(10 * time.Second)

	doings, done, lost := f.Journal.Events(journal.Ever, probe.DidJob), sets.New[string](), deleted.Clone()
	for _, e := range doings {
		done.Insert(e.Key)
	}
	for _, e := range f.Journal.Events(journal.Ever, probe.CleanedUp) {
		lost.Delete(e.Key)
	}
	return fleet.Figures{
		"jobs": float64(made), "not-done": float64(made - len(done)), "done-twice": float64(len(doings) - len(done)),
		"deletions": float64(len(deleted)), "deletions-lost": float64(len(lost)),
	}
}
