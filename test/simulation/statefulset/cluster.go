// Package statefulset runs the state machine of StatefulSet mode in an invented
// cluster: an API server, a StatefulSet controller, stock and patched pods, an
// operator, and faults.
package statefulset

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/world"
)

const (
	retryPeriod   = world.RetryPeriod
	renewDeadline = world.RenewDeadline
	leaseDuration = world.LeaseDuration
	absenceGrace  = 30 * time.Second
	// longLease is the lease duration of pods with other timings.
	longLease = 18 * time.Second
)

type cluster struct {
	*world.World
	set statefulSet
	// leases has the Lease of each value of EVERYSHARD_GROUP.
	leases [2]lease
	// revision is the last that the API server gave out.
	revision int
	// processes has those that are running, and started counts all there have been.
	processes []*process
	started   int
	// failoverUntil and longLeaseUntil are when the last process with that setting ceases to matter.
	failoverUntil, longLeaseUntil time.Duration
	// busyUntil: the API server turns most requests away.
	busyUntil time.Duration
	coverage
	// poisoned, if set, reports whether a reconcile of the bucket panics.
	poisoned func(b int) bool
}

func newCluster(w *world.World) *cluster {
	c := &cluster{World: w}
	w.Excuse, w.Check = c.excuse, c.checkLiveness
	return c
}

// template is what a pod runs with. A stock pod also stands for EVERYSHARD_DISABLE.
type template struct {
	stock         bool
	buckets       int
	port          string
	group         int
	declared      int
	failover      bool
	misconfigured bool
	longLease     bool
}

func (t template) names() ordinal.Names {
	return ordinal.Names{Prefix: "pod-", Suffix: t.port, Buckets: t.buckets}
}

func (t template) timings() machine.Timings {
	lease, renew := leaseDuration, renewDeadline
	if t.longLease {
		lease, renew = longLease, longLease-(leaseDuration-renewDeadline)
	}
	return machine.Timings{LeaseDuration: lease, RenewDeadline: renew, RetryPeriod: retryPeriod}
}

// unit is the world's name for a bucket. Ports differ in their length.
func unit(names ordinal.Names, b int) world.Unit {
	return world.Unit{Layout: 100*len(names.Suffix) + names.Buckets, Index: b}
}
