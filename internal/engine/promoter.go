package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/bucket"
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

// promote makes the reconciler's buckets follow the grant, one call at a time and
// demotions first, until the guard has stopped and has none.
func (g *guard) promote() {
	defer close(g.finished)
	retries := map[*bucket.Bucket]retry{}
	for {
		g.mu.Lock()
		maps.DeleteFunc(retries, func(b *bucket.Bucket, _ retry) bool { return !slices.Contains(g.promoted, b) })
		loss, stopped := g.nextDemotion(), g.stopped
		var gain *bucket.Bucket
		var wait <-chan time.Time
		if loss == nil && !stopped {
			gain, wait = g.nextPromotion(retries)
		}
		g.mu.Unlock()

		switch {
		case loss != nil:
			g.deliverDemote(loss)
		case stopped:
			return
		case gain != nil:
			g.deliverPromote(gain, retries)
		default:
			select {
			case <-g.kick:
			case <-wait:
			}
		}
	}
}

// nextDemotion returns a promoted bucket that should not be. mu is held.
func (g *guard) nextDemotion() *bucket.Bucket {
	for _, b := range g.promoted {
		if g.stopped || !slices.Contains(g.grant.active, b) {
			return b
		}
	}
	return nil
}

// nextPromotion picks a bucket to promote and marks it promoted, or says how long
// there is none. A bucket whose Promote fails stays marked, because
// LeaderAwareFuncs starts to lead it before it calls the hook that fails. mu is held.
func (g *guard) nextPromotion(retries map[*bucket.Bucket]retry) (*bucket.Bucket, <-chan time.Time) {
	for _, b := range g.grant.active {
		if !slices.Contains(g.promoted, b) {
			g.promoted = append(g.promoted, b)
			return b, nil
		}
	}
	if g.grant.admitUntil > 0 {
		g.markStarted()
	}

	var soonest *bucket.Bucket
	for b, r := range retries {
		if soonest == nil || r.at.Before(retries[soonest].at) {
			soonest = b
		}
	}
	if soonest == nil {
		return nil, nil
	}
	if wait := time.Until(retries[soonest].at); wait > 0 {
		return nil, time.After(wait)
	}
	return soonest, nil
}

func (g *guard) deliverPromote(b *bucket.Bucket, retries map[*bucket.Bucket]retry) {
	if err := g.controller.Reconciler.Promote(b, g.controller.Enqueue); err != nil {
		wait := min(max(2*retries[b].wait, firstPromoteRetry), lastPromoteRetry)
		retries[b] = retry{time.Now().Add(wait), wait}
		g.logger.Errorf("everyshard: controller %q failed to promote %q, so its keys may not be queued; trying again in %s: %v",
			g.controller.Name, b.Name(), wait, err)
	} else {
		delete(retries, b)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.markStarted()
}

func (g *guard) deliverDemote(b *bucket.Bucket) {
	g.controller.Reconciler.Demote(b)

	g.mu.Lock()
	g.promoted = slices.DeleteFunc(g.promoted, func(p *bucket.Bucket) bool { return p == b })
	g.demotedAt[b] = g.admitted
	g.refresh()
	g.mu.Unlock()
	g.progress()
}

// markStarted lets the first reconciles in. mu is held.
func (g *guard) markStarted() {
	if !g.started {
		g.started = true
		g.opened.Broadcast()
	}
}
