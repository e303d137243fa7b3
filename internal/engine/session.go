package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/everyshard/everyshard/internal/bucket"
	"github.com/everyshard/everyshard/internal/protocol"
)

// firstCountWait is how long a starting pod waits for its StatefulSet's answer. If
// it joined without one, a restart would give away the loans that it inherits.
const firstCountWait = time.Second

// session is a process's membership of its fleet, shared by its controllers.
type session struct {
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

func newSession(e *Engine) *session {
	return &session{engine: e, clock: clock{time.Now()}, progress: newSignal(), ended: make(chan struct{})}
}

// add starts a controller's guard on the buckets already held. It returns nil if
// the session is stopping.
func (s *session) add(c Controller) *guard {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return nil
	}
	g := newGuard(c, s.clock, s.engine.logger, s.progress.notify)
	g.set(s.grant)
	s.guards, s.working = append(s.guards, g), append(s.working, g)
	go g.promote()
	return g
}

// stop begins a controller's shutdown, and the session's if it is the last.
func (s *session) stop(g *guard) {
	g.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working = without(s.working, g)
	s.stopping = len(s.working) == 0
	s.progress.notify()
}

// remove takes out a controller whose workers have returned.
func (s *session) remove(g *guard) {
	s.stop(g)
	<-g.finished

	s.mu.Lock()
	s.guards = without(s.guards, g)
	last := len(s.guards) == 0
	s.mu.Unlock()
	s.progress.notify()
	if last {
		<-s.ended
	}
}

func without(guards []*guard, g *guard) []*guard {
	return slices.DeleteFunc(guards, func(other *guard) bool { return other == g })
}

func (s *session) publish(next grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if next.admitUntil == s.grant.admitUntil && slices.Equal(next.active, s.grant.active) && slices.Equal(next.lapsed, s.grant.lapsed) {
		return
	}
	s.grant = next
	for _, g := range s.guards {
		g.set(next)
	}
}

func (s *session) isStopping() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stopping
}

func (s *session) drained(b *bucket.Bucket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(s.guards, func(g *guard) bool { return !g.drained(b) })
}

// loop is the state that belongs to the session's own goroutine.
type loop struct {
	*session
	machine  *protocol.Machine
	store    *leaseStore
	reporter *reporter

	// out is the machine's last output, and buckets the set of its names.
	out     protocol.Output
	buckets *bucket.Set
	// base is the Lease of the machine's snapshot, which a write modifies.
	base    leaseObject
	answers chan answer
}

// run steps the machine until it has stopped. It takes no context from the
// controllers, because the heartbeat must outlive theirs.
func (s *session) run() {
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	spawn := func(work func()) {
		background.Add(1)
		go func() {
			defer background.Done()
			work()
		}()
	}

	l := &loop{
		session: s, machine: s.engine.newMachine(), store: newLeaseStore(s.engine),
		reporter: newReporter(s.engine), answers: make(chan answer, 1),
	}
	defer l.reporter.close()
	leases, counts := make(chan leaseObject), make(chan protocol.Scaled)
	spawn(func() { l.store.follow(ctx, leases) })
	spawn(func() { followStatefulSet(ctx, s.engine, counts) })

	step := func(event protocol.Event, about *leaseObject) {
		if request := l.step(event, about); request != nil {
			base := l.base
			spawn(func() { l.answers <- l.store.do(ctx, request, base) })
		}
	}
	select {
	case count := <-counts:
		step(count, nil)
	case <-time.After(firstCountWait):
		step(protocol.Tick{}, nil)
	}

	timer := time.NewTimer(0)
	defer timer.Stop()
	for !l.out.Done {
		timer.Reset(time.Duration(min(l.out.WakeAt, l.reporter.wakeAt) - s.clock.now()))
		select {
		case a := <-l.answers:
			l.reporter.answered(s.clock.now(), a)
			step(a.event(), &a.lease)
		case lease := <-leases:
			step(protocol.Watched{Lease: lease.snapshot}, &lease)
		case count := <-counts:
			step(count, nil)
		case <-timer.C:
			step(protocol.Tick{}, nil)
		case <-s.progress:
			if s.isStopping() {
				step(protocol.Stop{}, nil)
			}
		}
		for b := l.nextDrained(); b >= 0 && !l.out.Done; b = l.nextDrained() {
			step(protocol.Drained{Bucket: b}, nil)
		}
	}
}

// step gives the machine an event, which may be about a Lease, and acts on all of
// the output but the request.
func (l *loop) step(event protocol.Event, about *leaseObject) *protocol.Request {
	now, names := l.clock.now(), l.out.Names
	l.out = l.machine.Step(now, event)
	status := l.machine.Status(now)
	if about != nil && about.snapshot == status.Lease {
		l.base = *about
	}
	if l.out.Names != names {
		set, err := bucket.NewSet(l.out.Names.List())
		if err != nil {
			panic("everyshard: the machine took names that Install and Decode both refuse: " + err.Error())
		}
		l.buckets = set
	}

	next := grant{admitUntil: l.out.AdmitUntil}
	for b, phase := range l.out.Phases {
		switch {
		case phase == protocol.Lapsed:
			next.lapsed = append(next.lapsed, l.buckets.Bucket(b))
		case phase == protocol.Active && b == l.engine.config.Ordinal:
			next.active = slices.Insert(next.active, 0, l.buckets.Bucket(b))
		case phase == protocol.Active:
			next.active = append(next.active, l.buckets.Bucket(b))
		}
	}
	l.publish(next)
	l.reporter.update(now, l.out, status)
	return l.out.Request
}

// nextDrained returns a draining bucket that every controller is done with, or -1.
func (l *loop) nextDrained() int {
	for b, phase := range l.out.Phases {
		if (phase == protocol.Draining || phase == protocol.Lapsed) && l.drained(l.buckets.Bucket(b)) {
			return b
		}
	}
	return -1
}
