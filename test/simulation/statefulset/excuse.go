package statefulset

import (
	"slices"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// excuse returns the limit that lets two holds overlap now, or "". Each is drawn as
// narrowly as the history allows, and ends as limits.go says. The mutation test shows
// that they hide the removal of no rule.
func (c *cluster) excuse(a, b *world.Hold) world.Limit {
	t, other := tenure{c.process(a.Process), a}, tenure{c.process(b.Process), b}
	switch {
	case t.stock():
		return c.excuseStock(t, other)
	case other.stock():
		return ""
	case t.pod.terminating && t.hold.Phase == world.Draining && t.triedAt < t.ThawedAt():
		// It has thawed with a reconcile running, and got SIGTERM before it could learn that its bucket had gone.
		return world.OutlivedClaim
	case t.lease != other.lease:
		return twoRecords
	case !t.unawareOf(other):
		return ""
	case t.pod.ordinal == other.pod.ordinal && t.StartedAt < other.StartedAt:
		return forceDeleted
	case t.failsOpen() && t.unclaimed():
		return unclaimedHome
	case t.failsOpen() && t.cannotWriteFor(absenceGrace):
		return pastGrace
	case t.failsOpen() && t.cannotWriteFor(leaseDuration) && (t.gain().names != other.gain().names || t.gain().names != other.pod.template.names()):
		return cutOffInRename
	}
	return excuseLoss(t, other)
}

// excuseLoss is for a holder whose claim went with the record, and a taker that never knew of it.
func excuseLoss(holder, taker tenure) world.Limit {
	switch loss, found := holder.lostWith(); {
	case !found || taker.heardOf(holder):
	case holder.TroubledUntil() > loss.at:
		return lostWhileCutOff
	case taker.home() || loss.Record != nil:
		return lostAtStart
	}
	return ""
}

func (c *cluster) excuseStock(stock, other tenure) world.Limit {
	switch {
	case stock.hold.Layout != other.hold.Layout || !stock.home():
		return stockOtherNames
	case other.stock():
		return ""
	case other.pod.template.failover:
		return stockFailover
	case stock.pod.uncounted && other.counted:
		return stockUncounted
	case stock.pod.ordinal >= c.set.installed && other.counted && !c.set.readable:
		return accessWithdrawn
	case stock.pod.ordinal >= c.set.installed && other.gain().at < stock.StartedAt && (other.hold.Phase != world.Active || other.CutOff() || !other.counted):
		return stockScaledUp
	case !other.counted && other.pod.template.declared <= stock.pod.ordinal && c.hiddenFromInference(stock, other):
		return stockHidden
	case !other.counted && other.pod.template.declared > 0 && other.pod.template.declared <= stock.pod.ordinal:
		return countTooLow
	}
	return ""
}

// hiddenFromInference reports whether the borrower had no means of knowing of a stock
// pod, which any entry at or above its ordinal would have told of.
func (c *cluster) hiddenFromInference(stock, borrower tenure) bool {
	gain := borrower.gain()
	var waited bool
	var before *ordinal.Record
	for _, s := range borrower.lease.states {
		r := s.Record
		if s.at > gain.at || r == nil {
			continue
		}
		if r.Epoch == gain.claim.Epoch {
			// A new record waits for higher pods, unless it looks like a fresh install.
			fresh := len(r.Members) > 1 && r.Members[len(r.Members)-1].Ordinal == len(r.Members)-1
			waited = waited || fresh || gain.at-s.at >= c.Soonest(leaseDuration)
		}
		for i := range r.Members {
			m := &r.Members[i]
			wrote := m.Nonce != "" && (before == nil || before.Member(m.Ordinal) == nil || before.Member(m.Ordinal).Beat != m.Beat)
			if m.Ordinal >= stock.pod.ordinal && wrote && !s.lost && gain.at-s.at < c.Soonest(absenceGrace) && slices.Contains(borrower.known, r) {
				return false
			}
		}
		before = r
	}
	return waited
}
