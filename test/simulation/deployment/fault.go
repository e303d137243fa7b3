package deployment

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

// faults adds those of pods and of Leases to the world's.
func (c *cluster) faults() []world.Fault {
	of := func(name string, inject func(*process, time.Duration)) world.Fault {
		return world.Fault{Name: name, Inject: func(victim *world.Process, length time.Duration) { inject(c.process(victim), length) }}
	}
	return slices.Concat(world.Faults, []world.Fault{
		of("kill -9", func(p *process, _ time.Duration) { p.kill() }),
		of("node down", func(p *process, length time.Duration) {
			p.pod.downUntil = c.Now + length
			p.kill()
		}),
		of("crash loop", func(p *process, _ time.Duration) {
			p.pod.crashes = 3
			p.kill()
		}),
		of("crashes with work", func(p *process, length time.Duration) {
			if p.pod.crashesUntil = c.Now + length; p.total() > 0 {
				p.crashIfSick()
			}
		}),
		of("rollout's pod does no work", func(p *process, length time.Duration) {
			t := p.pod.template
			t.revision = -c.made
			stuck := c.add(t)
			stuck.idle = true
			c.After(length, func() { c.remove(stuck) })
		}),
		of("pod evicted", func(p *process, _ time.Duration) {
			if !p.pod.terminating {
				c.remove(p.pod)
				c.add(p.pod.template)
			}
		}),
		of("list and watch withdrawn", (*process).blind),
	}, c.Faults())
}
