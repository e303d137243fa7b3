package argocd

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/sharding"
)

// clusterSecrets judges the Secrets that register clusters. It never prints a credential.
type clusterSecrets struct {
	fleet     *draft.Fleet
	namespace string
	algorithm sharding.Algorithm
	// patched is set if the operator or the fence says so.
	patched bool

	// clusters go by their Secrets' names, and named has them as Argo CD calls them.
	clusters, named []sharding.Cluster
	registrations   []registration
	// names and unpinned are by a warning's server. Which duplicate an unpatched pod chooses matters only if one is unpinned.
	names    map[string][]string
	unpinned map[string]bool
}

func (c *clusterSecrets) add(secret *corev1.Secret) {
	f := c.fleet
	read := clustersecret.Secret{Name: secret.Name, UID: string(secret.UID), SkipReconcile: secret.Annotations[clustersecret.SkipAnnotation], Data: secret.Data}
	read.Weight, read.Split = secret.Annotations[sharding.WeightAnnotation], secret.Annotations[sharding.SplitAnnotation]
	cluster, faults := read.Cluster()
	r := registration{secret: secret.Name, name: string(secret.Data["name"]), server: cluster.Server}
	if err := read.CheckConfig(); err != nil {
		r.ignored = fmt.Sprintf("Argo CD ignores Secret %s, because %v", secret.Name, err)
	}
	if c.registrations = append(c.registrations, r); r.ignored != "" {
		f.Notef("%s", r.ignored)
		return
	}
	if whitespace := whitespaceIn(cluster.Server); whitespace != "" {
		f.Notef("Secret %s has the server %q%s. Argo CD takes that as it is, so it finds no such cluster for an app that is aimed at the plain URL", secret.Name, sharding.RedactServer(cluster.Server), whitespace)
	}
	c.named = append(c.named, cluster)
	// The name to show is the one that kubectl takes.
	cluster.Name = secret.Name
	pin := string(secret.Data["shard"])
	spaced := pin != strings.TrimSpace(pin)
	if _, err := sharding.ParsePin(pin); err != nil {
		c.badPin(secret, fmt.Sprintf("Secret %s pins its cluster to shard %.24q, which is no number, so the pin is ignored", secret.Name, pin))
	} else {
		for _, fault := range faults {
			f.Notef("Secret %s: %s", secret.Name, fault)
		}
	}
	switch shard := cluster.Shard; {
	case shard == nil:
	case *shard < 0 || *shard >= int64(f.Count.Value):
		effect := "the pin is ignored"
		switch {
		case c.patched || spaced || f.Count.Value == 1:
		case *shard < 0:
			effect = "that cluster has no owner, unless the controller is patched and so ignores the pin"
		default:
			effect = "an unpatched controller gives that cluster to shard 0, and a patched one ignores the pin"
		}
		c.badPin(secret, fmt.Sprintf("Secret %s pins its cluster to shard %d, which does not exist, so %s", secret.Name, *shard, effect))
	case spaced && !c.patched:
		f.Notef("an unpatched controller ignores the pin %.24q of Secret %s because of its whitespace; a patched one follows it", pin, secret.Name)
	}
	server := sharding.RedactServer(sharding.CanonicalServer(cluster.Server))
	c.names[server] = append(c.names[server], secret.Name)
	c.unpinned[server] = c.unpinned[server] || cluster.Shard == nil || spaced
	c.clusters = append(c.clusters, cluster)
}

func (c *clusterSecrets) badPin(secret *corev1.Secret, message string) {
	f := c.fleet
	f.Problem(report.Code(sharding.IgnoredPin), message, draft.OrAtSource(secret, fmt.Sprintf(`set its key "shard" to a number from 0 to %d, or remove the pin`, f.Count.Value-1),
		fmt.Sprintf(`kubectl patch secret/%s -n %s -p '{"data":{"shard":null}}'`, secret.Name, c.namespace)))
}

func (c *clusterSecrets) checkDuplicates() error {
	f := c.fleet
	assignment, err := sharding.Assign(c.algorithm, f.Count.Value, c.clusters, nil)
	if err != nil {
		return err
	}
	for _, warning := range assignment.Warnings() {
		switch warning.Kind {
		case sharding.IgnoredPin: // Reported with its Secret.
		case sharding.IgnoredAnnotation:
			f.Notef("%s", warning.Message)
		case sharding.DuplicateServer:
			message := fmt.Sprintf("%s are duplicates of the server %q", words.Listed("Secret", c.names[warning.Server]), warning.Server)
			if c.patched || f.Count.Value == 1 || !c.unpinned[warning.Server] {
				f.Notef("%s", message)
				continue
			}
			f.Problem(report.Code(warning.Kind), message+", so unless the controller is patched that server can have two owners or none",
				"pin each of them to the same shard, keep only one, or "+draft.RunPatched+". Status cannot tell whether Argo CD is patched: if it is, add --argocd-patched")
		default:
			message, fix := warning.Message, "edit the Secrets"
			if i := strings.LastIndex(message, ": "); i >= 0 {
				message, fix = message[:i], message[i+len(": "):]
			}
			f.Problem(report.Code(warning.Kind), message, fix)
		}
	}
	return nil
}

// loaded returns the clusters that Argo CD has, under their own names, and how it finds an app's among them.
func (c *clusterSecrets) loaded(inCluster bool) ([]sharding.Cluster, *destinations) {
	isOwn := func(cluster sharding.Cluster) bool { return cluster.Server == clustersecret.InClusterServer }
	own := registration{server: clustersecret.InClusterServer}
	clusters, all := c.named, c.registrations
	if !inCluster {
		own.name, own.ignored = inClusterName, "cluster.inClusterEnabled is false in ConfigMap "+clustersecret.SettingsName
		for i := range all {
			if all[i].server == own.server {
				all[i].ignored = own.ignored
			}
		}
		clusters = slices.DeleteFunc(clusters, isOwn)
	} else if !slices.ContainsFunc(clusters, isOwn) {
		clusters = append(clusters, sharding.Cluster{Name: inClusterName, Server: own.server})
	}
	return clusters, newDestinations(append(all, own))
}
