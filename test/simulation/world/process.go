package world

import (
	"math"
	"slices"
	"time"
)

// Never is later than every time.
const Never time.Duration = math.MaxInt64

// The timings of most processes: Knative's defaults, divided by five.
const (
	RetryPeriod   = 2 * time.Second
	RenewDeadline = 8 * time.Second
	LeaseDuration = 12 * time.Second
)

// Process is one run of a container.
type Process struct {
	Name      string
	StartedAt time.Duration
	Dead      bool
	DiedAt    time.Duration
	// ClockTooSlow: others may find its claims expired before it does.
	ClockTooSlow bool
	// Skew is how far its wall clock is ahead of the world's.
	Skew time.Duration
	Link
	Gate

	world *World
	// The clock read clockBase at clockSince, and has run at rate since.
	clockBase, clockSince time.Duration
	rate                  float64

	frozenUntil time.Duration
	// backlog is what happened while it was frozen.
	backlog []func()
	// alarmAt is the reading of its clock at which it is to be woken.
	alarmAt time.Duration
}

// Start starts a process.
func (w *World) Start(name string) *Process {
	p := &Process{Name: name, StartedAt: w.Now, world: w, clockSince: w.Now, rate: 1, alarmAt: Never}
	if w.Drift > 0 {
		// The extremes are the likeliest to break a promise.
		p.rate += w.Drift * float64(w.IntN(3)) / 2
		w.Happened["clock at another rate"]++
	}
	if w.Skew > 0 {
		p.Skew = w.Between(-w.Skew, w.Skew)
		w.Happened["wall clock at another time"]++
	}
	w.processes = append(w.processes, p)
	return p
}

func (p *Process) String() string { return p.Name }

// Exit ends the process and all its work.
func (p *Process) Exit() {
	w := p.world
	p.Dead, p.DiedAt, w.LastChange = true, w.Now, w.Now
	w.processes = slices.DeleteFunc(w.processes, func(other *Process) bool { return other == p })
	w.Log(p.Name + " is gone")
}

// Clock reads the process's monotonic clock.
func (p *Process) Clock() time.Duration {
	return p.clockBase + time.Duration(float64(p.world.Now-p.clockSince)*p.rate)
}

// WallClock reads the process's wall clock, in microseconds.
func (p *Process) WallClock() int64 { return (24*time.Hour + p.world.Now + p.Skew).Microseconds() }

// SetClockRate makes its clock run faster or slower than the world's.
func (p *Process) SetClockRate(rate float64) {
	p.clockBase, p.clockSince, p.rate = p.Clock(), p.world.Now, rate
	p.ClockTooSlow = rate < float64(RenewDeadline)/float64(LeaseDuration)
}

// Frozen reports whether it is not being run.
func (p *Process) Frozen() bool { return p.world.Now < p.frozenUntil || len(p.backlog) > 0 }

// ThawedAt is when its last freeze ended, or 0.
func (p *Process) ThawedAt() time.Duration { return p.frozenUntil }

// Deliver runs something in the process, now or when it thaws.
func (p *Process) Deliver(do func()) {
	switch {
	case p.Dead:
	case p.Frozen():
		p.backlog = append(p.backlog, do)
	default:
		do()
	}
}

// After delivers something later.
func (p *Process) After(delay time.Duration, do func()) {
	p.world.After(delay, func() { p.Deliver(do) })
}

// WakeAt calls tick at a reading of the process's clock, unless an earlier call is due.
func (p *Process) WakeAt(at time.Duration, tick func()) {
	if at <= p.Clock() {
		p.world.Fail(p.Name + " asks to be woken in the past, and would spin")
	} else if at < p.alarmAt {
		p.alarmAt = at
		p.After(time.Duration(math.Ceil(float64(at-p.Clock())/p.rate)), func() {
			if p.alarmAt == at {
				p.alarmAt = Never
				tick()
			}
		})
	}
}

// Freeze stops the process for a time. Of its tasks only a long one is caught midway.
func (p *Process) Freeze(length time.Duration) {
	w := p.world
	if p.Frozen() {
		return
	}
	p.frozenUntil = w.Now + length
	p.troubledFor(length)
	for _, h := range p.holds {
		h.busy = false
	}
	if p.task != nil {
		p.task.frozen = true
	}
	w.After(length, func() {
		if p.Dead {
			return
		}
		backlog := p.backlog
		p.backlog = nil
		w.Log(p.Name + " thaws")
		// The workers run first.
		p.Admit(p.admitUntil)
		w.Shuffle(len(backlog), func(i, j int) { backlog[i], backlog[j] = backlog[j], backlog[i] })
		for _, do := range backlog {
			p.Deliver(do)
		}
	})
}

// Suspend is a freeze during which the process's clock stands still too.
func (p *Process) Suspend(length time.Duration) {
	p.Freeze(length)
	p.clockBase, p.ClockTooSlow = p.clockBase-length, true
}
