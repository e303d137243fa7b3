package sharding

import "hash/fnv"

// DistributionFunction returns the shard of one cluster.
type DistributionFunction func(*Cluster) int

// LegacyDistributionByURLFunction returns the [LegacyURL] algorithm as a
// function of one cluster: its pin if that is valid, and otherwise the
// FNV-1a-32 hash of its canonical server, modulo replicas. A nil cluster or an
// empty server is on shard 0. With fewer than one replica the result is -1.
//
// The function sees no other cluster, so a pin on one duplicate separates it
// from the rest. [Assign] and [Cache] keep them together.
func LegacyDistributionByURLFunction(replicas int) DistributionFunction {
	return func(c *Cluster) int {
		if replicas < 1 {
			return -1
		}
		if c == nil {
			return 0
		}
		if pin, ok := c.validPin(replicas); ok {
			return pin
		}
		return hashModulo(CanonicalServer(c.Server), replicas)
	}
}

// hashModulo needs a positive replica count. The remainder is less than that
// count, so it fits an int of any width.
func hashModulo(key string, replicas int) int {
	if key == "" {
		return 0
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(key)) // A hash never fails to write.
	return int(int64(hash.Sum32()) % int64(replicas))
}
