package deployment

import "github.com/everyshard/everyshard/test/simulation/world"

// In these cases a key can have two owners, as it can in those of package world.
const (
	// stockOverstays is a stock pod that works on after a freeze, or for more than half a retry period after its
	// release, as it does among its own kind. It lasts until the pod notices, and those reconciles return.
	stockOverstays world.Limit = "Stock pod works past its Lease"

	// stockOtherCount is a stock pod that starts beside running patched pods, and looks only at its own count's Leases.
	// So does a patched pod whose wall clock is over an hour ahead. It lasts until one count's pods are gone.
	stockOtherCount world.Limit = "Stock pod with another bucket count"

	// leaseTampered is such a Lease, taken by a stock pod or by a patched one that did not see it held. Either may
	// hand it on. A change that raises leaseTransitions and does not lower renewTime looks like a takeover, and misleads
	// every pod but the one that it names. An old copy from a clock that was ahead can be such a change, and so can the release of a stock pod
	// that has failed to renew, which it writes whoever has the Lease. It lasts until the holder sees the new one, or
	// its claim lapses; or, if their bucket counts differ, until one count's pods are gone.
	leaseTampered world.Limit = "Lease deleted or edited"

	// twoInOnePod have one component name and no EVERYSHARD_GROUP, so the second takes the first for its own
	// crashed predecessor. It lasts until the first sees that, and happens once.
	twoInOnePod world.Limit = "Two processes in one pod"
)

// In these cases a key can be stopped for longer than under stock.
const (
	// patchedAllDead leaves only stock pods, as does every patched pod leaving while it cannot write. It lasts until
	// five lease durations have passed, a patched pod starts, or the Leases are deleted.
	patchedAllDead world.Limit = "Every patched pod dies at once"

	// tamperedUnheld covers that holder's slot too. It lasts for a lease duration after the change.
	tamperedUnheld world.Limit = "Dead holder's Lease deleted or edited"

	// verySlowWrites each take more than half the renew deadline, with any 429s before them, so claims lapse
	// between renewals. It lasts until writes are quicker.
	verySlowWrites world.Limit = "Very slow writes"

	// blinded is a running pod that loses those permissions. It keeps its buckets. It may not take a dead pod's, even
	// for stock pods' sake, and may claim one that it cannot start. It lasts until they are granted again, or the pod
	// is restarted and runs as stock.
	blinded world.Limit = "List and watch withdrawn"

	// quotaUsedUp leaves no room for a bucket's Lease that is needed later, by a pod that is stock or may not delete
	// Leases. It lasts until the quota is raised, or a slot is deleted.
	quotaUsedUp world.Limit = "Slots use up a quota"

	// countChanges covers a pod that is slow to exit, too. Pods of the new bucket count wait for every Lease
	// of the old, so it lasts until that pod's Leases are released or have expired.
	countChanges world.Limit = "Pod fails while the count changes"
)

var breaches = world.Breaches{
	stockOverstays:      world.PodsAlike,
	stockOtherCount:     world.PodsAlike,
	patchedAllDead:      world.PodsAlike,
	verySlowWrites:      world.PodsReachServer,
	blinded:             world.PodsReachServer,
	quotaUsedUp:         world.PodsReachServer,
	leaseTampered:       world.LeasesLeftAlone,
	tamperedUnheld:      world.LeasesLeftAlone,
	world.OutlivedClaim: world.ReconcilesReturn,
	world.MappedKey:     world.ReconcilesReturn,
	world.SlowClock:     world.OneProcess,
	twoInOnePod:         world.OneProcess,
	countChanges:        world.CleanExits,
}
