package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// process is one run of a pod's container.
type process struct {
	world     *world
	pod       *pod
	number    int
	startedAt time.Duration
	dead      bool

	// machine is nil in a stock process, which runs its home and nothing else.
	machine *ordinal.Machine
	// The guard's state. busy marks the buckets that have a reconcile running.
	names      ordinal.Names
	phases     []ordinal.Phase
	busy       []bool
	admitUntil ordinal.Time
	// drains counts, per bucket, the drains begun, to tell a stale timer.
	drains []int
	wakeAt ordinal.Time

	// The faults that it suffers.
	frozenUntil, cutUntil, flakyUntil, throttledUntil, deafUntil time.Duration
	// hangs: while cut off, requests time out instead of being refused.
	hangs bool
	// backlog is what happened while it was frozen.
	backlog   []func()
	watchedAt time.Duration

	history
}

func (p *process) name() string { return fmt.Sprintf("pod %d#%d", p.pod.ordinal, p.number) }
func (p *process) frozen() bool { return p.world.now < p.frozenUntil || len(p.backlog) > 0 }
func (p *process) cutOff() bool { return p.world.now < p.cutUntil }

func (p *process) clock() ordinal.Time { return ordinal.Time(p.world.now - p.startedAt) }

func (w *world) start(pod *pod) {
	w.started++
	t := pod.template
	p := &process{world: w, pod: pod, number: w.started, startedAt: w.now, wakeAt: ordinal.Never}
	p.wroteAfterLoss, p.renewedAt = -1, w.now
	pod.process, w.processes = p, append(w.processes, p)
	if w.trace != nil {
		w.log(fmt.Sprintf("%s starts as %+v", p.name(), t))
	}

	if t.stock {
		p.rename(t.names())
		p.phases[pod.ordinal], p.admitUntil = ordinal.Active, ordinal.Never
		p.admit()
		return
	}
	p.machine = ordinal.New(ordinal.Config{
		Pod: "pod-" + strconv.Itoa(pod.ordinal), Ordinal: pod.ordinal, Nonce: strconv.Itoa(p.number), Seed: w.random.Uint64(),
		Timings: t.timings(), Wants: t.names(), Declared: t.declared, Failover: t.failover, Misconfigured: t.misconfigured,
	})
	if w.now < pod.cutUntil {
		p.cutUntil = pod.cutUntil
	}
	if w.calm || w.chance(0.8) {
		p.tellCount(0)
	} else {
		p.tellCount(w.between(0, 2*retryPeriod))
		p.step(ordinal.Tick{})
	}
}

func (p *process) exit() {
	w := p.world
	p.dead, p.pod.process, w.lastChange = true, nil, w.now
	w.processes = slices.DeleteFunc(w.processes, func(other *process) bool { return other == p })
	w.log(p.name() + " is gone")
	w.exited(p.pod)
}

func (p *process) terminate() {
	w := p.world
	if p.machine == nil {
		w.after(w.between(0, 2*retryPeriod), func() { p.deliver(p.exit) })
		return
	}
	p.deliver(func() { p.step(ordinal.Stop{}) })
}

// tellCount is the watch of the StatefulSet.
func (p *process) tellCount(delay time.Duration) {
	w := p.world
	if p.machine == nil {
		return
	}
	w.after(max(delay, p.cutUntil-w.now)+w.latency(), func() {
		p.deliver(func() { p.step(w.set.scaled()) })
	})
}

// deliver runs something in the process, now or when it thaws.
func (p *process) deliver(do func()) {
	switch {
	case p.dead:
	case p.frozen():
		p.backlog = append(p.backlog, do)
	default:
		do()
	}
}

