package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
)

// An unpatched pod takes its shard from the end of its host name, which is not always the pod's name.

// hostName returns the name that the pod's process sees. A node's is usually the name of the Node.
func hostName(p snapshot.ArgoPod) string {
	spec := p.Pod.Spec
	switch {
	case spec.HostNetwork:
		return cmp.Or(spec.NodeName, p.Name)
	case ptr.Deref(spec.SetHostnameAsFQDN, false) && spec.Subdomain != "":
		return fmt.Sprintf("%s.%s.%s.svc.%s", p.Name, spec.Subdomain, p.Pod.Namespace, snapshot.DefaultDomain)
	}
	return p.Name
}

// unpatchedShard returns the shard that an unpatched pod takes, or [compat.ArgoNoShard].
func unpatchedShard(p snapshot.ArgoPod) int {
	if p.Replicas == 1 {
		return 0
	}
	shard, err := strconv.Atoi(p.DeclaredShard)
	if err != nil || shard < 0 {
		host := hostName(p)
		shard, _ = strconv.Atoi(host[strings.LastIndexByte(host, '-')+1:]) // What is no number gives shard 0.
	}
	switch {
	case shard > p.Replicas:
		return 0
	case shard == p.Replicas:
		return compat.ArgoNoShard
	}
	return shard
}

// goesByHostName reports whether the pod has another host name than its own name, and no variable for its shard.
func goesByHostName(p snapshot.ArgoPod) bool {
	return hostName(p) != p.Name && !compat.ArgoShardIsSet(p.DeclaredShard)
}

// checkHostNames says what the host names do to the shards of a StatefulSet, and returns the fix for that, if they do anything.
func (a *argo) checkHostNames() (fix string) {
	pods := slices.DeleteFunc(a.running(), func(p pod) bool { return !goesByHostName(p.ArgoPod) })
	if len(pods) == 0 {
		return ""
	}
	cause, unset := "setHostnameAsFQDN gives each pod a long host name", "setHostnameAsFQDN"
	patched := "A patched pod goes by the ordinal in its own name"
	if pods[0].Pod.Spec.HostNetwork {
		cause, unset = "on the host's network a pod has its node's name", "hostNetwork"
		patched += ", which it asks the API server for. If it gets no answer, or was patched by everyshard 0.2.0 or earlier, " +
			"it takes the number at the end of the node's name, and manages nothing if that is no shard"
	}
	unpatched := "A sole unpatched replica manages every cluster whatever its name"
	if a.inUse().Replicas > 1 {
		unpatched = "An unpatched pod takes its shard from the number that ends that name, or shard 0 if there is none or it is above the count: " +
			words.Some(words.Each(pods, func(p pod) string {
				if shard := unpatchedShard(p.ArgoPod); shard >= 0 {
					return fmt.Sprintf("shard %d for %s", shard, p.Name)
				}
				return "none for " + p.Name
			}))
	}
	a.Notef("%s (%s). %s. %s", cause, words.Some(words.Each(pods, func(p pod) string { return p.Name + " is " + hostName(p.ArgoPod) })), unpatched, patched)

	fix = fmt.Sprintf("%s of this release, so that each pod goes by its own name; or turn %s off; or give each pod %s with a fieldRef to metadata.labels['apps.kubernetes.io/pod-index']",
		draft.RunPatched, unset, compat.ArgoShardVariable)
	if slices.ContainsFunc(pods, func(p pod) bool { return p.member == nil && !a.isVouchedFor(p.ArgoPod) }) {
		fix += ". If the pods are patched already, add --argocd-patched"
	}
	return fix
}
