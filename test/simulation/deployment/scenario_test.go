package deployment

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// story plays a scenario, after which the fleet must come to rest.
func story(tell func(*cluster)) seeds.Play {
	return func(w *world.World) {
		c := newCluster(w)
		tell(c)
		c.comeToRest()
	}
}

func patched(buckets int) template { return template{reconcilers: 1, buckets: buckets} }
func stock(buckets int) template   { return template{reconcilers: 1, buckets: buckets, stock: true} }

// running adds pods and waits until the fleet is at rest.
func (c *cluster) running(replicas int, t template) {
	c.scale(len(c.pods)+replicas, t)
	c.Run(leaseDuration)
	c.comeToRest()
}

// pod returns the process of the nth oldest pod.
func (c *cluster) pod(n int) *process { return c.pods[n].process }

// bucket returns one that the process is serving.
func (p *process) bucket() *world.Hold {
	return p.Holds()[slices.IndexFunc(p.Holds(), (*world.Hold).Serving)]
}

// lose takes a pod away with its node, so that it releases nothing.
func (c *cluster) lose(p *pod) {
	process := p.process
	p.process = nil
	c.remove(p)
	process.kill()
}

func (c *cluster) covered() bool {
	for r := range c.pods[0].template.reconcilers {
		for key := range keys {
			if c.owners(r, key) == 0 {
				return false
			}
		}
	}
	return true
}

func (c *cluster) require(within time.Duration, what string, condition func() bool) {
	if !c.Await(within, condition) {
		c.Fail(fmt.Sprintf("not within %s: %s", within, what))
	}
}

// requireStops lets time pass, in which keys may be without an owner for only so long in all.
func (c *cluster) requireStops(length, most time.Duration) {
	const step = 10 * time.Millisecond
	var stopped time.Duration
	for range length / step {
		if c.Run(step); !c.covered() {
			stopped += step
		}
	}
	if stopped > most {
		c.Fail(fmt.Sprintf("stopped: keys had no owner for %s in all, and may for %s", stopped, most))
	}
}

// requireNoMove lets time pass, in which no bucket may change hands.
func (c *cluster) requireNoMove(length time.Duration) {
	before := c.Handoffs
	if c.Run(length); c.Handoffs != before || !c.covered() {
		c.Fail("a bucket changed hands")
	}
}
