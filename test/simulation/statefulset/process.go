package statefulset

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// process is one run of a pod's container.
type process struct {
	*world.Process
	cluster *cluster
	pod     *pod
	lease   *lease
	nonce   string

	// engine is nil in a stock process, which runs its home and nothing else.
	engine *ordinal.Machine
	// buckets has a hold for each of names.
	names   ordinal.Names
	buckets []*world.Hold

	// watchedAt is when its watch brings the last event so far.
	watchedAt time.Duration
	// stoppedAt is when its home ceased to have the owner that stock would give it, or Never.
	stoppedAt time.Duration
	// turnedAway counts the requests in a row that a busy server has refused.
	turnedAway int
	// doomed: it is about to crash.
	doomed bool
	history
}

func (c *cluster) start(pod *pod) {
	c.started++
	t := pod.template
	p := &process{
		Process: c.Start(fmt.Sprintf("pod %d#%d", pod.ordinal, c.started)),
		cluster: c, pod: pod, lease: &c.leases[t.group], nonce: strconv.Itoa(c.started), stoppedAt: world.Never,
		history: history{wroteAt: c.Now, learnt: -1, beats: map[uint64]time.Duration{}, gains: map[*world.Hold]gain{}},
	}
	pod.process, c.processes = p, append(c.processes, p)
	if c.Tracing() {
		c.Log(fmt.Sprintf("%s starts as %+v", p.Name, t))
	}
	if t.stock {
		p.rename(t.names())
		// Beyond the buckets, stock falls back on Lease mode, and takes them all.
		for b, hold := range p.buckets {
			if b == pod.ordinal || pod.ordinal >= t.buckets {
				hold.Shift(world.Active)
			}
		}
		p.Admit(world.Never)
		return
	}

	config := ordinal.Config{
		Pod: "pod-" + strconv.Itoa(pod.ordinal), Ordinal: pod.ordinal, Nonce: p.nonce, Release: "1", Seed: c.Uint64(),
		Timings: t.timings(), AbsenceGrace: absenceGrace, Wants: t.names(), Declared: t.declared, Failover: t.failover, Misconfigured: t.misconfigured,
	}
	p.engine = ordinal.New(config)
	p.Patch(world.Drains{
		Patience: config.DrainPatience(),
		Drained: func(units []world.Unit) {
			p.step(ordinal.Drained{Units: world.Names(units, func(u world.Unit) int { return u.Index })})
		},
		Stuck: func(u world.Unit, task string) { p.step(ordinal.Stuck{Unit: u.Index, Task: task}) },
	})
	if c.Now < pod.cutUntil {
		p.Cut(pod.cutUntil - c.Now)
	}
	if p.CutOff() || c.Mishap(0.2) {
		p.tellCount(c.Between(0, 2*retryPeriod))
		p.tick()
	} else {
		p.tellCount(0)
	}
}

func (p *process) exit() {
	c := p.cluster
	p.Exit()
	p.pod.process = nil
	c.processes = slices.DeleteFunc(c.processes, func(other *process) bool { return other == p })
	c.exited(p.pod)
}

func (p *process) terminate() {
	if p.engine == nil {
		p.After(p.cluster.Between(time.Second, 2*retryPeriod), p.exit)
		return
	}
	p.Deliver(func() { p.step(machine.Stop{}) })
}

// tellCount is the watch of the StatefulSet.
func (p *process) tellCount(delay time.Duration) {
	c := p.cluster
	if p.engine == nil {
		return
	}
	p.After(max(delay, p.CutUntil-c.Now)+c.Latency(), func() {
		scaled := c.set.scaled()
		p.counted = p.counted || !scaled.Unavailable
		p.step(scaled)
	})
}

func (p *process) tick() { p.step(machine.Tick{}) }

// step is the member's loop.
func (p *process) step(event machine.Event) {
	if p.Exiting() {
		return
	}
	c := p.cluster
	c.Steps++
	out := p.engine.Step(p.Clock(), event)
	if names := p.engine.Names(); names != p.names {
		// The step that ends the last drain may also switch the names.
		drained, _ := event.(ordinal.Drained)
		for _, b := range drained.Units {
			p.buckets[b].Shift(world.Idle)
		}
		p.rename(names)
	}
	for b, hold := range p.buckets {
		hold.Ask(world.PhaseIn(out.Grant, b))
		hold.AskDue(slices.Contains(out.Due, b))
	}
	p.Grant(out.AdmitUntil, p.noteShift)

	if out.Done {
		p.ExitWhenIdle(p.exit)
		return
	}
	for _, request := range out.Requests {
		p.send(request)
	}
	p.WakeAt(out.WakeAt, p.tick)
	if c.poisoned != nil && slices.ContainsFunc(p.buckets, func(h *world.Hold) bool { return h.Serving() && c.poisoned(h.Index) }) {
		p.panics()
	} else if c.Now < p.pod.sickUntil && !p.doomed && len(out.Active) > 0 {
		p.doomed = true
		p.After(retryPeriod/2, p.crash)
	}
}

// crash ends a sick pod's process. The kubelet restarts it at once the first time, and then waits longer each time.
func (p *process) crash() {
	pod := p.pod
	pod.downUntil = max(pod.downUntil, p.cluster.Now+pod.backOff)
	pod.backOff = min(max(2*pod.backOff, retryPeriod), 5*leaseDuration)
	p.exit()
}

func (p *process) rename(names ordinal.Names) {
	for _, hold := range p.buckets {
		hold.Forget()
	}
	p.names, p.buckets = names, make([]*world.Hold, names.Buckets)
	for b := range p.buckets {
		p.buckets[b] = p.Hold(unit(names, b))
	}
}

// panics ends the process, and the kubelet backs off for longer than a lease duration.
func (p *process) panics() {
	if p.pod.ordinal >= p.names.Buckets || !p.cluster.poisoned(p.pod.ordinal) {
		p.cluster.Reach(panickingKey)
	}
	p.pod.downUntil = p.cluster.Now + 2*absenceGrace
	p.exit()
}
