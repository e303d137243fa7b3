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
	c.checkMove(before, next, writer)
	writer.wroteAt = c.Now
	// A stock pod that has failed to renew releases the Lease, whoever has it by then.
	return writer.member == nil && next.Holder == "" && !writer.named(before.Holder)
}

// checkMove requires that a pod which is staying hands over only within its revision, and only a bucket of a sharded
// reconciler or one that it has inherited.
func (c *cluster) checkMove(before, release claims.Lease, writer *process) {
	if release.Successor == "" || writer.member == nil || writer.pod.terminating {
		return
	}
	for holder, revision := range c.revisions {
		t, moves := writer.pod.template, strings.Contains(release.Successor, holder)
		if moves && (t.revision != revision || t.buckets == 1 && writer.named(before.Holder)) {
			c.Fail(fmt.Sprintf("needless move: %s hands %s to %s", writer.Name, release.Name, release.Successor))
		}
	}
}

// checkTaker requires that a bucket which a staying pod was working on does not go to a rollout's pod that does no work.
// It also requires that a pod which has just crashed takes no bucket back while a healthy peer would take it.
func (c *cluster) checkTaker(p *process, hold *world.Hold) {
	states := c.History[c.leaseNames[hold.Unit]]
	if len(states) == 0 {
		return
	}
	last := len(states) - 1
	for last > 0 && states[last].Writer == p && states[last].Holder != "" {
		last--
	}
	before := states[last]
	giver := before.Writer
	if giver == nil || giver == p || giver.member == nil {
		return
	}
	if p.pod.idle && p.named(before.Successor) && !giver.pod.idle && !giver.pod.terminating {
		c.Fail(fmt.Sprintf("stopped: %s does no work, and %s has handed it %s", p.Name, giver.Name, hold.Unit))
	}
	if giver.pod == p.pod && giver.named(before.Holder) && c.Now-giver.wroteAt < leaseDuration/2 && !p.pod.template.anonymous && c.hasHealthyPeer(p, hold.Family) {
		c.Fail(fmt.Sprintf("stopped: %s may be in a crash loop, and takes back %s", p.Name, hold.Unit))
	}
}

// hasHealthyPeer reports whether another pod of the process's revision has been up for a while, in a fleet that has had no trouble.
func (c *cluster) hasHealthyPeer(p *process, reconciler int) bool {
	for _, states := range c.History {
		if slices.ContainsFunc(states, func(s state) bool { return s.Tampered }) {
			return false
		}
	}
	return p.TroubledUntil() == 0 && max(c.FullUntil, c.BusyUntil) == 0 && slices.ContainsFunc(c.processes, func(peer *process) bool {
		return peer.pod != p.pod && peer.pod.template == p.pod.template && peer.pod.starts == 1 && !peer.pod.terminating && peer.TroubledUntil() == 0 &&
			peer.able(reconciler, p.StartedAt-leaseDuration)
	})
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
	// A pod that has crashed again and again gets no share for 16 minutes.
	if !c.Await(20*time.Minute, atRest) {
		c.Fail("the fleet does not come to rest: " + c.unrest())
	}
}
