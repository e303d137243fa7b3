package fence

import (
	"time"
)

func toEarly(t *template) { t.early = true }

// promisesOfParts are those of split clusters, and of a taker's cache.
func promisesOfParts() map[string]func(*fleet) {
	return map[string]func(*fleet){
		"a cluster is split and joined within a second": func(f *fleet) {
			f.splits = true
			f.running(3, template{})
			f.annotate(true)
			f.require(time.Second, "the split", f.isDivided)
			f.annotate(false)
			f.require(time.Second, "the join", f.serves(0, 0))
		},
		"a stuck step holds up a split, and only its own app": func(f *fleet) {
			f.splits = true
			f.running(3, template{})
			f.pod(0).Holds()[0].Prolong(3*leaseDuration, false)
			f.annotate(true)
			f.Run(renewDeadline)
			f.throughout(leaseDuration, "the whole is served", f.serves(0, 0))
		},
		"a stuck step holds up a join, and only its own app": func(f *fleet) {
			f.runningSplit(3, template{})
			f.pod(1).Holds()[maxClusters+1].Prolong(3*leaseDuration, false)
			f.annotate(false)
			f.Run(renewDeadline)
			f.throughout(leaseDuration, "every part is served", f.partsCovered)
		},
		"a pin takes a cluster to 0.2.0 only after a part's long step": func(f *fleet) {
			f.runningSplit(2, template{})
			f.pod(0).Holds()[maxClusters].Prolong(3*leaseDuration, false)
			f.rollOut(f.with(toEarly), 1)
			f.pin(0, 1)
			f.require(4*leaseDuration, "the move", f.serves(1, 0))
			f.rollOut(f.template, 0)
		},
		"a split waits for the last pod of 0.2.0": func(f *fleet) {
			f.runningSplit(3, template{early: true})
			f.rollOut(f.with(func(t *template) { t.early = false }), 1)
			f.throughout(2*leaseDuration, "the whole is served", f.serves(0, 0))
			f.rollOut(f.template, 0)
		},
		"a split waits for the last unpatched pod": func(f *fleet) {
			f.runningSplit(3, template{stock: true, algorithm: 2})
			f.rollOut(f.with(func(t *template) { t.stock = false }), 1)
			f.Run(retryPeriod)
			f.throughout(2*leaseDuration, "the whole is served", f.serves(2, 0))
			f.rollOut(f.template, 0)
		},
		"a rollback to 0.2.0 joins the cluster, whichever pod has it": func(f *fleet) {
			f.runningSplit(3, template{algorithm: f.IntN(3)})
			f.rollOut(f.with(toEarly), 2)
			f.require(3*retryPeriod, "the join", func() bool { return f.owners(0) == 1 })
			f.rollOut(f.template, 0)
		},
		"the parts stop when the cluster's own shard leaves, since an unpatched pod may follow": func(f *fleet) {
			f.runningSplit(3, template{algorithm: 2})
			f.rollOut(f.with(toStock), 2)
			f.require(time.Second, "the stop", func() bool { return f.owners(maxClusters)+f.owners(maxClusters+1) == 0 })
			f.rollOut(f.with(func(t *template) { t.stock = false }), 0)
		},
		"the others stand in for a pod that leaves": func(f *fleet) {
			f.runningSplit(3, template{})
			f.pods[1].terminating, f.replicas = true, 1
			f.pod(1).terminate()
			f.Run(retryPeriod / 4)
			f.require(retryPeriod, "every part is served", f.partsCovered)
			f.scale(3)
		},
		"with failover they go on without the cluster's own shard": func(f *fleet) {
			f.runningSplit(3, failover)
			f.pod(0).goDown(4 * leaseDuration)
			f.throughout(3*leaseDuration, "their own parts are served", f.serves(1, maxClusters+1))
			f.require(0, "every part is served", f.partsCovered)
		},
		"a quota with no room for the parts leaves the cluster whole": func(f *fleet) {
			f.splits = true
			f.running(3, template{})
			f.FullUntil, f.Quota = f.Now+3*leaseDuration, 0
			f.annotate(true)
			f.throughout(2*leaseDuration, "the whole is served", f.serves(0, 0))
		},
		"without Leases the cluster stays whole": func(f *fleet) {
			f.bar()
			f.runningSplit(3, template{})
			f.throughout(leaseDuration, "the whole is served", f.serves(0, 0))
		},
		"deleting every Lease stops no part of a fleet of one template": func(f *fleet) {
			f.readable = true
			f.runningSplit(3, failover)
			f.DeleteAll()
			f.Run(retryPeriod / 2)
			f.throughout(2*leaseDuration, "every part is served", f.partsCovered)
		},
		"one stuck step stops no other part when the mark is lost": func(f *fleet) {
			f.runningSplit(2, template{})
			f.pod(1).Holds()[maxClusters+1].Prolong(6*leaseDuration, false)
			lease := f.Get(leaseNames[0])
			lease.Holder, lease.Transitions = "", lease.Transitions+1
			f.Put(lease)
			f.Run(renewDeadline)
			f.throughout(leaseDuration, "every part is served", f.partsCovered)
		},
		"a holder serves a cluster while the taker fills its cache": func(f *fleet) {
			f.running(2, template{})
			f.pod(1).coolDown(0, 2*leaseDuration)
			f.pin(0, 1)
			f.throughout(2*leaseDuration-time.Second, "the old owner goes on", f.serves(0, 0))
			f.require(2*time.Second, "the move", f.serves(1, 0))
		},
		"a cluster that comes free is taken with a cold cache": func(f *fleet) {
			f.running(2, template{})
			f.pod(1).coolDown(0, 2*leaseDuration)
			f.pin(0, 1)
			f.Run(retryPeriod)
			f.remove(f.pods[0])
			f.require(time.Second, "the move", f.serves(1, 0))
		},
	}
}
