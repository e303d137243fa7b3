package traces

import (
	"fmt"
	"slices"

	"github.com/everyshard/everyshard/internal/injected/drain"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// A process stands in for its gates. Each unit has one key, and a drain waits only for that.

func (p *process[U, L]) Awaited(id U) (tasks []drain.Task, promoted bool) {
	u := p.units[p.unitName(id)]
	if u != nil && u.task.Ticket != 0 {
		tasks = append(tasks, u.task)
	}
	return tasks, u != nil && u.phase == machine.Active
}

func (p *process[U, L]) Running(ticket drain.Ticket) bool {
	for _, u := range p.units {
		if u.task.Ticket == ticket {
			return true
		}
	}
	return false
}

func (p *process[U, L]) HoldBack(keys []drain.Key) { p.heldKeys = keys }

func (p *process[U, L]) nextDrainEvent() machine.Event {
	event := p.drains.Next(p.clock())
	if stuck, isStuck := event.(machine.Stuck[U]); isStuck {
		p.say("hears that the drain of " + p.unitName(stuck.Unit) + " is stuck")
	}
	return event
}

func (p *process[U, L]) beginTask(name string) error {
	switch u, key := p.units[name], (drain.Key{Name: name}); {
	case u == nil || u.phase != machine.Active:
		return fmt.Errorf("%s is not running %s", p.name, name)
	case slices.Contains(p.heldKeys, key):
		p.say("holds back the key of " + name)
	default:
		p.tasks++
		u.task = drain.Task{Key: key, Ticket: p.tasks, Began: p.clock(), Own: true}
	}
	return nil
}

func (p *process[U, L]) finishTask(name string) error {
	u := p.units[name]
	if u == nil || u.task.Ticket == 0 {
		return fmt.Errorf("%s has no task in %s", p.name, name)
	}
	u.task = drain.Task{}
	return nil
}
