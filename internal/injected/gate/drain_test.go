package gate

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

func (g fixture) wantHoldups(t *testing.T, want ...Holdup) {
	t.Helper()
	synctest.Wait()
	if diff := cmp.Diff(want, g.Holdups()); diff != "" {
		t.Errorf("holdups (-want +got):\n%s", diff)
	}
}

func (g fixture) wantDrained(t *testing.T, u unit, want bool, when string) {
	t.Helper()
	if synctest.Wait(); g.Drained(u) != want {
		t.Errorf("%s: drained is %t, want %t", when, !want, want)
	}
}

func TestLapseSparesOnlyTasksOfUnitsStillHeld(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		g.Grant(open(a, b, "c"))
		release := r.holdUp("run active", "run being drained", "run claim lost", "run mapped", "run later")
		results := map[task]<-chan error{}
		for _, name := range []task{"active", "being drained", "claim lost", "mapped"} {
			results[name] = runInBackground(g, name)
		}
		lapse := machine.Grant[unit]{Active: []unit{a}, Draining: []unit{b}, Lapsed: []unit{"c"}, AdmitUntil: time.Hour}
		g.Grant(lapse)
		results["later"] = runInBackground(g, "later")
		lapse.AdmitUntil++
		g.Grant(lapse)
		synctest.Wait()
		release()

		got := map[task]error{}
		for name, result := range results {
			got[name] = <-result
		}
		want := map[task]error{"active": nil, "being drained": nil, "claim lost": ErrClaimLost, "mapped": ErrClaimLost, "later": nil}
		if diff := cmp.Diff(want, got, cmpopts.EquateErrors()); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestDrainOfAConfinedControllerWaitsOnlyForTheUnitsTasks(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		r.confined = true
		g.Grant(open(a, b))
		release := r.holdUp("run a1")
		runInBackground(g, "a1")
		g.Grant(open())
		g.StopWaiting(b)
		g.wantDrained(t, b, true, "beside another unit's task")
		g.wantDrained(t, a, false, "with a task of its own")
		g.wantHoldups(t)
		release()
		g.wantDrained(t, a, true, "after that task")
	})
}

func TestHungTaskOfAnotherUnitHoldsUpOneDrainOnly(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		g.Grant(open(a, b, "c"))
		release := r.holdUp("run a1")
		runInBackground(g, "a1")
		g.Grant(open(a, "c"))
		time.Sleep(time.Minute)
		g.wantDrained(t, b, false, "while patient")
		g.wantHoldups(t)

		g.StopWaiting(b)
		g.wantDrained(t, b, true, "out of patience")
		g.Grant(open(a))
		g.wantDrained(t, "c", true, "the next drain")
		g.wantHoldups(t, Holdup{"recorder", "a1", time.Minute})

		<-g.Progress()
		release()
		<-g.Progress()
		g.wantHoldups(t)
	})
}

func TestHungTaskKeepsItsUnitWhichIsServedMeanwhile(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		release := r.holdUp("run b1")
		runInBackground(g, "b1")
		g.Grant(open(a))
		r.want(t, "run b1", "demote b")
		g.StopWaiting(b)
		g.wantDrained(t, b, false, "out of patience")

		g.Grant(open(a, b))
		r.want(t, "promote b")
		defer r.holdUp("run b2")()
		runInBackground(g, "b2")
		r.want(t, "run b2")
		g.wantDrained(t, b, false, "granted again")
		release()
		g.wantDrained(t, b, true, "the hung task has returned")

		g.Grant(open(a))
		g.wantDrained(t, b, false, "the second drain")
	})
}

func TestHungCallHoldsUpTheDrainAndNotTheWork(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		release := r.holdUp("promote c")
		g.Grant(open(a, b, "c"))
		r.want(t, "promote c")
		g.Grant(open(a, "c"))
		runInBackground(g, "a1")
		time.Sleep(time.Minute)
		g.StopWaiting(b)
		g.wantHoldups(t, Holdup{"recorder", "a call of Promote", time.Minute})
		r.want(t)

		g.Grant(open(a, b, "c"))
		r.want(t, "run a1")
		g.wantDrained(t, b, false, "granted again")
		release()
		g.wantDrained(t, b, true, "the call has returned")
	})
}

func TestControllerHasToDoOnlyWithItsOwnUnits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{units: []unit{a}}
		g := startGate(t, r)
		g.Grant(open(a, b))
		r.want(t, "promote a")
		defer r.holdUp("run b1")()
		result := runInBackground(g, "b1")
		g.Grant(machine.Grant[unit]{Active: []unit{a}, Lapsed: []unit{b}, AdmitUntil: never})
		g.wantDrained(t, b, true, "another controller's unit")
		if r.want(t, "run b1"); len(result) > 0 {
			t.Errorf("its task ended with %v", <-result)
		}
	})
}
