package deployment

import (
	"slices"

	"github.com/everyshard/everyshard/test/simulation/world"
)

// tenure is a process's hold on a bucket, and the states of its Lease.
type tenure struct {
	*process
	hold   *world.Hold
	states []state
}

func (c *cluster) tenure(hold *world.Hold) tenure {
	return tenure{c.process(hold.Process), hold, c.History[c.leaseNames[hold.Unit]]}
}

// end returns the last state that the process wrote its claim in, and those that followed.
func (t tenure) end() (last state, after []state) {
	for i, s := range slices.Backward(t.states) {
		if s.Writer == t.process && s.Holder != "" && (t.hold.Phase == world.Active || t.hold.Phase == world.Draining || s.At <= t.hold.DemotedAt) {
			return s, t.states[i+1:]
		}
	}
	return state{}, nil
}

// excuse returns the limit that lets two holds overlap now, or "". Each is drawn as
// narrowly as the history allows, and ends as limits.go says.
func (c *cluster) excuse(a, b *world.Hold) world.Limit {
	t, other := c.tenure(a), c.tenure(b)
	last, after := t.end()
	tampered := slices.IndexFunc(after, func(s state) bool { return s.Tampered })
	switch {
	case t.member == nil && other.member == nil:
		return world.Unpatched
	case t.member == nil && t.overstays(last, after):
		return stockOverstays
	case tampered >= 0 && t.unawareOf(after[tampered]) && (other.takenInIgnorance(t, last, after[tampered:]) || tampered > 0 && after[tampered-1].Holder == ""):
		return leaseTampered
	case a.Layout != b.Layout && other.member != nil && other.beganUnaware(t):
		return leaseTampered
	case t.member == nil && a.Layout != b.Layout && other.began[b.Family] <= a.PromotedAt+renewDeadline:
		return stockOtherCount
	case t.pod == other.pod && t.StartedAt < other.StartedAt && len(after) > 0 && t.unawareOf(after[0]):
		return twoInOnePod
	}
	return ""
}

// overstays reports whether a stock process's claim ended by stock's own rules: it expired,
// another stock process took it, or it was released half a retry period ago.
func (t tenure) overstays(last state, after []state) bool {
	if t.cluster.Now-last.At >= t.cluster.Soonest(last.Duration) {
		return true
	}
	return slices.ContainsFunc(after, func(s state) bool {
		return s.Writer != nil && s.Writer.member == nil && (s.Holder != "" || t.cluster.Now-s.At >= t.cluster.Soonest(retryPeriod/2))
	})
}

// unawareOf reports whether it has yet to be told of a change, or has been and is cancelling its work.
func (t tenure) unawareOf(change state) bool {
	return t.member == nil || t.hold.Phase == world.Lapsed || t.hold.Phase == world.Idle ||
		!slices.ContainsFunc(t.Seen[change.Name], func(revision uint64) bool {
			i := slices.IndexFunc(t.states, func(s state) bool { return s.ResourceVersion == revision })
			return revision >= change.ResourceVersion && t.states[i].Holder != "" && !t.named(t.states[i].Holder)
		})
}

// takenInIgnorance reports whether, after the first of some states took a claim away, the
// process or one that handed the Lease on took it without knowing of that claim.
func (p *process) takenInIgnorance(holder tenure, last state, states []state) bool {
	return p.ignorantOf(holder, last, states[0]) || slices.ContainsFunc(states, func(s state) bool {
		return s.Writer != nil && s.Writer != holder.process && s.Holder == "" && !s.Tampered && s.Writer.ignorantOf(holder, last, states[0])
	})
}

// ignorantOf reports whether it had not seen a claim that a change took away, by when it wrote the Lease itself.
func (p *process) ignorantOf(holder tenure, last, change state) bool {
	if p.member == nil {
		return true
	}
	for _, revision := range p.Seen[change.Name] {
		s := holder.states[slices.IndexFunc(holder.states, func(s state) bool { return s.ResourceVersion == revision })]
		switch {
		case revision > change.ResourceVersion && s.Writer == p:
			return true
		case revision < change.ResourceVersion && holder.named(s.Holder) && s.Transitions == last.Transitions:
			return false
		}
	}
	return true
}

// beganUnaware reports whether it began on its reconciler just after a claim under another
// count was taken away, of which it had never been told.
func (t tenure) beganUnaware(holder tenure) bool {
	began := t.began[t.hold.Family]
	for i, s := range holder.states {
		if s.Tampered && i > 0 && s.At <= began && began < s.At+longLease && t.ignorantOf(holder, holder.states[i-1], s) {
			return true
		}
	}
	return false
}
