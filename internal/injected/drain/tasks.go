package drain

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Gates is what the drains need of a process's gates.
type Gates[U comparable] interface {
	// Awaited returns the running tasks that may be working on a unit, and whether any controller still has it promoted.
	Awaited(U) (tasks []Task, promoted bool)
	Running(Ticket) bool
	// HoldBack keeps tasks with these keys from starting, until the next call.
	HoldBack([]Key)
}

// Ticket numbers the tasks of a process.
type Ticket uint64

// Key is the same for each run of one piece of work.
type Key struct{ Controller, Name string }

// Task is a running task, as the drain of some unit sees it.
type Task struct {
	Key
	Ticket Ticket
	Began  time.Duration
	// Own means that the task's key is in the unit. Any other task may have mapped its key to one that is.
	Own bool
}

// watched is a task that has held up a handoff for the longest patience if it still runs at overdueAt.
type watched struct {
	Task
	overdueAt time.Duration
}

// obstacle is a task that was running when an attempt failed. Its key is held back until heldUntil.
type obstacle struct {
	Task
	heldUntil time.Duration
}

// awaited returns the tasks that a drain must wait for, and whether the unit has yet to be demoted.
func (d *Drains[U]) awaited(h *handoff[U]) (tasks []Task, promoted bool) {
	tasks, promoted = d.gates.Awaited(h.unit)
	for _, t := range tasks {
		if !slices.ContainsFunc(d.watched, func(w watched) bool { return w.Ticket == t.Ticket }) {
			d.watched = append(d.watched, watched{t, h.began + d.longest})
		}
	}
	return slices.DeleteFunc(tasks, func(t Task) bool { return !d.mustWaitFor(t) }), promoted
}

// mustWaitFor is false for another unit's task once it is overdue, or one hung key would keep every unit where it is.
func (d *Drains[U]) mustWaitFor(t Task) bool {
	return t.Own || !slices.ContainsFunc(d.watched, func(w watched) bool { return w.Ticket == t.Ticket && d.Now >= w.overdueAt })
}

// holdBack tells the gates which keys may not start again. A key waits no longer than
// its task ran, since another obstacle of the same handoff may never return.
func (d *Drains[U]) holdBack() {
	var held []Key
	for _, h := range d.handoffs {
		for i := range h.obstacles {
			if o := &h.obstacles[i]; o.heldUntil == machine.Never && !d.gates.Running(o.Ticket) {
				o.heldUntil = d.Now + (d.Now - o.Began)
			}
		}
		h.obstacles = slices.DeleteFunc(h.obstacles, func(o obstacle) bool { return d.DueElseWake(o.heldUntil) })
		for _, o := range h.obstacles {
			if !slices.Contains(held, o.Key) {
				held = append(held, o.Key)
			}
		}
	}
	if !slices.Equal(held, d.held) {
		d.held = held
		d.gates.HoldBack(held)
	}
}

// Holdup is a task that has held up a handoff for the longest patience, and still runs.
type Holdup struct {
	Key
	Age time.Duration
}

// Holdups lists the holdups as of the last call of [Drains.Next].
func (d *Drains[U]) Holdups() (holdups []Holdup) {
	for _, w := range d.watched {
		if d.Now >= w.overdueAt {
			holdups = append(holdups, Holdup{w.Key, d.Now - w.Began})
		}
	}
	return holdups
}
