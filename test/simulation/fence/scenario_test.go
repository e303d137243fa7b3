package fence

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/simulation/seeds"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// story plays a scenario, after which the fleet must come to rest.
func story(tell func(*fleet)) seeds.Play {
	return func(w *world.World) {
		f := newFleet(w)
		for c := range f.secrets {
			f.secrets[c].exists = true
		}
		tell(f)
		f.comeToRest()
	}
}

// running installs a fleet and waits until it is at rest. Cluster c is on shard c modulo the replicas.
func (f *fleet) running(replicas int, t template) {
	t.variable = replicas
	f.template = t
	f.scale(replicas)
	f.Run(leaseDuration)
	f.comeToRest()
}

func (f *fleet) pod(ordinal int) *process { return f.pods[ordinal].process }

func (f *fleet) serves(ordinal, cluster int) func() bool {
	return func() bool {
		return f.pods[ordinal] != nil && f.pod(ordinal) != nil && f.pod(ordinal).Holds()[cluster].Serving()
	}
}

func (f *fleet) covered() bool {
	for c, s := range f.secrets {
		if s.exists && f.owners(c) != 1 {
			return false
		}
	}
	return true
}

func (f *fleet) require(within time.Duration, what string, condition func() bool) {
	if !f.Await(within, condition) {
		f.Fail(fmt.Sprintf("stopped: not within %s: %s", within, what))
	}
}

// throughout lets time pass, during which a condition must hold.
func (f *fleet) throughout(length time.Duration, what string, condition func() bool) {
	if f.Await(length, func() bool { return !condition() }) {
		f.Fail("stopped being so: " + what)
	}
}

// with returns the fleet's template after a change.
func (f *fleet) with(change func(*template)) template {
	t := f.template
	change(&t)
	return t
}

// onlyOwnShardsHeld requires that every claim there has been was made by the cluster's own shard.
func (f *fleet) onlyOwnShardsHeld() {
	for c, name := range leaseNames[:maxClusters] {
		for _, s := range f.History[name] {
			if s.Holder != "" && s.Writer != nil && !s.Writer.owns(c) {
				f.Fail(fmt.Sprintf("cluster %d moved to %s", c, s.Writer.Name))
			}
		}
	}
}

// runningSplit is running, with cluster 0 split. Part p is on shard p modulo the replicas.
func (f *fleet) runningSplit(replicas int, t template) {
	f.splits, f.split = true, true
	f.running(replicas, t)
}

// partsCovered reports whether every part of cluster 0 has one owner, in either form.
func (f *fleet) partsCovered() bool {
	return !slices.ContainsFunc(f.leasesOf(0)[1:], func(part int) bool { return f.owners(part) != 1 }) || f.owners(0) == 1
}

func (f *fleet) isDivided() bool { return f.unrestOfParts() == "" }
