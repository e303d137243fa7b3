// Package fence runs Argo CD's fence in an invented cluster: an API server, replicas whose
// views of the clusters and of their own number differ, unpatched replicas, an operator, and faults.
package fence

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/test/simulation/namespace"
	"github.com/everyshard/everyshard/test/simulation/world"
)

const (
	retryPeriod   = world.RetryPeriod
	renewDeadline = world.RenewDeadline
	leaseDuration = world.LeaseDuration
	// terminationGrace is how long a pod has between SIGTERM and SIGKILL.
	terminationGrace = 6 * time.Second

	maxClusters = 4
)

var timings = machine.Timings{LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod}

type (
	server = namespace.Server[*process]
	state  = namespace.State[*process]
)

type fleet struct {
	*world.World
	*server
	// secrets, replicas and template are what the operator has asked for.
	secrets  [maxClusters]secret
	replicas int
	template template
	// readable: pods may read their StatefulSet. barred: they may never use Leases.
	readable, barred bool
	// splits means that cluster 0 may be split in this schedule, and split that its Secret asks for that.
	splits, split bool
	// plan has one more than the shard of each cluster that the published plan moves, or 0.
	plan [maxClusters]int

	// pods has the current one of each ordinal, or nil. processes has all that are running.
	pods      []*pod
	processes []*process
	made      int
	coverage
}

// secret registers a cluster. pin is one more than the shard, or 0.
type secret struct {
	exists bool
	pin    int
}

// template is what a pod runs with.
type template struct {
	stock, failover bool
	// early is release 0.2.0, which knows no parts and no plan.
	early bool
	// variable is the declared replica count, and algorithm shifts every cluster's shard.
	variable, algorithm int
	// revision tells apart templates that are otherwise the same.
	revision int
}

func newFleet(w *world.World) *fleet {
	f := &fleet{World: w}
	f.server = namespace.NewServer(w, func(writer *process, _, next claims.Lease) bool {
		if next.Member != nil && writer.named(next.Member.Identity) {
			writer.beatAt = w.Now
		}
		if writer.wroteAt = w.Now; writer.Dead {
			f.lastDeath = w.Now
		}
		return false
	})
	w.Excuse, w.Check = f.excuse, f.checkLiveness
	return f
}

// view is the fleet as one process believes it to be.
type view struct {
	// homes has each cluster's shard, or -1 if it does not exist.
	homes          [maxClusters]int
	shards         int
	uniform, split bool
}

// viewFor returns what a pod would see if it looked now.
func (f *fleet) viewFor(t template) view {
	v := view{shards: t.variable}
	if f.readable && !t.stock {
		v.uniform = t == f.template && !slices.ContainsFunc(f.pods, func(p *pod) bool { return p != nil && p.template != t })
		if !slices.ContainsFunc(f.pods, func(p *pod) bool { return p != nil && p.template.stock }) {
			v.shards = f.replicas
		}
	}
	for c, s := range f.secrets {
		switch {
		case !s.exists:
			v.homes[c] = -1
		case s.pin > 0 && s.pin <= v.shards:
			v.homes[c] = s.pin - 1
			continue
		case f.plan[c] > 0 && f.plan[c] <= v.shards && !t.stock && !t.early && !f.barred:
			v.homes[c] = f.plan[c] - 1
		default:
			v.homes[c] = (c + t.algorithm) % v.shards
		}
		if c == 0 {
			v.split = f.split && s.exists && v.shards > 1 && !t.stock && !t.early
		}
	}
	return v
}

// changed has every process look again, each in its own time.
func (f *fleet) changed() {
	for _, p := range f.processes {
		p.After(max(0, p.staleUntil-f.Now)+f.Between(0, retryPeriod/10), p.look)
	}
}

// owners counts the processes that are serving a cluster or a part.
func (f *fleet) owners(lease int) (owners int) {
	for _, p := range f.processes {
		if p.Holds()[lease].Serving() {
			owners++
		}
	}
	return owners
}

func (f *fleet) process(of *world.Process) *process {
	return f.processes[slices.IndexFunc(f.processes, func(p *process) bool { return p.Process == of })]
}
