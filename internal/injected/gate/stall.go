package gate

import "time"

// Stall is a controller that has units and queued keys, and that has finished no task since some time.
type Stall struct {
	Controller string
	Queued     int
	Since      time.Duration
}

// Stalls lists the controllers that have been stalled since the last call, or are now. Most are so only for a moment.
func (p *Group[U]) Stalls() (stalls []Stall) {
	p.eachGate(func(g *Gate[U]) {
		queued := g.controller.Queued()
		switch {
		case queued == 0 || len(g.promoted) == 0:
			g.stalled = false
			return
		case !g.stalled:
			g.stalled, g.stalledSince = true, p.Now()
		}
		stalls = append(stalls, Stall{g.controller.Name(), queued, g.stalledSince})
	})
	return stalls
}
