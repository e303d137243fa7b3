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
	// stuckLeaving: it has been shutting down with a stuck reconcile.
	stuckLeaving bool
}

func newMember(p *process, host string) *member {
	t := p.pod.template
	config := claims.Config{Timings: t.timings(), Host: host, Nonce: p.holder, Seed: p.cluster.Uint64(), Revision: strconv.Itoa(t.revision)}
	if !t.anonymous {
		config.Container = p.pod.name
	}
	m := &member{machine: balance.New(config), holds: map[string]*world.Hold{}, Client: p.cluster.Connect(p, p.Process, p.timeout(), p.step)}
	nameOf := func(u world.Unit) string { return m.names[slices.Index(p.Holds(), p.Hold(u))] }
	p.Patience = config.DrainPatience()
	p.Drained = func(u world.Unit) { p.step(claims.Drained{Units: []string{nameOf(u)}}) }
	p.Stuck = func(u world.Unit) { p.step(claims.Stuck{Unit: nameOf(u)}) }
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

func (p *process) stop() { p.step(machine.Stop{}) }

// step is the member's loop.
func (p *process) step(event machine.Event) {
	c := p.cluster
	c.Steps++
	out := p.machine.Step(p.Clock(), event)
	for i, name := range p.names {
		hold, phase := p.Holds()[i], world.PhaseIn(out.Grant, name)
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
	p.Do(out)
}

func (p *process) timeout() time.Duration { return p.pod.template.timings().RenewDeadline }

// blind takes away its right to list and watch.
func (p *process) blind(length time.Duration) {
	if p.member != nil {
		p.Blind(length)
	}
}
