package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/everyshard/everyshard/internal/bucket"
)

// membership is a process's part in its fleet, shared by its controllers.
type membership struct {
	engine *Engine
	clock  clock
	// progress wakes the loop when a drain may have finished or stopping was set.
	progress signal
	// ended is closed when the loop has returned and the seat is free.
	ended chan struct{}

	mu     sync.Mutex
	guards []*guard
	// working has those of guards that have not been stopped. When the last one is,
	// stopping is set for good.
	working  []*guard
	stopping bool
	grant    grant
}

func newMembership(e *Engine) *membership {
	return &membership{engine: e, clock: clock{time.Now()}, progress: newSignal(), ended: make(chan struct{})}
}

// add starts a controller's guard on the buckets already held. It returns nil if
// the membership is stopping.
func (m *membership) add(c Controller) *guard {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopping {
		return nil
	}
	g := newGuard(c, m.clock, m.engine.logger, m.progress.notify)
	g.set(m.grant)
	m.guards, m.working = append(m.guards, g), append(m.working, g)
	go g.promote()
	return g
}

// stop begins a controller's shutdown, and the membership's if it is the last.
func (m *membership) stop(g *guard) {
	g.stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.working = without(m.working, g)
	m.stopping = len(m.working) == 0
	m.progress.notify()
}

// remove takes out a controller whose workers have returned.
func (m *membership) remove(g *guard) {
	m.stop(g)
	<-g.finished

	m.mu.Lock()
	m.guards = without(m.guards, g)
	last := len(m.guards) == 0
	m.mu.Unlock()
	m.progress.notify()
	if last {
		<-m.ended
	}
}

func without(guards []*guard, g *guard) []*guard {
	return slices.DeleteFunc(guards, func(other *guard) bool { return other == g })
}

func (m *membership) publish(next grant) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if next.admitUntil == m.grant.admitUntil && slices.Equal(next.active, m.grant.active) && slices.Equal(next.lapsed, m.grant.lapsed) {
		return
	}
	m.grant = next
	for _, g := range m.guards {
		g.set(next)
	}
}

func (m *membership) isStopping() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stopping
}

func (m *membership) drained(b *bucket.Bucket) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !slices.ContainsFunc(m.guards, func(g *guard) bool { return !g.drained(b) })
}
