package world

import (
	"fmt"
	"time"

	"github.com/everyshard/everyshard/internal/injected/drain"
)

// shortTask is the longest that an ordinary task takes, and cancelTime the longest that a cancelled one takes to obey.
const (
	shortTask  = 200 * time.Millisecond
	cancelTime = RetryPeriod / 20
)

// task is a long task.
type task struct {
	drain.Task
	// queued is the unit of its key, and worked the one that it works on.
	queued, worked *Hold
	// obeys: it returns when it is cancelled.
	obeys             bool
	cancelled, frozen bool
	// awaitedAt is when a state machine first wanted a unit drained that the task may be working on, or Never.
	awaitedAt time.Duration
}

// Prolong makes one of the unit's running tasks last, if the process has no long task yet.
func (h *Hold) Prolong(length time.Duration, obeys bool) { h.ProlongFor(h, length, obeys) }

// ProlongFor is the same for a task that was queued under a key of another unit.
func (h *Hold) ProlongFor(queued *Hold, length time.Duration, obeys bool) {
	h.begin("a long task", queued, length, obeys)
}

func (h *Hold) begin(name string, queued *Hold, length time.Duration, obeys bool) {
	p, w := h.Process, h.Process.world
	if p.task != nil || !h.busy {
		return
	}
	w.tasks++
	t := &task{Task: drain.Task{Key: drain.Key{Name: name}, Ticket: w.tasks, Began: w.Now}, queued: queued, worked: h, obeys: obeys, awaitedAt: Never}
	p.task = t
	if w.Tracing() {
		w.Log(fmt.Sprintf("%s: %s of %s takes %s, and obeys: %t", p.Name, name, h.Unit, length.Round(time.Millisecond), obeys))
	}
	p.After(length, func() { p.finish(t) })
}

func (p *Process) finish(t *task) {
	if p.task != t {
		return
	}
	p.task = nil
	for _, h := range p.holds {
		if h.awaits == t {
			h.awaits = nil
		}
	}
	if p.Exiting() {
		p.exit()
		return
	}
	// The workers are quicker than the state machine.
	p.runSlowKey()
	p.report()
}

// longTask returns the long task that a drain of the unit would wait for, if it began now.
func (h *Hold) longTask() *task {
	if p := h.Process; p.task != nil && (!p.drains.Confined || p.task.queued == h) {
		return p.task
	}
	return nil
}

// ExitWhenIdle is for a process whose state machine has stopped. It may have no task left but a cancelled one, which it waits for.
func (p *Process) ExitWhenIdle(exit func()) {
	for _, h := range p.holds {
		if h.Working() && (h.busy || !p.task.cancelled) {
			p.world.Fail(p.Name + " stopped with work running")
		}
	}
	if p.exit = exit; p.task == nil {
		exit()
	}
}

// Exiting reports whether the process is waiting for its last task.
func (p *Process) Exiting() bool { return p.exit != nil }
