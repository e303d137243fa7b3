package leasemode

import (
	"cmp"
	"regexp"

	"github.com/everyshard/everyshard/internal/injected/runner"
)

var (
	// generatedName matches the names that a ReplicaSet gives its pods. A name that is cut to 63 characters has no last dash.
	generatedName = regexp.MustCompile(`^(.*-|.{58})[bcdfghjklmnpqrstvwxz24-9]{5}$`)
	ordinalName   = regexp.MustCompile(`^(.*-)\d+$`)
)

// revisionOf returns what the pods of one rollout share, and those of another do not: the
// version of their source, and what their names have in common. pod is empty if the API server has
// not named the pod. The host name may then be a node's, so a number at its end is no ordinal.
func revisionOf(build, pod, host string) string {
	parts := generatedName.FindStringSubmatch(cmp.Or(pod, host))
	if parts == nil {
		parts = ordinalName.FindStringSubmatch(pod)
	}
	if parts == nil {
		return runner.Digest(build)
	}
	return runner.Digest(build, parts[1])
}
