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
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/sharding"
)

// argoClusters judges the clusters of one Argo CD. It never prints a credential.
type argoClusters struct {
	fleet     *Fleet
	algorithm sharding.Algorithm
	// patched: the operator or the fence says so.
	patched bool

	// clusters are named after their Secrets, and named as Argo CD calls them. servers is by Secret.
	clusters, named []sharding.Cluster
	servers         map[string]string
	// Both are by the server of a warning. Only where a Secret is unpinned does stock's choice of duplicate matter.
	names    map[string][]string
	unpinned map[string]bool
}

// checkClusters reports duplicate servers and bad pins, and finds each cluster's owner.
func (o *Observer) checkClusters(ctx context.Context, a *argo) error {
	a.Ownership = Computed
	defer func() {
		problems := make([]Problem, len(a.doubts))
		for i, d := range a.doubts {
			problems[i] = d.Problem
		}
		a.Problems = append(problems, a.Problems...)
	}()
	if o.Key != nil {
		a.notef("--key does not apply to Argo CD, which shards by cluster: use --argocd-app or --argocd-cluster")
	}
	core := o.Connection.Client.CoreV1()
	secrets, err := workload.ListAll[*corev1.Secret](ctx, core.Secrets(a.Namespace).List, metav1.ListOptions{LabelSelector: clustersecret.Selector})
	if err != nil {
		// What is known already is worth reporting.
		a.Error = "duplicate servers and pins were not checked: " + o.Connection.Explain(err).Error()
		return nil
	}
	c := &argoClusters{
		fleet: a.Fleet, algorithm: sharding.Algorithm(a.inUse().Algorithm), patched: o.ArgoCDPatched || a.allFenced(),
		names: map[string][]string{}, unpinned: map[string]bool{}, servers: map[string]string{},
	}
	for _, secret := range secrets {
		c.add(secret)
	}
	if err := c.checkDuplicates(); err != nil {
		return err
	}
	if !c.algorithm.UsesIDs() && !c.patched {
		a.notef("only a patched controller knows the algorithm %s, and an unpatched one uses %s in its place. Status cannot tell which this is: if it is patched, add --argocd-patched",
			c.algorithm, sharding.Legacy)
	}

	settings, err := core.ConfigMaps(a.Namespace).Get(ctx, clustersecret.SettingsName, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		if a.notef("each shard's clusters were not counted: %v", o.Connection.Explain(err)); o.ArgoCDCluster+o.ArgoCDApp != "" {
			a.Error = "without ConfigMap " + clustersecret.SettingsName + " the clusters are not all known, so none can be looked up"
		}
		return nil
	} else if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return o.checkOwners(ctx, &argoOwners{argo: a, clusters: c.loaded(err != nil || settings.Data["cluster.inClusterEnabled"] != "false")}, c.servers)
}

func (o *Observer) checkOwners(ctx context.Context, w *argoOwners, servers map[string]string) (err error) {
	for _, cluster := range w.clusters {
		w.destinations.Add(cluster)
	}
	switch w.apps, err = o.applications(ctx, w.argo); {
	case apierrors.IsForbidden(err):
		w.notef("each shard's apps were not counted: this account may not list Applications")
	case err != nil && !apierrors.IsNotFound(err):
		return err
	}
	w.hasApps = err == nil
	if err := w.prepare(); err != nil {
		return err
	}
	w.settleDoubts(w.count())
	w.noteCounts()
	w.lookUp(o.ArgoCDCluster, o.ArgoCDApp, servers)
	return nil
}

func (c *argoClusters) add(secret *corev1.Secret) {
	f := c.fleet
	read := clustersecret.Secret{Name: secret.Name, UID: string(secret.UID), SkipReconcile: secret.Annotations[clustersecret.SkipAnnotation], Data: secret.Data}
	if err := read.CheckConfig(); err != nil {
		f.notef("Argo CD ignores Secret %s, because %v", secret.Name, err)
		return
	}
	cluster, faults := read.Cluster()
	c.named, c.servers[secret.Name] = append(c.named, cluster), cluster.Server
	// The name to show is the one that kubectl takes.
	cluster.Name = secret.Name
	pin := string(secret.Data["shard"])
	spaced := pin != strings.TrimSpace(pin)
	if _, err := sharding.ParsePin(pin); err != nil {
		c.badPin(secret, fmt.Sprintf("Secret %s pins its cluster to shard %.24q, which is no number, so the pin is ignored", secret.Name, pin))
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
		c.badPin(secret, fmt.Sprintf("Secret %s pins its cluster to shard %d, which does not exist, so %s", secret.Name, *shard, effect))
	case spaced && !c.patched:
		f.notef("an unpatched controller ignores the pin %.24q of Secret %s because of its whitespace; a patched one follows it", pin, secret.Name)
	}
	server := sharding.RedactServer(sharding.CanonicalServer(cluster.Server))
	c.names[server] = append(c.names[server], secret.Name)
	c.unpinned[server] = c.unpinned[server] || cluster.Shard == nil || spaced
	c.clusters = append(c.clusters, cluster)
}

func (c *argoClusters) badPin(secret *corev1.Secret, message string) {
	f := c.fleet
	f.problem(string(sharding.IgnoredPin), message, f.orAtSource(secret, fmt.Sprintf(`set its key "shard" to a number from 0 to %d, or remove the pin`, f.Count.Value-1),
		f.kubectl("patch", "secret/"+secret.Name, `-p '{"data":{"shard":null}}'`)))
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

// loaded returns the clusters that Argo CD has, under their own names.
func (c *argoClusters) loaded(inCluster bool) []sharding.Cluster {
	isOwn := func(cluster sharding.Cluster) bool { return cluster.Server == clustersecret.InClusterServer }
	if !inCluster {
		return slices.DeleteFunc(c.named, isOwn)
	} else if !slices.ContainsFunc(c.named, isOwn) {
		return append(c.named, sharding.Cluster{Name: "in-cluster", Server: clustersecret.InClusterServer})
	}
	return c.named
}
