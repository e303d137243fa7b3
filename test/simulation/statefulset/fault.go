package statefulset

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// faults adds those of pods and of the Lease to the world's.
func (c *cluster) faults() []world.Fault {
	of := func(name string, inject func(*process, time.Duration)) world.Fault {
		return world.Fault{Name: name, Inject: func(victim *world.Process, length time.Duration) { inject(c.process(victim), length) }}
	}
	ofLease := func(name string, inject func(*lease, time.Duration)) world.Fault {
		return of(name, func(p *process, length time.Duration) {
			if p.lease.Content == ordinal.Valid {
				inject(p.lease, length)
			}
		})
	}
	return slices.Concat(world.Faults, []world.Fault{
		of("kill -9", func(p *process, _ time.Duration) { p.kill() }),
		of("node down", func(p *process, length time.Duration) {
			p.pod.downUntil = c.Now + length
			p.kill()
		}),
		of("node cut off", func(p *process, length time.Duration) {
			p.pod.cutUntil = c.Now + length
			p.Cut(length)
		}),
		of("crash loop", func(p *process, _ time.Duration) {
			p.pod.crashes = 3
			p.kill()
		}),
		of("crash whenever it has work", func(p *process, length time.Duration) { p.pod.sickUntil = c.Now + 2*length }),
		of("no work until the pod is deleted", func(p *process, length time.Duration) {
			p.hang()
			c.After(2*length, func() { c.remove(p.pod) })
		}),
		of("429 for four requests in five", func(_ *process, length time.Duration) { c.overload(length) }),
		of("long freeze", func(p *process, length time.Duration) { p.Freeze(absenceGrace + length/2) }),
		// During a rollout it comes back on the new template, out of order.
		of("pod evicted", func(p *process, _ time.Duration) { c.remove(p.pod) }),
		of("brief 403", func(*process, time.Duration) { c.restartServer(c.Between(0, retryPeriod)) }),
		ofLease("Lease deleted", func(l *lease, _ time.Duration) { c.lose(l, ordinal.Missing) }),
		ofLease("Lease deleted, and a quota refuses another", func(l *lease, length time.Duration) {
			c.lose(l, ordinal.Missing)
			c.RefuseWrites(world.Forbidden, length)
		}),
		ofLease("Lease corrupted", func(l *lease, _ time.Duration) { c.lose(l, ordinal.Corrupt) }),
		ofLease("Lease restored", func(l *lease, _ time.Duration) { c.restore(l, l.states[c.IntN(len(l.states))].Record) }),
		ofLease("Lease edited by another client", func(l *lease, length time.Duration) {
			if c.Chance(0.5) {
				c.store(l, ordinal.Valid, l.Record, false)
				return
			}
			c.Note("Lease of a later version")
			c.lose(l, ordinal.UnknownVersion)
			c.After(length, func() {
				c.Log("that Lease is deleted")
				c.lose(l, ordinal.Missing)
			})
		}),
	})
}

func (c *cluster) process(of *world.Process) *process {
	return c.processes[slices.IndexFunc(c.processes, func(p *process) bool { return p.Process == of })]
}

// hang gives the process a reconcile that never returns, in the last bucket that it runs.
func (p *process) hang() {
	for _, hold := range slices.Backward(p.buckets) {
		if hold.Phase == world.Active {
			hold.Prolong(time.Hour, false)
		}
	}
}

// overload has the API server turn most requests away, and be slow with the rest.
func (c *cluster) overload(length time.Duration) {
	c.busyUntil = max(c.busyUntil, c.Now+length)
	c.SlowWrites(c.Latency(), length)
}

// restartServer forbids everything for a moment, as an API server does until it has read its RBAC rules.
func (c *cluster) restartServer(length time.Duration) {
	c.Forbid(length)
	for _, p := range c.processes {
		if p.engine != nil && !p.CutOff() {
			p.After(c.Latency(), func() {
				p.step(ordinal.Scaled{Unavailable: true})
				p.tellCount(length)
			})
		}
	}
}

func (c *cluster) lose(l *lease, content ordinal.Content) { c.store(l, content, nil, true) }

// restore puts back an earlier record, if there was one.
func (c *cluster) restore(l *lease, record *ordinal.Record) {
	if record != nil && record != l.Record {
		c.Log("it is again " + describe(record))
		c.store(l, ordinal.Valid, record, true)
	}
}
