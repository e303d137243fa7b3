package deployment

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

const maxReplicas = 4

// play installs a random fleet, changes it a few times amid faults, and lets it settle.
func (c *cluster) play() {
	t := template{
		stock: c.Chance(0.25), reconcilers: 1 + c.IntN(2), buckets: c.pickBuckets(),
		anonymous: c.Chance(0.2), hostNetwork: c.Chance(0.2),
	}
	if c.Chance(0.2) {
		t.late = c.Between(0, leaseDuration)
	}
	if c.Chance(0.1) {
		c.Note("quota with no room for slots")
		c.FullUntil, c.Quota = c.Between(0, world.LongestFault), t.reconcilers*t.buckets
	}
	c.scale(1+c.IntN(maxReplicas), t)
	if c.Chance(0.9) {
		c.Plague(c.Between(3*time.Second, 20*time.Second), c.faults())
	}
	for range 1 + c.IntN(3) {
		c.Run(c.Between(0, 2*leaseDuration))
		t = c.operate(t)
	}
	c.Run(c.Between(0, 2*leaseDuration))

	c.Calm = true
	c.Log("* faults stop")
	c.scale(max(1, len(c.pods)), t)
	if slices.ContainsFunc(c.pods, func(p *pod) bool { return p.template.buckets != t.buckets }) {
		c.rollOut(t)
	}
	c.comeToRest()
}

func (c *cluster) pickBuckets() int { return 1 + c.IntN(4) }

// operate makes one change, and returns the Deployment's template after it.
func (c *cluster) operate(t template) template {
	next := t
	next.revision = c.made
	switch c.IntN(10) {
	case 0, 1, 2:
		c.Note("scale")
		c.scale(c.IntN(maxReplicas+1), t)
		return t
	case 3, 4:
		c.Note("switch between stock and patched")
		next.stock = !t.stock
	case 5, 6:
		c.Note("change the bucket count")
		next.buckets = c.pickBuckets()
	case 7:
		c.Note("change the reconcilers")
		next.reconcilers = 3 - t.reconcilers
	case 8:
		c.Note("change the timings")
		next.longLease = !t.longLease
	case 9:
		c.Note("restart")
	}
	if c.Chance(0.3) {
		c.Note("as a canary")
		c.add(next)
		return t
	}
	c.rollOut(next)
	return next
}

func (c *cluster) scale(replicas int, t template) {
	for len(c.pods) < replicas {
		c.add(t)
	}
	for len(c.pods) > replicas {
		c.remove(c.pods[c.IntN(len(c.pods))])
	}
}

// rollOut replaces every pod, with a surge of one.
func (c *cluster) rollOut(t template) {
	old := slices.Clone(c.pods)
	for len(old) > 0 {
		if !old[0].terminating {
			fresh := c.add(t)
			c.Await(time.Minute, func() bool { return fresh.process != nil })
			c.Run(c.Between(0, retryPeriod))
			c.remove(old[0])
		}
		if old = old[1:]; len(old) == 0 {
			// Evictions have made more.
			old = slices.DeleteFunc(slices.Clone(c.pods), func(p *pod) bool { return p.template == t })
		}
	}
}
