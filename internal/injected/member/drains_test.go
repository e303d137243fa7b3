package member

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

type idleController struct{}

func (idleController) Name() string                            { return "idle" }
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
		d.rename([]int{0, 1})
		want := func(now, wakeAt ordinal.Time, want ...ordinal.Event) {
			t.Helper()
			synctest.Wait()
			var got []ordinal.Event
			for event := d.next(now); event != nil; event = d.next(now) {
				got = append(got, event)
			}
			if diff := cmp.Diff(want, got); diff != "" || d.wakeAt() != wakeAt {
				t.Errorf("at %d: wakes at %d, want %d; events (-want +got):\n%s", now, d.wakeAt(), wakeAt, diff)
			}
		}

		gates.Grant(gate.Grant[int]{Active: []int{0, 1}, AdmitUntil: time.Hour})
		synctest.Wait()
		hung, _ := g.Enter(taskIn(1), func(error) {})
		gates.Grant(gate.Grant[int]{Draining: []int{0, 1}, AdmitUntil: time.Hour})
		d.follow(5, []ordinal.Phase{ordinal.Draining, ordinal.Draining})
		want(14, 15)
		want(15, ordinal.Never, ordinal.Drained{Bucket: 0}, ordinal.Stuck{Bucket: 1})

		gates.Grant(gate.Grant[int]{Active: []int{1}, AdmitUntil: time.Hour})
		d.follow(16, []ordinal.Phase{ordinal.Idle, ordinal.Active})
		want(100, ordinal.Never)
		g.Exit(hung)
		want(101, ordinal.Never, ordinal.Drained{Bucket: 1})
	})
}
