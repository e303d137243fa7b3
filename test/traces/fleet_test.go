package traces

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

const defaultLease = time.Minute

// timings returns Knative's defaults, scaled to the option "lease".
func timings(a arguments) machine.Timings {
	lease := cmp.Or(duration(a.options["lease"]), defaultLease)
	return machine.Timings{LeaseDuration: lease, RenewDeadline: lease * 2 / 3, RetryPeriod: lease / 6}
}

// format is how a mode's Leases are stored and printed.
type format[L any] struct {
	stamp func(L, metadata) L
	// shortName is the name that scripts have for a Lease.
	shortName func(name string) string
	// describe says what a write changes. It returns nothing for a renewal.
	describe func(before, after L) string
	// heartbeat reports whether a write to the named Lease is a heartbeat.
	heartbeat func(name string) bool
}

// fleet is the processes of one script and their API server.
type fleet[U comparable, L any] struct {
	*script
	format[L]
	server server[L]
	// processes has the processes that have not exited, oldest first. started has the name of every process so far.
	processes []*process[U, L]
	started   []string
}

// newFleet defines the commands that every mode has.
func newFleet[U comparable, L any](format format[L]) *fleet[U, L] {
	f := &fleet[U, L]{script: newScript(), format: format, server: server[L]{stamp: format.stamp, leases: map[string]stored[L]{}}}
	f.settle, f.summarize = f.react, func() { f.show(false) }
	f.placeholders["PROCESS"] = func(name string) bool { return f.process(name) != nil }
	f.placeholders["NEW-NAME"] = func(name string) bool { return f.fits("WORD", name) && !slices.Contains(f.started, name) }
	f.placeholders["LEASE"] = func(short string) bool {
		_, exists := f.fullName(short)
		return exists
	}
	f.defineTime()
	f.defineProcesses()
	f.defineEdits()
	return f
}

func (f *fleet[U, L]) defineTime() {
	f.define("show", func(arguments) { f.show(true) })
	f.define("wait DURATION", func(a arguments) { f.wait(duration(a.words[0]), nil) })
	f.define("tally DURATION", func(a arguments) {
		for _, p := range f.processes {
			clear(p.tally)
		}
		f.wait(duration(a.words[0]), nil)
		for _, p := range f.processes {
			var counts []string
			for _, kind := range slices.Sorted(maps.Keys(p.tally)) {
				counts = append(counts, fmt.Sprintf("%s=%d", kind, p.tally[kind]))
			}
			p.say("has sent " + cmp.Or(strings.Join(counts, " "), "nothing"))
		}
	})
	f.defineFallible("await-heartbeat PROCESS", func(a arguments) error {
		f.react()
		p := f.process(a.words[0])
		if p != nil {
			clear(p.tally)
		}
		if p == nil || !f.wait(defaultLease, func() bool { return p.tally[heartbeats] > 0 }) {
			return fmt.Errorf("%s wrote no heartbeat in %s", a.words[0], defaultLease)
		}
		p.say("has written a heartbeat")
		return nil
	})
}

func (f *fleet[U, L]) defineProcesses() {
	define := func(usage string, run func(*process[U, L], arguments)) {
		f.define(usage, func(a arguments) { run(f.process(a.words[0]), a) })
	}
	define("stop PROCESS", func(p *process[U, L], _ arguments) { p.step(machine.Stop{}) })
	define("kill PROCESS", func(p *process[U, L], _ arguments) { p.exit() })
	define("freeze PROCESS", func(p *process[U, L], _ arguments) { p.frozen = true })
	define("thaw PROCESS", func(p *process[U, L], _ arguments) { p.frozen = false })
	define("cut PROCESS", func(p *process[U, L], _ arguments) { p.cut() })
	define("heal PROCESS", func(p *process[U, L], _ arguments) { p.heal() })
	for name, outcome := range map[string]machine.Outcome{"fail": machine.Failed, "forbid": machine.Forbidden} {
		define(name+" PROCESS reads|writes|deletes|lists [of=LEASE]", func(p *process[U, L], a arguments) {
			p.faults[requestKind{a.words[1], a.options["of"]}] = outcome
		})
	}
	for name, held := range map[string]bool{"hold": true, "deliver": false} {
		define(name+" PROCESS requests|answers|watch", func(p *process[U, L], a arguments) { p.held[a.words[1]] = held })
	}
	f.defineFallible("busy PROCESS WORD", func(a arguments) error { return f.process(a.words[0]).beginTask(a.words[1]) })
	f.defineFallible("finish PROCESS WORD", func(a arguments) error { return f.process(a.words[0]).finishTask(a.words[1]) })
}

func (f *fleet[U, L]) defineEdits() {
	saved := map[string]stored[L]{}
	f.define("delete LEASE", func(a arguments) { f.server.delete(f.lease(a.words[0]).name) })
	f.define("save LEASE", func(a arguments) { saved[a.words[0]] = f.lease(a.words[0]) })
	f.defineFallible("restore WORD", func(a arguments) error {
		old, found := saved[a.words[0]]
		if !found {
			return fmt.Errorf("%s has not been saved", a.words[0])
		}
		f.server.put(old.name, old.lease)
		return nil
	})
}

func (f *fleet[U, L]) fullName(short string) (name string, exists bool) {
	for name := range f.server.leases {
		if f.shortName(name) == short {
			return name, true
		}
	}
	return "", false
}

// lease returns the Lease for a word that fits LEASE.
func (f *fleet[U, L]) lease(short string) stored[L] {
	name, _ := f.fullName(short)
	return f.server.leases[name]
}

func (f *fleet[U, L]) process(name string) *process[U, L] {
	if i := slices.IndexFunc(f.processes, func(p *process[U, L]) bool { return p.name == name }); i >= 0 {
		return f.processes[i]
	}
	return nil
}

// seed gives the next process a jitter of its own.
func (f *fleet[U, L]) seed() uint64 { return uint64(len(f.started)) }

// react runs the processes in turn, each for as long as it has something to do, until all are waiting.
func (f *fleet[U, L]) react() {
	// Requests take no time here, so a machine that undoes its own writes would never wait.
	const maxMoves = 1000
	for moves, before := 0, -1; moves != before; {
		before = moves
		for _, p := range slices.Clone(f.processes) {
			for !p.exited && p.advance() {
				if moves++; moves > maxMoves {
					p.say("never comes to rest, and is killed")
					p.exit()
				}
			}
			p.printAdmission()
		}
	}
}

// wait lets time pass. It ends early, and reports that, once an optional condition is met.
func (f *fleet[U, L]) wait(length time.Duration, met func() bool) bool {
	for end := f.now + length; ; {
		if f.react(); met != nil && met() {
			return true
		}
		if f.now == end {
			return false
		}
		alarm := machine.Alarm{Now: f.now, WakeAt: end}
		for _, p := range f.processes {
			p.setAlarm(&alarm)
		}
		f.now = alarm.WakeAt
	}
}

func (f *fleet[U, L]) show(withAdmission bool) {
	f.react()
	for _, p := range f.processes {
		p.show(withAdmission)
	}
}
