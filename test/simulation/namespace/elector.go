package namespace

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// Election is what a program gives client-go's elector.
type Election struct {
	machine.Timings
	Lease string
	// Timeout is that of each request.
	Timeout time.Duration
	// Holder is what the elector writes, and IsSelf reports whether a holder that it reads is its process.
	Holder func() string
	IsSelf func(holder string) bool
	// Show, if set, changes a claim before the elector sees it.
	Show func(claims.Claim) claims.Claim
	// Won is called when it begins to lead, and Lost when it has failed to renew. It does nothing more then.
	Won, Lost func()
}

// Elector behaves as client-go's does: it polls for one Lease, and renews it.
type Elector[P Process] struct {
	Election
	server  *Server[P]
	self    P
	process *world.Process
	// fetched is the Lease as it last read or wrote it, and observed the claim that it goes
	// by, which it first saw at observedAt.
	fetched    claims.Lease
	observed   claims.Claim
	observedAt time.Duration
	// transitions is the count in that claim, as it was before it was shown.
	transitions int32
	// round counts the times that it has dropped what it was doing.
	round int
}

// NewElector returns one that waits for [Elector.Acquire].
func (s *Server[P]) NewElector(self P, process *world.Process, election Election) *Elector[P] {
	if election.Show == nil {
		election.Show = func(claim claims.Claim) claims.Claim { return claim }
	}
	return &Elector[P]{Election: election, server: s, self: self, process: process}
}

// unlessDropped returns a function that does nothing once the elector has moved on.
func (e *Elector[P]) unlessDropped(do func()) func() {
	round := e.round
	return func() {
		if e.round == round {
			do()
		}
	}
}

// Acquire polls until it has the Lease.
func (e *Elector[P]) Acquire() {
	e.try(func() {
		e.Won()
		e.renew()
	}, func() {
		e.process.After(e.server.world.Between(e.RetryPeriod, e.RetryPeriod*11/5), e.unlessDropped(e.Acquire))
	})
}

func (e *Elector[P]) renew() {
	e.round++
	e.process.After(e.RenewDeadline, e.unlessDropped(func() {
		e.Stop()
		e.Lost()
	}))
	var poll func()
	poll = func() {
		e.try(func() {
			e.round++
			e.process.After(e.RetryPeriod, e.unlessDropped(e.renew))
		}, func() { e.process.After(e.RetryPeriod, e.unlessDropped(poll)) })
	}
	poll()
}

// Stop drops what it is doing.
func (e *Elector[P]) Stop() { e.round++ }

func (e *Elector[P]) leading() bool { return e.IsSelf(e.observed.Holder) }
func (e *Elector[P]) valid() bool   { return e.process.Clock() < e.observedAt+e.observed.Duration }

// toTheSecond returns a claim as client-go compares it.
func toTheSecond(claim claims.Claim) claims.Claim {
	return claims.Claim{Holder: claim.Holder, Duration: claim.Duration, Transitions: claim.Transitions, Renewed: claim.Renewed / time.Second.Microseconds()}
}

func (e *Elector[P]) observe(claim claims.Claim) {
	e.observed, e.observedAt, e.transitions = e.Show(claim), e.process.Clock(), claim.Transitions
}

func (e *Elector[P]) try(won, lost func()) {
	claim := claims.Claim{Holder: e.Holder(), Duration: e.LeaseDuration}
	slowly := func() {
		e.read(func() {
			if e.fetched.Exists() && toTheSecond(e.Show(e.fetched.Claim)) != toTheSecond(e.observed) {
				e.observe(e.fetched.Claim)
			}
			switch claim.Transitions = e.fetched.Transitions; {
			case !e.fetched.Exists() || e.leading():
			case e.observed.Holder != "" && e.valid():
				lost()
				return
			default:
				claim.Transitions++
			}
			e.write(claim, won, lost)
		}, lost)
	}
	if e.leading() && e.valid() {
		claim.Transitions = e.transitions
		e.write(claim, won, slowly)
	} else {
		slowly()
	}
}

// Release clears the Lease's holder, whoever that is by now, if the elector takes itself for the leader.
func (e *Elector[P]) Release(then func()) {
	e.round++
	e.read(func() {
		if e.fetched.Exists() && e.leading() {
			e.write(claims.Claim{Duration: time.Second, Transitions: e.fetched.Transitions}, then, then)
		} else {
			then()
		}
	}, then)
}

func (e *Elector[P]) read(ok, failed func()) {
	var lease claims.Lease
	e.call(false, e.unlessDropped(func() {
		e.fetched = lease
		ok()
	}), failed, func() bool {
		lease = e.server.Get(e.Lease)
		return true
	})
}

func (e *Elector[P]) write(claim claims.Claim, ok, failed func()) {
	lease := e.fetched
	lease.Claim = claim
	e.call(true, e.unlessDropped(func() {
		e.fetched = lease
		e.observe(lease.Claim)
		ok()
	}), failed, func() bool {
		written, outcome := e.server.Swap(lease, e.self)
		lease = written
		return outcome == machine.OK
	})
}

func (e *Elector[P]) call(write bool, ok, failed func(), serve func() bool) {
	failed = e.unlessDropped(failed)
	e.server.Requests++
	e.process.Call(write, e.Timeout, func() func() {
		if serve() {
			return ok
		}
		return failed
	}, func(world.Refusal) { failed() })
}
