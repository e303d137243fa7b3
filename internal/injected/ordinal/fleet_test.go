package ordinal

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

var (
	defaults       = Config{Timings: machine.Timings{LeaseDuration: time.Minute, RenewDeadline: 40 * time.Second, RetryPeriod: 10 * time.Second}, AbsenceGrace: 5 * time.Minute}
	defaultTimings = defaults.StoredTimings()
)

// fleet runs machines against a server that answers at once, for tests that tell
// one story each. test/simulation has the interleavings.
type fleet struct {
	t       *testing.T
	now     time.Duration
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
	outcome machine.Outcome
	// slow: its drains do not finish.
	slow bool
	// promotions counts the buckets that have become active.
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
		Timings: defaults.Timings, AbsenceGrace: defaults.AbsenceGrace, Wants: Names{"pod-", ":80", f.buckets},
	}
	if edit != nil {
		edit(&config)
	}
	p := &process{Machine: New(config)}
	f.processes = append(f.processes, p)
	slices.SortStableFunc(f.processes, func(a, b *process) int { return a.Ordinal - b.Ordinal })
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
func (f *fleet) tell(p *process, event machine.Event) {
	f.post(p, event)
	f.wait(time.Second)
}

func (f *fleet) post(p *process, event machine.Event) {
	f.queue = append(f.queue, func() {
		if slices.Contains(f.processes, p) {
			f.step(p, event)
		}
	})
}

func (f *fleet) wait(d time.Duration) {
	for end := f.now + d; ; {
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
		f.step(next, machine.Tick{})
	}
}

func (f *fleet) step(p *process, event machine.Event) {
	before := p.held()
	drained, _ := event.(Drained)
	p.out = p.Step(f.now, event)
	for b, phase := range p.phases {
		switch {
		case phase == machine.Active && !slices.Contains(before, b):
			p.promotions++
		case (phase == machine.Draining && !p.slow || phase == machine.Lapsed) && !slices.Contains(drained.Units, b):
			f.queue = append(f.queue, func() {
				if b < len(p.phases) && p.phases[b] >= machine.Draining && slices.Contains(f.processes, p) {
					f.step(p, Drained{Units: []int{b}})
				}
			})
		}
	}

	switch {
	case p.out.Done:
		f.kill(p)
	case len(p.out.Requests) == 0:
	case p.outcome != machine.OK:
		f.post(p, Answered{Outcome: p.outcome})
	case p.out.Requests[0].Verb == machine.Read:
		f.post(p, Answered{Lease: f.lease})
	case p.out.Requests[0].Lease.ResourceVersion != f.lease.ResourceVersion:
		f.post(p, Answered{Outcome: machine.Conflict})
	default:
		f.store(mustDecode(f.t, mustEncode(f.t, p.out.Requests[0].Lease.Record)))
		f.post(p, Answered{Lease: f.lease})
	}
}

func (f *fleet) store(record *Record) { f.replace(Valid, record) }

func (f *fleet) replace(content Content, record *Record) {
	f.writes++
	f.lease = Snapshot{Content: content, Record: record}
	if content != Missing {
		f.lease.ResourceVersion = strconv.Itoa(f.writes)
	}
	for _, p := range f.processes {
		if p.outcome == machine.OK {
			f.post(p, Watched{Lease: f.lease})
		}
	}
}

func (p *process) held() []int { return slices.Sorted(slices.Values(p.out.Active)) }

// want requires the active buckets of each process, in the order of their ordinals.
func (f *fleet) want(want ...[]int) {
	f.t.Helper()
	var got [][]int
	for _, p := range f.processes {
		got = append(got, p.held())
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.t.Fatalf("buckets held at %s (-want +got):\n%s", f.now, diff)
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
