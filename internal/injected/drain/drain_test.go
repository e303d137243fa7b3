package drain

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

const (
	retryPeriod = 10 * time.Second
	longest     = 20 * time.Second
)

// process has gates whose tasks may work on any unit, and a machine that wants to hand over the unit "a" and keep "b".
type process struct {
	*Drains[string]
	now time.Duration
	// wanted is the phase that the machine gives "a", and granted the one that the gates have.
	wanted, granted machine.Phase

	running []Task
	// endsAt has the end of each running task. A key's name begins with that of its unit.
	endsAt map[Ticket]time.Duration
	last   Ticket
	// cutoff is the last task that began while "a" was promoted.
	cutoff Ticket
	held   []Key
	// stopped is the time for which the gates have had "a" as draining.
	stopped time.Duration
}

func newProcess() *process {
	p := &process{wanted: machine.Active, granted: machine.Active, endsAt: map[Ticket]time.Duration{}}
	p.Drains = New[string](p, retryPeriod, longest)
	p.step()
	return p
}

func (p *process) Awaited(unit string) (tasks []Task, promoted bool) {
	for _, t := range p.running {
		if t.Own = strings.HasPrefix(t.Name, unit); t.Ticket <= p.cutoff {
			tasks = append(tasks, t)
		}
	}
	return tasks, p.granted == machine.Active
}

func (p *process) Running(ticket Ticket) bool { return p.endsAt[ticket] > p.now }
func (p *process) HoldBack(keys []Key)        { p.held = keys }

// start begins a task, unless its key is running, held back, or in a unit that is not being served.
func (p *process) start(name string, length time.Duration) {
	key := Key{Name: name}
	if slices.Contains(p.held, key) || slices.ContainsFunc(p.running, func(t Task) bool { return t.Key == key }) || name[0] == 'a' && p.granted != machine.Active {
		return
	}
	if p.last++; p.granted == machine.Active {
		p.cutoff = p.last
	}
	p.running, p.endsAt[p.last] = append(p.running, Task{Key: key, Ticket: p.last, Began: p.now}), p.now+length
}

func (p *process) step() {
	grant := machine.Grant[string]{Active: []string{"b"}}
	grant.Add("a", p.wanted)
	switch grant = p.Follow(p.now, grant); {
	case slices.Contains(grant.Active, "a"):
		p.granted, p.cutoff = machine.Active, p.last
	case slices.Contains(grant.Draining, "a"):
		p.granted = machine.Draining
	default:
		p.granted = machine.Idle
	}
}

// run lets time pass until "a" has been handed over, and reports whether it has. work is called at every moment.
func (p *process) run(length time.Duration, work func()) bool {
	const tick = 100 * time.Millisecond
	for end := p.now + length; p.now < end && p.granted != machine.Idle; p.now += tick {
		p.running = slices.DeleteFunc(p.running, func(t Task) bool { return !p.Running(t.Ticket) })
		work()
		for event := p.Next(p.now); event != nil; event = p.Next(p.now) {
			switch _, drained := event.(machine.Drained[string]); {
			case !drained:
				p.wanted = machine.Active
			case p.wanted == machine.Active:
				p.wanted = machine.Draining
			default:
				p.wanted = machine.Idle
			}
			p.step()
		}
		if p.granted == machine.Draining {
			p.stopped += tick
		}
	}
	return p.granted == machine.Idle
}

func (p *process) handOver() {
	p.wanted = machine.Draining
	p.step()
}

func TestUnitMovesAndHardlyStops(t *testing.T) {
	// distinct keeps workers busy with keys that never come again.
	distinct := func(unit string, workers int, each time.Duration) func(*process) {
		return func(p *process) {
			if len(p.running) < workers && p.now%(each/time.Duration(workers)) == 0 {
				p.start(unit+p.now.String(), each)
			}
		}
	}
	for name, tc := range map[string]struct {
		work          func(*process)
		within, stops time.Duration
	}{
		"a retried key":                  {func(p *process) { p.start("a1", 30*time.Second) }, 31 * time.Second, 2 * time.Second},
		"a retried key of another unit":  {func(p *process) { p.start("b1", 10*time.Second) }, 11 * time.Second, 2 * time.Second},
		"a hung key of another unit":     {func(p *process) { p.start("b1", time.Hour) }, 21 * time.Second, 2 * time.Second},
		"every key takes five seconds":   {distinct("a", 5, 5*time.Second), 30 * time.Second, 11 * time.Second},
		"another unit's keys never rest": {distinct("b", 10, time.Minute), 3 * time.Minute, 2 * longest},
		"two retried keys": {func(p *process) {
			p.start("a1", 7*time.Second)
			p.start("a2", 30*time.Second)
		}, 40 * time.Second, 6 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			for _, delay := range []time.Duration{time.Second, 4 * time.Second, time.Minute + time.Second} {
				p := newProcess()
				p.run(delay, func() { tc.work(p) })
				p.handOver()
				if moved := p.run(tc.within, func() { tc.work(p) }); !moved || p.stopped > tc.stops || len(p.held) > 0 {
					t.Errorf("after %s: moved is %t, the unit stopped for %s, and %v are held; want a move, and %s at most", delay, moved, p.stopped, p.held, tc.stops)
				}
			}
		})
	}
}

func TestKeyIsHeldNoLongerThanItRan(t *testing.T) {
	p := newProcess()
	p.start("a-hung", time.Hour)
	p.start("a-slow", 5*time.Second)
	p.handOver()
	if p.run(time.Minute, func() { p.start("a-slow", 5*time.Second) }) {
		t.Fatal("the unit moved while a task ran")
	}
	// It waits once, from 5 s to 10 s.
	if runs := p.last - 1; runs != 11 {
		t.Errorf("the slow key ran %d times, want 11", runs)
	}
	if diff := cmp.Diff([]Holdup{{Key{Name: "a-hung"}, p.Now}}, p.Holdups()); diff != "" {
		t.Errorf("holdups (-want +got):\n%s", diff)
	}
}

func TestRefusedUnitKeepsItsDeadline(t *testing.T) {
	p := newProcess()
	p.Follow(0, machine.Grant[string]{Active: []string{"a"}, AdmitUntil: time.Minute})
	p.start("a1", time.Hour)
	got := p.Follow(retryPeriod, machine.Grant[string]{Draining: []string{"a"}, AdmitUntil: machine.Never})
	if diff := cmp.Diff(machine.Grant[string]{Active: []string{"a"}, AdmitUntil: time.Minute}, got); diff != "" {
		t.Errorf("grant (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(machine.Event(machine.Stuck[string]{Unit: "a", Task: "a1"}), p.Next(retryPeriod)); diff != "" {
		t.Errorf("event (-want +got):\n%s", diff)
	}
}
