package member

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/injected/gate"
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
		want := func(now, wakeAt time.Duration, want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for news, found := d.next(now); found; news, found = d.next(now) {
				got = append(got, fmt.Sprintf("%d stuck %t", news.unit, news.stuck))
			}
			if diff := cmp.Diff(want, got); diff != "" || d.wakeAt() != wakeAt {
				t.Errorf("at %d: wakes at %d, want %d; events (-want +got):\n%s", now, d.wakeAt(), wakeAt, diff)
			}
		}

		gates.Grant(gate.Grant[int]{Active: []int{0, 1}, AdmitUntil: time.Hour})
		synctest.Wait()
		hung, _ := g.Enter(taskIn(1), func(error) {})
		d.grant(5, gate.Grant[int]{Draining: []int{0, 1}, AdmitUntil: time.Hour})
		want(14, 15)
		want(15, never, "0 stuck false", "1 stuck true")

		d.grant(16, gate.Grant[int]{Active: []int{1}, AdmitUntil: time.Hour})
		want(100, never)
		g.Exit(hung)
		want(101, never, "1 stuck false")
	})
}
