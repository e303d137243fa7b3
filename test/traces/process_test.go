package traces

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

var phaseNames = [...]string{machine.Idle: "idle", machine.Active: "active", machine.Draining: "draining", machine.Lapsed: "lapsed"}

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

	out machine.Output[U, L]
	// units has every unit that has been granted, by its name.
	units map[string]*unit[U]
	// barred means that there are active units, and that their admission has run out.
	barred bool
}

type unit[U comparable] struct {
	id    U
	phase machine.Phase
	// busy means that a task is running, and stuck that the machine has had a Stuck for that task.
	busy, stuck bool
	// patientUntil is when the drain under way is reported as stuck, or Never.
	patientUntil time.Duration
}

func (u *unit[U]) leaving() bool { return u.phase == machine.Draining || u.phase == machine.Lapsed }

func (f *fleet[U, L]) start(name string, e engine[U, L], first machine.Event) *process[U, L] {
	p := &process[U, L]{engine: e, connection: newConnection[L](), fleet: f, name: name, startedAt: f.now, units: map[string]*unit[U]{}}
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
	times := []time.Duration{p.out.WakeAt, p.out.AdmitUntil}
	for _, u := range p.units {
		times = append(times, u.patientUntil)
	}
	for _, at := range times {
		if at != machine.Never {
			alarm.WakeBy(p.startedAt + at)
		}
	}
}

func (p *process[U, L]) step(event machine.Event) {
	before := p.out.Grant
	p.out = p.stepMachine(p.clock(), event)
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
				p.units[name] = &unit[U]{id: id, patientUntil: machine.Never}
			}
		}
	}
	var moved [len(phaseNames)][]string
	for _, name := range slices.Sorted(maps.Keys(p.units)) {
		u, phase := p.units[name], phases[name]
		if u.phase == phase {
			continue
		}
		wasLeaving := u.leaving()
		u.phase, moved[phase] = phase, append(moved[phase], name)
		if !u.leaving() {
			u.patientUntil = machine.Never
		} else if !wasLeaving {
			u.patientUntil = p.clock() + p.patience
		}
	}
	p.printPhases(moved, true)
}

func (p *process[U, L]) nextDrainEvent() machine.Event {
	for _, name := range slices.Sorted(maps.Keys(p.units)) {
		switch u := p.units[name]; {
		case !u.busy && (u.leaving() || u.stuck):
			u.stuck = false
			return machine.Drained[U]{Units: []U{u.id}}
		case u.patientUntil <= p.clock():
			u.stuck, u.patientUntil = true, machine.Never
			p.say("hears that the drain of " + name + " is stuck")
			return machine.Stuck[U]{Unit: u.id}
		}
	}
	return nil
}

func (p *process[U, L]) beginTask(name string) error {
	u := p.units[name]
	if u == nil || u.phase != machine.Active {
		return fmt.Errorf("%s is not running %s", p.name, name)
	}
	u.busy = true
	return nil
}

func (p *process[U, L]) finishTask(name string) error {
	u := p.units[name]
	if u == nil || !u.busy {
		return fmt.Errorf("%s has no task in %s", p.name, name)
	}
	u.busy = false
	return nil
}

func (p *process[U, L]) show(withAdmission bool) {
	var working [len(phaseNames)][]string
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

func (p *process[U, L]) printPhases(names [len(phaseNames)][]string, withAdmission bool) {
	for phase, units := range names {
		line := phaseNames[phase] + ": " + strings.Join(units, ", ")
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
