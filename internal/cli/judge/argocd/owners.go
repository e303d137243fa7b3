package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/sharding"
)

// owners works out who has each cluster: a member by its Leases, and any other pod by its own settings.
type owners struct {
	*argo
	fleet clustersecret.Fleet
	// common is what most pods go by, and assignments has that and each other one that has been needed.
	common      *sharding.Assignment
	assignments map[assignmentID]*sharding.Assignment
	// wantedBy has the shard of the member that wants each Lease, by its [fence.WantKey].
	wantedBy map[string]int
}

type assignmentID struct {
	algorithm string
	replicas  int
}

func newOwners(a *argo, clusters []sharding.Cluster) *owners {
	o := &owners{argo: a, fleet: clustersecret.NewFleet(clusters, a.read.Apps), assignments: map[assignmentID]*sharding.Assignment{}, wantedBy: map[string]int{}}
	o.common = o.assignment(assignmentID{a.inUse().Algorithm, a.Count.Value})
	for _, p := range a.running() {
		if p.member != nil && p.Shard < len(a.Buckets) {
			for key := range strings.FieldsSeq(p.member.Shard.Wants) {
				o.wantedBy[key] = p.Shard
			}
		}
	}
	return o
}

// assignment cannot fail: a pod's settings are valid once parsed, and checkDuplicates has tried the fleet's count.
func (o *owners) assignment(id assignmentID) *sharding.Assignment {
	if o.assignments[id] == nil {
		o.assignments[id], _ = o.fleet.Assign(sharding.Algorithm(id.algorithm), id.replicas)
	}
	return o.assignments[id]
}

// ownership returns who has a server. The empty one stands for the destinations that do not resolve.
func (o *owners) ownership(server string) *report.Cluster {
	lease, c := fencename.Of(server), &report.Cluster{Server: sharding.RedactServer(server), Owners: []string{}, Source: report.Computed}
	if server == "" {
		lease = fencename.Strays
	}
	shard, _ := o.common.Shard(server)
	if wanted, ok := o.wantedBy[fence.WantKey(lease)]; ok && wanted >= 0 {
		shard = wanted
	}
	c.Shard, c.Skipped = shard, o.common.Skipped(server)
	computed := false
	for _, p := range o.pods {
		switch {
		case p.member != nil && p.member.Identity == o.read.Leases.Holders[lease]:
			c.Owners, c.Source = append(c.Owners, p.Name), report.FromLeases
		case p.member == nil && p.Running:
			if own, _ := o.assignment(assignmentID{p.Algorithm, p.Replicas}).Shard(server); own == p.Shard {
				c.Owners, computed = append(c.Owners, p.Name), true
			}
		}
	}
	if computed {
		c.Source = report.Computed
	} else if len(c.Owners) == 0 && o.allFenced() {
		c.Source = report.FromLeases
	}
	return c
}

// count gives each shard its clusters and apps, and each member its load. It returns the servers that have no owner.
func (o *owners) count() (unowned []string) {
	byServer, strays := o.fleet.CountApps()
	clusters, apps, loads := make([]int, len(o.Buckets)), make([]int, len(o.Buckets)), map[string]int{}
	for _, cluster := range o.fleet.Clusters {
		c := o.ownership(cluster.Server)
		clusters[c.Shard]++
		apps[c.Shard] += byServer[cluster.Server]
		// A second Secret for the server does not have its apps again.
		delete(byServer, cluster.Server)
		for _, owner := range c.Owners {
			loads[owner]++
		}
		if len(c.Owners) == 0 && !c.Skipped && !slices.Contains(unowned, c.Server) {
			unowned = append(unowned, c.Server)
		}
	}
	apps[0] += strays
	for shard := range o.Buckets {
		if o.Buckets[shard].Clusters = &clusters[shard]; o.read.AppsErr == nil {
			o.Buckets[shard].Apps = &apps[shard]
		}
	}
	for i, p := range o.pods {
		if p.member != nil {
			o.Pods[i].Load = new(loads[p.Name])
		}
	}
	return unowned
}

func (o *owners) noteCounts() {
	if len(o.Buckets) == 1 {
		return
	}
	if !o.allFenced() {
		computed := "each shard's clusters are computed from the Secrets as a patched controller would, and not read from the pods"
		if algorithm := o.inUse().Algorithm; sharding.Algorithm(algorithm).UsesApps() && o.read.AppsErr != nil {
			computed += ". " + algorithm + " also goes by the Applications, which could not be read"
		}
		o.Notef("%s", computed)
	}
	var idle []int
	for _, shard := range o.Buckets {
		if *shard.Clusters == 0 {
			idle = append(idle, shard.Index)
		}
	}
	switch {
	case len(idle) == 0:
	case len(o.fleet.Clusters) < len(o.Buckets):
		o.Notef("no cluster is on %s. Argo CD never splits a cluster between shards and has only %s, so further replicas stand idle",
			words.Listed("shard", words.Numbers(idle)), words.Counted(len(o.fleet.Clusters), "cluster"))
	default:
		o.Notef("no cluster is on %s, which leaves a replica idle. Pin clusters there, or compare the algorithms with everyshard plan clusters", words.Listed("shard", words.Numbers(idle)))
	}
}

// settleDoubts lets the Leases have the last word, where every pod writes them.
func (o *owners) settleDoubts(unowned []string) {
	switch {
	case !o.allFenced():
		return
	case len(unowned) == 0:
		for _, d := range o.doubts {
			o.Notef("%s. The Leases show one owner for every cluster all the same. To end this, %s", d.note, d.Fix)
		}
		o.doubts = nil
	case len(o.BucketsIn(report.Unowned)) == 0 || len(o.doubts) == 0:
		o.Problem("unclaimed", fmt.Sprintf("no pod holds the Lease of %s, such as %q. Either they are changing hands, or a pod cannot write their Leases; without failover it then manages its own all the same",
			words.Counted(len(unowned), "cluster"), unowned[0]), "wait a few seconds; if this lasts, remove the cause that the pods' logs name")
	}
	o.Ownership = report.FromLeases
}

// lookUp answers for the cluster or the app that the operator has named. A cluster goes by its server, its name or its Secret's.
func (o *owners) lookUp(cluster, app string, secrets map[string]string) {
	var server string
	switch {
	case cluster != "":
		i := slices.IndexFunc(o.fleet.Clusters, func(c sharding.Cluster) bool {
			return sharding.CanonicalServer(c.Server) == sharding.CanonicalServer(cluster)
		})
		named, _ := o.fleet.Resolve(clustersecret.App{ClusterName: cluster})
		if server = cmp.Or(named, secrets[cluster]); i >= 0 {
			server = o.fleet.Clusters[i].Server
		}
		if server == "" {
			o.Error = fmt.Sprintf("no one cluster has the name or the server %q: give its URL, or the name of its Secret", sharding.RedactServer(cluster))
			return
		}
	case app != "" && o.read.AppsErr != nil:
		o.Error = "the Applications could not be read, so " + app + " cannot be looked up"
		return
	case app != "":
		if !strings.Contains(app, "/") {
			app = o.Namespace + "/" + app
		}
		i := slices.IndexFunc(o.read.Apps, func(a clustersecret.App) bool { return a.Namespace+"/"+a.Name == app })
		if i < 0 {
			o.Error = fmt.Sprintf("this controller has no Application %q: give NAME, or NAMESPACE/NAME for one in another namespace", app)
			return
		}
		server, _ = o.fleet.Resolve(o.read.Apps[i])
	default:
		return
	}
	o.Cluster = o.ownership(server)
	o.Cluster.App = app
}
