package operator

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// story plays a scenario, after which the fleet must come to rest.
func story(tell func(*fleet)) seeds.Play {
	return func(w *world.World) {
		f := newFleet(w)
		tell(f)
		f.comeToRest()
	}
}

var (
	patched = template{buckets: 4, late: 100 * time.Millisecond}
	stock   = template{stock: true, buckets: 4}
)

// running adds pods and waits until the fleet is at rest.
func (f *fleet) running(replicas int, t template) {
	f.scale(len(f.pods)+replicas, t)
	f.Run(leaseDuration)
	f.comeToRest()
}

// follower returns a patched process that does not lead.
func (f *fleet) follower() *process {
	return f.processes[slices.IndexFunc(f.processes, func(p *process) bool { return p.member != nil && p != f.leaders[0] })]
}

// lose takes a pod away with its node, so that it releases nothing.
func (f *fleet) lose(p *process) {
	p.pod.process = nil
	f.remove(p.pod)
	p.kill()
}

// requireStops lets time pass, in which no key that passes a test may be without an owner for longer than the given time.
func (f *fleet) requireStops(length, most time.Duration, test func(key int) bool) {
	const step = 10 * time.Millisecond
	var stopped [keys]time.Duration
	for range length / step {
		f.Run(step)
		for key := range keys {
			if stopped[key] += step; f.owners(key) > 0 || !test(key) {
				stopped[key] = 0
			} else if stopped[key] > most {
				f.Fail(fmt.Sprintf("stopped: key %d has had no owner for over %s", key, most))
			}
		}
	}
}

func anyKey(int) bool { return true }

// notOf returns a test for the keys that a process is not serving now.
func notOf(p *process) func(int) bool {
	var served [keys]bool
	for key := range served {
		served[key] = p.Hold(p.pod.template.unit(key % p.pod.template.buckets)).Serving()
	}
	return func(key int) bool { return !served[key] }
}
