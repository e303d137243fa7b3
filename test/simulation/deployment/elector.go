package deployment

import (
	"github.com/everyshard/everyshard/test/simulation/namespace"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// elector is client-go's as Knative runs it: it releases its Lease when it stops or has
// failed to renew. Only then is the bucket demoted.
type elector struct {
	*namespace.Elector[*process]
	hold *world.Hold
}

func newElector(p *process, name string) *elector {
	e := &elector{hold: p.Hold(p.cluster.units[name])}
	e.Elector = p.cluster.NewElector(p, p.Process, namespace.Election{
		Timings: p.pod.template.timings(), Lease: name, Timeout: p.timeout(),
		Holder: func() string { return p.pod.name + "_" + p.holder }, IsSelf: p.named,
		Won: func() {
			e.hold.Shift(world.Active)
			p.Admit(world.Never)
			p.crashIfSick()
		},
		Lost: func() {
			e.Release(func() {
				e.hold.Abandon()
				e.Acquire()
			})
		},
	})
	e.Acquire()
	return e
}

func (e *elector) stop() {
	if e.Stop(); e.hold.Phase == world.Active {
		e.Release(e.hold.Abandon)
	}
}
