package deployment

import (
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// member is the part of a patched process that runs the state machine.
type member struct {
	machine *leases.Machine
	holds   map[string]*world.Hold
	// names has the Lease of each of the process's holds.
	names []string

	// watches counts the watches begun. The last has brought the events up to revision
	// watched, and waits while it is busy with the next or has expired.
	watches, watched int
	watchWaits       bool

	// blindUntil: it may not list or watch.
	blindUntil time.Duration

	// began has, for each reconciler, when the process last went from none of its buckets to some.
	began [maxReconcilers]time.Duration
	// seen has, for each Lease, the revisions that it has been told of.
	seen map[string][]uint64
	// stuckLeaving: it has been shutting down with a stuck reconcile.
	stuckLeaving bool
}

func newMember(p *process, host string) *member {
	t := p.pod.template
	config := leases.Config{Timings: t.timings(), Host: host, Nonce: p.holder, Seed: p.cluster.Uint64(), Placement: leases.Balance}
	if !t.anonymous {
		config.Container = p.pod.name
	}
	m := &member{machine: leases.New(config), holds: map[string]*world.Hold{}, seen: map[string][]uint64{}, watchWaits: true}
	nameOf := func(u world.Unit) string { return m.names[slices.Index(p.Holds(), p.Hold(u))] }
	p.Patience = config.DrainPatience()
	p.Drained = func(u world.Unit) { p.step(leases.Drained{Unit: nameOf(u)}) }
	p.Stuck = func(u world.Unit) { p.step(leases.Stuck{Unit: nameOf(u)}) }
	return m
}

// named reports whether a Lease's holder is this process.
func (p *process) named(holder string) bool { return strings.Contains(holder, p.holder) }

func (p *process) tellGroups() {
	var serve leases.Serve
	for r := range p.serves {
		group := p.cluster.group(r, p.pod.template.buckets)
		serve.Groups = append(serve.Groups, group)
		for _, name := range group.Units {
			if p.holds[name] == nil {
				p.holds[name], p.names = p.Hold(p.cluster.units[name]), append(p.names, name)
			}
		}
	}
	p.step(serve)
}

func (p *process) stop() { p.step(leases.Stop{}) }
func (p *process) tick() { p.step(leases.Tick{}) }

// step is the member's loop.
func (p *process) step(event leases.Event) {
	c := p.cluster
	c.Steps++
	out := p.machine.Step(p.Clock(), event)
	for i, name := range p.names {
		hold, phase := p.Holds()[i], world.Idle
		switch {
		case slices.Contains(out.Active, name):
			phase = world.Active
		case slices.Contains(out.Draining, name):
			phase = world.Draining
		case slices.Contains(out.Lapsed, name):
			phase = world.Lapsed
		}
		if phase == world.Lapsed && hold.Phase != phase {
			c.checkLapse(p, name)
		}
		if phase == world.Active && hold.Phase != phase && !slices.ContainsFunc(p.Holds(), func(h *world.Hold) bool {
			return h.Family == hold.Family && (h.Phase == world.Active || h.Phase == world.Draining)
		}) {
			p.began[hold.Family] = c.Now
		}
		hold.Shift(phase)
		p.stuckLeaving = p.stuckLeaving || p.pod.terminating && hold.IsStuck()
	}
	p.Admit(out.AdmitUntil)

	if out.Done {
		if slices.ContainsFunc(p.Holds(), func(h *world.Hold) bool { return h.Working() && !h.IsStuck() }) {
			c.Fail(p.Name + " stopped with a reconcile running")
		}
		p.kill()
		return
	}
	for _, request := range out.Requests {
		p.send(request)
	}
	if out.List {
		p.list()
	}
	p.WakeAt(out.WakeAt, p.tick)
}

func (p *process) timeout() time.Duration { return p.pod.template.timings().RenewDeadline }

func (p *process) send(request leases.Request) {
	c, name := p.cluster, request.Lease.Name
	c.requests++
	p.Call(request.Write, p.timeout(), func() func() {
		answer := leases.Answered{Name: name, Lease: c.get(name)}
		if request.Write {
			answer.Lease, answer.Outcome = c.swap(request.Lease, p)
		}
		return func() {
			p.see(answer.Lease)
			p.step(answer)
		}
	}, func(why world.Refusal) {
		answer := leases.Answered{Name: name, Outcome: leases.Failed}
		if why == world.Conflict {
			answer.Outcome = leases.Conflict
		}
		p.step(answer)
	})

	// A freeze at a random time would almost never fall between a claim and its answer.
	if request.Write && c.Mishap(0.002) {
		c.Note("freeze with a write in flight")
		p.Freeze(c.Between(0, 2*leaseDuration))
	}
}

func (p *process) list() {
	c := p.cluster
	c.requests++
	p.Call(false, p.timeout(), func() func() {
		if c.Now < p.blindUntil {
			return func() { p.step(leases.Listed{Failed: true}) }
		}
		listed := c.list()
		return func() {
			p.watches, p.watched, p.watchWaits = p.watches+1, int(listed.Revision), false
			for _, lease := range listed.Leases {
				p.see(lease)
			}
			p.watch()
			p.step(listed)
		}
	}, func(world.Refusal) { p.step(leases.Listed{Failed: true}) })
}

// watch brings the events that the process has yet to get, in order. One that has been
// broken for a time goes on where it stopped, or finds that it cannot.
func (p *process) watch() {
	c, watch, upTo := p.cluster, p.watches, len(p.cluster.events)
	if p.watchWaits || p.watched == upTo {
		return
	}
	delay, broken := c.Latency(), !p.Hears()
	if broken {
		delay = retryPeriod / 2
	}
	p.watchWaits = true
	p.After(delay, func() {
		switch {
		case watch != p.watches:
			return
		case !p.Hears():
		case broken && c.Mishap(0.3):
			p.step(leases.WatchExpired{})
			return
		default:
			for ; p.watched < upTo && watch == p.watches && !p.Dead && !p.Frozen(); p.watched++ {
				p.see(c.events[p.watched])
				p.step(leases.Watched{Lease: c.events[p.watched]})
			}
		}
		p.watchWaits = false
		p.watch()
	})
}

// blind takes away its right to list and watch.
func (p *process) blind(length time.Duration) {
	if p.member != nil {
		p.blindUntil = max(p.blindUntil, p.cluster.Now+length)
		p.DeafUntil = max(p.DeafUntil, p.blindUntil)
	}
}

func (m *member) see(lease leases.Lease) {
	if lease.Revision != 0 && !leases.IsSlot(lease.Name) {
		m.seen[lease.Name] = append(m.seen[lease.Name], lease.Revision)
	}
}
