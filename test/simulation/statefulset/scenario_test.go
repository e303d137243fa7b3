package statefulset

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

func patched(buckets int) template { return template{buckets: buckets, port: ":80"} }
func stock(buckets int) template   { return template{buckets: buckets, port: ":80", stock: true} }

// running installs a fleet and waits until it is at rest.
func (c *cluster) running(replicas int, t template) {
	c.install(replicas, t)
	c.comeToRest()
}

func (c *cluster) pod(ordinal int) *process { return c.set.pod(ordinal).process }

// loan returns one of the buckets that a pod has borrowed.
func (p *process) loan() *world.Hold {
	return p.buckets[slices.IndexFunc(p.buckets, func(h *world.Hold) bool { return h.Serving() && h.Index != p.pod.ordinal })]
}

func (c *cluster) scale(replicas int) {
	c.set.want.End = c.set.want.Start + replicas
	c.edited()
}

// updateFrom gives a template to the pods from an ordinal up, as a partition does.
func (c *cluster) updateFrom(ordinal int, t template) {
	c.set.updated, c.set.partition = t, ordinal
	c.edited()
}

// updateBelow gives it to the pods below an ordinal, as an operator may under OnDelete.
func (c *cluster) updateBelow(ordinal int, t template) {
	c.set.lowFirst = true
	c.updateFrom(ordinal, t)
}

// scaleAtOnce adds a pod, whose process starts at this very moment.
func (c *cluster) scaleAtOnce() {
	p := &pod{ordinal: c.set.want.End, template: c.set.updated}
	c.set.pods = append(c.set.pods, p)
	c.scale(c.set.want.Len() + 1)
	c.start(p)
}

// served counts the buckets that some pod is serving.
func (c *cluster) served() (buckets int) {
	for _, p := range c.processes {
		for _, hold := range p.buckets {
			if hold.Serving() {
				buckets++
			}
		}
	}
	return buckets
}

func (c *cluster) requireServed(buckets int) {
	if served := c.served(); served != buckets {
		c.Fail(fmt.Sprintf("%d buckets are served, want %d", served, buckets))
	}
}

// requireLoansServed requires an owner for each bucket that has no pod.
func (c *cluster) requireLoansServed() {
	for b := c.set.want.End; b < c.set.updated.buckets; b++ {
		if !slices.ContainsFunc(c.processes, func(p *process) bool { return b < len(p.buckets) && p.buckets[b].Serving() }) {
			c.Fail(fmt.Sprintf("stopped: nobody serves the loan of bucket %d", b))
		}
	}
}

// requireNoMove lets time pass, in which no bucket may change hands.
func (c *cluster) requireNoMove(length time.Duration) {
	before := c.LastChange
	if c.Run(length); c.LastChange != before {
		c.Fail("a bucket changed hands")
	}
}
