package gate

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/everyshard/everyshard/internal/injected/drain"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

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
		g.wantDrained(t, b, true, "beside another unit's task")
		g.wantDrained(t, a, false, "with a task of its own")
		release()
		g.wantDrained(t, a, true, "after that task")
	})
}

func TestAwaitedTasksAreThoseThatBeganBeforeTheDemote(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		release := r.holdUp("run a1", "run b1", "run a2")
		runInBackground(g, "a1")
		time.Sleep(time.Second)
		runInBackground(g, "b1")
		g.Grant(open(a))
		runInBackground(g, "a2")

		tasks, promoted := g.Awaited(b)
		want := []drain.Task{{Key: drain.Key{Controller: "recorder", Name: "a1"}}, {Key: drain.Key{Controller: "recorder", Name: "b1"}, Began: time.Second, Own: true}}
		if diff := cmp.Diff(want, tasks, cmpopts.IgnoreFields(drain.Task{}, "Ticket")); diff != "" || promoted || !g.Running(tasks[0].Ticket) {
			t.Fatalf("promoted is %t, and tasks (-want +got):\n%s", promoted, diff)
		}
		<-g.Progress()
		release()
		if <-g.Progress(); g.Running(tasks[0].Ticket) && g.Running(tasks[1].Ticket) {
			t.Error("progress came with both tasks running")
		}
	})
}

func TestHeldKeyWaitsAlone(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		g.HoldBack([]drain.Key{{Controller: "recorder", Name: "b1"}, {Controller: "another", Name: "b2"}})
		runInBackground(g, "b1")
		runInBackground(g, "b2")
		r.want(t, "run b2")
		g.HoldBack(nil)
		r.want(t, "run b1")
	})
}

func TestHungCallHoldsUpTheDrainAndNotTheWork(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		release := r.holdUp("promote c")
		g.Grant(open(a, b, "c"))
		r.want(t, "promote c")
		g.Grant(open(a, "c"))
		runInBackground(g, "a1")
		if tasks, _ := g.Awaited(b); len(tasks) != 1 || tasks[0].Name != "a call of Promote" || !tasks[0].Own {
			t.Errorf("the drain waits for %v, want the call", tasks)
		}
		r.want(t)

		g.Grant(open(a, b, "c"))
		r.want(t, "run a1")
		release()
		r.want(t)
	})
}

func TestUnitThatIsGrantedDuringItsDemoteIsPromotedAgain(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		release := r.holdUp("demote b")
		g.Grant(open(a))
		r.want(t, "demote b")
		g.Grant(open(b))
		release()
		r.want(t, "demote a", "promote b")
	})
}

func TestStallLastsUntilATaskReturns(t *testing.T) {
	gateTest(t, func(t *testing.T, g fixture, r *recorder) {
		want := func(when string, want ...Stall) {
			t.Helper()
			synctest.Wait()
			if diff := cmp.Diff(want, g.Stalls()); diff != "" {
				t.Errorf("%s (-want +got):\n%s", when, diff)
			}
			time.Sleep(time.Second)
		}
		release := r.holdUp("run a1")
		runInBackground(g, "a1")
		want("with an empty queue")
		r.queued = 3
		want("with keys queued", Stall{"recorder", 3, time.Second})
		g.Grant(open(a))
		want("after a Demote", Stall{"recorder", 3, time.Second})
		release()
		want("after a task", Stall{"recorder", 3, 3 * time.Second})
		g.Grant(open())
		want("with no unit")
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
