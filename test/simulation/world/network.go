package world

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Refusal is how a request can end without being served.
type Refusal int

// The refusals.
const (
	// Failed is a 5xx, a timeout or a broken connection. A write may be applied all the same.
	Failed Refusal = iota
	Conflict
	Forbidden
	// Invalid is a 400, 413 or 422.
	Invalid
	Throttled
	refusals
)

func (r Refusal) String() string { return [...]string{"500", "409", "403", "422", "429"}[r] }

// Outcome is what a state machine is told of it.
func (r Refusal) Outcome() machine.Outcome {
	return [...]machine.Outcome{machine.Failed, machine.Conflict, machine.Forbidden, machine.Refused, machine.Throttled}[r]
}

// Server has the faults that every process suffers, each until some time.
type Server struct {
	ForbidsUntil time.Duration
	// RefusesUntil: writes end in Refusal.
	RefusesUntil time.Duration
	Refusal      Refusal
	// SlowUntil: writes spend WriteTime in admission, before their compare-and-swap.
	SlowUntil, WriteTime time.Duration
}

// Link has the faults of one process's connection, each until some time.
type Link struct {
	CutUntil time.Duration
	// hangs: while it is cut, requests time out instead of being refused.
	hangs bool
	// FlakyUntil: answers are lost, and requests arrive late.
	FlakyUntil time.Duration
	// ThrottledUntil: its requests wait in the server's queue, and half of them get a 429.
	ThrottledUntil time.Duration
	// UnluckyUntil: it loses every compare-and-swap.
	UnluckyUntil time.Duration
	// DeafUntil: its watch brings nothing.
	DeafUntil time.Duration

	unableUntil time.Duration
}

func (p *Process) troubledFor(length time.Duration) time.Duration {
	until := p.world.Now + length
	p.unableUntil = max(p.unableUntil, until)
	return until
}

// UnableUntil is the last time at which it could not count on a write.
func (p *Process) UnableUntil() time.Duration {
	return max(p.unableUntil, p.world.Server.ForbidsUntil, p.world.Server.RefusesUntil)
}

// TroubledUntil is the last time at which it could not count on a prompt write, or on its watch.
func (p *Process) TroubledUntil() time.Duration {
	return max(p.UnableUntil(), p.DeafUntil, p.world.Server.SlowUntil)
}

// Cut cuts the process off from the API server.
func (p *Process) Cut(length time.Duration) {
	p.CutUntil, p.hangs = max(p.CutUntil, p.troubledFor(length)), p.world.Chance(0.5)
}

// CutOff reports whether it is so now.
func (p *Process) CutOff() bool { return p.world.Now < p.CutUntil }

// Reaches reports whether it can count on an answer to a read.
func (p *Process) Reaches() bool {
	return p.world.Now >= max(p.CutUntil, p.FlakyUntil, p.ThrottledUntil)
}

// Hears reports whether its watch is working.
func (p *Process) Hears() bool { return p.world.Now >= p.HearsFrom() }

// HearsFrom is when its watch last began to work again, or will.
func (p *Process) HearsFrom() time.Duration {
	return max(p.CutUntil, p.DeafUntil, p.world.Server.ForbidsUntil)
}

// Call carries a request to the API server, where serve runs, and back to the process,
// where the function that serve returned does; or else it ends in a call of refused.
func (p *Process) Call(write bool, timeout time.Duration, serve func() func(), refused func(Refusal)) {
	w := p.world
	refuse := func(why Refusal) func() { return func() { refused(why) } }
	arrive := func() func() {
		switch {
		case w.Now < w.Server.ForbidsUntil:
			return refuse(Forbidden)
		case write && w.Now < w.Server.RefusesUntil:
			return refuse(w.Server.Refusal)
		case write && w.Now < p.UnluckyUntil:
			return refuse(Conflict)
		}
		return serve()
	}

	there, back := w.Latency(), w.Latency()
	if w.Now < p.ThrottledUntil {
		there, back = w.Between(0, timeout/2), w.Between(0, timeout/2)
	}
	if write && w.Now < w.Server.SlowUntil {
		there += w.Server.WriteTime
	}
	switch {
	case p.CutOff() && p.hangs:
		p.After(timeout, refuse(Failed))
	case p.CutOff():
		p.After(back, refuse(Failed))
	case w.Now < p.FlakyUntil && w.Chance(0.5):
		if w.Chance(0.7) {
			w.After(w.Between(0, 2*timeout), func() { arrive() })
		}
		p.After(w.Between(time.Millisecond, timeout), refuse(Failed))
	case w.Now < p.ThrottledUntil && w.Chance(0.5):
		p.After(w.Latency(), refuse(Throttled))
	case there+back > timeout:
		w.After(there, func() { arrive() })
		p.After(timeout, refuse(Failed))
	default:
		w.After(there, func() { p.After(back, arrive()) })
	}
}
