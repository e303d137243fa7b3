package judge

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
)

var a, b = &kubelet.Process{Pod: "a"}, &kubelet.Process{Pod: "b"}

func span(p *kubelet.Process, key string, start, end int64) Reconcile {
	return Reconcile{Work: Work{Key: key}, Process: p, Start: time.Unix(start, 0), End: time.Unix(end, 0)}
}

func TestOverlaps(t *testing.T) {
	for name, tc := range map[string]struct {
		reconciles []Reconcile
		want       int
	}{
		"one after the other":    {[]Reconcile{span(a, "k", 0, 2), span(b, "k", 2, 4)}, 0},
		"different keys":         {[]Reconcile{span(a, "k", 0, 2), span(b, "l", 1, 3)}, 0},
		"crossing":               {[]Reconcile{span(a, "k", 0, 2), span(b, "k", 1, 3)}, 1},
		"a long one round two":   {[]Reconcile{span(a, "k", 0, 9), span(b, "k", 1, 2), span(b, "k", 3, 4)}, 2},
		"a restart of that name": {[]Reconcile{span(a, "k", 0, 2), span(&kubelet.Process{Pod: "a"}, "k", 1, 3)}, 1},
	} {
		if got := Overlaps(tc.reconciles); len(got) != tc.want {
			t.Errorf("%s: got %v, want %d", name, got, tc.want)
		}
	}
}
