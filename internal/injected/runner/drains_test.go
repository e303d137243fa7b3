package runner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

type idleController struct{}

func (idleController) Name() string                            { return "idle" }
func (idleController) Confined() bool                          { return false }
func (idleController) Units() []int                            { return nil }
func (idleController) Promote(int) error                       { return nil }
func (idleController) PromoteFailed(int, error, time.Duration) {}
func (idleController) Demote(int)                              {}

// taskIn is a task of the bucket with that number.
type taskIn int

func (t taskIn) In(b int) bool { return int(t) == b }
func (taskIn) String() string  { return "a task" }

func TestDrainsRunOutOfPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gates := gate.NewGroup[int]()
		g := gates.Add(idleController{})
		defer gates.Remove(g)
		d := drains[int]{gates: gates, patience: 10}
		want := func(now, wakeAt time.Duration, want ...machine.Event) {
			t.Helper()
			synctest.Wait()
			var got []machine.Event
			for event := d.next(now); event != nil; event = d.next(now) {
				got = append(got, event)
			}
			if diff := cmp.Diff(want, got); diff != "" || d.wakeAt() != wakeAt {
				t.Errorf("at %d: wakes at %d, want %d; events (-want +got):\n%s", now, d.wakeAt(), wakeAt, diff)
			}
		}

		gates.Grant(machine.Grant[int]{Active: []int{0, 1}, AdmitUntil: time.Hour})
		synctest.Wait()
		hung, _ := g.Enter(taskIn(1), func(error) {})
		d.grant(5, machine.Grant[int]{Draining: []int{0, 1}, AdmitUntil: time.Hour})
		want(14, 15)
		want(15, machine.Never, machine.Drained[int]{Units: []int{0}}, machine.Stuck[int]{Unit: 1})

		d.grant(16, machine.Grant[int]{Active: []int{1}, AdmitUntil: time.Hour})
		want(100, machine.Never)
		g.Exit(hung)
		want(101, machine.Never, machine.Drained[int]{Units: []int{1}})
	})
}
