package fleet

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/fleet/internal/probe"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// takeoverPatience is well beyond the default lease duration. A key that is unowned then counts as lost.
const takeoverPatience = 100 * time.Second

// handoffPeriod is how long a fleet is kept handing buckets over.
const handoffPeriod = 30 * time.Second

var tenOnFour = spec{buckets: 10, replicas: 4, probe: probe.Settings{Duration: time.Second}}

func BenchmarkTargets(b *testing.B) {
	frozen, steady, backlog := tenOnFour, tenOnFour, tenOnFour
	frozen.keysPerBucket, frozen.probe.Duration = 10, 2*time.Second
	steady.proxied, steady.keysPerBucket, steady.probe.Controllers = true, 1, 5
	backlog.buckets, backlog.replicas, backlog.keysPerBucket, backlog.probe.Workers, backlog.edit = 1, 1, 220, 2, withGracePeriod(600)

	runTogether(b, 1500*time.Millisecond, slices.Concat(
		across("Freeze", frozen, measureFreeze, stockLease, ours(inferred), ours(failover)),
		across("SteadyLoad", steady, measureSteadyLoad, stockLease, ours(inferred), ours(statefulSet)),
		across("DeadPod", tenOnFour, measureDeadPod, stockOrdinal, stockLease, ours(inferred), ours(failover)),
		across("ExitWithBacklog", backlog, measureExit, stockOrdinal, ours(inferred)),
		across("BucketCountChange", spec{buckets: 5, replicas: 4, keysPerBucket: 4}, measureBucketChange, stockOrdinal, stockLease, ours(inferred)),
		across("SurplusPods", spec{buckets: 2, replicas: 4, keysPerBucket: 10}, measureFirstStart, stockOrdinal, ours(inferred)),
	)...)
}

// BenchmarkStart includes the start of the processes, so its fleets are spaced out to leave them the cores.
func BenchmarkStart(b *testing.B) {
	runTogether(b, 7*time.Second, slices.Concat(
		across("Restart", tenOnFour, measureRestart, stockOrdinal, stockLease, ours(inferred), ours(statefulSet)),
		across("FirstStart", spec{buckets: 8, replicas: 4}, measureFirstStart, stockOrdinal, stockLease, ours(inferred), ours(declared), ours(statefulSet)),
	)...)
}

func BenchmarkHandoff(b *testing.B) {
	// A drain waits for the pod's other running reconciles too, so their length is part of every gap.
	s := spec{buckets: 10, replicas: 4, keysPerBucket: 1, probe: probe.Settings{Duration: 50 * time.Millisecond}}
	// Starting pods is costly, so our fleets take turns. Stock's, which hands over rarely, runs beside them.
	runTogether(b, handoffPeriod+10*time.Second, slices.Concat(
		across("SIGTERM", s, measureSIGTERMHandoffs, stockLease, ours(inferred), ours(failover)),
		across("Scaling", s, measureScalingHandoffs, ours(statefulSet), ours(failover)),
	)...)
}

// settle waits until the fleet is as good as it gets.
func (f *fleet) settle() {
	f.awaitRollout()
	switch {
	case f.image != stock:
		f.reach(balanced(int(*f.statefulSet().Spec.Replicas)))
	case f.leaseMode:
		f.await("every key to have an owner", func() bool { return sets.KeySet(f.currentOwners()).IsSuperset(f.allWork()) })
	default:
		time.Sleep(2 * time.Second)
	}
}

func (f *fleet) allWork() sets.Set[judge.Work] {
	all := sets.New[judge.Work]()
	for key := range f.bucketOf {
		for _, controller := range f.controllers {
			all.Insert(judge.Work{Controller: controller, Key: key})
		}
	}
	return all
}

// currentOwners goes by keys, since Lease mode has other buckets than ordinal mode.
func (f *fleet) currentOwners() map[judge.Work]*kubelet.Process {
	owners := map[judge.Work]*kubelet.Process{}
	for _, r := range f.recent() {
		owners[r.Work] = r.Process
	}
	return owners
}

// busiest returns the process with the most keys, and those.
func (f *fleet) busiest() (busiest *kubelet.Process, _ sets.Set[judge.Work]) {
	held := map[*kubelet.Process][]judge.Work{}
	for work, p := range f.currentOwners() {
		held[p] = append(held[p], work)
		if len(held[p]) > len(held[busiest]) {
			busiest = p
		}
	}
	if busiest == nil {
		f.Fatal("no pod has a key")
	}
	return busiest, sets.New(held[busiest]...)
}

// timeToCover reports how long after since the last of the work was first reconciled, and the share that never was.
func (f *fleet) timeToCover(work sets.Set[judge.Work], since time.Time, patience time.Duration) figures {
	for ; ; time.Sleep(time.Second) {
		missing, result := work.Clone(), figures{}
		for _, r := range f.journal.Reconciles(since) {
			if missing.Has(r.Work) {
				missing.Delete(r.Work)
				result["s-to-cover"] = r.Start.Sub(since).Seconds()
			}
		}
		if len(missing) == 0 || time.Since(since) > patience {
			result["%-never-covered"] = 100 * float64(len(missing)) / float64(len(work))
			return result
		}
	}
}

