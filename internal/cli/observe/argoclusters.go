package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/sharding"
)

// argoClusters judges the clusters of one Argo CD. It never prints a credential.
type argoClusters struct {
	fleet     *Fleet
	algorithm sharding.Algorithm
	// patched is the operator's word: the API has no trace of it.
	patched bool

	clusters []sharding.Cluster
	// Both are by the server of a warning. Only where a Secret is unpinned does stock's choice of duplicate matter.
	names    map[string][]string
	unpinned map[string]bool
}

// checkClusters reports duplicate servers and bad pins, and counts each shard's clusters.
func (o *Observer) checkClusters(ctx context.Context, f *Fleet, algorithm sharding.Algorithm) error {
	if o.Key != nil {
		f.notef("--key does not apply to Argo CD, which shards by cluster: see everyshard plan clusters")
	}
	core := o.Connection.Client.CoreV1()
	secrets, err := core.Secrets(f.Namespace).List(ctx, metav1.ListOptions{LabelSelector: clustersecret.Selector})
	if err != nil {
		// What is known already is worth reporting.
		f.Error = "duplicate servers and pins were not checked: " + o.Connection.Explain(err).Error()
		return nil
	}
	c := &argoClusters{fleet: f, algorithm: algorithm, patched: o.ArgoCDPatched, names: map[string][]string{}, unpinned: map[string]bool{}}
	for _, secret := range secrets.Items {
		c.add(secret)
	}
	if err := c.checkDuplicates(); err != nil {
		return err
	}
	if !algorithm.UsesIDs() && !c.patched {
		f.notef("only a patched controller knows the algorithm %s, and an unpatched one uses %s in its place. Status cannot tell which this is: if it is patched, add --argocd-patched",
			algorithm, sharding.Legacy)
	}

	switch settings, err := core.ConfigMaps(f.Namespace).Get(ctx, clustersecret.SettingsName, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return c.count(true)
	case apierrors.IsForbidden(err):
		f.notef("each shard's clusters were not counted: %v", o.Connection.Explain(err))
		return nil
	case err != nil:
		return err
	default:
		return c.count(settings.Data["cluster.inClusterEnabled"] != "false")
	}
}

func (c *argoClusters) add(secret corev1.Secret) {
	f := c.fleet
	read := clustersecret.Secret{Name: secret.Name, UID: string(secret.UID), SkipReconcile: secret.Annotations[clustersecret.SkipAnnotation], Data: secret.Data}
	if err := read.CheckConfig(); err != nil {
		f.notef("Argo CD ignores Secret %s, because %v", secret.Name, err)
		return
	}
	cluster, faults := read.Cluster()
	// The name to show is the one that kubectl takes.
	cluster.Name = secret.Name
	pin := string(secret.Data["shard"])
	spaced := pin != strings.TrimSpace(pin)
	if _, err := sharding.ParsePin(pin); err != nil {
		c.badPin(secret.Name, fmt.Sprintf("Secret %s pins its cluster to shard %.24q, which is no number, so the pin is ignored", secret.Name, pin))
	} else {
		for _, fault := range faults {
			f.notef("Secret %s: %s", secret.Name, fault)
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
		c.badPin(secret.Name, fmt.Sprintf("Secret %s pins its cluster to shard %d, which does not exist, so %s", secret.Name, *shard, effect))
	case spaced && !c.patched:
		f.notef("an unpatched controller ignores the pin %.24q of Secret %s because of its whitespace; a patched one follows it", pin, secret.Name)
	}
	server := sharding.RedactServer(sharding.CanonicalServer(cluster.Server))
	c.names[server] = append(c.names[server], secret.Name)
	c.unpinned[server] = c.unpinned[server] || cluster.Shard == nil || spaced
	c.clusters = append(c.clusters, cluster)
}

func (c *argoClusters) badPin(secret, message string) {
	f := c.fleet
	f.problem(string(sharding.IgnoredPin), message, fmt.Sprintf(`set its key "shard" to a number from 0 to %d, or remove the pin (%s)`,
		f.Count.Value-1, f.kubectl("patch", "secret/"+secret, `-p '{"data":{"shard":null}}'`)))
}

func (c *argoClusters) checkDuplicates() error {
	f := c.fleet
	assignment, err := sharding.Assign(c.algorithm, f.Count.Value, c.clusters, nil)
	if err != nil {
		return err
	}
	for _, warning := range assignment.Warnings() {
		switch warning.Kind {
		case sharding.IgnoredPin: // Reported with its Secret.
		case sharding.DuplicateServer:
			message := fmt.Sprintf("%s are duplicates of the server %q", listed("Secret", c.names[warning.Server]), warning.Server)
			if c.patched || f.Count.Value == 1 || !c.unpinned[warning.Server] {
				f.notef("%s", message)
				continue
			}
			f.problem(string(warning.Kind), message+", so unless the controller is patched that server can have two owners or none",
				"pin each of them to the same shard, keep only one, or "+runPatched+". Status cannot tell whether Argo CD is patched: if it is, add --argocd-patched")
		default:
			message, fix := warning.Message, "edit the Secrets"
			if i := strings.LastIndex(message, ": "); i >= 0 {
				message, fix = message[:i], message[i+len(": "):]
			}
			f.problem(string(warning.Kind), message, fix)
		}
	}
	return nil
}

// count gives each shard its number of clusters, and notes the shards that have none.
func (c *argoClusters) count(inCluster bool) error {
	f := c.fleet
	isOwn := func(cluster sharding.Cluster) bool { return cluster.Server == clustersecret.InClusterServer }
	if !inCluster {
		c.clusters = slices.DeleteFunc(c.clusters, isOwn)
	} else if !slices.ContainsFunc(c.clusters, isOwn) {
		c.clusters = append(c.clusters, sharding.Cluster{Server: clustersecret.InClusterServer})
	}
	assignment, err := sharding.Assign(c.algorithm, f.Count.Value, c.clusters, nil)
	if err != nil {
		return err
	}
	counts := make([]int, len(f.Buckets))
	for _, cluster := range c.clusters {
		shard, _ := assignment.Shard(cluster.Server)
		counts[shard]++
	}
	var idle []int
	for shard := range f.Buckets {
		if f.Buckets[shard].Clusters = &counts[shard]; counts[shard] == 0 {
			idle = append(idle, shard)
		}
	}
	if len(f.Buckets) == 1 {
		return nil
	}
	computed := "each shard's clusters are computed from the Secrets as a patched controller would, and not read from the pods"
	if c.algorithm == sharding.ConsistentHashing {
		computed += fmt.Sprintf(". %s also goes by the Applications, which status does not read: everyshard plan clusters does", c.algorithm)
	}
	f.notef("%s", computed)
	switch {
	case len(idle) == 0:
	case len(c.clusters) < len(f.Buckets):
		f.notef("no cluster is on %s. Argo CD never splits a cluster between shards and has only %s, so further replicas stand idle",
			listed("shard", numbers(idle)), counted(len(c.clusters), "cluster"))
	default:
		f.notef("no cluster is on %s, which leaves a replica idle. Pin clusters there, or compare the algorithms with everyshard plan clusters", listed("shard", numbers(idle)))
	}
	return nil
}
