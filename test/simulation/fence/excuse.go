package fence

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

// news is ample for a change to reach a process that is in no trouble, and for short work to end.
const news = retryPeriod / 4

// troubledUntil is the last time at which a process could not count on its Leases. A request that hangs outlasts its outage.
func (p *process) troubledUntil() time.Duration {
	until := max(p.TroubledUntil(), p.fleet.FullUntil, p.fleet.BusyUntil)
	if until == 0 {
		return -time.Hour
	}
	// One that has never been allowed to list asks seldom.
	if p.wasBarred && !p.hasListed {
		until += leaseDuration / 2
	}
	return until + renewDeadline
}

// excuse returns the limit that lets two holds overlap now, or "". a is the one that is at fault.
func (f *fleet) excuse(a, b *world.Hold) world.Limit {
	p, other, c, lease := f.process(a.Process), f.process(b.Process), a.Family, leaseOf(a.Unit)
	switch {
	case p.fence == nil && other.fence == nil:
		return world.Unpatched
	case p.fence == nil:
		return ""
	case other.fence == nil:
		return f.excuseBesideStock(p, other, a)
	case p.pod != other.pod && p.pod.ordinal == other.pod.ordinal && f.Now < max(other.StartedAt, p.HearsFrom())+retryPeriod:
		return forceDeleted
	case f.tamperedUnseen(p, other, lease):
		return leaseTampered
	case a.Serving() && (p.knowsParts() || b.Layout == 0) && p.justToldOf(other, leaseOf(b.Unit)):
		return ""
	case lease == c && p.unclaimed[c] && (!p.pod.template.failover || p.wasBarred) && (!a.Serving() || p.owns(c)) && (!a.Serving() && !p.Frozen() || f.Now < max(p.troubledUntil(), other.troubledUntil())+retryPeriod):
		return cannotWrite
	}
	return ""
}

// justToldOf reports whether the process has been sent another's claim on a cluster, which is too young
// to be taken for abandoned. A claim whose holder has stopped working on the cluster does not count.
func (p *process) justToldOf(other *process, c int) bool {
	f, name := p.fleet, leaseNames[c]
	if !other.named(f.Get(name).Holder) {
		return false
	}
	claim := f.History[name][len(f.History[name])-1]
	return claim.Writer == other && other.stoppedAt[c] < claim.At && f.Now-claim.At < f.Soonest(leaseDuration) && slices.Contains(p.Seen[name], claim.ResourceVersion)
}

// excuseBesideStock allows what would happen without a fence: the two both take the cluster for
// their own, or one is finishing its work. A fence may not keep one that it knows to be the other's.
func (f *fleet) excuseBesideStock(p, stock *process, hold *world.Hold) world.Limit {
	c := hold.Family
	agree := p.view.homes[c] == stock.pod.ordinal && !p.view.uniform
	switch {
	case !hold.Serving() || !stock.owns(c) || !agree:
		return unpatchedReplica
	case p.pod.template.failover:
		return failoverBeside
	case f.Now < max(stock.StartedAt+leaseDuration, p.troubledUntil()+retryPeriod)+retryPeriod:
		// The slot of the pod's last process may still speak for it.
		return unpatchedReplica
	}
	return ""
}

// tamperedUnseen reports whether a claim was taken away, and the other process had never been told of it.
func (f *fleet) tamperedUnseen(p, other *process, c int) bool {
	states := f.History[leaseNames[c]]
	for i, last := range slices.Backward(states) {
		if last.Writer != p || last.Holder == "" {
			continue
		}
		change := slices.IndexFunc(states[i:], func(s state) bool { return s.Tampered })
		return change >= 0 && f.Now < max(states[len(states)-1].At, p.troubledUntil())+news && !slices.ContainsFunc(states[:i+change], func(s state) bool {
			return p.named(s.Holder) && s.Transitions == last.Transitions && slices.Contains(other.Seen[s.Name], s.ResourceVersion)
		})
	}
	return false
}

// checkCause requires trouble behind a claim that a process lacks: its own, or of the Lease's last holder, or tampering.
func (f *fleet) checkCause(p *process, c int, what string) {
	since := f.Now - leaseDuration - 2*retryPeriod
	if p.troubledUntil() > since || p.ClockTooSlow || f.tamperedSince(c, since) || slices.ContainsFunc(f.History[leaseNames[c]], func(s state) bool {
		return s.At > since && s.Writer != p && (s.Writer.pod.ordinal == p.pod.ordinal || s.Writer.troubledUntil() > since)
	}) {
		return
	}
	f.Fail(fmt.Sprintf("no cause: %s %s on cluster %d", p.Name, what, c))
}

// tamperedSince reports whether a person has changed a Lease of the same cluster, or any slot.
func (f *fleet) tamperedSince(c int, since time.Duration) bool {
	for _, name := range f.Names {
		if lease := slices.Index(leaseNames[:], name); lease >= 0 && unitOf(lease).Family != unitOf(c).Family {
			continue
		}
		for _, s := range slices.Backward(f.History[name]) {
			if s.At <= since {
				break
			} else if s.Tampered {
				return true
			}
		}
	}
	return false
}
