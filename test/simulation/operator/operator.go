package operator

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

const maxReplicas = 4

// play installs a random fleet, changes it a few times amid faults, and lets it settle.
func (f *fleet) play() {
	f.releases = f.Chance(0.7)
	t := template{stock: f.Chance(0.3), buckets: 1 + f.IntN(4), late: f.Between(0, retryPeriod)}
	if f.Chance(0.2) {
		t.late = f.Between(0, 2*leaseDuration)
	}
	f.scale(1+f.IntN(maxReplicas), t)
	if f.Chance(0.8) {
		f.Plague(f.Between(3*time.Second, 20*time.Second), f.faults())
	}
	for range 1 + f.IntN(3) {
		f.Run(f.Between(0, 2*leaseDuration))
		t = f.operate(t)
	}
	f.Run(f.Between(0, 2*leaseDuration))

	f.Calm = true
	f.Log("* faults stop")
	f.scale(max(1, len(f.pods)), t)
	f.comeToRest()
}

// operate makes one change, and returns the Deployment's template after it.
func (f *fleet) operate(t template) template {
	next := t
	next.revision = f.made
	switch f.IntN(10) {
	case 0, 1:
		f.Note("scale")
		f.scale(f.IntN(maxReplicas+1), t)
		return t
	case 2, 3, 4, 5:
		f.Note("switch between stock and patched")
		next.stock = !t.stock
	case 6:
		f.Note("change the bucket count")
		next.buckets = 1 + f.IntN(4)
	case 7, 8:
		f.Note("change another setting")
		next.variant = 1 - t.variant
	case 9:
		f.Note("restart")
	}
	if f.Chance(0.4) {
		f.Note("as a canary")
		f.add(next)
		return t
	}
	f.rollOut(next)
	return next
}

func (f *fleet) scale(replicas int, t template) {
	for len(f.pods) < replicas {
		f.add(t)
	}
	for len(f.pods) > replicas {
		f.remove(f.pods[f.IntN(len(f.pods))])
	}
}

// rollOut replaces every pod, with a surge of one.
func (f *fleet) rollOut(t template) {
	for _, old := range slices.Clone(f.pods) {
		fresh := f.add(t)
		f.Await(time.Minute, func() bool { return fresh.process != nil })
		f.Run(f.Between(0, retryPeriod))
		f.remove(old)
	}
}

// faults adds those of pods and of the leader's Lease to the world's.
func (f *fleet) faults() []world.Fault {
	of := func(name string, inject func(*process, time.Duration)) world.Fault {
		return world.Fault{Name: name, Inject: func(victim *world.Process, length time.Duration) { inject(f.process(victim), length) }}
	}
	return slices.Concat(world.Faults, []world.Fault{
		of("kill -9", func(p *process, _ time.Duration) { p.kill() }),
		of("node down", func(p *process, length time.Duration) {
			p.pod.downUntil = f.Now + length
			p.kill()
		}),
		of("leader's node down", func(_ *process, length time.Duration) {
			if len(f.leaders) > 0 {
				f.leaders[0].pod.downUntil = f.Now + length
				f.leaders[0].kill()
			}
		}),
		of("pod evicted", func(p *process, _ time.Duration) {
			if !p.pod.terminating {
				f.remove(p.pod)
				f.add(p.pod.template)
			}
		}),
		of("controller turns out unsafe", func(p *process, _ time.Duration) { p.withdraw() }),
		of("brief 403", func(*process, time.Duration) { f.Forbid(f.Between(0, retryPeriod)) }),
		of("four in five throttled", func(_ *process, length time.Duration) { f.BusyUntil = max(f.BusyUntil, f.Now+length) }),
		of("leader's Lease deleted", func(*process, time.Duration) { f.Delete(leaderLease) }),
		of("leader's Lease restored", func(*process, time.Duration) {
			if states := f.History[leaderLease]; len(states) > 0 {
				if old := states[f.IntN(len(states))]; old.Exists() {
					f.Put(old.Lease)
				}
			}
		}),
	})
}
