package gate

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Group is the gates of one process, which share a grant.
type Group[U comparable] struct {
	start    time.Time
	progress signal
	// admitted is the last ticket.
	admitted atomic.Uint64

	mu    sync.Mutex
	gates []*Gate[U]
	// working has the gates that have not been stopped. When the last gate is
	// stopped, stopping is set for good.
	working  []*Gate[U]
	stopping bool
	grant    machine.Grant[U]
}

// NewGroup returns a group that has no gate and admits nothing.
func NewGroup[U comparable]() *Group[U] { return &Group[U]{start: time.Now(), progress: newSignal()} }

// Now reads the monotonic time since the group was made. It is the clock of a grant's AdmitUntil.
func (p *Group[U]) Now() time.Duration { return time.Since(p.start) }

// Add starts a controller's gate on the units already granted. It returns nil if
// the group is stopping.
func (p *Group[U]) Add(c Controller[U]) *Gate[U] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping {
		return nil
	}
	g := newGate(c, p)
	g.set(p.grant)
	p.gates, p.working = append(p.gates, g), append(p.working, g)
	go g.promote()
	p.progress.notify()
	return g
}

// Stop begins a controller's shutdown, and the group's if it is the last.
func (p *Group[U]) Stop(g *Gate[U]) {
	g.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.working = without(p.working, g)
	p.stopping = len(p.working) == 0
	p.progress.notify()
}

// Remove takes out a controller whose workers have returned, once its units are
// demoted, and reports whether it was the last.
func (p *Group[U]) Remove(g *Gate[U]) (last bool) {
	p.Stop(g)
	<-g.finished

	p.mu.Lock()
	defer p.mu.Unlock()
	p.gates = without(p.gates, g)
	p.progress.notify()
	return len(p.gates) == 0
}

func without[U comparable](gates []*Gate[U], g *Gate[U]) []*Gate[U] {
	return slices.DeleteFunc(gates, func(other *Gate[U]) bool { return other == g })
}

// Grant replaces what the gates allow. It never waits for a controller.
func (p *Group[U]) Grant(next machine.Grant[U]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if next.AdmitUntil == p.grant.AdmitUntil && next.SameUnits(p.grant) {
		return
	}
	p.grant = next
	for _, g := range p.gates {
		g.set(next)
	}
}

// eachGate calls a function with each gate's mu held.
func (p *Group[U]) eachGate(visit func(*Gate[U])) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.gates {
		g.mu.Lock()
		visit(g)
		g.mu.Unlock()
	}
}

// Progress has a value when a unit has been demoted or an awaited task has returned, or when [Group.Units] or [Group.Stopping] may have changed.
func (p *Group[U]) Progress() <-chan struct{} { return p.progress }

// Units has the units of each controller that has not begun its shutdown.
func (p *Group[U]) Units() [][]U {
	p.mu.Lock()
	defer p.mu.Unlock()
	units := make([][]U, len(p.working))
	for i, g := range p.working {
		units[i] = g.controller.Units()
	}
	return units
}

// Stopping reports whether every controller has begun its shutdown.
func (p *Group[U]) Stopping() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stopping
}
