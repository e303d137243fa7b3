package claims

import (
	"cmp"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// The doublings of a back-off. The watch soon shows the cause of a conflict, so that back-off starts short.
const (
	afterFailure  = 3
	afterConflict = 7
)

// Attempt is a request that has been sent.
type Attempt struct {
	Request
	At time.Duration
	// IsRetry means that the last attempt for the same Lease failed.
	IsRetry bool
	// step and completeTo are as they were when the request was sent.
	step, completeTo uint64
}

// IsClaim reports whether the attempt takes or renews a unit's Lease.
func (a Attempt) IsClaim() bool { return a.Verb == machine.Write && a.Lease.Holder != "" }

// backOff leaves room for the jitter, so that the whole wait is within a turn and a renewal period.
func (c *Core) backOff(p *machine.Pacer, doublings int) {
	p.BackOff(c.Now, c.Jitter, 0, min(c.Turn(), c.RenewalPeriod())*5/6, doublings)
}

// waitWhenThrottled is the wait that the server asked for, at which client-go too would try again. An unpatched
// elector keeps trying for a retry period longer than a claim lasts, so this one hurries in its claim's last period.
func (c *Core) waitWhenThrottled(e *Entry, asked time.Duration) time.Duration {
	if left := e.NeededBy - c.Now; 0 < left && left <= c.RetryPeriod {
		return min(asked, c.WatchDelay()/3)
	}
	return asked
}

func (c *Core) maySend(p *machine.Pacer) bool { return !p.Outstanding && c.DueElseWake(p.NotBefore) }

// Write sends the next state of a Lease, unless the Lease must be waited for or read first.
func (c *Core) Write(e *Entry, claim Claim, member *Member) (sent bool) {
	next := e.Lease
	next.Claim, next.Member = claim, member
	if member == nil {
		next.Renewed = c.leastRenewed(e)
	}
	return c.send(e, machine.Write, next)
}

// leastRenewed is the earliest time for a Lease's next claim, since the last writer's clock may be ahead. A time that went
// back would pass for an old copy of the Lease, and an unpatched elector sees no renewal unless the time's whole seconds change.
func (c *Core) leastRenewed(e *Entry) int64 {
	since := e.Since
	if c.Holds(e) {
		// A slow write is seen long after it was dated.
		since = min(since, e.sent.At)
	}
	return e.Renewed + min(max(c.Now-since, time.Microsecond), time.Second).Microseconds()
}

// Delete sends the deletion of a Lease, on the same conditions.
func (c *Core) Delete(e *Entry) (sent bool) { return c.send(e, machine.Delete, e.Lease) }

func (c *Core) send(e *Entry, verb machine.Verb, lease Lease) (sent bool) {
	if !c.maySend(&e.Pacer) {
		return false
	}
	if e.MustRead {
		verb = machine.Read
	}
	request := Request{Verb: verb, Name: e.Name, Lease: lease, Base: e.Object, Timeout: c.RenewDeadline}
	e.Outstanding, e.sent = true, Attempt{request, c.Now, e.Failures > 0, c.steps, c.CompleteTo}
	e.asked = e.asked || e.sent.IsClaim()
	c.Out.Requests = append(c.Out.Requests, request)
	return !e.MustRead
}

// ListIfDue asks for a list at the start, and whenever the watch fails to bring what an answer has shown.
func (c *Core) ListIfDue() {
	if c.DueElseWake(c.listAt) && c.maySend(&c.ListPacer) {
		c.ListPacer.Outstanding, c.listStep = true, c.steps
		c.Out.Requests = append(c.Out.Requests, Request{Verb: machine.List, Timeout: c.RenewDeadline})
	}
}

// ListSoon asks for a list within a retry period, whatever the watch brings meanwhile.
func (c *Core) ListSoon() { c.awaited, c.listAt = 0, min(c.listAt, c.Now+c.RetryPeriod) }

// ApplyAnswer takes in the end of a request, and returns the request.
func (c *Core) ApplyAnswer(a Answered) Attempt {
	e := c.Entry(a.Name)
	sent := e.sent
	e.Outstanding = false
	switch a.Outcome {
	case machine.OK:
		e.MustRead = false
		if sent.Verb == machine.Write && a.Lease.ResourceVersion < sent.completeTo {
			// The server's resource versions have gone back, as after a restore of etcd.
			c.CompleteTo, c.listAt = 0, c.Now
		}
		c.learn(a.Lease, sent.step)
		if a.Lease.ResourceVersion > c.CompleteTo && c.listAt == machine.Never {
			c.awaited, c.listAt = a.Lease.ResourceVersion, c.Now+c.WatchDelay()
		}
		if sent.Verb == machine.Write && IsSlot(a.Name) {
			c.noteSlotWritten(e, sent, a.Lease)
		}
	case machine.Conflict:
		if e.ResourceVersion == sent.Lease.ResourceVersion && e.UID == sent.Lease.UID {
			e.MustRead = true
			c.backOff(&e.Pacer, afterConflict)
		}
	default:
		// If a write was applied after all, the watch or the next conflict will show that.
		c.backOff(&e.Pacer, afterFailure)
		if a.Outcome == machine.Throttled {
			e.NotBefore = min(e.NotBefore, c.Now+c.waitWhenThrottled(e, cmp.Or(a.RetryAfter, c.WatchDelay())))
		}
		c.slot.triedToJoin = c.slot.triedToJoin || IsSlot(a.Name)
	}
	return sent
}

// byWatch stands for the step in which a watch event was asked for, which is before all others.
const byWatch = 0

// learn takes in a state of a Lease, unless a newer one is known. An answer is newer
// than all that was known when its request was sent, whatever the resource versions say.
func (c *Core) learn(lease Lease, askedInStep uint64) {
	if _, known := c.find(lease.Name); !known && !IsSlot(lease.Name) && !c.follows(lease) {
		return
	}
	e := c.Entry(lease.Name)
	if lease.ResourceVersion < e.ResourceVersion && e.seenInStep > askedInStep {
		return
	}
	before, since := e.Lease, e.Since
	e.seenInStep = c.steps
	e.update(c.Now, lease, c.process)

	switch {
	case askedInStep != byWatch && e.Exists() && e.ResourceVersion != before.ResourceVersion:
		// Only the watch skips no change. The Lease may have been renewed, and then put back as it was.
		e.Since = c.Now
	case askedInStep == byWatch && before.Member != nil && c.MemberOf(before.Member.Identity) == nil:
		c.noteLostSlot(before.Member.Identity, since)
	}
	c.onChange(before, e.Lease)
}

func (c *Core) applyWatched(lease Lease) {
	c.learn(lease, byWatch)
	c.CompleteTo = max(c.CompleteTo, lease.ResourceVersion)
	if c.awaited != 0 && c.CompleteTo >= c.awaited {
		c.awaited, c.listAt = 0, machine.Never
	}
}

func (c *Core) applyList(l Listed) {
	c.ListPacer.Outstanding = false
	if l.Outcome != machine.OK {
		c.backOff(&c.ListPacer, afterFailure)
		return
	}
	present := make(map[string]bool, len(l.Leases))
	for _, lease := range l.Leases {
		present[lease.Name] = true
		c.learn(lease, c.listStep)
	}
	c.HasListed, c.CompleteTo = true, l.ResourceVersion
	c.awaited, c.listAt = 0, machine.Never
	for _, e := range c.Entries {
		if !present[e.Name] {
			c.learn(Lease{Name: e.Name, ResourceVersion: l.ResourceVersion}, c.listStep)
		}
		if e.Exists() && e.ResourceVersion > max(l.ResourceVersion, c.awaited) {
			c.awaited, c.listAt = e.ResourceVersion, c.Now+c.WatchDelay()
		}
	}
	c.ListPacer = machine.Pacer{NotBefore: c.Now + c.Turn()}
}
