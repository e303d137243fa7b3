package fence

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

const maxReplicas = 4

// play installs a random fleet, changes it a few times amid faults, and lets it settle.
func (f *fleet) play() {
	replicas := 1 + f.IntN(maxReplicas)
	f.template = template{stock: f.Chance(0.2), failover: f.Chance(0.4), variable: replicas}
	if f.readable = f.Chance(0.5); f.Chance(0.05) {
		f.bar()
	}
	for c := range f.secrets {
		f.secrets[c].exists = f.Chance(0.8)
	}
	f.splits = f.Chance(0.4)
	f.split, f.template.early = f.splits && f.Chance(0.7), f.splits && f.Chance(0.1)
	f.scale(replicas)
	if f.Chance(0.9) {
		f.Plague(f.Between(3*time.Second, 20*time.Second), f.faults())
	}
	for range 1 + f.IntN(5) {
		f.Run(f.Between(0, leaseDuration))
		f.operate()
	}
	f.Run(f.Between(0, 2*leaseDuration))

	f.Calm = true
	f.Log("* faults stop")
	f.template.variable = f.replicas
	f.rollOut(f.template, 0)
	f.comeToRest()
}

// bar is a Role with no Leases.
func (f *fleet) bar() {
	f.barred = true
	f.Forbid(24 * time.Hour)
}

func (f *fleet) operate() {
	next, cluster := f.template, f.IntN(maxClusters)
	operations := 12
	if f.splits {
		operations = 18
	}
	switch f.IntN(operations) {
	case 12, 13, 14, 15:
		f.Note("split or join a cluster")
		f.annotate(!f.split)
		return
	case 16, 17:
		f.Note("switch between 0.2.0 and this release")
		next.early = !next.early
	case 2:
		f.Note("publish a plan")
		for c := range f.plan {
			f.plan[c] = f.IntN(f.replicas + 1)
		}
		f.changed()
		return
	case 0, 1:
		f.Note("change a pin")
		f.pin(cluster, f.IntN(maxReplicas+1)-1)
		return
	case 3, 4:
		f.Note("add or remove a cluster")
		f.secrets[cluster].exists = !f.secrets[cluster].exists
		f.changed()
		return
	case 5:
		f.Note("scale, and leave the variable")
		f.scale(1 + f.IntN(maxReplicas))
		return
	case 6, 7:
		f.Note("scale, and roll out the variable")
		next.variable = 1 + f.IntN(maxReplicas)
		f.template = next
		f.scale(next.variable)
	case 8:
		f.Note("change the algorithm")
		next.algorithm++
	case 9:
		f.Note("switch between stock and patched")
		next.stock = !next.stock
	case 10:
		f.Note("switch failover")
		next.failover = !next.failover
	case 11:
		f.Note("restart")
		next.revision++
	}
	partition := 0
	if f.Chance(0.3) {
		f.Note("as a canary")
		partition = f.IntN(f.replicas)
	}
	f.rollOut(next, partition)
}

// pin gives a cluster a shard, or none if that is negative.
func (f *fleet) pin(cluster, shard int) {
	f.secrets[cluster].pin = shard + 1
	f.changed()
}

// faults adds those of pods and of views to the world's and the namespace's.
func (f *fleet) faults() []world.Fault {
	of := func(name string, inject func(*process, time.Duration)) world.Fault {
		return world.Fault{Name: name, Inject: func(victim *world.Process, length time.Duration) { inject(f.process(victim), length) }}
	}
	stale := of("stale view", func(p *process, length time.Duration) { p.staleUntil = max(p.staleUntil, f.Now+length) })
	return slices.Concat(world.Faults, f.Faults(), []world.Fault{
		stale, stale, stale,
		of("kill -9", func(p *process, _ time.Duration) { p.kill() }),
		of("node down", (*process).goDown),
		of("pod evicted", func(p *process, _ time.Duration) { f.remove(p.pod) }),
		of("list and watch withdrawn", func(p *process, length time.Duration) {
			if p.fence != nil {
				p.Blind(length)
			}
		}),
	})
}

func (p *process) goDown(length time.Duration) {
	p.pod.downUntil = p.fleet.Now + length
	p.kill()
}
