package sharding

import (
	"fmt"
	"slices"
	"strings"
)

// Algorithm is a way of placing the clusters that are not pinned.
type Algorithm string

const (
	// Legacy hashes the cluster's ID, modulo the replica count. It is Argo CD's default.
	Legacy Algorithm = "legacy"
	// RoundRobin deals the clusters out in the order of their IDs.
	RoundRobin Algorithm = "round-robin"
	// ConsistentHashing puts IDs on a hash ring and bounds the number of apps on a shard.
	ConsistentHashing Algorithm = "consistent-hashing"
	// LegacyURL hashes the canonical server, modulo the replica count.
	LegacyURL Algorithm = "legacy-url"
	// RendezvousURL is rendezvous hashing of the canonical server. Pins aside,
	// no shard holds more than 1.10 times the mean number of servers, or the
	// mean rounded up if that is more; and none is idle while another has two.
	// Servers whose clusters all have SkipReconcile do not count.
	RendezvousURL Algorithm = "rendezvous-url"
	// Balanced starts from RendezvousURL, and moves few servers off the shards with most apps.
	// A server weighs as much as its [Cluster.Weight] says, or else as its apps. See also [Plan].
	Balanced Algorithm = "balanced"
)

// Algorithms lists every algorithm.
func Algorithms() []Algorithm {
	return []Algorithm{Legacy, RoundRobin, ConsistentHashing, LegacyURL, RendezvousURL, Balanced}
}

// ParseAlgorithm reads an algorithm's name, ignoring letter case and surrounding whitespace.
func ParseAlgorithm(name string) (Algorithm, error) {
	algorithm := Algorithm(strings.ToLower(strings.TrimSpace(name)))
	if err := algorithm.check(); err != nil {
		return "", err
	}
	return algorithm, nil
}

// UsesIDs reports whether the algorithm places a cluster by its ID, not by its server.
func (a Algorithm) UsesIDs() bool {
	return a == Legacy || a == RoundRobin || a == ConsistentHashing
}

// UsesApps reports whether apps affect the algorithm.
func (a Algorithm) UsesApps() bool {
	return a == ConsistentHashing || a == Balanced
}

func (a Algorithm) check() error {
	if slices.Contains(Algorithms(), a) {
		return nil
	}
	var names []string
	for _, known := range Algorithms() {
		names = append(names, string(known))
	}
	return fmt.Errorf("unknown sharding algorithm %q: use one of %s", string(a), strings.Join(names, ", "))
}
