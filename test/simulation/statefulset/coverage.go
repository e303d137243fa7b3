package statefulset

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// maxOrdinal is above every bucket and every pod of a schedule.
const maxOrdinal = 16

// coverage is what the check of loans remembers. Each time is the last at which something was so.
type coverage struct {
	checkedAt time.Duration
	// template is the StatefulSet's, as of then.
	template template
	// mixedAt is when the pods differed in their settings, or had a setting under which no loan is promised.
	mixedAt time.Duration
	// unreadableAt is when the pods could not read their StatefulSet, and unsettledAt when its status was behind.
	unreadableAt, unsettledAt time.Duration
	// heldUpAt is when a stuck reconcile kept old names in force while a pod was down, or none could borrow.
	heldUpAt time.Duration
	// servedAt is when each bucket had an owner, and existedAt when the StatefulSet had or wanted the pod with each ordinal.
	servedAt, existedAt [maxOrdinal]time.Duration
}

// checkCoverage requires that a loan, and under failover any bucket, soon gets an owner once the
// docs say that it may be taken and some pod is able to take it.
func (c *cluster) checkCoverage() {
	if c.Now < c.checkedAt+250*time.Millisecond && c.LastChange <= c.checkedAt {
		return
	}
	c.observeFleet()
	t := c.set.updated
	// The last holder's silence takes a lease duration to prove, and the watch may miss its last write and the verdict.
	since := c.Now - t.timings().LeaseDuration - 2*retryPeriod
	for b := range t.buckets {
		if c.servedAt[b] >= since || !c.isDue(b, since, c.set.readable) {
			continue
		}
		if limit := c.excuseUnowned(b, since); limit != "" {
			c.Reach(limit)
		} else {
			c.Fail(fmt.Sprintf("stopped: bucket %d has had no owner since %s", b, c.servedAt[b].Round(time.Millisecond)))
		}
	}
}

func (c *cluster) observeFleet() {
	s, t := &c.set, c.set.updated
	c.checkedAt = c.Now
	edited := c.template != template{} && t != c.template
	if c.template = t; edited || t.stock || t.misconfigured || t != s.current || slices.ContainsFunc(c.processes, func(p *process) bool { return p.pod.template != t || p.counted && !s.readable }) {
		c.mixedAt = c.Now
	}
	if !s.readable {
		c.unreadableAt = c.Now
	} else if !s.scaled().Settled {
		c.unsettledAt = c.Now
	}
	if old := c.heldUpRecord(); old != nil {
		if waitsForAPod(old) {
			c.heldUpAt = c.Now
		}
		// The keys of the buckets that do not exist yet are in those that do.
		for b := old.Names.Buckets; b < maxOrdinal; b++ {
			c.servedAt[b] = c.Now
		}
	}
	for n := range maxOrdinal {
		if s.want.Has(n) || s.pod(n) != nil {
			c.existedAt[n] = c.Now
		}
	}
	for _, p := range c.processes {
		for b, hold := range p.buckets {
			if hold.Serving() {
				c.servedAt[b] = c.Now
			}
		}
	}
}

// isDue reports whether some process has been able to take a bucket since some time, with or without the StatefulSet's word.
func (c *cluster) isDue(b int, since time.Duration, byStatefulSet bool) bool {
	return slices.ContainsFunc(c.processes, func(p *process) bool { return p.ableSince(since) && c.lendableFrom(b, p, byStatefulSet) < since })
}

// lendableFrom is when a process could first know that a bucket is no longer reserved for its own pod, or Never.
func (c *cluster) lendableFrom(b int, p *process, byStatefulSet bool) time.Duration {
	t := c.set.updated
	// A process counts an absence grace only from its own start, and only for what has happened.
	afterGrace := func(at time.Duration) time.Duration {
		if at == 0 {
			return 0
		}
		return max(at, p.StartedAt, p.TroubledUntil()) + absenceGrace
	}
	// The entry of a pod with other settings stays in the record for the absence grace.
	from := afterGrace(c.mixedAt)
	switch {
	case t.failover:
		return from
	case byStatefulSet && c.set.steady():
		return max(from, afterGrace(c.unreadableAt), c.unsettledAt, c.existedAt[b])
	case b < t.declared && !c.set.readable:
		return world.Never
	}
	return max(from, c.unsettledAt, afterGrace(slices.Max(c.existedAt[b:])))
}

// ableSince reports whether the process has been in a position to judge its peers and to take a bucket since some time.
// It puts off its verdicts for a renew deadline after an outage, and for a lease duration after a slow write.
func (p *process) ableSince(since time.Duration) bool {
	return !p.pod.terminating && p.StartedAt <= since && (p.TroubledUntil() == 0 || p.TroubledUntil()+renewDeadline <= since)
}

// excuseUnowned returns the limit that lets a lendable bucket go without an owner now, or "".
func (c *cluster) excuseUnowned(b int, since time.Duration) world.Limit {
	l := &c.leases[c.set.updated.group]
	// A copy that is put back may name a dead holder. An entry that is carried over begins its grace again.
	lossDelays := c.set.updated.timings().LeaseDuration
	if c.mixedAt > 0 || !c.set.updated.failover && slices.Max(c.existedAt[b:]) > 0 {
		lossDelays = absenceGrace
	}
	noticedLate := func(p *process) bool { return len(p.losses) > 0 && p.losses[len(p.losses)-1].at > since-lossDelays }
	if slices.ContainsFunc(l.states, func(s state) bool {
		return s.lost && s.at > since-lossDelays || s.writer != nil && noticedLate(s.writer)
	}) {
		return lostRestartsWaits
	}
	for i, s := range slices.Backward(l.states) {
		switch {
		case s.Content == ordinal.UnknownVersion:
			return unknownVersion
		case s.Record != nil && b < len(s.Record.Holders):
			for _, n := range []int{s.Record.Holders[b], s.Record.Plan().Targets[b]} {
				if hasFailed(l.states[:i+1], n, since) {
					return takerFails
				}
			}
			if own := s.Record.Member(b); own != nil && own.State == ordinal.Silent && c.lacksAPod(s.Record, since) && !c.isDue(b, since, false) {
				return killedAtScaleDown
			}
		}
		if s.at <= since {
			break
		}
	}
	return ""
}

// lacksAPod reports whether any pod that the StatefulSet wants is not a running member of a record, or has not been up and writing since some time.
func (c *cluster) lacksAPod(r *ordinal.Record, since time.Duration) bool {
	for n := c.set.want.Start; n < c.set.want.End; n++ {
		if member := r.Member(n); member == nil || member.State != ordinal.Running {
			return true
		}
		if !slices.ContainsFunc(c.processes, func(p *process) bool { return p.pod.ordinal == n && max(p.StartedAt, p.UnableUntil()) <= since }) {
			return true
		}
	}
	return false
}

// hasFailed reports whether the member with an ordinal, in the last of some states, has written since some time and has also failed.
func hasFailed(states []state, n int, since time.Duration) bool {
	entry := states[len(states)-1].Record.Member(n)
	return entry != nil && slices.ContainsFunc(states, func(s state) bool {
		p := s.writer
		return p != nil && p.nonce == entry.Nonce && p.wroteAt > since && (p.Dead || p.stuckLeaving || p.TroubledUntil() > since)
	})
}
