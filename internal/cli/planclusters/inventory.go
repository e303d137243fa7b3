package planclusters

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/sharding"
)

const inClusterName = "in-cluster"

// Inventory collects the objects of one Argo CD. Its zero value is empty.
type Inventory struct {
	// NoInCluster leaves out the entry that Argo CD adds for its own cluster when no Secret registers it.
	NoInCluster bool

	secrets      map[string]registration // By namespace and name.
	applications map[string]sharding.App // By namespace and name.
	generators   []string                // Objects that stand for a cluster's Secret, and cannot be read as one.
	passedOver   []string                // Warnings of files and Secrets that may have been meant to count.

	// From argocd-cm. Disabling leaves out Argo CD's own cluster even if a Secret registers it.
	inClusterDisabled bool
	settingsNamespace string
}

// registration is a cluster and where it comes from.
type registration struct {
	sharding.Cluster
	namespace string
	secret    string // Namespace and name; empty for the implicit in-cluster entry.
	faults    []string
	rejected  error // Why Argo CD cannot load it.
}

// addSecret adds a cluster's Secret. It replaces one of the same namespace and name, as applying it would.
func (in *Inventory) addSecret(s clustersecret.Secret) {
	r := registration{namespace: s.Namespace, secret: qualified(s.Namespace, s.Name), rejected: s.CheckConfig()}
	r.Cluster, r.faults = s.Cluster()
	if in.secrets == nil {
		in.secrets = make(map[string]registration)
	}
	if _, repeated := in.secrets[r.secret]; repeated {
		r.faults = append(r.faults, "it is given more than once, and the last is used")
	}
	in.secrets[r.secret] = r
}

// addApplication adds an Application, in place of any of the same namespace and name.
func (in *Inventory) addApplication(app sharding.App) {
	if in.applications == nil {
		in.applications = make(map[string]sharding.App)
	}
	in.applications[qualified(app.Namespace, app.Name)] = app
}

// registrations lists the clusters that Argo CD would load, in order of name, and what is wrong with any Secret.
func (in *Inventory) registrations() (loaded []registration, warnings []string) {
	byName := func(a, b registration) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.secret, b.secret))
	}
	for _, r := range slices.SortedFunc(maps.Values(in.secrets), byName) {
		warn := func(fault string) { warnings = append(warnings, fmt.Sprintf("Secret %q: %s", r.secret, fault)) }
		for _, fault := range r.faults {
			warn(fault)
		}
		switch {
		case r.Server == clustersecret.InClusterServer && in.inClusterDisabled:
			warn("Argo CD ignores it, because " + clustersecret.SettingsName + " sets cluster.inClusterEnabled to false, so it is left out")
			continue
		case r.rejected != nil && r.ID != "":
			warn(r.rejected.Error() + ", so Argo CD ignores this cluster and it is left out: correct the config")
			continue
		case r.rejected != nil:
			// A manifest that has not been applied may have a placeholder there.
			warn(r.rejected.Error() + "; it is counted here, but Argo CD will ignore this cluster if the Secret is applied as it is")
		}
		loaded = append(loaded, r)
	}
	if !in.NoInCluster && !in.inClusterDisabled && !slices.ContainsFunc(loaded, func(r registration) bool { return r.Server == clustersecret.InClusterServer }) {
		loaded = append(loaded, registration{Cluster: sharding.Cluster{Name: inClusterName, Server: clustersecret.InClusterServer}})
		slices.SortFunc(loaded, byName)
	}
	return loaded, warnings
}

func qualified(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}
