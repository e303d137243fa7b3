package statefulset

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// checkLiveness requires that what a stock pod would be reconciling, its home, is never
// stopped for longer than a lease duration. That is so for any number of pods, while
// none has failover.
func (c *cluster) checkLiveness() {
	c.checkCoverage()
	for _, p := range c.processes {
		if p.pod.template.failover {
			c.failoverUntil = c.Now + longLease
		}
		if p.pod.template.longLease {
			c.longLeaseUntil = c.Now + longLease
		}
	}
	for _, p := range c.processes {
		if c.Now < c.failoverUntil || !p.wouldRunAsStock() || c.homeServed(p) {
			p.stoppedAt = world.Never
			continue
		}
		p.stoppedAt = min(p.stoppedAt, c.Now)
		lease := leaseDuration
		if p.stoppedAt < c.longLeaseUntil {
			lease = longLease
		}
		if c.Now-p.stoppedAt <= lease {
			continue
		}
		if limit := c.excuseStop(p, lease); limit != "" {
			c.Reach(limit)
		} else {
			c.Fail(fmt.Sprintf("stopped: the own bucket of %s has had no owner since %s", p.Name, p.stoppedAt.Round(time.Millisecond)))
		}
	}
}

// wouldRunAsStock reports whether an unpatched process would be getting work done in its place.
func (p *process) wouldRunAsStock() bool {
	return p.engine != nil && p.pod.ordinal < p.pod.template.buckets && !p.pod.terminating && !p.Frozen() && p.Reaches() && p.cluster.Now >= p.cluster.busyUntil
}

// homeServed reports whether the pod's home has an owner. Other names than its own divide
// the keys in another way. The bucket at its ordinal, if any, then stands for its home while a
// rollout is under way, and after that as large a share must be served as stock would serve.
func (c *cluster) homeServed(p *process) bool {
	home, wants := p.pod.ordinal, p.pod.template.names()
	if p.names == wants && p.buckets[home].Serving() {
		return true
	}
	agreed := !slices.ContainsFunc(c.processes, func(other *process) bool { return other.pod.template.names() != wants })
	return slices.ContainsFunc(c.processes, func(other *process) bool {
		switch {
		case agreed && other.names != wants:
			return c.servedUnder(other.names) >= max(1, other.names.Buckets*c.stockServes()/wants.Buckets)
		case home < len(other.buckets) && other.buckets[home].Serving():
			return true
		}
		return !agreed && p.lease.Record != nil && home >= p.lease.Record.Names.Buckets
	})
}

// servedUnder counts the buckets of some names that pods are serving.
func (c *cluster) servedUnder(names ordinal.Names) (buckets int) {
	for _, p := range c.processes {
		for _, hold := range p.buckets {
			if p.names == names && hold.Serving() {
				buckets++
			}
		}
	}
	return buckets
}

// stockServes counts the buckets that would be served if every pod were stock.
func (c *cluster) stockServes() (buckets int) {
	for _, p := range c.processes {
		if p.wouldRunAsStock() {
			buckets++
		}
	}
	return buckets
}

// heldUpRecord returns a record whose old names a stuck reconcile keeps in force, or nil.
func (c *cluster) heldUpRecord() *ordinal.Record {
	for _, p := range c.processes {
		if record := p.lease.Record; record != nil && record.Names != p.pod.template.names() && slices.ContainsFunc(p.buckets, (*world.Hold).IsStuck) {
			return record
		}
	}
	return nil
}

// waitsForAPod reports whether a record keeps some bucket for a pod that is down, or has no pod that may borrow it.
func waitsForAPod(r *ordinal.Record) bool {
	return slices.ContainsFunc(r.Survey(r.Plan()), func(f ordinal.Finding) bool {
		return f.Cause == ordinal.NoMember || f.Cause == ordinal.Departed || f.Cause == ordinal.AwaitingGrace || f.Cause == ordinal.NoBorrower
	})
}

// excuseStop returns the limit that lets a pod's home go without an owner now, or "".
func (c *cluster) excuseStop(p *process, lease time.Duration) world.Limit {
	// An obstacle excuses a lease duration, and the requests with which a pod that cannot write makes sure of that.
	since := max(0, c.Now-lease-5*retryPeriod)
	states := p.lease.states
	recent := states[max(0, sort.Search(len(states), func(i int) bool { return states[i].at > since })-1):]
	if len(recent) == 0 {
		return ""
	}
	renaming := slices.ContainsFunc(recent, func(s state) bool { return s.Record != nil && s.Record.Names != p.pod.template.names() })
	blocks := func(r *ordinal.Record, holder int) bool {
		home := p.pod.ordinal
		if renaming || r.Names != p.names || r.Names != p.pod.template.names() {
			return r.Member(holder).Nonce != p.nonce && slices.Contains(r.Holders, holder)
		}
		return holder != home && home < len(r.Holders) && r.Holders[home] == holder
	}
	blocked := func(r *ordinal.Record) bool {
		return r != nil && slices.ContainsFunc(r.Members, func(m ordinal.Member) bool { return blocks(r, m.Ordinal) })
	}

	switch {
	case p.sawUnknownSince(since):
		return unknownVersion
	case slices.ContainsFunc(p.losses, func(l loss) bool { return l.at > since && (blocked(l.before) || blocked(l.after)) }):
		return lostLoan
	case p.supersededAt > since && slices.ContainsFunc(states, func(s state) bool { return s.lost && s.Record != nil && s.at > p.StartedAt }):
		return lostLoan
	case renaming && slices.ContainsFunc(recent, func(s state) bool { return s.Record != nil && s.Record.Settling >= ordinal.Duration(leaseDuration) }):
		return lostLoan
	}

	if renaming && c.heldUpAt > 0 && c.Now < c.heldUpAt+2*retryPeriod {
		return stuckRename
	}

	// Old names stay in force while anyone has written under them of late.
	if last := recent[len(recent)-1]; renaming && last.at > since && last.writer != nil && last.writer.TroubledUntil()+renewDeadline > c.Now {
		return failedHolder
	}
	// A pod that was frozen or cut off learns late of a write under old names, and has to go by it while it cannot write.
	if p.knownAt > since && p.UnableUntil()+renewDeadline > c.Now {
		known := p.known[len(p.known)-1]
		old := slices.ContainsFunc(states, func(s state) bool { return s.Record == known && s.at <= since })
		if old && known.Names != p.pod.template.names() {
			return failedHolder
		}
	}

	// Silence counts from when the pod began to watch for it. To switch names it must also
	// give a verdict, which it puts off after an outage of its own.
	watching := p.stoppedAt > since || renaming && p.TroubledUntil() < c.Now && c.Now < p.TroubledUntil()+renewDeadline+2*retryPeriod
	for _, s := range slices.Backward(states) {
		holder := s.writer
		blocking := func(s state) bool {
			if s.Record == nil {
				return false
			}
			// Any live member holds up a change of names, whether or not it has a bucket.
			entry := s.Record.Member(holder.pod.ordinal)
			return entry != nil && entry.Nonce == holder.nonce &&
				(entry.Live() && s.Record.Names != p.pod.template.names() || slices.Contains(s.Record.Holders, entry.Ordinal) && blocks(s.Record, entry.Ordinal))
		}
		switch {
		case holder == nil || s.at < since && !watching || !slices.ContainsFunc(recent, blocking):
		case holder.stuckLeaving:
			return stuckShutdown
		case holder.Dead || holder.TroubledUntil() > s.at:
			return failedHolder
		}
	}
	return ""
}
