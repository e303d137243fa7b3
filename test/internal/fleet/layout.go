package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
)

// Layout has, per bucket, the one pod that reconciled all of its keys in all controllers.
// A pod is written as its ordinal.
type Layout []string

// In place of a pod.
const (
	Nobody = "-" // no key was reconciled
	mixed  = "*" // only some were, or more than one pod took part
)

// HeldBy returns the buckets of a pod, or of Nobody.
func (l Layout) HeldBy(pod string) (buckets []int) {
	for bucket, owner := range l {
		if owner == pod {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}

// Layout is the present one.
func (f *Fleet) Layout() Layout { return f.layoutOf(f.Recent()) }

// LayoutSince goes by the reconciles that started after since.
func (f *Fleet) LayoutSince(since time.Time) Layout { return f.layoutOf(f.Journal.Reconciles(since)) }

// Recent returns the latest reconciles of the running processes. A pod restarts each of its keys well within the window.
func (f *Fleet) Recent() []journal.Reconcile {
	return slices.DeleteFunc(f.Journal.Reconciles(time.Now().Add(-f.Probe.Duration-750*time.Millisecond)), func(r journal.Reconcile) bool {
		_, exited := r.Process.Exit()
		return exited
	})
}

// Work is every key that has no fault, in every controller.
func (f *Fleet) Work() (all []journal.Work) {
	for key := range f.BucketOf {
		if f.faults[key] != probe.NoFault {
			continue
		}
		for _, controller := range f.Controllers {
			all = append(all, journal.Work{Controller: controller, Key: key})
		}
	}
	return all
}

func (f *Fleet) layoutOf(reconciles []journal.Reconcile) Layout {
	l, owners := make(Layout, len(f.names)), judge.Owners(reconciles)
	for _, work := range f.Work() {
		owner, bucket := Nobody, f.BucketOf[work.Key]
		if pods := owners[work]; len(pods) > 0 {
			owner = strconv.Itoa(f.OrdinalOf(pods[0]))
		}
		if len(owners[work]) > 1 || l[bucket] != "" && l[bucket] != owner {
			owner = mixed
		}
		l[bucket] = owner
	}
	return l
}

// Shape is a kind of layout.
type Shape struct {
	Name    string
	Matches func(Layout) bool
}

// Like takes a layout as it is printed, with "?" for any one pod.
func Like(pattern string) Shape {
	return Shape{pattern, func(l Layout) bool {
		return slices.EqualFunc(strings.Fields(pattern), l, func(want, got string) bool {
			return want == got || want == "?" && got != Nobody && got != mixed
		})
	}}
}

// Unchanged is the shape of this layout and no other.
func (l Layout) Unchanged() Shape { return Like(strings.Join(l, " ")) }

// SpreadOver has every bucket on one of these pods, each at its home, with counts within one of each other.
func SpreadOver(ordinals ...int) Shape {
	return Shape{fmt.Sprint("balanced over ", ordinals), func(l Layout) bool {
		var counts []int
		total := 0
		for _, ordinal := range ordinals {
			pod := strconv.Itoa(ordinal)
			if ordinal < len(l) && l[ordinal] != pod {
				return false
			}
			counts, total = append(counts, len(l.HeldBy(pod))), total+len(l.HeldBy(pod))
		}
		return total == len(l) && slices.Max(counts)-slices.Min(counts) <= 1
	}}
}

// Balanced is SpreadOver the ordinals below replicas.
func Balanced(replicas int) Shape {
	ordinals := make([]int, replicas)
	for i := range ordinals {
		ordinals[i] = i
	}
	return SpreadOver(ordinals...)
}

// WithoutLoansOn narrows a shape to the layouts in which a pod holds no loan.
func (s Shape) WithoutLoansOn(ordinal int) Shape {
	return Shape{fmt.Sprintf("%s, with no loan on %d", s.Name, ordinal), func(l Layout) bool {
		return s.Matches(l) && !slices.ContainsFunc(l.HeldBy(strconv.Itoa(ordinal)), func(bucket int) bool { return bucket != ordinal })
	}}
}

// Reach waits for a layout of that shape.
func (f *Fleet) Reach(s Shape) (l Layout) {
	f.Helper()
	f.Await("["+s.Name+"]", func() bool { l = f.Layout(); return s.Matches(l) })
	return l
}

// ReachSince waits until all the reconciles after since, taken together, have that shape.
func (f *Fleet) ReachSince(since time.Time, s Shape) {
	f.Helper()
	f.Await("["+s.Name+"] in all reconciles after "+since.Format("15:04:05.000"), func() bool { return s.Matches(f.LayoutSince(since)) })
}

// Keep waits for a layout of that shape, and checks that it lasts through three heartbeats of every pod.
func (f *Fleet) Keep(s Shape) {
	f.Helper()
	f.KeepPast(s, 0)
}

// KeepPast is Keep for a fleet in which a timer may be running: the heartbeats count only after the period.
func (f *Fleet) KeepPast(s Shape, period time.Duration) {
	f.Helper()
	f.Reach(s)
	since := time.Now()
	f.AwaitHeartbeats(3, since.Add(period))
	f.ReachSince(since, s)
	f.Reach(s)
}
