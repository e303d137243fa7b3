package operator

import "github.com/everyshard/everyshard/test/simulation/world"

// In these cases a key can have two owners, as it can in those of package world.
const (
	// stockOverstays is a stock leader that works on after its Lease has expired, as after a freeze or a late answer, or while
	// it releases a Lease that it has failed to renew. It does so among its own kind too. It lasts until the pod notices, and exits.
	stockOverstays world.Limit = "Stock leader works past its Lease"

	// leaseTampered lets a pod lead at once, as it does among stock pods. So does the release of a stock leader that has failed
	// to renew, which it writes whoever has the Lease. The extension of an old copy can pass for no change.
	// From the next write of the Lease, it lasts until the earlier leader fails to renew, and its cohort's claims lapse.
	leaseTampered world.Limit = "Leader's Lease deleted or edited"
)

// In these cases a key can be stopped for longer than under stock.
const (
	// extenderFails is a pod that has extended the Lease of a leader that died or left without releasing it, and then fails or leaves before it can lead.
	// Stock pods, pods of other settings, and those that are not ready to share, wait for a lease duration from its last extension.
	extenderFails world.Limit = "Leader and follower go in turn"

	// quotaUsedUp has room for the leader's Lease, and not for the buckets'. An admission policy that spares only the leader's does the same.
	// It lasts until the quota is raised, or the controllers are no longer named.
	quotaUsedUp world.Limit = "No room for the buckets' Leases"
)

var breaches = world.Breaches{
	stockOverstays:      world.PodsAlike,
	quotaUsedUp:         world.PodsReachServer,
	leaseTampered:       world.LeasesLeftAlone,
	world.OutlivedClaim: world.ReconcilesReturn,
	world.SlowClock:     world.OneProcess,
	extenderFails:       world.PodsAlike,
}
