package deployment

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/everyshard/everyshard/test/simulation/world"
)

type pod struct {
	name        string
	template    template
	terminating bool
	// process is nil while the container is down.
	process *process
	// downUntil delays the container's next start.
	downUntil time.Duration
	// crashes is how many more times it dies soon after starting.
	crashes int
	starts  int
	// Until crashesUntil it dies soon after it has work. backOff is how long it then stays down.
	crashesUntil, backOff time.Duration
	// idle: its workers never return, so it never becomes ready.
	idle bool
}

// process is one run of a pod's container.
type process struct {
	*world.Process
	cluster *cluster
	pod     *pod
	// holder is part of every identity that it writes, and of no other's.
	holder string
	// serves counts the reconcilers that it has started.
	serves int
	// wroteAt is when the server last took a write of it.
	wroteAt time.Duration

	// A patched process has a member, and a stock one an elector for each Lease.
	*member
	electors []*elector
}

// add makes a pod.
func (c *cluster) add(t template) *pod {
	c.made++
	p := &pod{name: "pod-" + strconv.Itoa(c.made), template: t}
	c.pods, c.longestLease = append(c.pods, p), max(c.longestLease, t.timings().LeaseDuration)
	c.launch(p)
	return p
}

// launch is the kubelet starting a container.
func (c *cluster) launch(p *pod) {
	c.After(max(0, p.downUntil-c.Now)+c.Between(50*time.Millisecond, time.Second), func() {
		if p.terminating {
			return
		}
		p.process = c.start(p)
		if p.crashes > 0 {
			p.crashes--
			p.downUntil = c.Now + retryPeriod
			c.After(c.Between(0, 2*retryPeriod), p.process.kill)
		}
	})
}

func (c *cluster) start(pod *pod) *process {
	c.made++
	pod.starts++
	t, host := pod.template, pod.name
	if t.hostNetwork {
		host = "node"
	}
	p := &process{Process: c.Start(fmt.Sprintf("%s#%d", pod.name, c.made)), cluster: c, pod: pod, holder: fmt.Sprintf("(%d)", c.made)}
	c.processes, c.revisions[p.holder] = append(c.processes, p), t.revision
	if c.Tracing() {
		c.Log(fmt.Sprintf("%s starts as %+v", p.Name, t))
	}
	if t.stock {
		p.Admit(world.Never)
	} else {
		p.member = newMember(p, host)
	}
	if t.late > 0 && t.reconcilers > 1 {
		p.serve(t.reconcilers - 1)
		p.After(t.late, func() { p.serve(t.reconcilers) })
	} else {
		p.serve(t.reconcilers)
	}
	return p
}

// serve starts reconcilers until it has so many.
func (p *process) serve(reconcilers int) {
	if p.pod.terminating {
		return
	}
	from := p.serves
	if p.serves = reconcilers; p.member != nil {
		p.tellGroups()
		return
	}
	for r := from; r < reconcilers; r++ {
		for _, name := range p.cluster.group(r, p.pod.template.buckets).Units {
			p.electors = append(p.electors, newElector(p, name))
		}
	}
}

// remove deletes a pod gracefully.
func (c *cluster) remove(p *pod) {
	if p.terminating {
		return
	}
	p.terminating = true
	c.pods = slices.DeleteFunc(c.pods, func(other *pod) bool { return other == p })
	if process := p.process; process != nil {
		c.Log(process.Name + " gets SIGTERM")
		c.After(terminationGrace, process.kill)
		process.Deliver(process.terminate)
	}
}

func (p *process) terminate() {
	if p.member != nil {
		p.stop()
		return
	}
	for _, e := range p.electors {
		e.stop()
	}
	p.After(p.cluster.Between(time.Second, retryPeriod), p.kill)
}

func (p *process) kill() {
	if p.Dead {
		return
	}
	c := p.cluster
	p.Exit()
	c.processes = slices.DeleteFunc(c.processes, func(other *process) bool { return other == p })
	if p.pod.process == p {
		p.pod.process = nil
		c.launch(p.pod)
	}
}

// crashIfSick kills a process that has just been given work, if its pod cannot take any.
func (p *process) crashIfSick() {
	c, pod := p.cluster, p.pod
	if c.Now >= pod.crashesUntil {
		return
	}
	p.After(retryPeriod/2, func() {
		pod.downUntil, pod.backOff = c.Now+pod.backOff, max(retryPeriod, 2*pod.backOff)
		p.kill()
	})
}

func (c *cluster) process(of *world.Process) *process {
	return c.processes[slices.IndexFunc(c.processes, func(p *process) bool { return p.Process == of })]
}
