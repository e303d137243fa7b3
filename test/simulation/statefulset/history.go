package statefulset

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// history is what a process has been through. It is taken from what the process is sent, and not from what its state machine says.
type history struct {
	// wroteAt is when the server last took a write of it, or its start.
	wroteAt time.Duration
	// triedAt is when it sent the last request that has ended.
	triedAt time.Duration
	// beats has the time of each such write, by its heartbeat counter.
	beats map[uint64]time.Duration
	// stuckLeaving: it has written while it was shutting down, and waiting for a stuck reconcile.
	stuckLeaving bool
	// read is the last record that a request brought it, at readAt, and known has all that it has gone by.
	read   *ordinal.Record
	readAt time.Duration
	known  []*ordinal.Record
	// knownAt is when it came by the last of those.
	knownAt time.Duration
	// losses has the times that it has found the record lost.
	losses []loss
	// learnt is the index of the newest state of the Lease that it knows, or -1.
	learnt int
	// sawUnknownUntil is when it last learnt that a record of an unknown version had gone, and
	// supersededAt when it last learnt that another process had taken its place.
	sawUnknownUntil, supersededAt time.Duration
	// counted: it has read its StatefulSet.
	counted bool
	// gains has the circumstances in which it took each bucket.
	gains map[*world.Hold]gain
}

type loss struct {
	at            time.Duration
	before, after *ordinal.Record
}

type gain struct {
	at    time.Duration
	names ordinal.Names
	// claim is the record that it went by, or nil if that gave it no claim.
	claim *ordinal.Record
}

// noteRead follows an answer that brought the process a state of its Lease, by its index in the Lease's history.
func (p *process) noteRead(index int) {
	p.read, p.readAt = p.lease.at(index).Record, p.cluster.Now
	p.learn(index)
}

// noteWatched follows a watch event. A pod need go by one only if it shows a later record of the epoch that the pod knows.
func (p *process) noteWatched(index int) {
	if known, seen := p.lease.at(p.learnt).Record, p.lease.at(index).Record; known != nil && seen != nil && seen.Epoch == known.Epoch && seen.Serial > known.Serial {
		if index < p.learnt {
			// The event is late, and from before a copy was put back. So the pod is about to find that record lost.
			p.losses = append(p.losses, loss{p.cluster.Now, seen, known})
		}
		p.learn(index)
	}
}

func (p *process) learn(index int) {
	if index <= p.learnt {
		return
	}
	now, before, next := p.cluster.Now, p.lease.at(p.learnt), p.lease.at(index)
	if len(p.known) > 0 && before.Record != nil && slices.ContainsFunc(p.lease.states[p.learnt+1:index+1], func(s state) bool { return s.lost }) {
		p.losses = append(p.losses, loss{now, before.Record, next.Record})
	}
	if before.Content == ordinal.UnknownVersion {
		p.sawUnknownUntil = now
	}
	if p.isReplacedIn(next.Record) && (!p.isReplacedIn(before.Record) || next.lost) {
		p.supersededAt = now
	}
	if p.learnt = index; next.Record != nil && (len(p.known) == 0 || next.Record != p.known[len(p.known)-1]) {
		p.known, p.knownAt = append(p.known, next.Record), now
	}
}

// isReplacedIn reports whether a record, which may be nil, has another live process in the place of this one, which has written before.
func (p *process) isReplacedIn(r *ordinal.Record) bool {
	if r == nil || len(p.beats) == 0 {
		return false
	}
	entry := r.Member(p.pod.ordinal)
	return entry != nil && entry.Live() && entry.Nonce != p.nonce
}

// sawUnknownSince reports whether the newest state that the process knew was of an unknown version, at any time since the given one.
func (p *process) sawUnknownSince(since time.Duration) bool {
	return p.sawUnknownUntil > since || p.lease.at(p.learnt).Content == ordinal.UnknownVersion
}

func (p *process) noteShift(hold *world.Hold, phase world.Phase) {
	if phase != world.Idle && (hold.Phase == world.Idle || hold.Phase == world.Lapsed) {
		g := gain{at: p.cluster.Now, names: p.names}
		if p.readAt == g.at && p.lists(p.read, g.names, hold.Index) {
			g.claim = p.read
		}
		p.gains[hold] = g
	}
}

// lists reports whether a record, which may be nil, has this very process's claim on a bucket.
func (p *process) lists(r *ordinal.Record, names ordinal.Names, b int) bool {
	return r != nil && r.Names == names && r.Holders[b] == p.pod.ordinal && r.Member(p.pod.ordinal).Nonce == p.nonce
}

// tenure is a process's hold on a bucket.
type tenure struct {
	*process
	hold *world.Hold
}

func (t tenure) gain() gain      { return t.gains[t.hold] }
func (t tenure) stock() bool     { return t.engine == nil }
func (t tenure) home() bool      { return t.hold.Index == t.pod.ordinal }
func (t tenure) failsOpen() bool { return t.home() && !t.pod.template.failover }

// lapsed includes a stuck bucket that was forgotten with its names.
func (t tenure) lapsed() bool { return t.hold.Phase == world.Lapsed || t.hold.Phase == world.Idle }

func (t tenure) listedIn(r *ordinal.Record) bool { return t.lists(r, t.gain().names, t.hold.Index) }

// unawareOf reports whether it has yet to read of a claim that the other is renewing, or
// has and is cancelling its work.
func (t tenure) unawareOf(other tenure) bool {
	return t.lapsed() || t.readAt < t.gain().at || !other.listedIn(t.read) ||
		t.readAt-other.beats[t.read.Member(other.pod.ordinal).Beat] >= t.cluster.Soonest(leaseDuration)
}

// unclaimed reports whether it has written no claim since it began, and began with none. A claim
// does not count if a release that was already on its way has ended it.
func (t tenure) unclaimed() bool {
	gain := t.gain()
	none := gain.claim == nil
	for _, s := range t.lease.states {
		if s.writer == t.process && s.at > gain.at {
			if t.listedIn(s.Record) {
				return false
			}
			none = none || s.sentAt < gain.at
		}
	}
	return none
}

// cannotWriteFor reports whether it has been trying in vain for that long. After a freeze it must have tried anew.
func (t tenure) cannotWriteFor(period time.Duration) bool {
	return t.cluster.Now-t.lastWrite() >= t.cluster.Soonest(period) && t.triedAt+longLease > t.ThawedAt()
}

// lastWrite leaves out, for a bucket that has lapsed, the writes since then and the one that brought it the news.
func (t tenure) lastWrite() time.Duration {
	if !t.lapsed() {
		return t.wroteAt
	}
	for _, s := range slices.Backward(t.lease.states) {
		if s.writer == t.process && s.at <= t.hold.DemotedAt && t.listedIn(s.Record) {
			return s.at
		}
	}
	return t.StartedAt
}

// lostWith returns the state with which the Lease last ceased to have its claim, if that was a loss of the record.
func (t tenure) lostWith() (next state, found bool) {
	for _, s := range slices.Backward(t.lease.states) {
		if t.listedIn(s.Record) {
			return next, next.lost
		}
		next = s
	}
	return state{}, false
}

// heardOf reports whether the process has gone by a record with the claim that the other has now.
func (p *process) heardOf(other tenure) bool {
	claim := other.gain().claim
	return claim != nil && slices.ContainsFunc(p.known, func(r *ordinal.Record) bool {
		return other.listedIn(r) && r.Member(other.pod.ordinal).Beat >= claim.Member(other.pod.ordinal).Beat
	})
}
