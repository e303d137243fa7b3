package fleet_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// takeoverPatience is well beyond the default lease duration. A key that is unowned then counts as lost.
const takeoverPatience = 100 * time.Second

// variant is a way to run a measurement.
type variant struct {
	name, image string
	source      fleet.Source
	leaseMode   bool
}

var (
	stockStatefulSet = variant{name: "stock-statefulset", image: images.Stock}
	stockLease       = variant{name: "stock-lease", image: images.Stock, leaseMode: true}
)

func ours(s fleet.Source) variant { return variant{name: "everyshard-" + string(s), source: s} }

// across makes a measurement for each variant.
func across(name string, s fleet.Spec, measure func(*fleet.Fleet) fleet.Figures, variants ...variant) (all []fleet.Measurement) {
	for _, v := range variants {
		s.Image, s.Source, s.LeaseMode, s.MayOverlap = v.image, v.source, v.leaseMode, v.image == images.Stock
		all = append(all, fleet.Measurement{Name: name + "/" + v.name, Spec: s, Measure: measure})
	}
	return all
}

var tenOnFour = fleet.Spec{Unproxied: true, Buckets: 10, Replicas: 4, Probe: probe.Settings{Duration: time.Second}}

func BenchmarkTargets(b *testing.B) {
	frozen, steady, backlog := tenOnFour, tenOnFour, tenOnFour
	frozen.KeysPerBucket, frozen.Probe.Duration = 10, 2*time.Second
	steady.Unproxied, steady.KeysPerBucket, steady.Probe.Controllers = false, 1, 5
	backlog.Buckets, backlog.Replicas, backlog.KeysPerBucket, backlog.Probe.Workers, backlog.Edit = 1, 1, 220, 2, rig.WithGracePeriod(600)

	fleet.RunTogether(b, 1500*time.Millisecond, slices.Concat(
		across("Freeze", frozen, measureFreeze, stockLease, ours(fleet.Inferred), ours(fleet.Failover)),
		across("SteadyLoad", steady, measureSteadyLoad, stockLease, ours(fleet.Inferred), ours(fleet.StatefulSet)),
		across("DeadPod", tenOnFour, measureDeadPod, stockStatefulSet, stockLease, ours(fleet.Inferred), ours(fleet.Failover)),
		across("ExitWithBacklog", backlog, measureExit, stockStatefulSet, ours(fleet.Inferred)),
		across("BucketCountChange", fleet.Spec{Unproxied: true, Buckets: 5, Replicas: 4, KeysPerBucket: 4}, measureBucketChange, stockStatefulSet, stockLease, ours(fleet.Inferred)),
		across("SurplusPods", fleet.Spec{Unproxied: true, Buckets: 2, Replicas: 4, KeysPerBucket: 10}, measureFirstStart, stockStatefulSet, ours(fleet.Inferred)),
	)...)
}

// BenchmarkStart includes the start of the processes, so its fleets are spaced out to leave them the cores.
func BenchmarkStart(b *testing.B) {
	fleet.RunTogether(b, 5*time.Second, slices.Concat(
		across("Restart", tenOnFour, measureRestart, stockStatefulSet, stockLease, ours(fleet.Inferred), ours(fleet.StatefulSet)),
		across("FirstStart", fleet.Spec{Unproxied: true, Buckets: 8, Replicas: 4}, measureFirstStart, stockStatefulSet, stockLease, ours(fleet.Inferred), ours(fleet.Declared), ours(fleet.StatefulSet)),
		across("ScaleUp", fleet.Spec{Unproxied: true, Buckets: 10, Replicas: 3}, measureScaleUp, ours(fleet.StatefulSet)),
	)...)
}

// settle waits until the fleet is as good as it gets.
func settle(f *fleet.Fleet) {
	if f.AwaitRollout(); f.Deployment {
		settleDeployment(f)
		return
	}
	set, err := f.StatefulSet(f.Context())
	f.Must(err)
	switch replicas := int(*set.Spec.Replicas); {
	case f.Image != images.Stock:
		f.Reach(fleet.Balanced(replicas))
	case f.LeaseMode:
		f.Await("every key to have an owner", func() bool { return sets.KeySet(judge.Owners(f.Recent())).HasAll(f.Work()...) })
	default:
		f.Await("every pod to reconcile", func() bool { return len(keysByProcess(f)) == replicas })
	}
}

// keysByProcess goes by keys, since Lease mode has other buckets than StatefulSet mode.
func keysByProcess(f *fleet.Fleet) map[*kubelet.Process]sets.Set[journal.Work] {
	held := map[*kubelet.Process]sets.Set[journal.Work]{}
	for _, r := range f.Recent() {
		held[r.Process] = held[r.Process].Union(sets.New(r.Work))
	}
	return held
}

