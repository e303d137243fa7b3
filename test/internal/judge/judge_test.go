package judge

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
)

var a, b = &kubelet.Process{Pod: "a"}, &kubelet.Process{Pod: "b"}

func span(p *kubelet.Process, key string, start, end int64) journal.Reconcile {
	return journal.Reconcile{Work: journal.Work{Key: key}, Process: p, Start: time.Unix(start, 0), End: time.Unix(end, 0)}
}

func TestOverlaps(t *testing.T) {
	for name, tc := range map[string]struct {
		reconciles []journal.Reconcile
		want       int
	}{
		"one after the other":    {[]journal.Reconcile{span(a, "k", 0, 2), span(b, "k", 2, 4)}, 0},
		"different keys":         {[]journal.Reconcile{span(a, "k", 0, 2), span(b, "l", 1, 3)}, 0},
		"crossing":               {[]journal.Reconcile{span(a, "k", 0, 2), span(b, "k", 1, 3)}, 1},
		"a long one round two":   {[]journal.Reconcile{span(a, "k", 0, 9), span(b, "k", 1, 2), span(b, "k", 3, 4)}, 2},
		"a restart of that name": {[]journal.Reconcile{span(a, "k", 0, 2), span(&kubelet.Process{Pod: "a"}, "k", 1, 3)}, 1},
	} {
		if got := Overlaps(tc.reconciles); len(got) != tc.want {
			t.Errorf("%s: got %v, want %d", name, got, tc.want)
		}
	}
}

func TestHandoffs(t *testing.T) {
	promote := func(p *kubelet.Process, at int64) journal.Event {
		return journal.Event{Process: p, Time: time.Unix(at, 0), Keys: []string{"k", "l"}}
	}
	got := Handoffs([]journal.Event{promote(a, 0), promote(b, 7), promote(b, 20)},
		[]journal.Reconcile{span(a, "k", 1, 4), span(a, "l", 2, 3), span(a, "other", 5, 6), span(b, "k", 8, 9)})
	if len(got) != 1 || got[0].Gap() != 3*time.Second {
		t.Errorf("got %v, want one handoff of 3s", got)
	}
}

func TestLongestPause(t *testing.T) {
	for name, tc := range map[string]struct {
		reconciles []journal.Reconcile
		want       float64
	}{
		"never reconciled":     {[]journal.Reconcile{span(a, "other", 10, 20)}, 10},
		"at the start":         {[]journal.Reconcile{span(a, "k", 0, 1), span(a, "k", 14, 19)}, 4},
		"between two pods":     {[]journal.Reconcile{span(a, "k", 9, 12), span(b, "k", 15, 21)}, 3},
		"at the end":           {[]journal.Reconcile{span(a, "k", 11, 15), span(a, "k", 30, 31)}, 5},
		"a long one round one": {[]journal.Reconcile{span(a, "k", 0, 30), span(b, "k", 11, 12)}, 0},
	} {
		if got := LongestPause(tc.reconciles, journal.Work{Key: "k"}, time.Unix(10, 0), time.Unix(20, 0)); got.Seconds() != tc.want {
			t.Errorf("%s: got %v, want %vs", name, got, tc.want)
		}
	}
}
