package gate

import (
	"maps"
	"slices"
	"time"
)

// A failed Promote is retried after a wait that doubles between these bounds.
const (
	firstPromoteRetry = 100 * time.Millisecond
	lastPromoteRetry  = 10 * time.Second
)

// retry is when to call a failed Promote again.
type retry struct {
	at   time.Time
	wait time.Duration
}

// call is a Promote or Demote under way. It is a task of every unit, since no other
// call can be made until it returns.
type call[U comparable] string

func (call[U]) In(U) bool        { return true }
func (c call[U]) String() string { return "a call of " + string(c) }

// promote makes the controller's units follow the grant, one call at a time and
// demotions first, until the gate has stopped and has no unit left.
func (g *Gate[U]) promote() {
	defer close(g.finished)
	g.mu.Lock()
	defer g.mu.Unlock()
	retries := map[U]retry{}
	for {
		switch {
		case len(g.toDemote) > 0:
			delete(retries, g.toDemote[0])
			g.deliverDemote(g.toDemote[0])
		case g.stopped:
			return
		case len(g.toPromote) > 0:
			unit := g.toPromote[0]
			g.toPromote = g.toPromote[1:]
			g.deliverPromote(unit, retries)
		default:
			if g.grant.AdmitUntil > 0 {
				g.markStarted()
			}
			g.retryOrWait(retries)
		}
	}
}

// unlocked calls a function without mu, which is held before and after.
func (g *Gate[U]) unlocked(do func()) {
	g.mu.Unlock()
	defer g.mu.Lock()
	do()
}

// retryOrWait makes the next retry if it is due, and otherwise waits for that or for a new grant. mu is held.
func (g *Gate[U]) retryOrWait(retries map[U]retry) {
	var due <-chan time.Time
	if len(retries) > 0 {
		unit := slices.MinFunc(slices.Collect(maps.Keys(retries)), func(a, b U) int { return retries[a].at.Compare(retries[b].at) })
		left := time.Until(retries[unit].at)
		if left <= 0 {
			g.deliverPromote(unit, retries)
			return
		}
		due = time.After(left)
	}
	g.unlocked(func() {
		select {
		case <-g.kick:
		case <-due:
		}
	})
}

// deliverPromote counts a unit as promoted even if its Promote fails, because a
// controller may have started to lead it before the step that failed. mu is held.
func (g *Gate[U]) deliverPromote(unit U, retries map[U]retry) {
	ticket := g.admit(call[U]("Promote"), func(error) {})
	g.promoted[unit] = ticket
	g.unlocked(func() {
		err := g.controller.Promote(unit)
		if err == nil {
			delete(retries, unit)
			return
		}
		wait := min(max(2*retries[unit].wait, firstPromoteRetry), lastPromoteRetry)
		retries[unit] = retry{time.Now().Add(wait), wait}
		g.controller.PromoteFailed(unit, err, wait)
	})
	g.dismiss(ticket)
	g.markStarted()
}

// deliverDemote keeps the unit in toDemote, and so the tasks waiting, until its Demote has returned. mu is held.
func (g *Gate[U]) deliverDemote(unit U) {
	ticket := g.admit(call[U]("Demote"), func(error) {})
	g.unlocked(func() { g.controller.Demote(unit) })
	g.dismiss(ticket)

	delete(g.promoted, unit)
	g.cutoff[unit] = Ticket(g.group.admitted.Load())
	if g.isActive[unit] {
		g.toPromote = append(g.toPromote, unit)
	}
	// A grant that came during the call may have put other units before this one.
	for len(g.toDemote) > 0 && !g.isPromoted(g.toDemote[0]) {
		g.toDemote = g.toDemote[1:]
	}
	if len(g.toDemote) == 0 {
		g.opened.Broadcast()
		g.group.progress.notify()
	}
}

// markStarted lets the first tasks in. mu is held.
func (g *Gate[U]) markStarted() {
	if !g.started {
		g.started = true
		g.opened.Broadcast()
	}
}
