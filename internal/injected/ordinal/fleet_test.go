package ordinal

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var defaultTimings = Timings{
	LeaseDuration: Duration(time.Minute), RenewDeadline: Duration(40 * time.Second),
	RetryPeriod: Duration(10 * time.Second), AbsenceGrace: Duration(5 * time.Minute),
}

// fleet runs machines against a server that answers at once, for tests that tell
// one story each. test/simulation has the interleavings.
type fleet struct {
	t       *testing.T
	now     Time
	lease   Snapshot
	writes  int
	buckets int
	// count is what the StatefulSet says.
	count     Scaled
	processes []*process
	started   int
	queue     []func()
}

type process struct {
	*Machine
	out Output
	// outcome, unless OK, is how all its requests end.
	outcome Outcome
	// slow: its drains do not finish.
	slow bool
	// promotions counts the buckets that have become Active.
	promotions int
}

func newFleet(t *testing.T) *fleet { return &fleet{t: t, buckets: 8, count: Scaled{Unavailable: true}} }

// steadyFleet has run four pods on eight buckets for a while.
func steadyFleet(t *testing.T, count Scaled, edit func(*Config)) *fleet {
	f := newFleet(t)
	f.count = count
	for ordinal := range 4 {
		f.start(ordinal, edit)
	}
	f.wait(30 * time.Second)
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3, 4})
	return f
}

func (f *fleet) create(ordinal int, edit func(*Config)) *process {
	f.started++
	config := Config{
		Pod: "pod-" + strconv.Itoa(ordinal), Ordinal: ordinal, Nonce: "n" + strconv.Itoa(f.started), Seed: uint64(f.started),
		Timings: defaultTimings, Wants: Names{"pod-", ":80", f.buckets},
	}
	if edit != nil {
		edit(&config)
	}
	p := &process{Machine: New(config)}
	f.processes = append(f.processes, p)
	slices.SortStableFunc(f.processes, func(a, b *process) int { return a.config.Ordinal - b.config.Ordinal })
	return p
}

func (f *fleet) start(ordinal int, edit func(*Config)) *process {
	p := f.create(ordinal, edit)
	f.tell(p, f.count)
	return p
}

func (f *fleet) kill(p *process) {
	f.processes = slices.DeleteFunc(f.processes, func(other *process) bool { return other == p })
}

func (f *fleet) scale(count Scaled) {
	f.count = count
	for _, p := range f.processes {
		f.post(p, count)
	}
	f.wait(time.Second)
}

// tell delivers an event, and lets a second pass for what follows from it.
func (f *fleet) tell(p *process, event Event) {
	f.post(p, event)
	f.wait(time.Second)
}

func (f *fleet) post(p *process, event Event) {
	f.queue = append(f.queue, func() {
		if slices.Contains(f.processes, p) {
			f.step(p, event)
		}
	})
}

func (f *fleet) wait(d time.Duration) {
	for end := f.now + Time(d); ; {
		for ; len(f.queue) > 0; f.queue = f.queue[1:] {
			f.queue[0]()
		}
		var next *process
		for _, p := range f.processes {
			if p.out.WakeAt <= end && (next == nil || p.out.WakeAt < next.out.WakeAt) {
				next = p
			}
		}
		if next == nil {
			f.now = end
			return
		}
		f.now = max(f.now, next.out.WakeAt)
		f.step(next, Tick{})
	}
}

func (f *fleet) step(p *process, event Event) {
	before := p.held()
	p.out = p.Step(f.now, event)
	p.out.Phases = slices.Clone(p.out.Phases)
	for b, phase := range p.out.Phases {
		switch {
		case phase == Active && !slices.Contains(before, b):
			p.promotions++
		case (phase == Draining && !p.slow || phase == Lapsed) && event != Event(Drained{b}):
			f.queue = append(f.queue, func() {
				if b < len(p.out.Phases) && p.out.Phases[b] >= Draining && slices.Contains(f.processes, p) {
					f.step(p, Drained{b})
				}
			})
		}
	}

	switch request := p.out.Request; {
	case p.out.Done:
		f.kill(p)
	case request == nil:
	case p.outcome != OK:
		f.post(p, Answered{Outcome: p.outcome})
	case request.Write == nil:
		f.post(p, Answered{Lease: f.lease})
	case request.Base.Revision != f.lease.Revision:
		f.post(p, Answered{Outcome: Conflict})
	default:
		f.store(mustDecode(f.t, mustEncode(f.t, request.Write)))
		f.post(p, Answered{Lease: f.lease})
	}
}

func (f *fleet) store(record *Record) { f.replace(Valid, record) }

func (f *fleet) replace(content Content, record *Record) {
	f.writes++
	f.lease = Snapshot{Content: content, Record: record}
	if content != Missing {
		f.lease.Revision = strconv.Itoa(f.writes)
	}
	for _, p := range f.processes {
		if p.outcome == OK {
			f.post(p, Watched{f.lease})
		}
	}
}

func (p *process) held() (buckets []int) {
	for b, phase := range p.out.Phases {
		if phase == Active {
			buckets = append(buckets, b)
		}
	}
	return buckets
}

// want requires the Active buckets of each process, in the order of their ordinals.
func (f *fleet) want(want ...[]int) {
	f.t.Helper()
	var got [][]int
	for _, p := range f.processes {
		got = append(got, p.held())
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.t.Fatalf("buckets held at %s (-want +got):\n%s", time.Duration(f.now), diff)
	}
}

// wantFindings requires the record's findings, as their causes and buckets.
func (f *fleet) wantFindings(want map[Cause][]int) {
	f.t.Helper()
	got := map[Cause][]int{}
	for _, finding := range f.lease.Record.Survey(f.lease.Record.Plan()) {
		got[finding.Cause] = finding.Buckets
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.t.Fatalf("findings (-want +got):\n%s", diff)
	}
}
