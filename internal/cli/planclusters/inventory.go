// Package planclusters reads Argo CD's cluster Secrets and Applications, and
// works out offline which shard each cluster is on.
package planclusters

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/sharding"
)

const (
	secretTypeLabel = "argocd.argoproj.io/secret-type"
	skipAnnotation  = "argocd.argoproj.io/skip-reconcile"

	// SecretSelector selects the Secrets that register clusters.
	SecretSelector = secretTypeLabel + "=cluster"

	inClusterName   = "in-cluster"
	inClusterServer = "https://kubernetes.default.svc"
)

// Secret is what matters here of a Kubernetes Secret.
type Secret struct {
	Namespace, Name, UID string
	Annotations          map[string]string
	Data                 map[string][]byte
}

// Cluster reads a cluster's Secret as a patched Argo CD does. The warnings hold no credentials.
func (s Secret) Cluster() (cluster sharding.Cluster, warnings []string) {
	warn := func(problem string) {
		warnings = append(warnings, fmt.Sprintf("Secret %q: %s", qualified(s.Namespace, s.Name), problem))
	}
	cluster = sharding.Cluster{
		ID:     s.UID,
		Name:   string(s.Data["name"]),
		Server: strings.TrimRight(string(s.Data["server"]), "/"),
	}
	if cluster.Name == "" {
		cluster.Name = s.Name
	}
	// A value that does not parse is false.
	cluster.SkipReconcile, _ = strconv.ParseBool(s.Annotations[skipAnnotation])

	var err error
	if cluster.Shard, err = sharding.ParsePin(string(s.Data["shard"])); err != nil {
		warn("its shard is ignored: " + err.Error())
	}
	if cluster.Server == "" {
		warn(`it has no server: add the key "server"`)
	}
	if config := s.Data["config"]; len(config) > 0 && !json.Valid(config) {
		warn(`its "config" is not JSON; it is counted here, but Argo CD will not load it until it is`)
	}
	return cluster, warnings
}

// Application is what matters here of an Argo CD Application.
type Application struct {
	Namespace, Name string
	// A valid destination has a server or a cluster's name, not both.
	Server, ClusterName string
}

// Inventory collects the objects of one Argo CD. Its zero value is empty.
type Inventory struct {
	secrets      map[string]registration // By namespace and name.
	applications map[string]Application  // By namespace and name.
	generators   []string                // Objects that stand for a cluster's Secret, and cannot be read as one.
	inCluster    bool
}

// registration is a cluster and where it comes from.
type registration struct {
	sharding.Cluster
	namespace string
	secret    string // Namespace and name; empty for the implicit in-cluster entry.
	warnings  []string
}

// AddSecret adds a cluster's Secret. It replaces one of the same namespace and name, as applying it would.
func (in *Inventory) AddSecret(s Secret) {
	r := registration{namespace: s.Namespace, secret: qualified(s.Namespace, s.Name)}
	r.Cluster, r.warnings = s.Cluster()
	if in.secrets == nil {
		in.secrets = make(map[string]registration)
	}
	if _, repeated := in.secrets[r.secret]; repeated {
		r.warnings = append(r.warnings, fmt.Sprintf("Secret %q is given more than once, and the last is used", r.secret))
	}
	in.secrets[r.secret] = r
}

// AddApplication adds an Application, in place of any of the same namespace and name.
func (in *Inventory) AddApplication(app Application) {
	if in.applications == nil {
		in.applications = make(map[string]Application)
	}
	in.applications[qualified(app.Namespace, app.Name)] = app
}

// AddInCluster adds the cluster that Argo CD runs in, which counts unless a Secret registers it.
func (in *Inventory) AddInCluster() { in.inCluster = true }

// registrations lists the clusters in order of name.
func (in *Inventory) registrations() []registration {
	all := make([]registration, 0, len(in.secrets)+1)
	implicit := in.inCluster
	for _, r := range in.secrets {
		all = append(all, r)
		implicit = implicit && r.Server != inClusterServer
	}
	if implicit {
		all = append(all, registration{Cluster: sharding.Cluster{Name: inClusterName, Server: inClusterServer}})
	}
	slices.SortFunc(all, func(a, b registration) int {
		if order := strings.Compare(a.Name, b.Name); order != 0 {
			return order
		}
		return strings.Compare(a.secret, b.secret)
	})
	return all
}

func qualified(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}
