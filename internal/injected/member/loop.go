package member

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// firstCountWait is how long a starting pod waits for its StatefulSet's answer. If
// it joined without one, a restart would give away the loans that it inherits.
const firstCountWait = time.Second

// Config describes a process's part in its fleet.
type Config struct {
	Client    kubernetes.Interface
	Logger    report.Logger
	Namespace string
	Fleet     ordinal.FleetID
	// Pod needs no nonce or seed: each run makes its own.
	Pod ordinal.Config
}

// loop is the state that belongs to the member's own goroutine.
type loop[U comparable] struct {
	gates    *gate.Group[U]
	unitsOf  func(ordinal.Names) []U
	home     int
	machine  *ordinal.Machine
	reporter *report.Reporter

	// out is the machine's last output, and units has one for each of its buckets.
	out      ordinal.Output
	units    []U
	drains   drains[U]
	releases releaseLog
	catchUp  catchUp[U]
	// base is the Lease of the machine's snapshot, which a write modifies.
	base leaseObject
}

// Run takes part in the fleet until the gates are stopping and every claim is
// released. unitsOf gives what the gates are to call each bucket.
func Run[U comparable](c Config, gates *gate.Group[U], unitsOf func(ordinal.Names) []U) {
	ctx, tasks := newBackground()
	defer tasks.end()

	c.Pod.Nonce, c.Pod.Seed = newNonce(), rand.Uint64()
	l := &loop[U]{
		gates: gates, unitsOf: unitsOf, home: c.Pod.Ordinal,
		drains:  drains[U]{gates: gates, patience: time.Duration(c.Pod.Timings.DrainPatience())},
		machine: ordinal.New(c.Pod), reporter: report.New(WithEvents(c.Logger, c.Client), c.Namespace, c.Fleet, c.Pod),
	}
	defer l.reporter.Close()
	l.releases.pod = c.Pod
	l.catchUp = catchUp[U]{
		tap: &caches.Process, retryPeriod: time.Duration(c.Pod.Timings.RetryPeriod),
		releases: func(U) []release { return l.releases.recent }, gaveUp: l.reporter.StartedBehind,
	}
	store := newLeaseStore(c)
	answers, leases, counts := make(chan answer, 1), make(chan leaseObject), make(chan ordinal.Scaled)
	tasks.spawn(func() { store.follow(ctx, leases) })
	tasks.spawn(func() { followStatefulSet(ctx, c, counts) })

	step := func(event ordinal.Event, about *leaseObject) {
		if request := l.step(event, about); request != nil {
			base, note := l.base, l.noteFor(request)
			tasks.spawn(func() { answers <- store.do(ctx, request, base, note(ctx)) })
		}
	}
	select {
	case count := <-counts:
		step(count, nil)
	case <-time.After(firstCountWait):
		step(ordinal.Tick{}, nil)
	}

	timer := time.NewTimer(0)
	defer timer.Stop()
	for !l.out.Done {
		timer.Reset(min(time.Duration(min(l.out.WakeAt, l.reporter.WakeAt())), l.drains.wakeAt(), l.catchUp.wakeAt()) - gates.Now())
		select {
		case a := <-answers:
			l.reporter.Answered(l.now(), a.attempt())
			step(a.event(), &a.lease)
		case lease := <-leases:
			step(ordinal.Watched{Lease: lease.snapshot}, &lease)
		case count := <-counts:
			step(count, nil)
		case <-timer.C:
			step(ordinal.Tick{}, nil)
		case <-gates.Progress():
			if gates.Stopping() {
				step(ordinal.Stop{}, nil)
			}
		}
		for drain, found := l.drains.next(gates.Now()); found && !l.out.Done; drain, found = l.drains.next(gates.Now()) {
			switch b := slices.Index(l.units, drain.unit); {
			case b < 0:
				// It was stuck under earlier names.
			case drain.stuck:
				step(ordinal.Stuck{Bucket: b}, nil)
			default:
				step(ordinal.Drained{Bucket: b}, nil)
			}
		}
		l.reporter.Holdups(l.now(), gates.Holdups())
	}
}

func (l *loop[U]) now() ordinal.Time { return ordinal.Time(l.gates.Now()) }

// noteFor returns what gives a request's value of [marksAnnotation], which is empty unless it gives up a bucket.
func (l *loop[U]) noteFor(request *ordinal.Request) func(context.Context) string {
	if request.Write == nil || request.Base.Record == nil || !givesUp(request.Base.Record, request.Write, l.home) {
		return func(context.Context) string { return "" }
	}
	marks := l.catchUp.marksFor(l.gates.Now(), l.units[0])
	return func(ctx context.Context) string { return l.releases.note(request.Write, marks(ctx)) }
}

// step gives the machine an event, which may be about a Lease, and acts on all of
// the output but the request.
func (l *loop[U]) step(event ordinal.Event, about *leaseObject) *ordinal.Request {
	now, names := l.now(), l.out.Names
	l.out = l.machine.Step(now, event)
	status := l.machine.Status(now)
	if about != nil && about.snapshot == status.Lease {
		l.base = *about
		l.releases.see(time.Duration(now), l.base)
	}
	if l.out.Names != names {
		l.units = l.unitsOf(l.out.Names)
	}

	next := gate.Grant[U]{AdmitUntil: time.Duration(l.out.AdmitUntil)}
	for b, phase := range l.out.Phases {
		switch unit := l.units[b]; {
		case phase == ordinal.Draining:
			next.Draining = append(next.Draining, unit)
		case phase == ordinal.Lapsed:
			next.Lapsed = append(next.Lapsed, unit)
		case phase == ordinal.Active && b == l.home:
			next.Active = slices.Insert(next.Active, 0, unit)
		case phase == ordinal.Active:
			next.Active = append(next.Active, unit)
		}
	}
	l.drains.grant(time.Duration(now), l.catchUp.holdBack(time.Duration(now), next))
	l.reporter.Update(now, l.out, status)
	return l.out.Request
}
