package member

import (
	"context"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/gate"
)

// storeTime allows an informer to put in its store what it has read.
const storeTime = 100 * time.Millisecond

// release is another process's giving up of some work, as this process saw it.
type release struct {
	// marks is empty if the other process published none.
	marks  string
	seenAt time.Duration
	// early: it was there at this process's first look, so the informers have only just listed.
	early bool
}

// catchUp keeps a unit that the process has gained from its controllers, until the
// informers have what the unit's last owner wrote. It waits for a retry period at most.
type catchUp[U comparable] struct {
	tap         *caches.Tap
	retryPeriod time.Duration
	// releases returns those that concern a unit.
	releases func(U) []release
	// gaveUp is told which scopes were still behind when a wait reached its bound.
	gaveUp func(now time.Duration, scopes []string)

	// arrivals has one for each unit that the process holds.
	arrivals map[U]*arrival
	// admitting: a grant has let work start.
	admitting bool
	lookAt    time.Duration
}

// arrival is the wait for one unit.
type arrival struct {
	// marks is empty once the informers have reached it, or the wait has reached its bound.
	marks          caches.Marks
	readyAt, bound time.Duration
}

// blindWait stands in for marks. It is what a pod waits after an unpatched pod's release.
func (c *catchUp[U]) blindWait() time.Duration { return c.retryPeriod / 2 }

// owed returns what is left to wait for on account of some releases.
func (c *catchUp[U]) owed(now time.Duration, releases []release) (marks caches.Marks, bound time.Duration) {
	for _, r := range releases {
		theirs, published := caches.ParseMarks(r.marks)
		if !published || len(theirs.Versions) > 0 && !c.tap.Following() {
			theirs.WaitMillis = c.blindWait().Milliseconds()
		}
		if r.early {
			theirs.WaitMillis = 0
		}
		theirs.WaitMillis = min(max(0, theirs.WaitMillis), c.retryPeriod.Milliseconds()) - (now - r.seenAt).Milliseconds()
		marks, bound = marks.With(theirs), max(bound, r.seenAt+c.retryPeriod)
	}
	return marks, bound
}

// holdBack returns the grant without the units that are still waiting.
func (c *catchUp[U]) holdBack(now time.Duration, next gate.Grant[U]) gate.Grant[U] {
	before := c.arrivals
	c.arrivals, c.lookAt = make(map[U]*arrival, len(next.Active)), never
	for _, unit := range next.Draining {
		c.arrivals[unit] = before[unit]
	}
	next.Active = slices.DeleteFunc(slices.Clone(next.Active), func(unit U) bool {
		a := before[unit]
		if a == nil {
			marks, bound := c.owed(now, c.releases(unit))
			a = &arrival{marks, now + time.Duration(marks.WaitMillis)*time.Millisecond, bound}
		}
		c.arrivals[unit] = a
		return c.waits(now, a)
	})
	// An unpatched pod of a StatefulSet has its bucket before its first reconcile. Some reconcilers rely on that.
	if !c.admitting && len(next.Active) == 0 && c.lookAt != never {
		next.AdmitUntil = 0
	}
	c.admitting = c.admitting || next.AdmitUntil > 0
	return next
}

func (c *catchUp[U]) waits(now time.Duration, a *arrival) bool {
	if len(a.marks.Versions) > 0 {
		switch behind := c.tap.Behind(a.marks); {
		case len(behind) == 0:
			a.readyAt = max(a.readyAt, now+storeTime)
		case now >= a.bound:
			c.gaveUp(now, behind)
		default:
			c.lookAt = min(c.lookAt, now+caches.PollPeriod)
			return true
		}
		a.marks = caches.Marks{}
	}
	if now < a.readyAt {
		c.lookAt = min(c.lookAt, a.readyAt)
	}
	return now < a.readyAt
}

// wakeAt is when to call holdBack again.
func (c *catchUp[U]) wakeAt() time.Duration { return c.lookAt }

// marksFor returns a function that gives the marks for a unit's release. That function may
// wait a moment, so the loop must not call it. The marks pass on what this process was
// owed, and allow for the last writes of a process that it may have just replaced.
func (c *catchUp[U]) marksFor(now time.Duration, unit U) func(context.Context) string {
	// Marks that no informer can reach, as after a restore of etcd, must not be passed on for ever.
	recent := slices.DeleteFunc(slices.Clone(c.releases(unit)), func(r release) bool { return now >= r.seenAt+c.retryPeriod })
	inherited, _ := c.owed(now, recent)
	inherited = inherited.With(caches.Marks{WaitMillis: (c.blindWait() - now).Milliseconds()})
	return func(ctx context.Context) string { return inherited.With(c.tap.Marks(ctx, c.blindWait())).String() }
}