// busiest returns the process with the most keys, and those.
func busiest(f *fleet.Fleet) (busiest *kubelet.Process, _ sets.Set[journal.Work]) {
	held := keysByProcess(f)
	for p, work := range held {
		if len(work) > len(held[busiest]) {
			busiest = p
		}
	}
	if busiest == nil {
		f.Fatal("no pod has a key")
	}
	return busiest, held[busiest]
}

// timeToCover reports how long after since the last of the work was first reconciled, and the share that never was.
func timeToCover(f *fleet.Fleet, work sets.Set[journal.Work], since time.Time, patience time.Duration) fleet.Figures {
	for ; ; time.Sleep(time.Second) {
		missing, result := work.Clone(), fleet.Figures{}
		for _, r := range f.Journal.Reconciles(since) {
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

func measureFirstStart(f *fleet.Fleet) fleet.Figures {
	f.AwaitRollout()
	result := timeToCover(f, sets.New(f.Work()...), f.Kubelet.Processes()[0].Started, 30*time.Second)
	time.Sleep(15 * time.Second) // For overlaps to show.
	return result
}

func measureDeadPod(f *fleet.Fleet) fleet.Figures {
	settle(f)
	p, work := busiest(f)
	if f.Image != images.Stock {
		awaitHeartbeat(f, f.Ordinal(p))
	}
	f.Kill(f.Ordinal(p))
	return timeToCover(f, work, f.AwaitExit(p).Time, takeoverPatience)
}

// awaitHeartbeat finds the worst moment for a pod to die: when its claims have just been renewed.
func awaitHeartbeat(f *fleet.Fleet, pod int) {
	beat := func() uint64 {
		record, err := ordinal.Decode(f.Record())
		f.Must(err)
		return record.Member(pod).Beat
	}
	last := beat()
	f.Await("a heartbeat", func() bool { return beat() != last })
}

// measureRestart counts from the start of the new process.
func measureRestart(f *fleet.Fleet) fleet.Figures {
	settle(f)
	p, work := busiest(f)
	f.Crash(f.Ordinal(p))
	return timeToCover(f, work, f.Process(f.Ordinal(p)).Started, takeoverPatience)
}

// measureScaleUp counts from the start of the later of two new processes until the fleet is balanced again.
func measureScaleUp(f *fleet.Fleet) fleet.Figures {
	settle(f)
	time.Sleep(10 * time.Second) // A watch is slow to start only on a resource that has been quiet.
	f.Scale(5)
	settle(f)
	processes := f.Kubelet.Processes()
	return fleet.Figures{"s-to-balance": lastPromote(f).Sub(processes[len(processes)-1].Started).Seconds()}
}

func measureFreeze(f *fleet.Fleet) fleet.Figures {
	settle(f)
	p, _ := busiest(f)
	f.Freeze(f.Ordinal(p))
	time.Sleep(takeoverPatience)
	thawed := time.Now()
	f.Thaw(f.Ordinal(p))
	time.Sleep(time.Minute)
	trespasses := sets.New[journal.Reconcile]()
	for _, o := range f.Overlaps() {
		for _, r := range []journal.Reconcile{o.First, o.Second} {
			if r.Process == p && r.Start.After(thawed) {
				trespasses.Insert(r)
			}
		}
	}
	return fleet.Figures{"started-on-others-keys": float64(len(trespasses))}
}

// measureSteadyLoad counts every request of every pod.
func measureSteadyLoad(f *fleet.Fleet) fleet.Figures {
	settle(f)
	time.Sleep(15 * time.Second)
	const period = 2 * time.Minute
	since := time.Now()
	time.Sleep(period)
	return fleet.Figures{
		"requests/min": float64(len(f.Proxy.Requests(since, proxy.IsAny))) / period.Minutes(),
		"writes/min":   float64(len(f.Proxy.Requests(since, proxy.IsLeaseWrite))) / period.Minutes(),
		"leases":       float64(len(f.ListLeases())),
	}
}

func measureExit(f *fleet.Fleet) fleet.Figures {
	f.Await("the first reconciles", func() bool { return len(f.Journal.Reconciles(journal.Ever)) > 2*f.Probe.Workers })
	since := time.Now()
	p := f.Evict(0)
	exit := f.AwaitExit(p)
	last := slices.MaxFunc(f.ReconcilesOf(p, journal.Ever), func(a, b journal.Reconcile) int { return a.End.Compare(b.End) })
	return fleet.Figures{"s-to-exit": exit.Time.Sub(since).Seconds(), "s-after-last-reconcile": exit.Time.Sub(last.End).Seconds()}
}

func measureBucketChange(f *fleet.Fleet) fleet.Figures {
	settle(f)
	f.SetBuckets(10)
	f.RollOut(rig.Restarted, rig.WithMinReadySeconds(5))
	settle(f)
	return fleet.Figures{"leases": float64(len(f.ListLeases()))}
}
