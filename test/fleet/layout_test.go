package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/test/internal/judge"
)

// layout has, per bucket, the ordinal of the one pod that reconciled all of its keys in all controllers.
type layout []int

const (
	nobody = -1 // no key was reconciled; written "-"
	mixed  = -2 // only some were, or more than one pod took part; written "*"
)

func (l layout) String() string {
	words := make([]string, len(l))
	for i, owner := range l {
		switch owner {
		case nobody:
			words[i] = "-"
		case mixed:
			words[i] = "*"
		default:
			words[i] = strconv.Itoa(owner)
		}
	}
	return strings.Join(words, " ")
}

func (l layout) heldBy(ordinal int) (buckets []int) {
	for bucket, owner := range l {
		if owner == ordinal {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}

// layoutSince goes by the reconciles that started after since.
func (f *fleet) layoutSince(since time.Time) layout { return f.layoutOf(f.journal.Reconciles(since)) }

// layout is the present one.
func (f *fleet) layout() layout { return f.layoutOf(f.recent()) }

// recent returns the latest reconciles of the running processes. A pod restarts each of its keys well within the window.
func (f *fleet) recent() []judge.Reconcile {
	return slices.DeleteFunc(f.journal.Reconciles(time.Now().Add(-f.probe.Duration-750*time.Millisecond)), func(r judge.Reconcile) bool {
		_, exited := r.Process.Exit()
		return exited
	})
}

func (f *fleet) layoutOf(reconciles []judge.Reconcile) layout {
	owners := map[judge.Work]int{}
	for _, r := range reconciles {
		if owner, seen := owners[r.Work]; seen && owner != ordinalOf(r.Process) {
			owners[r.Work] = mixed
		} else {
			owners[r.Work] = ordinalOf(r.Process)
		}
	}
	l, filled := make(layout, len(f.names)), make([]bool, len(f.names))
	for key, bucket := range f.bucketOf {
		for _, controller := range f.controllers {
			owner, seen := owners[judge.Work{Controller: controller, Key: key}]
			if !seen {
				owner = nobody
			}
			if filled[bucket] && l[bucket] != owner {
				owner = mixed
			}
			l[bucket], filled[bucket] = owner, true
		}
	}
	return l
}

// shape is a kind of layout.
type shape struct {
	name    string
	matches func(layout) bool
}

// like takes a layout as it is written, with "?" for any one pod.
func like(pattern string) shape {
	return shape{pattern, func(l layout) bool {
		return slices.EqualFunc(strings.Fields(pattern), strings.Fields(l.String()), func(want, got string) bool {
			return want == got || want == "?" && got != "-" && got != "*"
		})
	}}
}

// spreadOver has every bucket on one of these pods, each at its home, with counts within one of each other.
func spreadOver(ordinals ...int) shape {
	return shape{fmt.Sprint("balanced over ", ordinals), func(l layout) bool {
		var counts []int
		total := 0
		for _, ordinal := range ordinals {
			if ordinal < len(l) && l[ordinal] != ordinal {
				return false
			}
			counts = append(counts, len(l.heldBy(ordinal)))
			total += len(l.heldBy(ordinal))
		}
		return total == len(l) && slices.Max(counts)-slices.Min(counts) <= 1
	}}
}

// balanced is spreadOver the ordinals below replicas.
func balanced(replicas int) shape {
	ordinals := make([]int, replicas)
	for i := range ordinals {
		ordinals[i] = i
	}
	return spreadOver(ordinals...)
}

// withoutLoansOn narrows a shape to the layouts in which a pod holds no loan.
func (s shape) withoutLoansOn(ordinal int) shape {
	return shape{fmt.Sprintf("%s, with no loan on %d", s.name, ordinal), func(l layout) bool {
		return s.matches(l) && !slices.ContainsFunc(l.heldBy(ordinal), func(bucket int) bool { return bucket != ordinal })
	}}
}

// reach waits for a layout of that shape.
func (f *fleet) reach(s shape) (l layout) {
	f.Helper()
	if !f.poll(func() bool { l = f.layout(); return s.matches(l) }) {
		f.Fatalf("timed out: the layout is [%v], want [%s]", l, s.name)
	}
	return l
}

// keep waits for a layout of that shape, and checks that nothing else happens for a while.
func (f *fleet) keep(s shape, period time.Duration) {
	f.Helper()
	f.reach(s)
	since := time.Now()
	time.Sleep(period)
	if l := f.layoutSince(since); !s.matches(l) {
		f.Fatalf("over %v the layout was [%v], want [%s]", period, l, s.name)
	}
	f.reach(s)
}
