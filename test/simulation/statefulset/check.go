package statefulset

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

// unrest says what keeps every bucket from having exactly one owner under the
// configured names, with the patched pods' loads within one. It is empty if nothing does.
func (c *cluster) unrest() string {
	names := c.set.updated.names()
	owners := make([]int, names.Buckets)
	least, most := names.Buckets, 0
	for _, p := range c.processes {
		load := 0
		for _, hold := range p.Holds() {
			switch {
			case hold.Phase == world.Idle && !hold.Working():
			case hold.Unit != unit(names, hold.Index):
				return p.Name + " runs other names"
			case !hold.Serving():
				return fmt.Sprintf("%s is not serving bucket %d", p.Name, hold.Index)
			default:
				owners[hold.Index]++
				load++
			}
		}
		if p.engine != nil {
			least, most = min(least, load), max(most, load)
		}
	}

	// Stock alone loses the buckets that have no pod.
	patched := slices.ContainsFunc(c.processes, func(p *process) bool { return p.engine != nil })
	if b := slices.IndexFunc(owners, func(n int) bool { return n > 1 || n == 0 && patched }); b >= 0 {
		return fmt.Sprintf("bucket %d has %d owners", b, owners[b])
	}
	if most > least+1 {
		return fmt.Sprintf("one pod has %d buckets and another %d", most, least)
	}
	return ""
}

// comeToRest requires every bucket to get exactly one owner, and handoffs to end.
func (c *cluster) comeToRest() {
	c.awaitSteady()
	atRest := func() bool {
		troubled := func(p *process) bool { return c.Now < p.TroubledUntil()+renewDeadline }
		return c.Now-c.LastChange > longLease+retryPeriod && !slices.ContainsFunc(c.processes, troubled) && c.unrest() == ""
	}
	if !c.Await(5*time.Minute, atRest) {
		c.Fail("the fleet does not come to rest: " + c.unrest())
	}
}

func (c *cluster) awaitSteady() {
	if !c.Await(time.Hour, c.set.steady) {
		c.Fail("the StatefulSet never becomes steady")
	}
}
