package deployment

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// faults adds those of pods and of Leases to the world's.
func (c *cluster) faults() []world.Fault {
	of := func(name string, inject func(*process, time.Duration)) world.Fault {
		return world.Fault{Name: name, Inject: func(victim *world.Process, length time.Duration) { inject(c.process(victim), length) }}
	}
	ofLease := func(name string, inject func(leases.Lease)) world.Fault {
		return of(name, func(*process, time.Duration) {
			if existing := c.list().Leases; len(existing) > 0 {
				inject(existing[c.IntN(len(existing))])
			}
		})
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
		of("pod evicted", func(p *process, _ time.Duration) {
			if !p.pod.terminating {
				c.remove(p.pod)
				c.add(p.pod.template)
			}
		}),
		of("list and watch withdrawn", (*process).blind),
		of("brief 403", func(*process, time.Duration) { c.Forbid(c.Between(0, retryPeriod)) }),
		of("quota reached", func(_ *process, length time.Duration) { c.fullUntil = max(c.fullUntil, c.Now+length) }),
		ofLease("Lease deleted", func(l leases.Lease) { c.delete(l.Name) }),
		ofLease("Lease edited", func(l leases.Lease) {
			switch c.IntN(3) {
			case 0:
				l.Holder, l.Member = "", nil
			case 1:
				l.Holder, l.Duration, l.Member = "somebody", leaseDuration, nil
			}
			c.put(l, nil)
		}),
		ofLease("Lease restored", func(l leases.Lease) {
			if states := *c.leases[l.Name]; len(states) > 1 {
				if old := states[c.IntN(len(states)-1)]; old.Exists() {
					c.put(old.Lease, nil)
				}
			}
		}),
		of("every Lease deleted", func(*process, time.Duration) {
			if c.Chance(0.3) {
				c.deleteAll()
			}
		}),
	})
}

func (c *cluster) deleteAll() {
	for _, l := range c.list().Leases {
		c.delete(l.Name)
	}
}
