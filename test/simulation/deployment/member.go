package deployment

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/balance"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/test/simulation/namespace"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// member is the part of a patched process that runs the state machine.
type member struct {
	*namespace.Client[*process]
	machine *balance.Machine
	holds   map[string]*world.Hold
	// names has the Lease of each of the process's holds.
	names []string

	// began has, for each reconciler, when the process last went from none of its buckets to some.
	began [maxReconcilers]time.Duration
	// stoppedAt is when it began to shut down, or Never.
	stoppedAt time.Duration
}

func newMember(p *process, host string) *member {
	t := p.pod.template
	config := claims.Config{Timings: t.timings(), Host: host, Nonce: p.holder, Seed: p.cluster.Uint64(), Revision: strconv.Itoa(t.revision)}
	if !t.anonymous {
		config.Container = p.pod.name
	}
	m := &member{stoppedAt: world.Never, machine: balance.New(config), holds: map[string]*world.Hold{}, Client: p.cluster.Connect(p, p.Process, p.timeout(), p.step)}
	nameOf := func(u world.Unit) string { return m.names[slices.Index(p.Holds(), p.Hold(u))] }
	p.Patch(world.Drains{
		Patience: config.DrainPatience(),
		Drained:  func(units []world.Unit) { p.step(claims.Drained{Units: world.Names(units, nameOf)}) },
		Stuck:    func(u world.Unit, task string) { p.step(claims.Stuck{Unit: nameOf(u), Task: task}) },
	})
	return m
}

// named reports whether a Lease's holder is this process.
func (p *process) named(holder string) bool { return strings.Contains(holder, p.holder) }

func (p *process) tellGroups() {
	var serve balance.Serve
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

func (p *process) stop() {
	p.stoppedAt = p.cluster.Now
	p.step(machine.Stop{})
}

// step is the member's loop.
func (p *process) step(event machine.Event) {
	if p.Exiting() {
		return
	}
	p.cluster.Steps++
	out := p.machine.Step(p.Clock(), event)
	for i, name := range p.names {
		p.Holds()[i].Ask(world.PhaseIn(out.Grant, name))
	}
	p.Grant(out.AdmitUntil, p.noteShift)

	if out.Done {
		p.ExitWhenIdle(p.kill)
		return
	}
	p.Do(out)
}

func (p *process) noteShift(hold *world.Hold, phase world.Phase) {
	c := p.cluster
	if phase == world.Lapsed {
		c.checkLapse(p, c.leaseNames[hold.Unit])
	}
	if phase == world.Active {
		p.crashIfSick()
		c.checkTaker(p, hold)
	}
	if phase == world.Active && !slices.ContainsFunc(p.Holds(), func(h *world.Hold) bool {
		return h.Family == hold.Family && (h.Phase == world.Active || h.Phase == world.Draining)
	}) {
		p.began[hold.Family] = c.Now
	}
}

func (p *process) timeout() time.Duration { return p.pod.template.timings().RenewDeadline }

// blind takes away its right to list and watch.
func (p *process) blind(length time.Duration) {
	if p.member != nil {
		p.Blind(length)
	}
}
