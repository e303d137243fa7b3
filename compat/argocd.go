package compat

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The variables that configure sharding in Argo CD's application controller.
const (
	ArgoReplicasVariable  = "ARGOCD_CONTROLLER_REPLICAS"
	ArgoShardVariable     = "ARGOCD_CONTROLLER_SHARD"
	ArgoAlgorithmVariable = "ARGOCD_CONTROLLER_SHARDING_ALGORITHM"
)

// ArgoNoShard is the shard of a pod that must own nothing.
const ArgoNoShard = -1

// These mirror package sharding, which this package does not import. A test keeps them equal.
const argoMaxReplicas = 10_000

var argoAlgorithms = []string{"legacy", "round-robin", "consistent-hashing", "legacy-url", "rendezvous-url"}

// ArgoSettings is one application controller's place in its fleet.
type ArgoSettings struct {
	// Replicas is at least 1.
	Replicas int
	// Shard is from 0 to Replicas-1, or ArgoNoShard.
	Shard int
	// Algorithm is the name of one of package sharding's algorithms.
	Algorithm string
}

// ReadArgoSettings reads Argo CD's variables through getenv, ignoring letter
// case and surrounding whitespace. An unset or zero replica count means one
// replica. An unset or negative shard means the ordinal that ends the host name.
//
// The settings are safe to run with even when there is an error, which names
// each bad value and its fix. A pod that cannot tell its place has
// [ArgoNoShard]. An unknown algorithm is "legacy", as in Argo CD.
func ReadArgoSettings(getenv func(string) string, hostname string) (ArgoSettings, error) {
	algorithm, algorithmErr := ParseArgoAlgorithm(getenv(ArgoAlgorithmVariable))
	settings := ArgoSettings{Replicas: 1, Shard: ArgoNoShard, Algorithm: algorithm}

	replicas, err := argoReplicas(getenv(ArgoReplicasVariable))
	if err == nil {
		settings.Replicas = replicas
		settings.Shard, err = argoShard(getenv(ArgoShardVariable), hostname, replicas)
	}
	return settings, errors.Join(err, algorithmErr)
}

// ParseArgoAlgorithm reads the value of [ArgoAlgorithmVariable] or of the flag
// --sharding-method. It returns "legacy" for a blank value, and with an error for an unknown one.
func ParseArgoAlgorithm(value string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(value))
	if slices.Contains(argoAlgorithms, name) {
		return name, nil
	}
	fallback := argoAlgorithms[0]
	if name == "" {
		return fallback, nil
	}
	return fallback, fmt.Errorf("%s or --sharding-method is %q, which is no algorithm, so %s is used: set it to one of %s",
		ArgoAlgorithmVariable, value, fallback, strings.Join(argoAlgorithms, ", "))
}

func argoReplicas(value string) (int, error) {
	text := strings.TrimSpace(value)
	if text == "" {
		return 1, nil
	}
	replicas, err := strconv.Atoi(text)
	if err != nil || replicas < 0 || replicas > argoMaxReplicas {
		return 0, fmt.Errorf("%s is %q, so this pod owns no cluster: set it to the number of controller pods, from 1 to %d",
			ArgoReplicasVariable, value, argoMaxReplicas)
	}
	return max(1, replicas), nil
}

func argoShard(value, hostname string, replicas int) (int, error) {
	if !ArgoShardIsSet(value) {
		return argoShardOfHost(hostname, replicas)
	}
	shard, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || shard >= replicas {
		return ArgoNoShard, fmt.Errorf("%s is %q and the replica count is %d, so this pod owns no cluster: set it to a shard from 0 to %d, unset it, or raise %s",
			ArgoShardVariable, value, replicas, replicas-1, ArgoReplicasVariable)
	}
	return shard, nil
}

// ArgoPod returns the StatefulSet and the ordinal that a host name shows, if it does.
func ArgoPod(hostname string) (statefulSet string, ordinal int, ok bool) {
	// With setHostnameAsFQDN, the pod's name is only the first label.
	pod, _, _ := strings.Cut(strings.TrimSpace(hostname), ".")
	dash := strings.LastIndexByte(pod, '-')
	ordinal, err := strconv.Atoi(pod[dash+1:])
	// The five random characters that end the name of a Deployment's pod can all be digits.
	return pod[:max(0, dash)], ordinal, err == nil && ordinal < argoMaxReplicas
}

// ArgoShardIsSet reports whether a value of [ArgoShardVariable] takes the place of the pod's
// ordinal. The StatefulSet's size then says nothing of the number of shards.
func ArgoShardIsSet(value string) bool {
	text := strings.TrimSpace(value)
	shard, err := strconv.Atoi(text)
	return text != "" && (err != nil || shard >= 0)
}

func argoShardOfHost(hostname string, replicas int) (int, error) {
	_, ordinal, isOrdinal := ArgoPod(hostname)
	switch {
	case !isOrdinal && replicas == 1:
		return 0, nil
	case !isOrdinal:
		return ArgoNoShard, fmt.Errorf("the host name %q ends in no ordinal and %s is %d, so this pod owns no cluster: run the controller as a StatefulSet, or set %s",
			hostname, ArgoReplicasVariable, replicas, ArgoShardVariable)
	case ordinal >= replicas:
		return ArgoNoShard, fmt.Errorf("the host name %q gives shard %d but the replica count is %d, so this pod owns no cluster: set %s to the number of controller pods, or set %s",
			hostname, ordinal, replicas, ArgoReplicasVariable, ArgoShardVariable)
	default:
		return ordinal, nil
	}
}
