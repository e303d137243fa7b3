// Package operator runs the state machine of package cohort in an invented cluster: an API server, patched pods of several
// settings, stock pods whose leader works on every key, and faults. All of them elect their leader as client-go does.
//
// Package deployment has what concerns the buckets' own Leases, such as quotas and edits. Here only the leader's is tampered with.
package operator

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/leasename"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/test/simulation/namespace"
	"github.com/everyshard/everyshard/test/simulation/world"
)

const (
	retryPeriod   = world.RetryPeriod
	renewDeadline = world.RenewDeadline
	leaseDuration = world.LeaseDuration
	// terminationGrace is how long a pod has between SIGTERM and SIGKILL.
	terminationGrace = 18 * time.Second

	leaderLease = "leader"
)

var (
	timings = machine.Timings{LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod}
	// everyKey is what a stock leader works on.
	everyKey = world.Unit{}
)

type (
	server = namespace.Server[*process]
	state  = namespace.State[*process]
)

type fleet struct {
	*world.World
	*server
	// releases is the program's LeaderElectionReleaseOnCancel.
	releases bool
	// pods leaves out those that are terminating. processes has all that are running.
	pods      []*pod
	processes []*process
	// made counts the pods and processes that there have been.
	made int
	coverage
}

func newFleet(w *world.World) *fleet {
	f := &fleet{World: w, releases: true}
	f.server = namespace.NewServer(w, func(writer *process, before, next claims.Lease) bool {
		if writer.wroteAt = f.Now; next.Name == leaderLease && next.Renewed != before.Renewed {
			writer.renewedAt = f.Now
		}
		// A stock leader that has failed to renew releases the Lease, whoever has it by then.
		return writer.member == nil && next.Holder == "" && before.Holder != writer.names.Self
	})
	w.Excuse, w.Check = f.excuse, f.checkLiveness
	return f
}

// template is what a pod runs with.
type template struct {
	stock   bool
	buckets int
	// variant stands for the other settings.
	variant int
	// revision tells rollouts apart.
	revision int
	// late is how long after its start it is ready to share.
	late time.Duration
}

func (t template) digest() string { return fmt.Sprint(t.buckets, "-", t.variant) }

// group returns the buckets' Leases.
func (t template) group() claims.Group {
	g := claims.Group{GroupID: claims.GroupID{Family: t.digest() + ".", Size: t.buckets}}
	for b := range t.buckets {
		g.Units = append(g.Units, leasename.Of(g.GroupID, b))
	}
	return g
}

// unit returns the world's name for a bucket.
func (t template) unit(bucket int) world.Unit {
	return world.Unit{Layout: t.buckets + 10*t.variant, Index: bucket}
}

type pod struct {
	name        string
	template    template
	terminating bool
	// process is nil while the container is down, which it stays until downUntil.
	process   *process
	downUntil time.Duration
}

// add makes a pod.
func (f *fleet) add(t template) *pod {
	f.made++
	p := &pod{name: fmt.Sprint("pod-", f.made), template: t}
	f.pods = append(f.pods, p)
	f.launch(p)
	return p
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
	f.pods = slices.DeleteFunc(f.pods, func(other *pod) bool { return other == p })
	if process := p.process; process != nil {
		f.Log(process.Name + " gets SIGTERM")
		f.After(terminationGrace, process.kill)
		process.Deliver(process.terminate)
	}
}

func (f *fleet) process(of *world.Process) *process {
	return f.processes[slices.IndexFunc(f.processes, func(p *process) bool { return p.Process == of })]
}
