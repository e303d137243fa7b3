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

// promote makes the controller's units follow the grant, one call at a time and
// demotions first, until the gate has stopped and has no unit left.
func (g *Gate[U]) promote() {
	defer close(g.finished)
	retries := map[U]retry{}
	for {
		g.mu.Lock()
		maps.DeleteFunc(retries, func(unit U, _ retry) bool { return !g.isPromoted[unit] })
		unit, lose := g.nextDemotion()
		stopped, gain := g.stopped, false
		var wait <-chan time.Time
		if !lose && !stopped {
			unit, gain, wait = g.nextPromotion(retries)
		}
		g.mu.Unlock()

		switch {
		case lose:
			g.deliverDemote(unit)
		case stopped:
			return
		case gain:
			g.deliverPromote(unit, retries)
		default:
			select {
			case <-g.kick:
			case <-wait:
			}
		}
	}
}

// nextDemotion finds a promoted unit that should not be. mu is held.
func (g *Gate[U]) nextDemotion() (unit U, found bool) {
	for _, unit := range g.promoted {
		if g.unwanted(unit) {
			return unit, true
		}
	}
	return unit, false
}

// nextPromotion picks a unit to promote and marks it promoted. If none is due, wait
// fires at the next retry. A unit whose Promote fails stays marked, because a controller may
// have started to lead it before the step that failed. mu is held.
func (g *Gate[U]) nextPromotion(retries map[U]retry) (unit U, found bool, wait <-chan time.Time) {
	for _, unit := range g.grant.Active {
		if !g.isPromoted[unit] {
			g.promoted, g.isPromoted[unit] = append(g.promoted, unit), true
			return unit, true, nil
		}
	}
	if g.grant.AdmitUntil > 0 {
		g.markStarted()
	}

	for candidate, r := range retries {
		if !found || r.at.Before(retries[unit].at) {
			unit, found = candidate, true
		}
	}
	if left := time.Until(retries[unit].at); found && left > 0 {
		return unit, false, time.After(left)
	}
	return unit, found, nil
}

// call is a Promote or Demote under way. It is a task of every unit, since no other
// call can be made until it returns.
type call[U comparable] string

func (call[U]) In(U) bool        { return true }
func (c call[U]) String() string { return "a call of " + string(c) }

func (g *Gate[U]) beginCall(name call[U]) Ticket {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.refresh()
	return g.admit(name, func(error) {})
}

func (g *Gate[U]) deliverPromote(unit U, retries map[U]retry) {
	ticket := g.beginCall("Promote")
	err := g.controller.Promote(unit)
	g.Exit(ticket)
	if err != nil {
		wait := min(max(2*retries[unit].wait, firstPromoteRetry), lastPromoteRetry)
		retries[unit] = retry{time.Now().Add(wait), wait}
		g.controller.PromoteFailed(unit, err, wait)
	} else {
		delete(retries, unit)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.markStarted()
}

func (g *Gate[U]) deliverDemote(unit U) {
	ticket := g.beginCall("Demote")
	g.controller.Demote(unit)
	g.Exit(ticket)

	g.mu.Lock()
	g.promoted = slices.DeleteFunc(g.promoted, func(other U) bool { return other == unit })
	delete(g.isPromoted, unit)
	g.cutoff[unit] = g.admitted
	g.refresh()
	g.mu.Unlock()
	g.group.progress.notify()
}

// markStarted lets the first tasks in. mu is held.
func (g *Gate[U]) markStarted() {
	if !g.started {
		g.started = true
		g.opened.Broadcast()
	}
}
