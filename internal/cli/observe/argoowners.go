package observe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/sharding"
)

// argoOwners works out who has each cluster: a member by its Leases, and any other pod by its own settings.
type argoOwners struct {
	*argo
	clusters     []sharding.Cluster
	destinations clustersecret.Destinations
	// apps is nil unless hasApps.
	apps    []application
	hasApps bool
	// assignments has one for each algorithm and count in use.
	assignments map[assignmentID]*sharding.Assignment
	// wantedBy has the shard of the member that wants each Lease, by its [fence.WantKey].
	wantedBy map[string]int
}

type assignmentID struct {
	algorithm string
	replicas  int
}

func (w *argoOwners) prepare() error {
	var apps []sharding.App
	for _, app := range w.apps {
		apps = append(apps, sharding.App{Namespace: app.Metadata.Namespace, Name: app.Metadata.Name, Server: app.Spec.Destination.Server})
	}
	w.assignments, w.wantedBy = map[assignmentID]*sharding.Assignment{}, map[string]int{}
	ids := []assignmentID{w.common()}
	for _, p := range w.running() {
		if ids = append(ids, assignmentID{p.Algorithm, p.Replicas}); p.member != nil && p.Shard < len(w.Buckets) {
			for key := range strings.FieldsSeq(p.member.Shard.Wants) {
				w.wantedBy[key] = p.Shard
			}
		}
	}
	for _, id := range ids {
		if w.assignments[id] != nil {
			continue
		}
		assignment, err := sharding.Assign(sharding.Algorithm(id.algorithm), id.replicas, w.clusters, apps)
		if err != nil {
			return err
		}
		w.assignments[id] = assignment
	}
	return nil
}

func (w *argoOwners) common() assignmentID { return assignmentID{w.inUse().Algorithm, w.Count.Value} }

// ownership returns who has a server. The empty one stands for the destinations that do not resolve.
func (w *argoOwners) ownership(server string, common assignmentID) *Cluster {
	lease, c := fencename.Of(server), &Cluster{Server: sharding.RedactServer(server), Owners: []string{}, Source: Computed}
	if server == "" {
		lease = fencename.Strays
	}
	shard, _ := w.assignments[common].Shard(server)
	if wanted, ok := w.wantedBy[fence.WantKey(lease)]; ok && wanted >= 0 {
		shard = wanted
	}
	c.Shard, c.Skipped = shard, w.assignments[common].Skipped(server)
	computed := false
	for _, p := range w.pods {
		switch {
		case p.member != nil && p.member.Identity == w.holders[lease]:
			c.Owners, c.Source = append(c.Owners, p.name), FromLeases
		case p.member == nil && p.running:
			if own, _ := w.assignments[assignmentID{p.Algorithm, p.Replicas}].Shard(server); own == p.Shard {
				c.Owners, computed = append(c.Owners, p.name), true
			}
		}
	}
	if computed {
		c.Source = Computed
	} else if len(c.Owners) == 0 && w.allFenced() {
		c.Source = FromLeases
	}
	return c
}

// count gives each shard its clusters and apps, and each member its load. It returns the servers that have no owner.
func (w *argoOwners) count() (unowned []string) {
	common, shardOf := w.common(), map[string]int{}
	clusters, apps, loads := make([]int, len(w.Buckets)), make([]int, len(w.Buckets)), map[string]int{}
	for _, cluster := range w.clusters {
		c := w.ownership(cluster.Server, common)
		shardOf[cluster.Server] = c.Shard
		clusters[c.Shard]++
		for _, owner := range c.Owners {
			loads[owner]++
		}
		if len(c.Owners) == 0 && !c.Skipped && !slices.Contains(unowned, c.Server) {
			unowned = append(unowned, c.Server)
		}
	}
	for _, app := range w.apps {
		if server, ok := w.destinations.Resolve(app.Spec.Destination.Server, app.Spec.Destination.Name); ok {
			apps[shardOf[server]]++
		} else {
			apps[0]++
		}
	}
	for shard := range w.Buckets {
		if w.Buckets[shard].Clusters = &clusters[shard]; w.hasApps {
			w.Buckets[shard].Apps = &apps[shard]
		}
	}
	for i, p := range w.pods {
		if p.member != nil {
			w.Pods[i].Load = new(loads[p.name])
		}
	}
	return unowned
}

