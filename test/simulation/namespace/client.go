package namespace

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// retryAfter is a second, at the simulations' pace.
const retryAfter = world.RetryPeriod / 10

// Client carries out what one state machine asks for.
type Client[P Process] struct {
	// BlindUntil: it may not list or watch.
	BlindUntil time.Duration
	// Seen has, for each Lease, the revisions that it has been told of.
	Seen map[string][]uint64

	server  *Server[P]
	self    P
	process *world.Process
	timeout time.Duration
	step    func(machine.Event)
	// watches counts the watches begun. The last has brought the events up to revision
	// watched, and waits while it is busy with the next or has expired.
	watches, watched int
	watchWaits       bool
	// turnedAway counts the 429s in a row for each Lease.
	turnedAway map[string]int
}

// Connect returns the client of a process, which gives step every answer and every event.
func (s *Server[P]) Connect(self P, process *world.Process, timeout time.Duration, step func(machine.Event)) *Client[P] {
	c := &Client[P]{Seen: map[string][]uint64{}, server: s, self: self, process: process, timeout: timeout, step: step, watchWaits: true, turnedAway: map[string]int{}}
	s.clients = append(s.clients, c)
	return c
}

// Do sends an output's requests, and sets its alarm.
func (c *Client[P]) Do(out claims.Output) {
	for _, request := range out.Requests {
		if request.Verb == machine.List {
			c.list()
		} else {
			c.send(request)
		}
	}
	c.process.WakeAt(out.WakeAt, func() { c.step(machine.Tick{}) })
}

// Blind takes away its right to list and watch.
func (c *Client[P]) Blind(length time.Duration) {
	c.BlindUntil = max(c.BlindUntil, c.server.world.Now+length)
	c.process.DeafUntil = max(c.process.DeafUntil, c.BlindUntil)
}

// isTurnedAway decides whether a busy server answers a request with a 429. The longest runs
// of them, which would cost an unpatched process its Lease too, are left out.
func (c *Client[P]) isTurnedAway(name string) bool {
	const longestRun = 15
	w := c.server.world
	if w.Now < c.server.BusyUntil && w.Now >= w.Server.SlowUntil && c.turnedAway[name] < longestRun && w.Chance(0.8) {
		c.turnedAway[name]++
		return true
	}
	delete(c.turnedAway, name)
	return false
}

func (c *Client[P]) send(request claims.Request) {
	s, name := c.server, request.Name
	if s.Requests++; c.isTurnedAway(name) {
		c.process.After(s.world.Latency(), func() { c.step(claims.Answered{Name: name, Outcome: machine.Throttled, RetryAfter: retryAfter}) })
		return
	}
	c.process.Call(request.Verb != machine.Read, min(c.timeout, request.Timeout), func() func() {
		answer := claims.Answered{Name: name, Lease: s.Get(name)}
		switch request.Verb {
		case machine.Write:
			answer.Lease, answer.Outcome = s.Swap(request.Lease, c.self)
			answer.OverQuota = answer.Outcome == machine.Forbidden
		case machine.Delete:
			answer.Lease, answer.Outcome = s.remove(request.Lease, c.self)
		}
		return func() {
			c.see(answer.Lease)
			c.step(answer)
		}
	}, func(why world.Refusal) { c.step(claims.Answered{Name: name, Outcome: why.Outcome()}) })

	// A freeze at a random time would almost never fall between a claim and its answer.
	if w := s.world; request.Verb == machine.Write && w.Mishap(0.002) {
		w.Note("freeze with a write in flight")
		c.process.Freeze(w.Between(0, 2*world.LeaseDuration))
	}
}

func (c *Client[P]) list() {
	s := c.server
	s.Requests++
	c.process.Call(false, c.timeout, func() func() {
		if s.world.Now < c.BlindUntil {
			return func() { c.step(claims.Listed{Outcome: machine.Forbidden}) }
		}
		listed := s.List()
		return func() {
			c.watches, c.watched, c.watchWaits = c.watches+1, int(listed.ResourceVersion), false
			for _, lease := range listed.Leases {
				c.see(lease)
			}
			c.watch()
			c.step(listed)
		}
	}, func(why world.Refusal) { c.step(claims.Listed{Outcome: why.Outcome()}) })
}

// watch brings the events that the process has yet to get, in order. One that has been
// broken for a time goes on where it stopped, or finds that it cannot.
func (c *Client[P]) watch() {
	s, p, watch, upTo := c.server, c.process, c.watches, len(c.server.events)
	if c.watchWaits || c.watched == upTo {
		return
	}
	delay, broken := s.world.Latency(), !p.Hears()
	if broken {
		delay = world.RetryPeriod / 2
	}
	c.watchWaits = true
	p.After(delay, func() {
		switch {
		case watch != c.watches:
			return
		case !p.Hears():
		case broken && s.world.Mishap(0.3):
			c.step(machine.WatchExpired{})
			return
		default:
			for ; c.watched < upTo && watch == c.watches && !p.Dead && !p.Frozen(); c.watched++ {
				c.see(s.events[c.watched])
				c.step(claims.Watched{Lease: s.events[c.watched]})
			}
		}
		c.watchWaits = false
		c.watch()
	})
}

func (c *Client[P]) see(lease claims.Lease) {
	if lease.ResourceVersion != 0 && !claims.IsSlot(lease.Name) {
		c.Seen[lease.Name] = append(c.Seen[lease.Name], lease.ResourceVersion)
	}
}
