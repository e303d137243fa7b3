package statefulset

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// terminationGrace is how long a pod has between SIGTERM and SIGKILL.
const terminationGrace = 18 * time.Second

type pod struct {
	ordinal     int
	template    template
	terminating bool
	// process is nil while the container is down.
	process *process
	// downUntil delays the container's next start, and cutUntil outlasts a restart.
	downUntil, cutUntil time.Duration
	// crashes is how many more times it dies just after starting.
	crashes int
	// sickUntil: its process dies soon after it gets work. backOff is how long the kubelet will wait after the next such death.
	sickUntil, backOff time.Duration
	// uncounted: it is outside the range, and the status has looked settled all the same.
	uncounted bool
}

// statefulSet is the object and its controller.
type statefulSet struct {
	want     ordinal.Range
	parallel bool
	// installed is how many replicas it had at first.
	installed int
	// Pods below partition are made from current, the others from updated; or the
	// other way round if lowFirst, which stands for OnDelete and a choosy operator.
	current, updated template
	partition        int
	lowFirst         bool
	// readable: RBAC lets the pods watch it.
	readable bool

	// observed and counted are its status.
	observed bool
	counted  int
	// announced is what the pods were last told.
	announced ordinal.Scaled
	// pods is sorted by ordinal.
	pods    []*pod
	syncDue bool
	// pending is how long a new pod of each ordinal takes to be scheduled.
	pending map[int]time.Duration
	// refusedUntil: no pod can be created.
	refusedUntil time.Duration
}

func (s *statefulSet) scaled() ordinal.Scaled {
	if !s.readable {
		return ordinal.Scaled{Unavailable: true}
	}
	oneTemplate := s.current == s.updated && !slices.ContainsFunc(s.pods, func(p *pod) bool { return p.template != s.updated })
	return ordinal.Scaled{Range: s.want, Settled: s.observed && s.counted <= s.want.Len(), OneTemplate: oneTemplate}
}

func (s *statefulSet) templateFor(ordinal int) template {
	if s.updates(ordinal) {
		return s.updated
	}
	return s.current
}

func (s *statefulSet) updates(ordinal int) bool { return ordinal >= s.partition != s.lowFirst }

func (s *statefulSet) pod(ordinal int) *pod {
	for _, p := range s.pods {
		if p.ordinal == ordinal {
			return p
		}
	}
	return nil
}

// steady reports whether the controller has nothing left to do.
func (s *statefulSet) steady() bool {
	return len(s.pods) == s.want.Len() && !slices.ContainsFunc(s.pods, func(p *pod) bool {
		return !p.ready() || !s.want.Has(p.ordinal) || s.updates(p.ordinal) && p.template != s.updated
	})
}

func (p *pod) ready() bool { return p.process != nil && !p.terminating }

// edited follows a change of the spec, or of the right to read it.
func (c *cluster) edited() {
	c.set.observed = false
	c.announce()
	c.resync()
}

func (c *cluster) announce() {
	c.set.announced = c.set.scaled()
	for _, p := range c.processes {
		p.tellCount(0)
	}
}

func (c *cluster) resync() {
	if !c.set.syncDue {
		c.set.syncDue = true
		c.After(c.Between(10*time.Millisecond, 300*time.Millisecond), c.sync)
	}
}

// sync is one pass of the StatefulSet controller.
func (c *cluster) sync() {
	s := &c.set
	s.syncDue = false
	// The pods that a pass creates are not counted until the next.
	s.observed, s.counted = true, len(s.pods)
	if c.act(); len(s.pods) > s.counted {
		c.resync()
	}
	for _, p := range s.pods {
		p.uncounted = p.uncounted || s.counted <= s.want.Len() && !s.want.Has(p.ordinal)
	}
	if s.scaled() != s.announced {
		c.announce()
	}
}

func (c *cluster) act() {
	s, allReady := &c.set, true
	for ordinal := s.want.Start; ordinal < s.want.End; ordinal++ {
		p := s.pod(ordinal)
		if p == nil && c.Now < s.refusedUntil {
			return
		}
		if p == nil {
			p = &pod{ordinal: ordinal, template: s.templateFor(ordinal), downUntil: c.Now + s.pending[ordinal]}
			if c.Mishap(0.05) {
				c.Note("pod pending")
				p.downUntil = c.Now + c.Between(0, 2*leaseDuration)
			}
			s.pods = append(s.pods, p)
			slices.SortFunc(s.pods, func(a, b *pod) int { return a.ordinal - b.ordinal })
			c.launch(p)
		}
		if allReady = allReady && p.ready(); !allReady && !s.parallel {
			return
		}
	}
	for _, p := range slices.Backward(slices.Clone(s.pods)) {
		if !s.want.Has(p.ordinal) {
			if c.remove(p); !s.parallel {
				return
			}
		}
	}
	for _, p := range slices.Backward(s.pods) {
		if allReady && s.want.Has(p.ordinal) && s.updates(p.ordinal) && p.template != s.updated {
			c.remove(p)
			return
		}
	}
}

// launch is the kubelet starting a container.
func (c *cluster) launch(p *pod) {
	c.After(max(0, p.downUntil-c.Now)+c.Between(50*time.Millisecond, time.Second), func() {
		if p.terminating {
			return
		}
		if c.Mishap(0.005) {
			c.Note("403 for a moment as a pod starts")
			c.restartServer(c.Between(0, retryPeriod))
		}
		c.start(p)
		if process := p.process; p.crashes > 0 && !c.Calm {
			p.crashes--
			c.After(c.Between(0, 300*time.Millisecond), process.kill)
		}
		c.After(c.Between(0, time.Second), c.resync)
	})
}

func (c *cluster) remove(p *pod) {
	if p.terminating {
		return
	}
	p.terminating = true
	process := p.process
	if process == nil {
		c.exited(p)
		return
	}
	c.Log(process.Name + " gets SIGTERM")
	c.After(terminationGrace, process.kill)
	process.terminate()
}

func (p *process) kill() {
	if !p.Dead {
		p.exit()
	}
}

// exited follows the end of a pod's process.
func (c *cluster) exited(p *pod) {
	if !p.terminating {
		c.launch(p)
		return
	}
	c.After(c.Latency(), func() { c.forget(p) })
}

// forget deletes a pod's object, whether or not its process has ended.
func (c *cluster) forget(p *pod) {
	p.terminating = true
	c.set.pods = slices.DeleteFunc(c.set.pods, func(other *pod) bool { return other == p })
	c.resync()
}
