package journal

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/fleet/internal/probe"
	"github.com/everyshard/everyshard/test/internal/judge"
)

func TestHandoffs(t *testing.T) {
	a, b := &kubelet.Process{Pod: "a"}, &kubelet.Process{Pod: "b"}
	promote := func(p *kubelet.Process, at int64) Event {
		return Event{probe.Event{Time: time.Unix(at, 0), Keys: []string{"k", "l"}}, p}
	}
	got := Handoffs([]Event{promote(a, 0), promote(b, 7), promote(b, 20)}, []judge.Reconcile{
		{Process: a, Work: judge.Work{Key: "k"}, Start: time.Unix(1, 0), End: time.Unix(4, 0)},
		{Process: a, Work: judge.Work{Key: "l"}, Start: time.Unix(2, 0), End: time.Unix(3, 0)},
		{Process: a, Work: judge.Work{Key: "other"}, Start: time.Unix(5, 0), End: time.Unix(6, 0)},
		{Process: b, Work: judge.Work{Key: "k"}, Start: time.Unix(8, 0), End: time.Unix(9, 0)},
	})
	if len(got) != 1 || got[0].Gap() != 3*time.Second {
		t.Errorf("got %v, want one handoff of 3s", got)
	}
}
