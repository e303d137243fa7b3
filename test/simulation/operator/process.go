package operator

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/balance"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/cohort"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/test/simulation/namespace"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// reconcileTime is ample for the short tasks of a process to end.
const reconcileTime = 250 * time.Millisecond

// process is one run of a pod's container. It stands in for controller-runtime's manager.
type process struct {
	*world.Process
	fleet   *fleet
	pod     *pod
	names   cohort.Names
	elector *namespace.Elector[*process]
	// wroteAt is when the server last took a write of it, and renewedAt one of its elector.
	wroteAt, renewedAt time.Duration
	// ending means that it has cancelled what only a leader runs, and lost that it has failed to renew.
	ending, lost bool
	// member is nil in a stock process.
	*member
}

// member is the part of a patched process that runs the state machine.
type member struct {
	*namespace.Client[*process]
	machine *cohort.Machine
	lens    cohort.Lens
	group   claims.Group
	// shares says whether it is ready to share, which it has or has not been since changedAt.
	shares, withdrawn bool
	changedAt         time.Duration
}

func (f *fleet) start(pod *pod) *process {
	f.made++
	t := pod.template
	p := &process{Process: f.Start(fmt.Sprintf("%s#%d", pod.name, f.made)), fleet: f, pod: pod}
	p.names = cohort.Names{Lease: leaderLease, Self: p.Name, Digest: t.digest()}
	f.processes = append(f.processes, p)
	if f.Tracing() {
		f.Log(fmt.Sprintf("%s starts as %+v", p.Name, t))
	}

	election := namespace.Election{
		Timings: timings, Lease: leaderLease, Timeout: renewDeadline / 2, Won: p.lead, Lost: p.loseLead,
		Holder: func() string { return p.Name }, IsSelf: func(holder string) bool { return holder == p.Name },
	}
	if !t.stock {
		p.join()
		election.Holder, election.Show = func() string { return p.names.Holder(p.shares) }, p.show
	}
	p.elector = f.NewElector(p, p.Process, election)
	p.elector.Acquire()
	return p
}

// show is what the patch's lock does to a claim that it has read.
func (p *process) show(claim claims.Claim) claims.Claim {
	claim.Holder, claim.Transitions = p.lens.Show(claim.Holder, claim.Transitions, p.shares)
	return claim
}

func (p *process) join() {
	f, t := p.fleet, p.pod.template
	config := claims.Config{Timings: timings, Host: p.pod.name, Nonce: fmt.Sprint(f.made), Seed: f.Uint64(), Container: p.pod.name, Revision: fmt.Sprint(t.revision)}
	p.member = &member{Client: f.Connect(p, p.Process, renewDeadline, p.step), machine: cohort.New(p.names, balance.New(config)), lens: cohort.Lens{Names: p.names}, group: t.group()}
	nameOf := func(u world.Unit) string { return p.group.Units[u.Index] }
	p.Patch(world.Drains{
		Patience: config.DrainPatience(), Confined: true,
		Drained: func(units []world.Unit) { p.step(claims.Drained{Units: world.Names(units, nameOf)}) },
		Stuck:   func(u world.Unit, task string) { p.step(claims.Stuck{Unit: nameOf(u), Task: task}) },
	})
	p.step(balance.Serve{Groups: []claims.Group{p.group}})
	p.After(t.late, func() { p.share(!p.withdrawn) })
}

func (p *process) share(ready bool) {
	p.shares, p.changedAt = ready, p.fleet.Now
	p.step(cohort.Share{Ready: ready})
}

// withdraw is a controller that turns out to be unsafe to shard.
func (p *process) withdraw() {
	if p.member != nil {
		p.withdrawn = true
		p.Deliver(func() { p.share(false) })
	}
}

// step is the member's loop.
func (p *process) step(event machine.Event) {
	if p.Exiting() {
		return
	}
	p.fleet.Steps++
	out := p.machine.Step(p.Clock(), event)
	for b, name := range p.group.Units {
		p.Hold(p.pod.template.unit(b)).Ask(world.PhaseIn(out.Grant, name))
	}
	p.Grant(out.AdmitUntil, func(*world.Hold, world.Phase) {})
	if out.Done {
		p.ExitWhenIdle(p.endLead)
		return
	}
	p.Do(out)
}

// lead starts the leader's work. A patched process's gate does not cover that, so only [fleet.checkLeaders] sees it there.
func (p *process) lead() {
	if p.ending {
		return
	}
	p.fleet.leaders = append(p.fleet.leaders, p)
	if p.fleet.Log(p.Name + " leads"); p.member == nil {
		p.Hold(everyKey).Shift(world.Active)
		p.Admit(world.Never)
	}
}

// loseLead is a manager that returns at once. A stock one first tries to release the Lease.
func (p *process) loseLead() {
	p.lost = true
	if p.fleet.Log(p.Name + " fails to renew"); p.member == nil && p.fleet.releases {
		p.elector.Release(p.kill)
	} else {
		p.kill()
	}
}

func (p *process) terminate() {
	if p.member != nil {
		p.step(machine.Stop{})
	} else {
		p.endLead()
	}
}

// endLead waits for the leader's work to return, and only then gives up the Lease and exits.
func (p *process) endLead() {
	f := p.fleet
	p.ending, f.leaders = true, slices.DeleteFunc(f.leaders, func(other *process) bool { return other == p })
	if p.member == nil && p.Hold(everyKey).Phase == world.Active {
		p.Hold(everyKey).Abandon()
	}
	p.After(reconcileTime, func() {
		switch {
		case p.member == nil && p.Hold(everyKey).Working():
			p.endLead()
		case !f.releases:
			p.kill()
		case p.member == nil:
			p.elector.Release(p.kill)
		default:
			p.elector.Stop()
			p.After(machine.MaxFarewell, p.kill)
			p.resign()
		}
	})
}

func (p *process) resign() {
	f, giveUp := p.fleet, func(world.Refusal) { p.kill() }
	p.Call(false, machine.MaxFarewell, func() func() {
		next, write := p.names.Resign(f.List().Leases, p.group.GroupID)
		if !write {
			return p.kill
		}
		return func() {
			p.Call(true, machine.MaxFarewell, func() func() {
				f.Swap(next, p)
				return p.resign
			}, giveUp)
		}
	}, giveUp)
}

func (p *process) kill() {
	if p.Dead {
		return
	}
	f, isSelf := p.fleet, func(other *process) bool { return other == p }
	p.Exit()
	f.processes, f.leaders = slices.DeleteFunc(f.processes, isSelf), slices.DeleteFunc(f.leaders, isSelf)
	if p.pod.process == p {
		p.pod.process = nil
		f.launch(p.pod)
	}
}
