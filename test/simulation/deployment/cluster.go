// Package deployment runs the state machine of Lease mode in an invented cluster: an API
// server, patched pods, stock pods with client-go's way of electing, an operator, and faults.
package deployment

import (
	"strconv"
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
	// longLease is the lease duration of pods with other timings.
	longLease = 18 * time.Second
	// terminationGrace is how long a pod has between SIGTERM and SIGKILL.
	terminationGrace = 18 * time.Second

	maxReconcilers = 5
)

type (
	server = namespace.Server[*process]
	state  = namespace.State[*process]
)

type cluster struct {
	*world.World
	*server
	// pods leaves out those that are terminating. processes has all that are running.
	pods      []*pod
	processes []*process
	// made counts the pods and processes that there have been.
	made int
	// units has the world's name for each bucket's Lease, and leaseNames is its inverse.
	units      map[string]world.Unit
	leaseNames map[world.Unit]string
	// revisions has that of every process there has been, by its holder.
	revisions map[string]int
	// longestLease is the longest lease duration that a pod has had.
	longestLease time.Duration
	coverage
}

func newCluster(w *world.World) *cluster {
	c := &cluster{World: w, units: map[string]world.Unit{}, leaseNames: map[world.Unit]string{}, revisions: map[string]int{}}
	c.server = namespace.NewServer(w, c.vet)
	w.Excuse, w.Check = c.excuse, c.checkLiveness
	return c
}

// template is what a pod runs with.
type template struct {
	stock                bool
	reconcilers, buckets int
	longLease            bool
	// revision tells rollouts apart.
	revision int
	// late is how long after the others its last reconciler starts.
	late time.Duration
	// anonymous: its token does not name the pod. hostNetwork: its host name is the node's.
	anonymous, hostNetwork bool
}

func (t template) timings() machine.Timings {
	if t.longLease {
		return machine.Timings{LeaseDuration: longLease, RenewDeadline: longLease - (leaseDuration - renewDeadline), RetryPeriod: retryPeriod}
	}
	return machine.Timings{LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod}
}

// group returns the Leases of a reconciler, under stock's names.
func (c *cluster) group(reconciler, buckets int) claims.Group {
	id, names := claims.GroupID{Family: "r" + strconv.Itoa(reconciler) + ".", Size: buckets}, make([]string, buckets)
	for b := range names {
		names[b] = leasename.Of(id, b)
		unit := world.Unit{Family: reconciler, Layout: buckets, Index: b}
		c.units[names[b]], c.leaseNames[unit] = unit, names[b]
	}
	return claims.Group{GroupID: id, Units: names}
}
