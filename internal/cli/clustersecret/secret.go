// Package clustersecret reads the Secret that registers a cluster, as a patched Argo CD does.
package clustersecret

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/sharding"
)

const (
	// Selector selects the Secrets that register clusters.
	Selector = "argocd.argoproj.io/secret-type=cluster"
	// SkipAnnotation tells Argo CD to leave a cluster alone.
	SkipAnnotation = "argocd.argoproj.io/skip-reconcile"
	// InClusterServer is Argo CD's own cluster, which it manages even if no Secret registers it.
	InClusterServer = "https://kubernetes.default.svc"
	// SettingsName is the ConfigMap that can turn that off.
	SettingsName = "argocd-cm"
)

// Secret is what matters here of a Kubernetes Secret.
type Secret struct {
	Namespace, Name, UID string
	// SkipReconcile is the value of SkipAnnotation.
	SkipReconcile string
	// Weight and Split are the values of everyshard's own annotations.
	Weight, Split string
	Data          map[string][]byte
}

// Cluster returns the cluster, and what is wrong with the Secret, in words that hold no credentials.
// It does not look at the config: see [Secret.CheckConfig].
func (s Secret) Cluster() (cluster sharding.Cluster, faults []string) {
	cluster = sharding.Cluster{
		ID:     s.UID,
		Name:   cmp.Or(string(s.Data["name"]), s.Name),
		Server: strings.TrimRight(string(s.Data["server"]), "/"),
		Weight: s.Weight, Split: s.Split,
	}
	// A value that does not parse is false.
	cluster.SkipReconcile, _ = strconv.ParseBool(s.SkipReconcile)

	var err error
	if cluster.Shard, err = sharding.ParsePin(string(s.Data["shard"])); err != nil {
		faults = append(faults, `its "shard" is ignored: `+err.Error())
	}
	if cluster.Server == "" {
		faults = append(faults, `it has no server: add the key "server"`)
	}
	return cluster, faults
}
