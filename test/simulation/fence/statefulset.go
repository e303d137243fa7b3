package fence

import (
	"fmt"
	"slices"
	"time"
)

type pod struct {
	ordinal     int
	template    template
	terminating bool
	// process is nil while the container is down.
	process *process
	// downUntil delays the container's next start.
	downUntil time.Duration
}

func (p *pod) name() string { return fmt.Sprint("ctl-", p.ordinal) }

// reconcile is the StatefulSet controller, but for rollouts.
func (f *fleet) reconcile() {
	for len(f.pods) < f.replicas {
		f.pods = append(f.pods, nil)
	}
	for ordinal, p := range f.pods {
		switch {
		case p == nil && ordinal < f.replicas:
			f.pods[ordinal] = &pod{ordinal: ordinal, template: f.template}
			f.launch(f.pods[ordinal])
		case p != nil && ordinal >= f.replicas:
			f.remove(p)
		}
	}
	f.changed()
}

// launch is the kubelet starting a container.
func (f *fleet) launch(p *pod) {
	f.After(max(0, p.downUntil-f.Now)+f.Between(50*time.Millisecond, time.Second), func() {
		if !p.terminating {
			p.process = f.start(p)
		}
	})
}

// remove deletes a pod gracefully.
func (f *fleet) remove(p *pod) {
	if p.terminating {
		return
	}
	p.terminating = true
	if process := p.process; process != nil {
		f.Log(process.Name + " gets SIGTERM")
		f.After(terminationGrace, process.kill)
		process.Deliver(process.terminate)
	} else {
		f.gone(p)
	}
}

// gone is the end of a pod's object. Its process has ended, unless it was deleted by force.
func (f *fleet) gone(p *pod) {
	if f.pods[p.ordinal] == p {
		f.pods[p.ordinal] = nil
		f.After(f.Latency(), f.reconcile)
	}
}

// rollOut replaces the pods from the top down to an ordinal, one at a time.
func (f *fleet) rollOut(t template, partition int) {
	f.template = t
	f.changed()
	for ordinal := f.replicas - 1; ordinal >= partition; ordinal-- {
		if p := f.pods[ordinal]; p != nil && p.template != t {
			f.remove(p)
		}
		f.Await(time.Minute, func() bool { p := f.pods[ordinal]; return p != nil && p.template == t && p.process != nil })
		f.Run(f.Between(0, retryPeriod))
	}
}

func (f *fleet) scale(replicas int) {
	f.replicas = replicas
	f.reconcile()
}

func (p *process) kill() {
	if p.Dead {
		return
	}
	f := p.fleet
	if p.fence != nil && !p.Exiting() {
		f.lastKilled = p
	}
	if p.fence != nil {
		f.troubleOfGone = max(f.troubleOfGone, min(f.Now, p.troubledUntil()))
	}
	p.Exit()
	f.lastDeath = f.Now
	f.processes = slices.DeleteFunc(f.processes, func(other *process) bool { return other == p })
	if p.pod.process = nil; p.pod.terminating {
		f.gone(p.pod)
	} else {
		f.launch(p.pod)
	}
}
