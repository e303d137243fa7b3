// Package sharding gives every cluster of a multi-cluster controller exactly one shard.
//
// It does not fence a handover. Replicas that know the same clusters, algorithm
// and replica count (and, under [ConsistentHashing] or [Balanced], the same apps
// or [Plan]) agree on every owner. While a change has reached only some of them, a cluster that it
// moves can have two owners or none.
//
// An assignment is a pure function of the set of clusters, whatever their order.
// Clusters whose servers have one [CanonicalServer] are duplicates: they form
// one group, with one shard. The group is represented by its lowest ID, and its
// pin is the valid pin with the lowest ID.
//
// Without duplicates or invalid pins, [Legacy], [RoundRobin] and
// [ConsistentHashing] give exactly the shards that Argo CD gives.
//
// Use [Assign] for one answer, and a [Cache] in a running controller.
package sharding