func measureFirstStart(f *fleet) figures {
	f.awaitRollout()
	result := f.timeToCover(f.allWork(), f.kubelet.Processes()[0].Started, 30*time.Second)
	time.Sleep(15 * time.Second) // For overlaps to show.
	return result
}

func measureDeadPod(f *fleet) figures {
	f.settle()
	p, work := f.busiest()
	if f.image != stock {
		f.awaitHeartbeat(ordinalOf(p))
	}
	f.kill(ordinalOf(p))
	return f.timeToCover(work, f.awaitExit(p).Time, takeoverPatience)
}

// awaitHeartbeat finds the worst moment for a pod to die: when its claims have just been renewed.
func (f *fleet) awaitHeartbeat(pod int) {
	beat := func() uint64 {
		record, err := ordinal.Decode(f.record())
		f.must(err)
		return record.Member(pod).Beat
	}
	last := beat()
	f.await("a heartbeat", func() bool { return beat() != last })
}

// measureRestart counts from the start of the new process.
func measureRestart(f *fleet) figures {
	f.settle()
	p, work := f.busiest()
	f.crash(ordinalOf(p))
	return f.timeToCover(work, f.process(ordinalOf(p)).Started, takeoverPatience)
}

func measureFreeze(f *fleet) figures {
	f.settle()
	p, _ := f.busiest()
	f.freeze(ordinalOf(p))
	time.Sleep(takeoverPatience)
	thawed := time.Now()
	f.thaw(ordinalOf(p))
	time.Sleep(time.Minute)
	trespasses := sets.New[judge.Reconcile]()
	for _, o := range f.overlaps() {
		for _, r := range []judge.Reconcile{o.First, o.Second} {
			if r.Process == p && r.Start.After(thawed) {
				trespasses.Insert(r)
			}
		}
	}
	return figures{"started-on-others-keys": float64(len(trespasses))}
}

// measureSteadyLoad counts every request of every pod.
func measureSteadyLoad(f *fleet) figures {
	f.settle()
	time.Sleep(15 * time.Second)
	const period = 2 * time.Minute
	requests, writes := f.proxy.Requests(), f.proxy.LeaseWrites()
	time.Sleep(period)
	return figures{
		"requests/min": float64(f.proxy.Requests()-requests) / period.Minutes(),
		"writes/min":   float64(f.proxy.LeaseWrites()-writes) / period.Minutes(),
		"leases":       float64(len(f.listLeases())),
	}
}

func measureExit(f *fleet) figures {
	f.await("the first reconciles", func() bool { return len(f.journal.Reconciles(ever)) > 2*f.probe.Workers })
	since := time.Now()
	p := f.evict(0)
	exit := f.awaitExit(p)
	return figures{"s-to-exit": exit.Time.Sub(since).Seconds(), "s-after-last-reconcile": exit.Time.Sub(lastEnd(f.reconcilesOf(p, ever))).Seconds()}
}

func measureBucketChange(f *fleet) figures {
	f.settle()
	f.setBuckets(10)
	f.rollOut(restarted, withMinReadySeconds(5))
	f.settle()
	return figures{"leases": float64(len(f.listLeases()))}
}

func measureScalingHandoffs(f *fleet) figures {
	return f.measureHandoffs(func() {
		for _, replicas := range []int{2, 5, 3, 4} {
			f.scale(replicas)
			f.settle()
		}
	})
}

func measureSIGTERMHandoffs(f *fleet) figures {
	return f.measureHandoffs(func() {
		p, _ := f.busiest()
		f.awaitExit(f.evict(ordinalOf(p)))
		time.Sleep(2 * time.Second)
		f.revive(ordinalOf(p))
		f.settle()
	})
}

// measureHandoffs reports all handoffs, and apart those to a pod that was already up. A home is given
// up as soon as the StatefulSet grows, so its gap includes the whole start of its pod.
func (f *fleet) measureHandoffs(disturb func()) figures {
	period := handoffPeriod
	if f.leaseMode {
		period *= 5
	}
	f.settle()
	since := time.Now()
	for time.Since(since) < period {
		disturb()
	}
	upAt := map[*kubelet.Process]time.Time{}
	for _, line := range f.logged(ever, info, rig.ReadyLine) {
		upAt[line.Process] = line.Time
	}
	var all, toPodsUp []float64
	for _, h := range f.handoffs(since) {
		all = append(all, h.Gap().Seconds())
		if upAt[h.Promote.Process].Before(h.Last.End) {
			toPodsUp = append(toPodsUp, h.Gap().Seconds())
		}
	}
	if len(toPodsUp) == 0 {
		f.Fatal("no bucket passed between running pods")
	}
	return figures{
		"handoffs": float64(len(all)), "p50-s": percentile(all, 50), "p99-s": percentile(all, 99),
		"handoffs-to-pods-up": float64(len(toPodsUp)), "p99-s-to-pods-up": percentile(toPodsUp, 99),
	}
}

// percentile is by nearest rank.
func percentile(values []float64, percent int) float64 {
	return slices.Sorted(slices.Values(values))[(percent*len(values)+99)/100-1]
}
