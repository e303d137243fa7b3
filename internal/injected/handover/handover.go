package handover

import (
	"context"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Release is another process's giving up of some work, as this process saw it.
type Release struct {
	// Marks is empty if the other process published none.
	Marks  string
	SeenAt time.Duration
	// Early means that the release was there at this process's first look, when its informers had only just listed.
	Early bool
}

// Waits has the waits of one process. Each ends at most Longest after its release was seen.
type Waits[U comparable] struct {
	Tap         *caches.Tap
	RetryPeriod time.Duration
	// Longest is the retry period unless it is set.
	Longest time.Duration
	// Releases returns the releases that concern a unit.
	Releases func(U) []Release
	// HasUnknownPredecessor reports whether this process may have replaced one that left no marks, as a crashed one does.
	HasUnknownPredecessor func() bool
	// GaveUp is told which scopes were still behind when a wait reached its bound.
	GaveUp func(now time.Duration, scopes []string)

	// arrivals has an entry for each unit that the process holds.
	arrivals map[U]*arrival
	// admitting means that some grant has let work start.
	admitting bool
	lookAt    time.Duration
}

// arrival is the wait for one unit.
type arrival struct {
	// marks is empty once the informers have reached it, or the wait has reached its bound.
	marks          caches.Marks
	readyAt, bound time.Duration
}

// blindWait is the wait where there are no marks to go by. It is what a pod waits after an unpatched pod's release.
func (w *Waits[U]) blindWait() time.Duration { return w.RetryPeriod / 2 }

func (w *Waits[U]) longest() time.Duration { return max(w.Longest, w.RetryPeriod) }

// owed returns what is left to wait for on account of some releases.
func (w *Waits[U]) owed(now time.Duration, releases []Release) (marks caches.Marks, bound time.Duration) {
	for _, r := range releases {
		theirs, published := caches.ParseMarks(r.Marks)
		if !published || len(theirs.Versions) > 0 && !w.Tap.Following() {
			theirs.WaitMillis = w.blindWait().Milliseconds()
		}
		if r.Early {
			theirs.WaitMillis = 0
		}
		theirs.WaitMillis = min(max(0, theirs.WaitMillis), w.RetryPeriod.Milliseconds()) - (now - r.SeenAt).Milliseconds()
		marks, bound = marks.With(theirs), max(bound, r.SeenAt+w.longest())
	}
	return marks, bound
}

// HoldBack returns the grant without the units that are still waiting, and when to call it again.
func (w *Waits[U]) HoldBack(now time.Duration, next machine.Grant[U]) (_ machine.Grant[U], again time.Duration) {
	before := w.arrivals
	w.arrivals, w.lookAt = make(map[U]*arrival, len(next.Active)), machine.Never
	for _, unit := range next.Draining {
		w.arrivals[unit] = before[unit]
	}
	next.Active = slices.DeleteFunc(slices.Clone(next.Active), func(unit U) bool {
		a := before[unit]
		if a == nil {
			marks, bound := w.owed(now, w.Releases(unit))
			a = &arrival{marks, now + time.Duration(marks.WaitMillis)*time.Millisecond, bound}
		}
		w.arrivals[unit] = a
		return w.isWaiting(now, a)
	})
	// An unpatched pod of a StatefulSet has its bucket before its first reconcile. Some reconcilers rely on that.
	if !w.admitting && len(next.Active) == 0 && w.lookAt != machine.Never {
		next.AdmitUntil = 0
	}
	w.admitting = w.admitting || next.AdmitUntil > 0
	return next, w.lookAt
}

func (w *Waits[U]) isWaiting(now time.Duration, a *arrival) bool {
	if len(a.marks.Versions) > 0 {
		switch behind := w.Tap.Behind(a.marks); {
		case len(behind) == 0:
			a.readyAt = max(a.readyAt, now+caches.StoreTime)
		case now >= a.bound:
			w.GaveUp(now, behind)
		default:
			w.lookAt = min(w.lookAt, now+caches.PollPeriod)
			return true
		}
		a.marks = caches.Marks{}
	}
	if now < a.readyAt {
		w.lookAt = min(w.lookAt, a.readyAt)
	}
	return now < a.readyAt
}

// MarksFor returns a function that gives the marks for a unit's release, and that may wait for a moment.
// The marks include those of recent releases. Just after the start of a process with an unknown
// predecessor they also ask for a blind wait, since the process cannot know what that one wrote last.
func (w *Waits[U]) MarksFor(now time.Duration, unit U) func(context.Context) string {
	// Marks that no informer can reach, as after a restore of etcd, must not be passed on for ever.
	recent := slices.DeleteFunc(slices.Clone(w.Releases(unit)), func(r Release) bool { return now >= r.SeenAt+w.longest() })
	inherited, _ := w.owed(now, recent)
	if w.HasUnknownPredecessor() {
		inherited = inherited.With(caches.Marks{WaitMillis: (w.blindWait() - now).Milliseconds()})
	}
	return func(ctx context.Context) string { return inherited.With(w.Tap.Marks(ctx, w.blindWait())).String() }
}
