package simulation

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// tenure is a process's hold on a bucket.
type tenure struct {
	*process
	bucket int
}

func (t tenure) home() bool      { return t.bucket == t.pod.ordinal }
func (t tenure) failsOpen() bool { return t.machine != nil && t.home() && !t.pod.template.failover }

// excuse returns the documented limit that lets two tenures overlap, or "". Each
// is drawn as narrowly as the history allows: the mutation test shows that they
// hide the removal of no rule.
func (w *world) excuse(a, b tenure) string {
	if reason := w.excuseFor(a, b); reason != "" {
		return reason
	}
	return w.excuseFor(b, a)
}

func (w *world) excuseFor(t, other tenure) string {
	switch {
	case t.failsOpen() && (t.pastGrace() || t.overstayed && t.phases[t.bucket] == ordinal.Lapsed):
		return "a home fails open after the absence grace"
	case t.failsOpen() && t.gains[t.bucket].unclaimed && (t.wroteAfterLoss < 0 || t.phases[t.bucket] != ordinal.Active):
		return "a pod starts while Leases are forbidden to it"
	case t.machine == nil && w.set.undercounted && !w.set.want.Has(t.pod.ordinal):
		return "a stock pod is scaled away while a lower pod is missing"
	case t.machine == nil && other.machine != nil && w.hiddenFromCount(t, other):
		return "a stock pod is hidden from the count"
	case t.machine != nil && other.machine != nil && w.lostWithRecord(t, other):
		return "the record is lost before a holder can reassert its claim"
	}
	return ""
}

// hiddenFromCount reports whether the borrower had no means of knowing of a stock pod.
func (w *world) hiddenFromCount(stock, borrower tenure) bool {
	if w.set.readable || borrower.pod.template.declared > stock.pod.ordinal {
		return false
	}
	// Inference knows of it through any entry at or above its ordinal.
	for ordinal, at := range w.lastWrite {
		losses := w.server.losses
		// A lost entry is carried over only by a pod that was there and saw it.
		inRecord := len(losses) == 0 || at > losses[len(losses)-1] || borrower.firstSaw < losses[0] && borrower.troubledUntil() < at
		if ordinal >= stock.pod.ordinal && inRecord && borrower.gains[borrower.bucket].at-at < absenceGrace && at < borrower.gains[borrower.bucket].at {
			return false
		}
	}
	return true
}

// lostWithRecord reports whether the holder's claim was in a record that has been
// lost, and the taker could not have known better than to take the bucket.
func (w *world) lostWithRecord(holder, taker tenure) bool {
	reasserted := holder.wroteAfterLoss == len(w.server.losses) && holder.phases[holder.bucket] != ordinal.Lapsed
	i := slices.IndexFunc(w.server.losses, func(at time.Duration) bool { return at > holder.gains[holder.bucket].sentAt })
	if reasserted || i < 0 {
		return false
	}
	// The taker may have started since, have missed the write that made the claim, or
	// remember only a later record that was lost too.
	newcomer := taker.firstSaw > w.server.losses[i]
	ignorant := newcomer || taker.troubledUntil() > holder.gains[holder.bucket].sentAt ||
		w.server.losses[i]-holder.gains[holder.bucket].sentAt < time.Second || i < len(w.server.losses)-1
	troubled := holder.troubledUntil() > w.server.losses[i]
	return ignorant && taker.home() || troubled && (newcomer || holder.failsOpen())
}
