package statefulset

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// The operator follows the manual. While stock pods may run, it does not scale up,
// change the names, turn on failover or run more replicas than buckets; and it
// rolls back only a fleet that is at rest and whose count is known to be high enough.

const maxReplicas = 6

// play changes the fleet a few times amid faults, and lets it settle.
func (c *cluster) play(faults []world.Fault) {
	if c.Chance(0.9) {
		c.Plague(c.Between(3*time.Second, 20*time.Second), faults)
	}
	for range 1 + c.IntN(4) {
		c.Run(c.Between(0, 2*leaseDuration))
		c.operate()
	}
	c.Run(c.Between(0, 2*leaseDuration))
	c.settle()
}

// installAny installs a random fleet, which is stock with the given probability.
func (c *cluster) installAny(stock float64) {
	s := &c.set
	replicas := 1 + c.IntN(maxReplicas-1)
	t := template{buckets: c.pickBuckets(), port: ":80"}
	if c.Chance(0.3) {
		t.buckets = replicas
	}
	s.parallel, s.readable = c.Chance(0.5), c.Chance(0.4)
	if c.Chance(0.3) {
		t.declared = replicas
	}
	if c.Chance(stock) {
		t.stock, t.buckets = true, max(t.buckets, replicas)
	} else {
		t.failover = c.Chance(0.3)
	}
	if !t.failover && c.Chance(0.05) {
		c.Note("Leases forbidden from the start")
		c.Forbid(c.Between(0, 3*leaseDuration))
	}
	if c.Chance(0.05) {
		c.Note("a quota refuses the Lease from the start")
		c.RefuseWrites(world.Forbidden, c.Between(0, 3*leaseDuration))
	}
	c.install(replicas, t)
}

func (c *cluster) install(replicas int, t template) {
	s := &c.set
	s.want, s.installed, s.current, s.updated = ordinal.Range{End: replicas}, replicas, t, t
	if c.Tracing() {
		c.Log(fmt.Sprintf("%d replicas, parallel %t, StatefulSet readable %t", replicas, s.parallel, s.readable))
	}
	c.edited()
}

func (c *cluster) pickBuckets() int { return 1 + c.IntN(12) }

func (c *cluster) operate() {
	switch s := &c.set; {
	case s.updated.stock || s.current.stock:
		c.awaitSteady()
		c.operateMixed()
	case c.Chance(0.1) && s.want.Start == 0 && s.want.End <= s.updated.buckets && !s.updated.failover:
		c.rollBack()
	default:
		c.operatePatched()
	}
}

func (c *cluster) operateMixed() {
	s := &c.set
	patched := s.updated
	patched.stock = false
	switch canary := s.partition > 0; {
	case canary && c.Chance(0.3):
		c.rollBack()
	case s.readable && !s.parallel && s.want.End > max(1, s.partition) && c.Chance(0.4):
		c.Note("scale down beside stock")
		s.want.End--
		c.edited()
	case !canary && s.want.End > 1 && c.Chance(0.6):
		c.Note("canary")
		s.current, s.updated, s.partition = s.updated, patched, 1+c.IntN(s.want.End-1)
		if s.lowFirst = (s.readable || patched.declared > 0) && c.Chance(0.5); s.lowFirst {
			c.Note("a lower pod patched first")
		}
		c.edited()
	default:
		c.Note("roll out the patch")
		c.rollOut(patched)
		if c.Chance(0.2) && len(s.pods) > 0 {
			c.Note("a pod replaced out of order")
			c.remove(s.pods[c.IntN(len(s.pods))])
		}
		c.awaitSteady()
	}
}

// rollOut begins to replace every pod.
func (c *cluster) rollOut(t template) {
	s := &c.set
	s.current, s.updated, s.partition, s.lowFirst = t, t, 0, false
	c.edited()
}

// rollBack goes back to stock if the fleet comes to rest soon, unless its pods go by a count that may be too low.
func (c *cluster) rollBack() {
	if declared := c.set.updated.declared; declared > 0 && declared < c.set.want.End || c.accessIsWithdrawn() {
		return
	}
	if c.Await(2*leaseDuration, func() bool { return c.set.steady() && c.unrest() == "" && c.homesAtHome() }) {
		c.Note("roll back")
		stock := c.set.updated
		stock.stock = true
		c.rollOut(stock)
	}
}

func (c *cluster) operatePatched() {
	s := &c.set
	t := s.updated
	switch c.IntN(12) {
	case 0, 1, 2, 3:
		c.Note("scale")
		s.want.End = s.want.Start + c.IntN(maxReplicas+1)
	case 4:
		c.Note("move ordinals.start")
		start := c.IntN(4)
		s.want = ordinal.Range{Start: start, End: start + s.want.Len()}
	case 5, 6:
		c.Note("change the bucket count")
		t.buckets = c.pickBuckets()
	case 7:
		c.Note("change the port")
		t.port += "0"
	case 8:
		c.Note("switch failover")
		t.failover = !t.failover
	case 9:
		c.Note("switch access to the StatefulSet")
		s.readable = !s.readable
	case 10:
		c.Note("change the timings or the declared count")
		t.longLease, t.declared = !t.longLease, c.IntN(2)*s.want.Len()
	case 11:
		c.Note("malformed variable")
		t.misconfigured = true
	}
	c.rollOut(t)
}

// settle ends the faults, corrects what the pods would be logging errors about,
// and requires the fleet to come to rest.
func (c *cluster) settle() {
	c.Calm = true
	c.Log("* faults stop")
	s := &c.set
	for _, p := range s.pods {
		p.sickUntil = 0
	}
	if s.want.Len() == 0 {
		s.want.End++
	}
	t := &s.updated
	t.misconfigured = t.misconfigured && t.stock
	if !s.current.stock {
		s.readable = s.readable || c.accessIsWithdrawn() || s.want.Start > 0 && !t.failover
		if !s.readable && !t.failover && t.declared > s.want.End {
			t.declared = s.want.End
		}
		s.current = *t
	}
	c.edited()
	c.comeToRest()
}

// accessIsWithdrawn reports whether some pod is logging that it can no longer read its StatefulSet.
func (c *cluster) accessIsWithdrawn() bool {
	return !c.set.readable && slices.ContainsFunc(c.processes, func(p *process) bool { return p.counted })
}

// homesAtHome reports whether every pod runs its home, and the record has no older names.
func (c *cluster) homesAtHome() bool {
	names := c.set.updated.names()
	if record := c.leases[0].Record; record != nil && record.Names != names {
		return false
	}
	return !slices.ContainsFunc(c.processes, func(p *process) bool { return p.names != names || !p.buckets[p.pod.ordinal].Serving() })
}
