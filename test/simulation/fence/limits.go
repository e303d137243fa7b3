package fence

import "github.com/everyshard/everyshard/test/simulation/world"

// In these cases a cluster can have two owners, as it can in those of package world.
const (
	// unpatchedReplica covers one patched by everyshard 0.1.0. It neither waits for a Lease nor writes one, so a move to
	// or from it is as unsafe as without the patch. It lasts until the replica agrees with the others on the cluster,
	// and the old owner's work has ended. If a patched process's slot still speaks for its shard, as after a kill,
	// it lasts a lease duration longer.
	unpatchedReplica world.Limit = "Unpatched replica"

	// failoverBeside takes that replica for dead. It lasts until the replica is patched, or failover is off.
	failoverBeside world.Limit = "Failover beside an unpatched replica"

	// cannotWrite is a replica that is refused, frozen or cut off. Without failover it goes on with its own clusters, and
	// with failover too if it has never been allowed Leases. That matters only if one of those clusters moves.
	// It lasts until the replica hears of the move and its running steps end, or it can use its Leases again.
	cannotWrite world.Limit = "Replica cannot use its Leases"

	// leaseTampered is such a Lease, taken by a replica that did not see it held, or that took the change for a
	// takeover. That replica may hand the Lease on. It lasts until the holder sees the new one.
	leaseTampered world.Limit = "Lease deleted or edited"

	// forceDeleted leaves a process running, whose clusters the next pod of that name takes at once.
	// It lasts until the old process sees that, or is killed.
	forceDeleted world.Limit = "Pod deleted by force"
)

// In these cases a cluster can wait longer for its owner than without the fence.
const (
	// holderFails is an owner that dies, is frozen or is cut off, or a replica that dies once it has asked for a part. It lasts for a lease duration after
	// its last heartbeat, or after the new owner first read the Leases.
	holderFails world.Limit = "Owner fails as its cluster moves"

	// tamperedUnheld is a deletion or an edit, of the Lease or of the owner's slot. It lasts until the owner writes
	// it again, or for a lease duration after the change or after the new owner first read the Leases.
	tamperedUnheld world.Limit = "Lease taken away from its owner"

	// cannotFollow is a replica that could once list and watch them, and is now refused or cut off.
	// It lasts until the replica can again, or is restarted.
	cannotFollow world.Limit = "New owner cannot watch the Leases"

	// failoverStops comes about because a replica that cannot write its heartbeat gives up its clusters.
	// If none can write, none is managed. It lasts until one can.
	failoverStops world.Limit = "Failover, and no writes"

	// partsNeedLeases is a replica that is refused, frozen or cut off while a cluster is split. No part is run without
	// a claim. It lasts until the others have marked the replica gone, or the cluster's own shard has waited as long and runs all of it.
	partsNeedLeases world.Limit = "Split, and no Leases"

	// rolledBackSplit is the cluster's own shard at release 0.2.0, with no later replica left to make the cluster
	// whole. It lasts for a lease duration after the last of those, or after the pod first read the Leases.
	rolledBackSplit world.Limit = "Rolled back while split"
)

var breaches = world.Breaches{
	unpatchedReplica:    world.PodsAlike,
	failoverBeside:      world.PodsAlike,
	cannotWrite:         world.PodsReachServer,
	cannotFollow:        world.PodsReachServer,
	partsNeedLeases:     world.PodsReachServer,
	rolledBackSplit:     world.PodsAlike,
	failoverStops:       world.PodsReachServer,
	leaseTampered:       world.LeasesLeftAlone,
	tamperedUnheld:      world.LeasesLeftAlone,
	world.OutlivedClaim: world.ReconcilesReturn,
	world.SlowClock:     world.OneProcess,
	forceDeleted:        world.OneProcess,
	holderFails:         world.CleanExits,
}
