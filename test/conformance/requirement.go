package conformance

// Requirement names one property of correct sharding.
type Requirement string

// The requirements. For cluster sharding, read cluster for key and shard for pod.
//
// A pod's fair share is the buckets divided by the pods, rounded up to whole buckets; a shard's
// is the clusters divided by the shards. Hashing is uneven, so a count may exceed its fair share
// by a tenth, plus four standard deviations of the sample.
const (
	// Coverage: every key has an owner.
	Coverage Requirement = "coverage"
	// Exclusivity: no key has more than one owner.
	Exclusivity Requirement = "exclusivity"
	// Balance: no pod owns more than its fair share of the keys.
	Balance Requirement = "balance"
	// StockAgreement: with as many pods as buckets, every key is on the pod that stock
	// knative.dev/pkg gives it, so that the two can run side by side in a rollout.
	StockAgreement Requirement = "agreement with stock"
	// Movement: adding or removing one pod moves no more keys than that pod's fair share.
	Movement Requirement = "movement on scaling"
	// Drain: when a key passes to another process, that one starts no reconcile of it
	// until the previous owner's last has returned.
	Drain Requirement = "drain before release"
	// Freshness: when a key passes to a pod whose watches are late, that pod starts no reconcile of
	// it until they have brought what was written before the move.
	Freshness Requirement = "no reconcile from an old cache"
	// OneShardPerServer: all clusters with the same server are on the same shard, whatever
	// their IDs and pins, and however the URL is spelled.
	OneShardPerServer Requirement = "one shard per server"
	// OrderIndependence: a cluster's shard depends on which clusters exist, and not on the
	// order of the additions and deletions that led there.
	OrderIndependence Requirement = "independence of event order"
)

// Requirements lists every requirement.
func Requirements() []Requirement {
	return []Requirement{Coverage, Exclusivity, Balance, StockAgreement, Movement, Drain, Freshness, OneShardPerServer, OrderIndependence}
}
