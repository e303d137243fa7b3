package fleet_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// A direct caller's call has no context, so its lines are in the format of Knative's fallback logger, and have no severity.
const restartLine = "sends itself SIGTERM"

// directCallers may read their StatefulSet.
func directCallers(buckets, replicas int) fleet.Spec {
	return fleet.Spec{Buckets: buckets, Replicas: replicas, Source: fleet.StatefulSet, KeysPerBucket: 4, Probe: probe.Settings{Direct: true}, MayAbortStartup: true}
}

// awaitDivided waits until exactly these pods reconcile, and every key is reconciled by one of them, to which every pod forwards it.
func awaitDivided(f *fleet.Fleet, ordinals ...int) {
	f.Helper()
	f.Await("the keys to be divided among the pods", func() bool {
		if !f.Covered() {
			return false
		}
		reconciledBy, pods := map[string]string{}, sets.New[string]()
		for work, owners := range judge.Owners(f.Recent()) {
			reconciledBy[work.Key] = f.Workload.PodURL(f.OrdinalOf(owners[0]), 80)
			pods.Insert(owners...)
		}
		return pods.Equal(sets.New(f.Pods(ordinals...)...)) && !slices.ContainsFunc(f.Journal.Events(journal.Ever, probe.Forwarded), func(e journal.Event) bool {
			_, exited := e.Process.Exit()
			return !exited && e.Bucket != reconciledBy[e.Key]
		})
	})
}

func wantRestarts(f *fleet.Fleet, since time.Time, want int) {
	f.Helper()
	f.AwaitHeartbeats(2, time.Now())
	if got := len(f.Logged(since, "", restartLine)); got != want {
		f.Errorf("%d processes restarted themselves, want %d", got, want)
	}
}

func TestCoreDirectCallerLosesNoKeyAfterPlainEnable(t *testing.T) {
	fleet.EachRoute(t, func(t *testing.T, image string) {
		s := directCallers(8, 4)
		s.Image, s.Source = image, fleet.Inferred
		f := fleet.Deploy(t, s)
		f.Reach(fleet.Like("0 1 2 3 - - - -"))
		everyshard(f, "enable probe").Expect(t, 0)
		awaitDivided(f, 0, 1, 2, 3)
		wantRestarts(f, journal.Ever, 4)
	})
}

func TestDirectCallersFollowScaling(t *testing.T) {
	spec := directCallers(8, 2)
	spec.MayOverlap = true
	f := fleet.Deploy(t, spec)
	// Nothing fences a change of the count, so a reconcile that was running when its pod dropped its keys can overlap. No other may.
	defer func() {
		for _, o := range f.Overlaps() {
			if dropped := f.LoggedBy(o.First.Process, "", restartLine); len(dropped) == 0 || o.First.Start.After(dropped[0].Time) || o.Second.Start.Before(dropped[0].Time) {
				t.Errorf("reconciles overlapped: %v", o)
			}
		}
	}()
	awaitDivided(f, 0, 1)
	wantRestarts(f, journal.Ever, 0)

	since := time.Now()
	f.Scale(4)
	awaitDivided(f, 0, 1, 2, 3)
	wantRestarts(f, since, 2)

	// A pod that is slow to stop keeps its keys until it has gone.
	slow := f.KeyIn(3)
	f.SetFault(slow, probe.Hang)
	since = time.Now()
	f.Scale(2)
	f.Await("pod 2 to go", func() bool { _, err := f.Kubelet.Running(f.Pod(2)); return err != nil })
	time.Sleep(3 * rig.RetryPeriod)
	f.WantNoLog(since, "", restartLine)
	f.AwaitExit(f.Signal(3, syscall.SIGKILL))
	f.SetFault(slow, probe.NoFault)
	awaitDivided(f, 0, 1)
	wantRestarts(f, since, 2)
}

func TestDirectCallersFollowTheFirstOrdinal(t *testing.T) {
	s := directCallers(8, 3)
	s.Edit = rig.WithStart(2)
	f := fleet.Deploy(t, s)
	awaitDivided(f, 2, 3, 4)
	f.Update(rig.WithStart(1), rig.WithReplicas(4))
	awaitDivided(f, 1, 2, 3, 4)
}

func TestSurplusDirectCallerIdlesAndScalingItRestartsNothing(t *testing.T) {
	f := fleet.Deploy(t, directCallers(2, 2))
	awaitDivided(f, 0, 1)
	f.Scale(3)
	f.AwaitLogOf(fleet.Info, rig.ReadyLine, 2)
	awaitDivided(f, 0, 1)
	f.RollOut(rig.WithReplicas(2))
	wantRestarts(f, journal.Ever, 0)
}

func TestDirectCallersShareAFleetWithStockPodsAndPodsThatCannotRead(t *testing.T) {
	s := directCallers(8, 3)
	s.Image = images.Stock
	f := fleet.Deploy(t, s)
	f.Reach(fleet.Like("0 1 2 - - - - -"))
	f.Proxy.Set(proxy.When(proxy.IsStatefulSet, proxy.Forbid), f.Pod(1))
	f.Update(f.WithImage(images.Patched), rig.WithPartition(1))
	f.AwaitLog(journal.Ever, "", "calls NewStatefulSetBucketAndSet itself")
	f.Keep(fleet.Shape{Name: "each pod at home, and some other key on pod 2", Matches: func(l fleet.Layout) bool {
		return fleet.Like("0 1 2").Matches(l[:3]) && len(l.HeldBy(fleet.Nobody)) < 5
	}})
	f.Proxy.Set(nil, f.Pod(1))
	f.RollOut(rig.WithPartition(0))
	awaitDivided(f, 0, 1, 2)
	wantRestarts(f, journal.Ever, 1)
}

func TestAboveTenBucketsDirectCallersWaitForOneTemplate(t *testing.T) {
	s := directCallers(12, 4)
	// A reconcile that is under way when its pod restarts can overlap with one of a pod that has restarted.
	s.Image, s.KeysPerBucket, s.MayOverlap = images.Stock, 2, true
	f := fleet.Deploy(t, s)
	stocks := fleet.Like("0 1 2 3 - - - - - - - -")
	f.Reach(stocks)
	f.Update(f.WithImage(images.Patched), rig.WithPartition(2))
	f.AwaitLogOf("", "until all pods have one template", 2, 3)
	f.Keep(stocks)
	if overlaps := f.Overlaps(); len(overlaps) > 0 {
		t.Errorf("beside stock pods, %v", overlaps[0])
	}
	f.RollOut(rig.WithPartition(0))
	awaitDivided(f, 0, 1, 2, 3)

	since := time.Now()
	f.Must(f.DeletePod(f.Context(), f.Pod(1)))
	f.Await("pod 1 to be replaced", func() bool { return f.Process(1).Started.After(since) })
	awaitDivided(f, 0, 1, 2, 3)
	wantRestarts(f, since, 0)

	// A rollback that stops halfway is as stock is.
	f.Update(f.WithImage(images.Stock), rig.WithPartition(3))
	f.Keep(stocks)
}

func TestOnlyDirectCallersRestart(t *testing.T) {
	fleet.EachRoute(t, func(t *testing.T, image string) {
		f := fleet.Deploy(t, fleet.Spec{Image: image, Buckets: 4, Replicas: 1, Source: fleet.StatefulSet})
		f.Reach(fleet.Balanced(1))
		f.Scale(2)
		f.Keep(fleet.Balanced(2))
		if slices.ContainsFunc(f.Kubelet.Processes(), func(p *kubelet.Process) bool { _, exited := p.Exit(); return exited }) {
			t.Error("a process has ended")
		}
	})
}
