package statefulset

import "github.com/everyshard/everyshard/test/simulation/world"

// In these cases a key can have two owners, as it can in those of package world.
// A record is lost when it is deleted, corrupted or put back to an earlier state.
const (
	// forceDeleted leaves its process running beside its replacement, as in stock.
	// It lasts until the old process reads the Lease.
	forceDeleted world.Limit = "Force-deleted pod"

	// pastGrace is a pod that cannot write for that long. It keeps running its own bucket, which the others
	// may then take. It lasts until the pod reads the Lease.
	pastGrace world.Limit = "Cut off past the absence grace"

	// cutOffInRename is a pod that cannot write for a lease duration. It keeps running its own bucket, while all the
	// others want other bucket names than the record's and take it for dead. It lasts until the pod reads of a claim
	// that is being renewed, or the rollout replaces it.
	cutOffInRename world.Limit = "Cut off while the buckets change"

	// unclaimedHome runs its own bucket with no claim. Peers that can write do not know of it, and if it may not read
	// either, it does not know of a loan. It lasts until it reads of a claim that is being renewed, or that claim lapses.
	unclaimedHome world.Limit = "Pod that cannot write"

	// lostWhileCutOff lets a pod that never saw the holder's claim take the bucket. A holder that cannot write
	// counts as cut off. It lasts until the holder reads the Lease, or its loan lapses.
	lostWhileCutOff world.Limit = "Record lost while a holder is cut off"

	// lostAtStart lets that pod write before any holder has noticed. It takes its own bucket, or what
	// a restored copy gives it. It lasts until the holder reads the Lease.
	lostAtStart world.Limit = "Record lost as a pod starts"

	// twoRecords is a rollout that changes the component's name or EVERYSHARD_GROUP, so that two records lend
	// the same buckets. It lasts until the rollout ends.
	twoRecords world.Limit = "Changed component or group"

	// stockOtherNames has other bucket names than the record's, or an ordinal at or above the bucket count.
	// It lasts until the pod is replaced.
	stockOtherNames world.Limit = "Stock pod with other buckets"

	// stockScaledUp comes by a scale-up, or in the place of a pod that never joined, while its own bucket
	// is on loan. It lasts until the borrower learns of the pod, and drains.
	stockScaledUp world.Limit = "Stock pod added"

	// stockUncounted happens while the StatefulSet's status looks settled, because a lower pod is missing
	// or ordinals.start was raised. It lasts until the pod exits.
	stockUncounted world.Limit = "Stock pod scaled away"

	// stockHidden needs an inferred count, and that no patched pod at or above the stock pod's ordinal has been heard of
	// for the absence grace. That happens under OnDelete, when lower pods are evicted during a rollout, and in a slow
	// rollback. It lasts until every pod runs the same code. "everyshard enable" removes this case.
	stockHidden world.Limit = "Stock pod hidden from inference"

	// stockFailover looks dead to pods with EVERYSHARD_FAILOVER, as does one with EVERYSHARD_DISABLE.
	// It lasts until every pod runs the same code.
	stockFailover world.Limit = "Stock pod beside failover"

	// countTooLow has a stock pod at or above STATEFUL_REPLICA_COUNT share its keys with a borrower, if a lower
	// pod is patched first. It lasts until the count is corrected, or the pods may read their StatefulSet.
	countTooLow world.Limit = "Count declared too low"

	// accessWithdrawn leaves a running pod with the replicas that it last saw, so it may borrow the bucket of
	// a stock pod that was added since. It lasts until the pod may read again, or is restarted.
	accessWithdrawn world.Limit = "Access to the StatefulSet withdrawn"
)

// In these cases a pod's own bucket can be stopped for longer than a lease duration. All but a record of a later version,
// or one that is put back, need a loan or a change of buckets. Where writes fail as well, add five retry periods.
// Time in which the pod is cut off or throttled does not count.
const (
	// unknownVersion lets running pods keep their own buckets, while starting pods run nothing and loans wait.
	// It lasts until the Lease is deleted.
	unknownVersion world.Limit = "Record of a later version"

	// failedHolder has this pod's own bucket on loan; or pods fail, or cannot write, while the buckets change. It lasts until
	// the pod has watched it be silent for a lease duration. A change of buckets also waits for a renew deadline after an outage.
	failedHolder world.Limit = "Holder fails"

	// lostLoan is a loan of this pod's own bucket, or a record with other bucket names. It covers a record that pods could
	// not keep up to date while those changed, and a copy that looks newer and names an earlier process of the pod.
	// It lasts for a lease duration after the pod noticed.
	lostLoan world.Limit = "Record lost with a loan"

	// stuckShutdown is in the pod's own bucket. The pod keeps that claim, which holds up a change of buckets.
	// It lasts until the reconcile returns or the pod is killed, and then as for a failed holder.
	stuckShutdown world.Limit = "Stuck reconcile at shutdown"

	// stuckRename keeps the old names in force. Under them a pod that is down, or has a malformed variable, may leave
	// more keys without an owner than in stock. It lasts until the reconcile returns, or its pod is restarted.
	stuckRename world.Limit = "Stuck reconcile while the buckets change"

	// panickingKey is in a loan. Each pod in turn borrows it and crashes, where stock would never have reconciled it.
	// It lasts until the key or the reconciler is mended.
	panickingKey world.Limit = "Key that panics"
)

// A loan, and under failover any bucket, gets an owner within a lease duration and two retry periods of
// being lendable. In these cases it can wait longer.
const (
	// lostRestartsWaits begins the waits for dead and departed pods again. It lasts for a lease duration,
	// or the absence grace, after the last pod noticed.
	lostRestartsWaits world.Limit = "Record lost"

	// takerFails covers one that is stuck in its own bucket as it shuts down. The taker is the pod that
	// placement names. It lasts for a lease duration after that pod's last write.
	takerFails world.Limit = "Holder or taker fails"

	// killedAtScaleDown needs another pod to be down, so that the StatefulSet's status does not show which is gone.
	// It lasts until the other has been back for a renew deadline, or the absence grace ends.
	killedAtScaleDown world.Limit = "Pod killed at a scale-down"
)

var breaches = world.Breaches{
	twoRecords:          world.PodsAlike,
	stockOtherNames:     world.PodsAlike,
	stockScaledUp:       world.PodsAlike,
	stockUncounted:      world.PodsAlike,
	stockHidden:         world.PodsAlike,
	stockFailover:       world.PodsAlike,
	countTooLow:         world.PodsAlike,
	unknownVersion:      world.PodsAlike,
	pastGrace:           world.PodsReachServer,
	cutOffInRename:      world.PodsReachServer,
	unclaimedHome:       world.PodsReachServer,
	accessWithdrawn:     world.PodsReachServer,
	lostWhileCutOff:     world.LeasesLeftAlone,
	lostAtStart:         world.LeasesLeftAlone,
	lostLoan:            world.LeasesLeftAlone,
	lostRestartsWaits:   world.LeasesLeftAlone,
	world.OutlivedClaim: world.ReconcilesReturn,
	world.MappedKey:     world.ReconcilesReturn,
	stuckShutdown:       world.ReconcilesReturn,
	stuckRename:         world.ReconcilesReturn,
	panickingKey:        world.ReconcilesReturn,
	world.SlowClock:     world.OneProcess,
	forceDeleted:        world.OneProcess,
	failedHolder:        world.CleanExits,
	takerFails:          world.CleanExits,
	killedAtScaleDown:   world.CleanExits,
}
