package simulation

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// terminationGrace is how long a pod has between SIGTERM and SIGKILL.
const terminationGrace = 12 * time.Second

// template is what a pod runs with. A stock pod also stands for EVERYSHARD_DISABLE.
type template struct {
	stock         bool
	buckets       int
	port          string
	declared      int
	failover      bool
	misconfigured bool
	longLease     bool
}

func (t template) names() ordinal.Names {
	return ordinal.Names{Prefix: "pod-", Suffix: t.port, Buckets: t.buckets}
}

func (t template) timings() ordinal.Timings {
	lease, renew := leaseDuration, renewDeadline
	if t.longLease {
		lease, renew = longLease, longLease-(leaseDuration-renewDeadline)
	}
	return ordinal.Timings{
		LeaseDuration: ordinal.Duration(lease), RenewDeadline: ordinal.Duration(renew),
		RetryPeriod: ordinal.Duration(retryPeriod), AbsenceGrace: ordinal.Duration(absenceGrace),
	}
}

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
}

// statefulSet is the object and its controller.
type statefulSet struct {
	want     ordinal.Range
	parallel bool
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
	// undercounted: it has looked settled while a surplus pod stood in for a missing one.
	undercounted bool
	// pods is sorted by ordinal.
	pods    []*pod
	syncDue bool
}

func (s *statefulSet) scaled() ordinal.Scaled {
	if !s.readable {
		return ordinal.Scaled{Unavailable: true}
	}
	return ordinal.Scaled{Range: s.want, Settled: s.observed && s.counted <= s.want.Len()}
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
func (w *world) edited() {
	w.set.observed = false
	w.announce()
	w.resync()
}

func (w *world) announce() {
	for _, p := range w.processes {
		p.tellCount(0)
	}
}

func (w *world) resync() {
	if !w.set.syncDue {
		w.set.syncDue = true
		w.after(w.between(10*time.Millisecond, 300*time.Millisecond), w.sync)
	}
}

// sync is one pass of the StatefulSet controller.
func (w *world) sync() {
	s := &w.set
	s.syncDue = false
	before := s.scaled()
	w.act()
	s.observed, s.counted = true, len(s.pods)
	if s.counted <= s.want.Len() && slices.ContainsFunc(s.pods, func(p *pod) bool { return !s.want.Has(p.ordinal) }) {
		s.undercounted = true
	}
	if s.scaled() != before {
		w.announce()
	}
}

func (w *world) act() {
	s, allReady := &w.set, true
	for ordinal := s.want.Start; ordinal < s.want.End; ordinal++ {
		p := s.pod(ordinal)
		if p == nil {
			p = &pod{ordinal: ordinal, template: s.templateFor(ordinal)}
			if !w.calm && w.chance(0.05) {
				w.note("pod pending")
				p.downUntil = w.now + w.between(0, 2*leaseDuration)
			}
			s.pods = append(s.pods, p)
			slices.SortFunc(s.pods, func(a, b *pod) int { return a.ordinal - b.ordinal })
			w.launch(p)
		}
		if allReady = allReady && p.ready(); !allReady && !s.parallel {
			return
		}
	}
	for _, p := range slices.Backward(slices.Clone(s.pods)) {
		if !s.want.Has(p.ordinal) {
			if w.remove(p); !s.parallel {
				return
			}
		}
	}
	for _, p := range slices.Backward(s.pods) {
		if allReady && s.want.Has(p.ordinal) && s.updates(p.ordinal) && p.template != s.updated {
			w.remove(p)
			return
		}
	}
}

// launch is the kubelet starting a container.
func (w *world) launch(p *pod) {
	w.after(max(0, p.downUntil-w.now)+w.between(50*time.Millisecond, time.Second), func() {
		if p.terminating {
			return
		}
		w.start(p)
		if process := p.process; p.crashes > 0 && !w.calm {
			p.crashes--
			w.after(w.between(0, 300*time.Millisecond), process.kill)
		}
		w.after(w.between(0, time.Second), w.resync)
	})
}

func (w *world) remove(p *pod) {
	if p.terminating {
		return
	}
	p.terminating = true
	process := p.process
	if process == nil {
		w.exited(p)
		return
	}
	w.log(process.name() + " gets SIGTERM")
	w.after(terminationGrace, process.kill)
	process.terminate()
}

func (p *process) kill() {
	if !p.dead {
		p.exit()
	}
}

// exited follows the end of a pod's process.
func (w *world) exited(p *pod) {
	if !p.terminating {
		w.launch(p)
		return
	}
	w.after(w.latency(), func() {
		w.set.pods = slices.DeleteFunc(w.set.pods, func(other *pod) bool { return other == p })
		w.resync()
	})
}
