package compat

import "github.com/everyshard/everyshard/internal/injected/argocd/env"

// The variables that configure sharding in Argo CD's application controller.
const (
	ArgoReplicasVariable      = env.ReplicasVariable
	ArgoShardVariable         = env.ShardVariable
	ArgoAlgorithmVariable     = env.AlgorithmVariable
	ArgoLeaseDurationVariable = env.LeaseDurationVariable
)

// ArgoNoShard is the shard of a pod that must own nothing.
const ArgoNoShard = env.NoShard

type (
	// ArgoSettings is one application controller's place in its fleet.
	ArgoSettings = env.Settings
	// ArgoOptions holds everyshard's own variables in that controller.
	ArgoOptions = env.Options
)

// ReadArgoSettings reads Argo CD's variables. The settings are safe to run with even when there is an error.
func ReadArgoSettings(getenv func(string) string, hostname string) (ArgoSettings, error) {
	return env.ReadSettings(getenv, hostname)
}

// ReadArgoOptions reads everyshard's own variables. A malformed one keeps its default and comes with an error.
func ReadArgoOptions(getenv func(string) string) (ArgoOptions, error) { return env.ReadOptions(getenv) }

// ArgoDisabled reports whether EVERYSHARD_DISABLE asks for Argo CD's own sharding.
func ArgoDisabled(getenv func(string) string) (bool, error) { return env.Disabled(getenv) }

// ParseArgoAlgorithm returns "legacy" for a blank value, and with an error for an unknown one.
func ParseArgoAlgorithm(value string) (string, error) { return env.ParseAlgorithm(value) }

// ArgoPod returns the StatefulSet and the ordinal that a host name shows, if it does.
func ArgoPod(hostname string) (statefulSet string, ordinal int, ok bool) {
	return env.SplitPodName(hostname)
}

// ArgoShardIsSet reports whether a value of [ArgoShardVariable] takes the place of the pod's ordinal.
func ArgoShardIsSet(value string) bool { return env.ShardIsSet(value) }
