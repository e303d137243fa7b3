package fleet

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/test/fleet/internal/probe"
)

func TestScaling(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]spec{
		"statefulset Parallel":     {source: statefulSet},
		"statefulset OrderedReady": {source: statefulSet, edit: orderedReady},
		"failover Parallel":        {source: failover},
		"failover OrderedReady":    {source: failover, edit: orderedReady, image: library},
		"inferred Parallel":        {env: env{graceVar: "5s"}},
		"inferred OrderedReady":    {env: env{graceVar: "5s"}, edit: orderedReady},
	} {
		t.Run(name, func(t *testing.T) {
			s.buckets, s.replicas = 6, 2
			f := deploy(t, s)
			f.reach(balanced(2))
			first := f.process(0)
			for _, replicas := range []int{4, 3, 8, 1} {
				f.scale(replicas)
				f.awaitRollout()
				f.reach(balanced(replicas))
			}
			if f.process(0) != first {
				t.Error("pod 0 was restarted")
			}
			f.wantLeases(1)
		})
	}
}

// An autoscaler does not wait for pods to start or stop.
func TestFlappingScale(t *testing.T) {
	f := deploy(t, spec{buckets: 8, replicas: 3, source: statefulSet, probe: probe.Settings{Duration: time.Second}, mayAbortStartup: true})
	f.reach(balanced(3))
	for i, replicas := range []int{6, 2, 5, 1, 7, 3, 6, 2, 4} {
		f.scale(replicas)
		time.Sleep(time.Duration(i%3+1) * 600 * time.Millisecond)
	}
	f.awaitRollout()
	f.keep(balanced(4), 3*retryPeriod)
}

func TestScaleToZeroAndBack(t *testing.T) {
	f := deploy(t, spec{buckets: 6, replicas: 3, source: statefulSet})
	f.reach(balanced(3))
	f.scale(0)
	f.awaitRollout()
	f.scale(2)
	f.reach(balanced(2))
}

func TestScalingMovesOnlyWhatItMust(t *testing.T) {
	f := deploy(t, spec{buckets: 10, replicas: 3, source: statefulSet})
	f.keep(balanced(3), 2*retryPeriod)
	since := time.Now()
	f.scale(4)
	gained := f.reach(balanced(4)).heldBy(3)
	if len(gained) != 2 {
		t.Errorf("pod 3 has buckets %v, want two", gained)
	}
	for _, e := range f.journal.Events(probe.Demoted, since) {
		if !slices.Contains(gained, f.bucket(e)) {
			t.Errorf("%s demoted bucket %d, which the new pod does not get", e.Process.Pod, f.bucket(e))
		}
	}
}

func TestInferredScaleDownWaitsOutTheGrace(t *testing.T) {
	const grace = 15 * time.Second
	f := deploy(t, spec{buckets: 6, replicas: 3, env: env{graceVar: grace.String()}})
	f.reach(balanced(3))
	since := time.Now()
	f.scale(2)
	f.reach(like("0 1 - ? ? ?"))
	f.awaitLog(since, errorLevel, `no known owner for bucket 2: .*takes its bucket for 15s.*`+failoverVar)
	f.reach(balanced(2))
	for _, e := range f.journal.Events(probe.Promoted, since) {
		if waited := e.Time.Sub(since); f.bucket(e) == 2 && waited < grace {
			t.Errorf("the home of pod 2 was lent after %v, within the grace", waited)
		}
	}
}

func TestScalingUpPastTheDeclaredCount(t *testing.T) {
	f := deploy(t, spec{buckets: 8, replicas: 2, source: declared})
	f.reach(balanced(2))
	f.scale(5)
	f.reach(balanced(5))
	f.awaitLog(ever, warning, `stale `+countVar+`=2: the fleet has 5 replicas`)
}

func TestScalingDownBelowTheDeclaredCount(t *testing.T) {
	eachSource(t, []source{declared, statefulSet}, func(t *testing.T, s source) {
		f := deploy(t, spec{buckets: 8, replicas: 4, source: s, env: env{countVar: "4", graceVar: "2s"}})
		f.reach(balanced(4))
		since := time.Now()
		f.scale(2)
		if s == statefulSet {
			f.awaitLog(since, warning, `stale `+countVar+`=4: the fleet has 2 replicas`)
		} else {
			f.keep(like("0 1 - - ? ? ? ?"), 5*time.Second)
			f.awaitLog(since, errorLevel, `no known owner for buckets 2, 3: .*set `+countVar)
			f.rollOut(withVar(countVar, "2"))
		}
		f.reach(balanced(2))
	})
}

func TestPendingPodsHomesAreReported(t *testing.T) {
	f := deploy(t, spec{buckets: 8, replicas: 2, source: statefulSet, pending: []int{2, 3, 4}})
	f.reach(balanced(2))
	since := time.Now()
	f.scale(5)
	f.keep(like("0 1 - - - ? ? ?"), 2*retryPeriod)
	const report = `no known owner for buckets 2, 3, 4: .*start that pod`
	f.awaitLog(since, errorLevel, report)

	// Each of the two pods says so once per lease duration, not at every heartbeat.
	since = time.Now()
	time.Sleep(leaseDuration + 2*retryPeriod)
	f.awaitLog(since, errorLevel, report)
	if got, limit := len(f.logged(since, errorLevel, report)), 2*(1+int(time.Since(since)/leaseDuration)); got > limit {
		t.Errorf("the error was logged %d times in %v, want at most %d", got, time.Since(since), limit)
	}
	f.revive(2, 3, 4)
	f.reach(balanced(5))
}

func TestOrdinalsStart(t *testing.T) {
	eachSource(t, []source{statefulSet, failover, inferred}, func(t *testing.T, s source) {
		t.Parallel()
		f := prepare(t, spec{buckets: 8, replicas: 3, source: s, edit: withStart(2)})
		f.plane.RequireControllerManager(t)
		f.launch()
		if s == inferred {
			f.keep(like("- - 2 3 4 ? ? ?"), 2*retryPeriod)
			f.awaitLog(ever, errorLevel, `no known owner for buckets 0, 1: .*ordinals start above 0`)
			return
		}
		f.reach(spreadOver(2, 3, 4))
		f.rollOut(withStart(7))
		f.reach(spreadOver(7, 8, 9))
		f.rollOut(func(set *appsv1.StatefulSet) { set.Spec.Ordinals = nil })
		f.reach(balanced(3))
	})
}
