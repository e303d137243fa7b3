package deployment

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// unrest says what keeps every key from having exactly one owner, with the loads of one revision's
// patched pods within one for each reconciler and, where they run the same sharded ones, in all. It is
// empty if nothing does.
func (c *cluster) unrest() string {
	for _, p := range c.processes {
		if i := slices.IndexFunc(p.Holds(), func(h *world.Hold) bool { return !h.Serving() && (h.Phase != world.Idle || h.Working()) }); i >= 0 {
			return fmt.Sprintf("%s is not serving %s", p.Name, p.Holds()[i].Unit)
		}
	}
	for r := range maxReconcilers {
		for key := range keys {
			if owners := c.owners(r, key); owners != 1 && slices.ContainsFunc(c.processes, func(p *process) bool { return r < p.serves }) {
				return fmt.Sprintf("key %d of reconciler %d has %d owners", key, r, owners)
			}
		}
	}
	for _, a := range c.processes {
		for _, b := range c.processes {
			if a.member == nil || b.member == nil || a.pod.template.revision != b.pod.template.revision {
				continue
			}
			for r := range min(a.serves, b.serves) {
				if a.load(r) > b.load(r)+1 {
					return fmt.Sprintf("%s has %d buckets of reconciler %d, and %s has %d", a.Name, a.load(r), r, b.Name, b.load(r))
				}
			}
			if a.serves == b.serves && a.pod.template.buckets > 1 && a.total() > b.total()+1 {
				return fmt.Sprintf("%s has %d buckets, and %s has %d", a.Name, a.total(), b.Name, b.total())
			}
		}
	}
	return ""
}

func (c *cluster) vet(writer *process, before, next claims.Lease) (tampers bool) {
	c.checkTakeover(next.Name, writer)
	c.checkMove(next, writer)
	writer.wroteAt = c.Now
	// A stock pod that has failed to renew releases the Lease, whoever has it by then.
	return writer.member == nil && next.Holder == "" && !writer.named(before.Holder)
}

// checkMove requires that a pod which is staying hands over only a bucket of a sharded reconciler, and only within its revision.
func (c *cluster) checkMove(release claims.Lease, writer *process) {
	if release.Successor == "" || writer.member == nil || writer.pod.terminating {
		return
	}
	for holder, revision := range c.revisions {
		if t := writer.pod.template; strings.Contains(release.Successor, holder) && (t.buckets == 1 || t.revision != revision) {
			c.Fail(fmt.Sprintf("needless move: %s hands %s to %s", writer.Name, release.Name, release.Successor))
		}
	}
}

// checkTakeover requires that a patched process writes over another's claim only once that
// is a lease duration old, unless it is its own pod's.
func (c *cluster) checkTakeover(name string, writer *process) {
	if writer.member == nil || claims.IsSlot(name) || c.History[name] == nil {
		return
	}
	s := c.History[name][len(c.History[name])-1]
	if s.Holder != "" && !s.Tampered && s.Writer.pod != writer.pod && c.Now-s.At < c.Soonest(s.Writer.pod.template.timings().LeaseDuration) {
		c.Fail(fmt.Sprintf("two owners: %s takes %s from %s", writer.Name, name, s.Writer.Name))
	}
}

// owners counts the processes that are serving a key.
func (c *cluster) owners(reconciler, key int) (owners int) {
	for _, p := range c.processes {
		for _, h := range p.Holds() {
			if h.Family == reconciler && h.Index == key%h.Layout && h.Serving() {
				owners++
			}
		}
	}
	return owners
}

// load counts the buckets of a reconciler that the process is serving.
func (p *process) load(reconciler int) (buckets int) {
	for _, h := range p.Holds() {
		if h.Family == reconciler && h.Serving() {
			buckets++
		}
	}
	return buckets
}

func (p *process) total() (buckets int) {
	for r := range p.serves {
		buckets += p.load(r)
	}
	return buckets
}

// comeToRest requires every key to get exactly one owner, and handoffs to end.
func (c *cluster) comeToRest() {
	atRest := func() bool {
		troubled := func(p *process) bool { return p.pod.terminating || c.Now < p.TroubledUntil()+renewDeadline }
		return c.Now-c.LastChange > leaseDuration && len(c.processes) >= len(c.pods) && !slices.ContainsFunc(c.processes, troubled) && c.unrest() == ""
	}
	if !c.Await(5*time.Minute, atRest) {
		c.Fail("the fleet does not come to rest: " + c.unrest())
	}
}
