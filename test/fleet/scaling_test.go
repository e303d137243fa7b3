package fleet_test

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func TestScaling(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]fleet.Spec{
		"statefulset Parallel":     {Source: fleet.StatefulSet},
		"statefulset OrderedReady": {Source: fleet.StatefulSet, Edit: rig.OrderedReady},
		"failover Parallel":        {Source: fleet.Failover},
		"failover OrderedReady":    {Source: fleet.Failover, Edit: rig.OrderedReady, Image: images.Library},
		"inferred Parallel":        {Env: env{graceVar: "5s"}},
		"inferred OrderedReady":    {Env: env{graceVar: "5s"}, Edit: rig.OrderedReady},
	} {
		t.Run(name, func(t *testing.T) {
			s.Buckets, s.Replicas = 6, 2
			f := fleet.Deploy(t, s)
			f.Reach(fleet.Balanced(2))
			first := f.Process(0)
			for _, replicas := range []int{4, 3, 8, 1} {
				f.RollOut(rig.WithReplicas(replicas))
				f.Reach(fleet.Balanced(replicas))
			}
			if f.Process(0) != first {
				t.Error("pod 0 was restarted")
			}
			f.AwaitLeases(1)
		})
	}
}

// An autoscaler does not wait for pods to start or stop.
func TestFlappingScale(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 3, Source: fleet.StatefulSet, Probe: probe.Settings{Duration: time.Second}, MayAbortStartup: true})
	f.Reach(fleet.Balanced(3))
	for _, step := range []struct{ up, down int }{{6, 2}, {5, 1}, {7, 3}, {6, 2}} {
		f.Scale(step.up)
		top := f.Process(step.up - 1)
		// The pods below it are starting too, and then, when it has gone, some are still draining.
		f.Scale(step.down)
		f.AwaitExit(top)
	}
	f.Scale(4)
	f.AwaitRollout()
	f.Keep(fleet.Balanced(4))
}

func TestScaleToZeroAndBack(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, Source: fleet.StatefulSet})
	f.Reach(fleet.Balanced(3))
	f.RollOut(rig.WithReplicas(0))
	f.Scale(2)
	f.Reach(fleet.Balanced(2))
}

func TestScalingMovesOnlyWhatItMust(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 10, Replicas: 3, Source: fleet.StatefulSet, Timings: longLease})
	f.Keep(fleet.Balanced(3))
	since := time.Now()
	f.Scale(4)
	gained := f.Reach(fleet.Balanced(4)).HeldBy("3")
	if len(gained) != 2 {
		t.Errorf("pod 3 has buckets %v, want two", gained)
	}
	for _, e := range f.Journal.Events(since, probe.Demoted) {
		if !slices.Contains(gained, f.Bucket(e)) {
			t.Errorf("%s demoted bucket %d, which the new pod does not get", e.Process.Pod, f.Bucket(e))
		}
	}
}

func TestInferredScaleDownWaitsOutTheGrace(t *testing.T) {
	const grace = 15 * time.Second
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, Env: env{graceVar: grace.String()}})
	f.Reach(fleet.Balanced(3))
	since := time.Now()
	f.Scale(2)
	f.Reach(fleet.Like("0 1 - ? ? ?"))
	f.AwaitLog(since, fleet.Error, `no known owner for bucket 2: .*takes its bucket for 15s.*`+failoverVar)
	f.Reach(fleet.Balanced(2))
	for _, e := range f.Journal.Events(since, probe.Promoted) {
		if waited := e.Time.Sub(since); f.Bucket(e) == 2 && waited < grace {
			t.Errorf("the home of pod 2 was lent after %v, within the grace", waited)
		}
	}
}

func TestScalingUpPastTheDeclaredCount(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 2, Source: fleet.Declared})
	f.Reach(fleet.Balanced(2))
	f.Scale(5)
	f.Reach(fleet.Balanced(5))
	f.AwaitLog(journal.Ever, fleet.Warning, `stale `+countVar+`=2: the fleet has 5 replicas`)
}

func TestScalingDownBelowTheDeclaredCount(t *testing.T) {
	const grace = 2 * time.Second
	fleet.EachSource(t, []fleet.Source{fleet.Declared, fleet.StatefulSet}, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 4, Source: s, Env: env{countVar: "4", graceVar: grace.String()}})
		f.Reach(fleet.Balanced(4))
		since := time.Now()
		f.Scale(2)
		if s == fleet.StatefulSet {
			f.AwaitLog(since, fleet.Warning, `stale `+countVar+`=4: the fleet has 2 replicas`)
		} else {
			// The two pods leave one after the other, so the loans pass through other layouts on the way.
			f.KeepPast(fleet.Like("0 1 - - 1 0 1 0"), grace)
			f.AwaitLog(since, fleet.Error, `no known owner for buckets 2, 3: .*set `+countVar)
			f.RollOut(rig.WithVar(countVar, "2"))
		}
		f.Reach(fleet.Balanced(2))
	})
}

func TestPendingPodsHomesAreReported(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 5, Source: fleet.StatefulSet, Pending: []int{2, 3, 4}})
	since := time.Now()
	f.Keep(fleet.Like("0 1 - - - ? ? ?"))
	const report = `no known owner for buckets 2, 3, 4: .*start those pods`
	f.AwaitLog(since, fleet.Error, report)

	// Each of the two pods says so once per lease duration, not at every heartbeat.
	since = time.Now()
	f.AwaitHeartbeats(1, since.Add(rig.LeaseDuration))
	f.AwaitLog(since, fleet.Error, report)
	if got, limit := len(f.Logged(since, fleet.Error, report)), 2*(1+int(time.Since(since)/rig.LeaseDuration)); got > limit {
		t.Errorf("the error was logged %d times in %v, want at most %d", got, time.Since(since), limit)
	}
	f.Revive(2, 3, 4)
	f.Reach(fleet.Balanced(5))
}

func TestOrdinalsStart(t *testing.T) {
	fleet.EachSource(t, []fleet.Source{fleet.StatefulSet, fleet.Failover, fleet.Inferred}, func(t *testing.T, s fleet.Source) {
		t.Parallel()
		f := fleet.Prepare(t, fleet.Spec{Buckets: 8, Replicas: 3, Source: s, Edit: rig.WithStart(2)})
		f.Plane.RequireControllerManager(t)
		f.Launch()
		if s == fleet.Inferred {
			f.Keep(fleet.Like("- - 2 3 4 ? ? ?"))
			f.AwaitLog(journal.Ever, fleet.Error, `no known owner for buckets 0, 1: .*ordinals start above 0`)
			return
		}
		f.Reach(fleet.SpreadOver(2, 3, 4))
		f.RollOut(rig.WithStart(7))
		f.Reach(fleet.SpreadOver(7, 8, 9))
		f.RollOut(func(set *appsv1.StatefulSet) { set.Spec.Ordinals = nil })
		f.Reach(fleet.Balanced(3))
	})
}
