// Package env parses the variables that configure sharding in Argo CD's application controller, and everyshard's own.
package env

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Argo CD's variables.
const (
	ReplicasVariable  = "ARGOCD_CONTROLLER_REPLICAS"
	ShardVariable     = "ARGOCD_CONTROLLER_SHARD"
	AlgorithmVariable = "ARGOCD_CONTROLLER_SHARDING_ALGORITHM"
)

// NoShard is the shard of a pod that must own nothing.
const NoShard = -1

// These mirror package sharding, which this package does not import. A test keeps them equal.
const maxReplicas = 10_000

var algorithms = []string{"legacy", "round-robin", "consistent-hashing", "legacy-url", "rendezvous-url", "balanced"}

// Settings is one application controller's place in its fleet.
type Settings struct {
	// Replicas is at least 1.
	Replicas int
	// Shard is from 0 to Replicas-1, or NoShard.
	Shard int
	// Algorithm is the name of one of package sharding's algorithms.
	Algorithm string
}

// ReadSettings reads Argo CD's variables through getenv, ignoring letter
// case and surrounding whitespace. An unset or zero replica count means one
// replica. An unset or negative shard means the ordinal that ends the host name.
//
// The settings are safe to run with even when there is an error, which names
// each bad value and its fix. A pod that cannot tell its place has
// [NoShard]. An unknown algorithm is "legacy", as in Argo CD.
func ReadSettings(getenv func(string) string, hostname string) (Settings, error) {
	algorithm, algorithmErr := ParseAlgorithm(getenv(AlgorithmVariable))
	settings := Settings{Replicas: 1, Shard: NoShard, Algorithm: algorithm}

	replicas, err := parseReplicas(getenv(ReplicasVariable))
	if err == nil {
		settings.Replicas = replicas
		settings.Shard, err = parseShard(getenv(ShardVariable), hostname, replicas)
	}
	return settings, errors.Join(err, algorithmErr)
}

// ParseAlgorithm reads the value of [AlgorithmVariable] or of the flag
// --sharding-method. It returns "legacy" for a blank value, and with an error for an unknown one.
func ParseAlgorithm(value string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(value))
	if slices.Contains(algorithms, name) {
		return name, nil
	}
	fallback := algorithms[0]
	if name == "" {
		return fallback, nil
	}
	return fallback, fmt.Errorf("%s or --sharding-method is %q, which is no algorithm, so %s is used: set it to one of %s",
		AlgorithmVariable, value, fallback, strings.Join(algorithms, ", "))
}

func parseReplicas(value string) (int, error) {
	text := strings.TrimSpace(value)
	if text == "" {
		return 1, nil
	}
	replicas, err := strconv.Atoi(text)
	if err != nil || replicas < 0 || replicas > maxReplicas {
		return 0, fmt.Errorf("%s is %q, so this pod owns no cluster: set it to the number of controller pods, from 1 to %d",
			ReplicasVariable, value, maxReplicas)
	}
	return max(1, replicas), nil
}

func parseShard(value, hostname string, replicas int) (int, error) {
	if !ShardIsSet(value) {
		return shardOfHost(hostname, replicas)
	}
	shard, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || shard >= replicas {
		return NoShard, fmt.Errorf("%s is %q and the replica count is %d, so this pod owns no cluster: set it to a shard from 0 to %d, unset it, or raise %s",
			ShardVariable, value, replicas, replicas-1, ReplicasVariable)
	}
	return shard, nil
}

// SplitPodName returns the StatefulSet and the ordinal that a host name shows, if it does.
func SplitPodName(hostname string) (statefulSet string, ordinal int, ok bool) {
	// With setHostnameAsFQDN, the pod's name is only the first label.
	pod, _, _ := strings.Cut(strings.TrimSpace(hostname), ".")
	dash := strings.LastIndexByte(pod, '-')
	ordinal, err := strconv.Atoi(pod[dash+1:])
	// The five random characters that end the name of a Deployment's pod can all be digits.
	return pod[:max(0, dash)], ordinal, err == nil && ordinal < maxReplicas
}

// ShardIsSet reports whether a value of [ShardVariable] takes the place of the pod's
// ordinal. The StatefulSet's size then says nothing of the number of shards.
func ShardIsSet(value string) bool {
	text := strings.TrimSpace(value)
	shard, err := strconv.Atoi(text)
	return text != "" && (err != nil || shard >= 0)
}

func shardOfHost(hostname string, replicas int) (int, error) {
	_, ordinal, isOrdinal := SplitPodName(hostname)
	switch {
	case !isOrdinal && replicas == 1:
		return 0, nil
	case !isOrdinal:
		return NoShard, fmt.Errorf("the host name %q ends in no ordinal and %s is %d, so this pod owns no cluster: run the controller as a StatefulSet, or set %s",
			hostname, ReplicasVariable, replicas, ShardVariable)
	case ordinal >= replicas:
		return NoShard, fmt.Errorf("the host name %q gives shard %d but the replica count is %d, so this pod owns no cluster: set %s to the number of controller pods, or set %s",
			hostname, ordinal, replicas, ReplicasVariable, ShardVariable)
	default:
		return ordinal, nil
	}
}
