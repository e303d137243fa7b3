package traces

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/drain"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// byPhase has names of units, for each phase.
type byPhase [machine.Lapsed + 1][]string

// engine is a state machine, with what is needed to run it.
type engine[U comparable, L any] struct {
	stepMachine func(now time.Duration, event machine.Event) machine.Output[U, L]
	unitName    func(U) string
	patience    time.Duration
}

// process does for one state machine what package runner does, and prints what the machine decides.
type process[U comparable, L any] struct {
	engine[U, L]
	connection[L]
	fleet *fleet[U, L]
	name  string
	// The machine's clock counts from startedAt.
	startedAt      time.Duration
	frozen, exited bool

	out    machine.Output[U, L]
	drains *drain.Drains[U]
	// tasks counts those that have begun, and heldKeys has the keys that may not.
	tasks    drain.Ticket
	heldKeys []drain.Key
	// units has every unit that has been granted, by its name.
	units map[string]*unit[U]
	// barred means that there are active units, and that their admission has run out.
	barred bool
}

type unit[U comparable] struct {
	id    U
	phase machine.Phase
	// task has no ticket unless one is running.
	task drain.Task
}

func (f *fleet[U, L]) start(name string, e engine[U, L], first machine.Event) *process[U, L] {
	p := &process[U, L]{engine: e, connection: newConnection[L](), fleet: f, name: name, startedAt: f.now, units: map[string]*unit[U]{}}
	p.drains = drain.New[U](p, timings(arguments{}).RetryPeriod, e.patience)
	f.processes, f.started = append(f.processes, p), append(f.started, name)
	p.step(first)
	return p
}

func (p *process[U, L]) exit() {
	p.exited = true
	p.fleet.processes = slices.DeleteFunc(p.fleet.processes, func(other *process[U, L]) bool { return other == p })
}

func (p *process[U, L]) clock() time.Duration { return p.fleet.now - p.startedAt }

func (p *process[U, L]) say(decision string) { p.fleet.print(p.name, decision) }

// advance does the next thing that is due, and reports whether there was one.
func (p *process[U, L]) advance() bool {
	if p.frozen {
		return false
	}
	if p.sendRequest() {
		return true
	}
	event := p.nextDrainEvent()
	if event == nil {
		event = p.nextArrival()
	}
	if event == nil && p.out.WakeAt <= p.clock() {
		event = machine.Tick{}
	}
	if event != nil {
		p.step(event)
	}
	return event != nil
}

func (p *process[U, L]) setAlarm(alarm *machine.Alarm) {
	for _, at := range []time.Duration{p.out.WakeAt, p.out.AdmitUntil, p.drains.WakeAt} {
		if at != machine.Never {
			alarm.WakeBy(p.startedAt + at)
		}
	}
}

func (p *process[U, L]) step(event machine.Event) {
	before := p.out.Grant
	p.out = p.stepMachine(p.clock(), event)
	p.out.Grant = p.drains.Follow(p.clock(), p.out.Grant)
	p.requests = append(p.requests, p.out.Requests...)
	if !before.SameUnits(p.out.Grant) {
		p.applyGrant()
	}
	p.printAdmission()
	if p.out.Done {
		p.say("is done")
		p.exit()
	}
}

// applyGrant moves the units to their new phases, and prints the moves.
func (p *process[U, L]) applyGrant() {
	phases := map[string]machine.Phase{}
	for phase, ids := range [...][]U{machine.Active: p.out.Active, machine.Draining: p.out.Draining, machine.Lapsed: p.out.Lapsed} {
		for _, id := range ids {
			name := p.unitName(id)
			if phases[name] = machine.Phase(phase); p.units[name] == nil {
				p.units[name] = &unit[U]{id: id}
			}
		}
	}
	var moved byPhase
	for _, name := range slices.Sorted(maps.Keys(p.units)) {
		if u, phase := p.units[name], phases[name]; u.phase != phase {
			u.phase, moved[phase] = phase, append(moved[phase], name)
		}
	}
	p.printPhases(moved, true)
}

func (p *process[U, L]) show(withAdmission bool) {
	var working byPhase
	for _, name := range slices.Sorted(maps.Keys(p.units)) {
		if phase := p.units[name].phase; phase != machine.Idle {
			working[phase] = append(working[phase], name)
		}
	}
	if len(slices.Concat(working[:]...)) == 0 {
		p.say("runs nothing")
	}
	p.printPhases(working, withAdmission)
}

func (p *process[U, L]) printPhases(names byPhase, withAdmission bool) {
	for phase, units := range names {
		line := machine.Phase(phase).String() + ": " + strings.Join(units, ", ")
		switch {
		case len(units) == 0:
		case machine.Phase(phase) != machine.Active || !withAdmission:
			p.say(line)
		case p.out.AdmitUntil == machine.Never:
			p.say(line + " (admits work with no limit)")
		default:
			p.say(line + " (admits work until " + seconds(p.startedAt+p.out.AdmitUntil-p.fleet.origin) + ")")
		}
	}
}

// printAdmission tells when the active units cease to admit work, and when they resume.
func (p *process[U, L]) printAdmission() {
	wasBarred, active := p.barred, len(p.out.Active) > 0
	switch p.barred = active && p.clock() >= p.out.AdmitUntil; {
	case p.barred && !wasBarred:
		p.say("admits no more work")
	case wasBarred && !p.barred && active:
		p.say("admits work again")
	}
}
