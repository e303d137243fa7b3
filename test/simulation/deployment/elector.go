package deployment

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// elector behaves as client-go's does under Knative: it polls for one Lease, renews it,
// and releases it when it stops or has failed to renew. Only then is the bucket demoted.
type elector struct {
	*process
	name string
	hold *world.Hold
	// fetched is the Lease as it last read or wrote it, and observed the claim that it goes
	// by, which it first saw at observedAt.
	fetched    claims.Lease
	observed   claims.Claim
	observedAt time.Duration
	// round counts the times that it has dropped what it was doing.
	round int
}

func newElector(p *process, name string) *elector {
	e := &elector{process: p, name: name, hold: p.Hold(p.cluster.units[name])}
	e.acquire()
	return e
}

// unlessDropped returns a function that does nothing once the elector has moved on.
func (e *elector) unlessDropped(do func()) func() {
	round := e.round
	return func() {
		if e.round == round {
			do()
		}
	}
}

func (e *elector) acquire() {
	e.try(func() {
		e.hold.Shift(world.Active)
		e.Admit(world.Never)
		e.crashIfSick()
		e.renew()
	}, func() { e.After(e.cluster.Between(retryPeriod, retryPeriod*11/5), e.unlessDropped(e.acquire)) })
}

func (e *elector) renew() {
	e.round++
	e.After(e.timeout(), e.unlessDropped(func() { e.release(e.acquire) }))
	var poll func()
	poll = func() {
		e.try(func() {
			e.round++
			e.After(retryPeriod, e.unlessDropped(e.renew))
		}, func() { e.After(retryPeriod, e.unlessDropped(poll)) })
	}
	poll()
}

func (e *elector) stop() {
	if e.round++; e.hold.Phase == world.Active {
		e.release(func() {})
	}
}

func (e *elector) leading() bool { return e.named(e.observed.Holder) }
func (e *elector) valid() bool   { return e.Clock() < e.observedAt+e.observed.Duration }

// toTheSecond returns a claim as client-go compares it.
func toTheSecond(claim claims.Claim) claims.Claim {
	return claims.Claim{Holder: claim.Holder, Duration: claim.Duration, Transitions: claim.Transitions, Renewed: claim.Renewed / time.Second.Microseconds()}
}

func (e *elector) observe(claim claims.Claim) { e.observed, e.observedAt = claim, e.Clock() }

func (e *elector) try(won, lost func()) {
	claim := claims.Claim{Holder: e.pod.name + "_" + e.holder, Duration: e.pod.template.timings().LeaseDuration}
	slowly := func() {
		e.read(func() {
			if e.fetched.Exists() && toTheSecond(e.fetched.Claim) != toTheSecond(e.observed) {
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
		claim.Transitions = e.observed.Transitions
		e.write(claim, won, slowly)
	} else {
		slowly()
	}
}

func (e *elector) release(then func()) {
	e.round++
	demote := func() {
		e.hold.Abandon()
		then()
	}
	e.read(func() {
		if e.fetched.Exists() && e.leading() {
			e.write(claims.Claim{Duration: time.Second, Transitions: e.fetched.Transitions}, demote, demote)
		} else {
			demote()
		}
	}, demote)
}

func (e *elector) read(ok, failed func()) {
	var lease claims.Lease
	e.call(false, e.unlessDropped(func() {
		e.fetched = lease
		ok()
	}), failed, func() bool {
		lease = e.cluster.Get(e.name)
		return true
	})
}

func (e *elector) write(claim claims.Claim, ok, failed func()) {
	lease := e.fetched
	lease.Claim = claim
	e.call(true, e.unlessDropped(func() {
		e.fetched = lease
		e.observe(lease.Claim)
		ok()
	}), failed, func() bool {
		written, outcome := e.cluster.Swap(lease, e.process)
		lease = written
		return outcome == machine.OK
	})
}

func (e *elector) call(write bool, ok, failed func(), serve func() bool) {
	failed = e.unlessDropped(failed)
	e.cluster.Requests++
	e.Call(write, e.timeout(), func() func() {
		if serve() {
			return ok
		}
		return failed
	}, func(world.Refusal) { failed() })
}
