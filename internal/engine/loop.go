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

// loop is the state that belongs to the membership's own goroutine.
type loop struct {
	*membership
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
func (m *membership) run() {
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
		membership: m, machine: m.engine.newMachine(), store: newLeaseStore(m.engine),
		reporter: newReporter(m.engine), answers: make(chan answer, 1),
	}
	defer l.reporter.close()
	leases, counts := make(chan leaseObject), make(chan protocol.Scaled)
	spawn(func() { l.store.follow(ctx, leases) })
	spawn(func() { followStatefulSet(ctx, m.engine, counts) })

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
		timer.Reset(time.Duration(min(l.out.WakeAt, l.reporter.wakeAt) - m.clock.now()))
		select {
		case a := <-l.answers:
			l.reporter.answered(m.clock.now(), a)
			step(a.event(), &a.lease)
		case lease := <-leases:
			step(protocol.Watched{Lease: lease.snapshot}, &lease)
		case count := <-counts:
			step(count, nil)
		case <-timer.C:
			step(protocol.Tick{}, nil)
		case <-m.progress:
			if m.isStopping() {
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