func (p *process) freeze(length time.Duration) {
	w := p.world
	p.frozenUntil = w.now + length
	if p.frozenUntil >= p.renewedAt+p.renewDeadline() {
		// Reconciles that are frozen past their claim are not promised. New ones are.
		clear(p.busy)
	}
	w.after(length, func() {
		if p.dead {
			return
		}
		backlog := p.backlog
		p.backlog = nil
		w.log(p.name() + " thaws")
		// The workers run first.
		p.admit()
		w.random.Shuffle(len(backlog), func(i, j int) { backlog[i], backlog[j] = backlog[j], backlog[i] })
		for _, do := range backlog {
			p.deliver(do)
		}
	})
}

func (p *process) renewDeadline() time.Duration {
	return time.Duration(p.pod.template.timings().RenewDeadline)
}

func (p *process) answered(request *ordinal.Request, sentAt time.Duration, answer ordinal.Answered) {
	p.remember(request, sentAt, answer)
	p.step(answer)
}

// step is the engine's loop and the guard.
func (p *process) step(event ordinal.Event) {
	w := p.world
	w.result.Steps++
	out := p.machine.Step(p.clock(), event)
	if out.Names != p.names {
		if slices.ContainsFunc(p.phases, func(phase ordinal.Phase) bool { return phase != ordinal.Idle }) {
			w.fail(p.name() + " changed its names with a bucket in hand")
		}
		p.rename(out.Names)
	}
	for b, phase := range out.Phases {
		if phase != p.phases[b] {
			p.shift(b, phase)
		}
	}
	p.admitUntil = out.AdmitUntil
	p.admit()

	if out.Done {
		if slices.Contains(p.busy, true) {
			w.fail(p.name() + " stopped with a reconcile running")
		}
		p.exit()
		return
	}
	if out.Request != nil {
		p.send(out.Request)
		p.maybeStall(out.Request)
	}
	if out.WakeAt <= p.clock() {
		w.fail(p.name() + " asks to be woken in the past, and would spin")
	} else if out.WakeAt < p.wakeAt {
		at := out.WakeAt
		p.wakeAt = at
		w.after(time.Duration(at-p.clock()), func() {
			if p.wakeAt == at {
				p.deliver(func() {
					p.wakeAt = ordinal.Never
					p.step(ordinal.Tick{})
				})
			}
		})
	}
}

func (p *process) rename(names ordinal.Names) {
	p.names = names
	p.phases, p.busy = make([]ordinal.Phase, names.Buckets), make([]bool, names.Buckets)
	p.drains = make([]int, names.Buckets)
}

var phaseNames = [...]string{"idle", "active", "draining", "lapsed"}

// shift acts on a bucket's new phase.
func (p *process) shift(b int, phase ordinal.Phase) {
	w, before := p.world, p.phases[b]
	p.phases[b], w.lastChange = phase, w.now
	if w.trace != nil {
		w.log(fmt.Sprintf("%s: bucket %d is %s", p.name(), b, phaseNames[phase]))
	}

	var takes time.Duration
	switch phase {
	case ordinal.Active:
		if before != ordinal.Idle {
			w.fail(p.name() + " took back a bucket that was draining")
		}
		p.rememberGain(b)
		return
	case ordinal.Idle:
		return
	case ordinal.Draining:
		w.result.Handoffs++
		if takes = w.between(0, 200*time.Millisecond); !w.calm && w.chance(0.1) {
			takes = w.between(0, 2*leaseDuration)
		}
	case ordinal.Lapsed:
		takes = w.between(0, 200*time.Millisecond)
	}
	p.drains[b]++
	drain, names := p.drains[b], p.names
	w.after(takes, func() {
		p.deliver(func() {
			if p.names == names && p.drains[b] == drain {
				p.busy[b] = false
				p.step(ordinal.Drained{Bucket: b})
			}
		})
	})
}

// admit starts a reconcile on every bucket that the guard would let one start on.
// Nothing else adds an owner, so this is where two would be found.
func (p *process) admit() {
	if p.clock() >= p.admitUntil {
		return
	}
	for b, phase := range p.phases {
		if phase == ordinal.Active && !p.busy[b] {
			p.busy[b] = true
			p.world.checkOwner(p, b)
		}
	}
}