func (w *argoOwners) noteCounts() {
	if len(w.Buckets) == 1 {
		return
	}
	if !w.allFenced() {
		computed := "each shard's clusters are computed from the Secrets as a patched controller would, and not read from the pods"
		if algorithm := w.inUse().Algorithm; sharding.Algorithm(algorithm).UsesApps() && !w.hasApps {
			computed += ". " + algorithm + " also goes by the Applications, which could not be read"
		}
		w.notef("%s", computed)
	}
	var idle []int
	for _, shard := range w.Buckets {
		if *shard.Clusters == 0 {
			idle = append(idle, shard.Index)
		}
	}
	switch {
	case len(idle) == 0:
	case len(w.clusters) < len(w.Buckets):
		w.notef("no cluster is on %s. Argo CD never splits a cluster between shards and has only %s, so further replicas stand idle",
			listed("shard", numbers(idle)), counted(len(w.clusters), "cluster"))
	default:
		w.notef("no cluster is on %s, which leaves a replica idle. Pin clusters there, or compare the algorithms with everyshard plan clusters", listed("shard", numbers(idle)))
	}
}

// settleDoubts lets the Leases have the last word, where every pod writes them.
func (w *argoOwners) settleDoubts(unowned []string) {
	switch {
	case !w.allFenced():
		return
	case len(unowned) == 0:
		for _, d := range w.doubts {
			w.notef("%s. The Leases show one owner for every cluster all the same. To end this, %s", d.note, d.Fix)
		}
		w.doubts = nil
	case len(w.bucketsIn(Unowned)) == 0 || len(w.doubts) == 0:
		w.problem("unclaimed", fmt.Sprintf("no pod holds the Lease of %s, such as %q. Either they are changing hands, or a pod cannot write their Leases; without failover it then manages its own all the same",
			counted(len(unowned), "cluster"), unowned[0]), "wait a few seconds; if this lasts, remove the cause that the pods' logs name")
	}
	w.Ownership = FromLeases
}

// lookUp answers for the cluster or the app that the operator has named. A cluster goes by its server, its name or its Secret's.
func (w *argoOwners) lookUp(cluster, app string, secrets map[string]string) {
	var server string
	switch {
	case cluster != "":
		i := slices.IndexFunc(w.clusters, func(c sharding.Cluster) bool {
			return sharding.CanonicalServer(c.Server) == sharding.CanonicalServer(cluster)
		})
		named, _ := w.destinations.Resolve("", cluster)
		if server = cmp.Or(named, secrets[cluster]); i >= 0 {
			server = w.clusters[i].Server
		}
		if server == "" {
			w.Error = fmt.Sprintf("no one cluster has the name or the server %q: give its URL, or the name of its Secret", sharding.RedactServer(cluster))
			return
		}
	case app != "" && !w.hasApps:
		w.Error = "the Applications could not be read, so " + app + " cannot be looked up"
		return
	case app != "":
		if !strings.Contains(app, "/") {
			app = w.Namespace + "/" + app
		}
		i := slices.IndexFunc(w.apps, func(a application) bool { return a.Metadata.Namespace+"/"+a.Metadata.Name == app })
		if i < 0 {
			w.Error = fmt.Sprintf("this controller has no Application %q: give NAME, or NAMESPACE/NAME for one in another namespace", app)
			return
		}
		if resolved, ok := w.destinations.Resolve(w.apps[i].Spec.Destination.Server, w.apps[i].Spec.Destination.Name); ok {
			server = resolved
		}
	default:
		return
	}
	w.Cluster = w.ownership(server, w.common())
	w.Cluster.App = app
}
