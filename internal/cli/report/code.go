package report

// Code names a kind of problem, and does not change between releases. Besides the constants here, each
// Cause of package internal/injected/ordinal is a code, and so is each WarningKind of package sharding.
type Code string

// Any fleet can have these.
const (
	// NoReplicas: the controller is scaled to zero.
	NoReplicas Code = "no-replicas"
	// BadVariable: a variable cannot be read.
	BadVariable Code = "bad-variable"
	// StaleCount: STATEFUL_REPLICA_COUNT or ARGOCD_CONTROLLER_REPLICAS differs from the replicas.
	StaleCount Code = "stale-count"
	// PodNotRunning: a bucket or shard waits for its pod.
	PodNotRunning Code = "pod-not-running"
	// PodStarting: that pod runs, and is not Ready yet or has not joined.
	PodStarting Code = "pod-starting"
	// PodNotReady: that pod was Ready and is not, and no heartbeat shows that it works.
	PodNotReady Code = "pod-not-ready"
	// PodLost: that pod's node has stopped reporting, or the pod is past its deletion time.
	PodLost Code = "pod-lost"
	// SilentMember: a pod runs, and has stopped writing its Lease.
	SilentMember Code = "silent-member"
	// HolderGone: a bucket's holder has gone, has restarted, or is on a lost node.
	HolderGone Code = "holder-gone"
	// Unclaimed: no running pod has the bucket, the shard or the cluster.
	Unclaimed Code = "unclaimed"
	// SeveralOwners: several pods have it.
	SeveralOwners Code = "contested"
	// HandoffUnderWay: its owner waits for the running work, to hand it over.
	HandoffUnderWay Code = "draining"
	// MoveBlocked: it cannot move until the key or app that the message names returns.
	MoveBlocked Code = "move-blocked"
	// SharedKeys: another workload runs the same controller on the same objects.
	SharedKeys Code = "shared-keys"
)

// Knative controllers can have these.
const (
	// BadBuckets: the ConfigMap's bucket count cannot be read.
	BadBuckets Code = "bad-buckets"
	// BadTiming: one of its timings cannot be read.
	BadTiming Code = "bad-timing"
	// HADisabled: with --disable-ha, every pod reconciles every key.
	HADisabled Code = "ha-disabled"
	// TwoModes: a StatefulSet runs a controller while other pods hold its Leases, so keys have two owners.
	TwoModes Code = "two-modes"
)

// These are of StatefulSet mode.
const (
	// MoreBucketsThanReplicas: an unpatched pod takes only its own bucket, and these have no pod.
	MoreBucketsThanReplicas Code = "more-buckets-than-replicas"
	// SurplusPods: unpatched pods beyond the bucket count run in Lease mode, and repeat the others' work.
	SurplusPods Code = "surplus-pods"
	// FellToLeaseMode: a STATEFUL_* variable is missing or malformed, so no pod is in StatefulSet mode.
	FellToLeaseMode Code = "lease-mode"
	// SplitFleet: after a change of the component's name or EVERYSHARD_GROUP, the pods use two Leases.
	SplitFleet Code = "split-fleet"
	// ReservedWithoutPod: a declared or inferred count keeps buckets for pods that the StatefulSet does not have.
	ReservedWithoutPod Code = "reserved-without-pod"
	// StalledRecord: pods run, and none writes the Lease.
	StalledRecord Code = "stalled-record"
	// FailoverWithoutMember: a pod has EVERYSHARD_FAILOVER, and is not listed in the Lease.
	FailoverWithoutMember Code = "failover-without-member"
)

// These are of Lease mode.
const (
	// LeaseFree: a bucket's Lease is released or missing.
	LeaseFree Code = "lease-free"
	// LeaseExpired: a pod runs, and has missed its renewals or heartbeats.
	LeaseExpired Code = "lease-expired"
	// LeasesForbidden: the pods may not use Leases.
	LeasesForbidden Code = "leases-forbidden"
	// OldBucketCount: pods have read different bucket counts, and those of one count stand idle.
	OldBucketCount Code = "old-bucket-count"
	// TwoBucketCounts: pods hold one reconciler's Leases for different bucket counts, so keys have two owners.
	TwoBucketCounts Code = "two-bucket-counts"
)

// NotSharded means that an operator names controllers to shard, and some of its pods take no share. It can have the codes of Lease mode too.
const NotSharded Code = "not-sharded"

// These are of Argo CD.
const (
	// AppSkipped: the app that was asked about, or its cluster's Secret, has skip-reconcile.
	AppSkipped Code = "app-skipped"
	// BadDestination: that app's destination is no known cluster.
	BadDestination Code = "bad-destination"
	// AlgorithmsDiffer: the pods run different sharding algorithms.
	AlgorithmsDiffer Code = "algorithms-differ"
	// NoOrdinal: the controller is a Deployment with several pods or shards, without dynamic distribution.
	NoOrdinal Code = "no-ordinal"
)
