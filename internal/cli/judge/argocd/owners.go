package argocd

import (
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
	fleet        clustersecret.Fleet
	destinations *destinations
	// common is what most pods go by, and assignments has that and each other one that has been needed.
	common      *sharding.Assignment
	assignments map[assignmentID]*sharding.Assignment
	partShards  []int
	// wantedBy has the members that want each Lease, by its [fence.WantKey].
	wantedBy map[string][]*pod
	// warming has, by the same key, the Leases for which a member is filling its cache.
	warming map[string]bool
	// lastShard has the shard that wanted each Lease before its pod stopped, by the same key.
	lastShard map[string]int
}

type assignmentID struct {
	algorithm string
	replicas  int
}

func newOwners(a *argo, clusters []sharding.Cluster, destinations *destinations) *owners {
	apps := make([]sharding.App, len(a.read.Apps))
	for i, app := range a.read.Apps {
		apps[i] = app.App
	}
	o := &owners{argo: a, fleet: clustersecret.Fleet{Clusters: clusters, Apps: apps, Plan: &a.read.Leases.Plan}, destinations: destinations, assignments: map[assignmentID]*sharding.Assignment{}, wantedBy: map[string][]*pod{}, lastShard: map[string]int{}}
	o.warming = map[string]bool{}
	o.partShards = sharding.DealParts(a.Count.Value)
	o.common = o.assignment(assignmentID{a.inUse().Algorithm, a.Count.Value})
	for i, p := range a.pods {
		slot := a.read.Leases.LastFenceSlot(p.Instance)
		if slot == nil || slot.Shard.Index < 0 || slot.Shard.Index >= len(a.Buckets) {
			continue
		}
		for key := range strings.FieldsSeq(slot.Shard.Warming) {
			o.warming[key] = o.warming[key] || p.member != nil
		}
		for key := range strings.FieldsSeq(slot.Shard.Wants) {
			if p.member != nil {
				o.wantedBy[key] = append(o.wantedBy[key], &a.pods[i])
			} else if !p.works && slot.Shard.Of == len(a.Buckets) {
				o.lastShard[key] = slot.Shard.Index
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

// holding is who has a server, or one part of it.
type holding struct {
	report.Cluster
	lease string
	// placed is the shard that the fleet's settings give it.
	placed int
	// holder is the member that holds the Lease, if one does.
	holder *pod
}

func (c *holding) name() string {
	if c.Part != nil {
		return fmt.Sprintf("%s (part %d)", c.Server, *c.Part)
	}
	return c.Server
}

// countServers counts a split cluster once.
func countServers(holdings []*holding) int {
	return len(words.Distinct(words.Each(holdings, func(c *holding) string { lease, _ := fence.WholeOf(c.lease); return lease })))
}

// whole stands for all of a server's parts.
const whole = -1

// ownership returns who has a part of a server. The empty server stands for the destinations that do not resolve.
func (o *owners) ownership(server string, part int) *holding {
	c := &holding{Cluster: report.Cluster{Server: sharding.RedactServer(server), Owners: []string{}, Source: report.Computed}, lease: fencename.Of(server)}
	if server == "" {
		c.lease = fencename.Strays
	}
	c.Shard, _ = o.common.Shard(server)
	if part != whole {
		c.Split, c.Part, c.Shard, c.lease = true, &part, o.partShards[part], fence.PartName(c.lease, part)
	}
	c.placed = c.Shard
	c.Skipped = o.common.Skipped(server)
	computed := false
	for i, p := range o.pods {
		switch {
		case p.member != nil && p.member.Identity == o.read.Leases.Claims[c.lease].Holder:
			c.Owners, c.Source, c.holder = append(c.Owners, p.Name), report.FromLeases, &o.pods[i]
		case p.member == nil && p.works:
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

	holderHasShard := c.holder != nil && c.holder.Shard >= 0 && c.holder.Shard < len(o.Buckets)
	switch wanters := o.wantedBy[fence.WantKey(c.lease)]; {
	case len(wanters) == 0 && o.warming[fence.WantKey(c.lease)] && holderHasShard:
		c.Shard = c.holder.Shard
	case len(wanters) == 0:
		if last, known := o.lastShard[fence.WantKey(c.lease)]; known && !computed {
			c.Shard = last
		}
	case c.holder == nil:
		c.Shard = wanters[0].Shard
	case slices.Contains(wanters, c.holder):
		c.Shard = c.holder.Shard
	default:
		// Until the move is made, the cluster counts for the shard that works on it.
		if c.Shard, c.MovingTo = wanters[0].Shard, wanters[0].Name; holderHasShard {
			c.Shard = c.holder.Shard
		}
	}
	return c
}

// load is what a shard or a pod has. A cluster counts once, however many Secrets it has, and however many of its parts are there.
type load struct {
	clusters map[string]bool
	apps     int
}

// count gives each shard and each member its load. It returns who has each server or part, and the apps that have no server.
func (o *owners) count() (servers []*holding, strays []string) {
	shards, pods := make([]load, len(o.Buckets)), map[string]*load{}
	for shard := range shards {
		shards[shard].clusters = map[string]bool{}
	}
	for _, p := range o.pods {
		pods[p.Name] = &load{clusters: map[string]bool{}}
	}
	loadsOf := func(c *holding) []*load {
		loads := []*load{&shards[c.Shard]}
		for _, owner := range c.Owners {
			loads = append(loads, pods[owner])
		}
		return loads
	}

	byLease, byServer := map[string][]*holding{}, map[string][]*holding{"": o.holdings("")}
	for _, cluster := range o.fleet.Clusters {
		lease := fencename.Of(cluster.Server)
		if byLease[lease] == nil {
			byLease[lease] = o.holdings(cluster.Server)
			servers = append(servers, byLease[lease]...)
		}
		if o.common.Skipped(cluster.Server) {
			continue
		}
		byServer[cluster.Server] = byLease[lease]
		for _, c := range byLease[lease] {
			for _, l := range loadsOf(c) {
				l.clusters[lease] = true
			}
		}
	}
	for _, app := range o.read.Apps {
		server := o.destinations.resolve(app.App)
		if server == "" && !app.Skipped {
			strays = append(strays, app.Key())
		}
		if holdings := byServer[server]; holdings != nil {
			for _, l := range loadsOf(holdingOf(holdings, app.App)) {
				l.apps++
			}
		}
	}

	counts := func(l *load) (clusters, apps *int) {
		if o.read.AppsErr == nil {
			apps = &l.apps
		}
		return new(len(l.clusters)), apps
	}
	for shard := range o.Buckets {
		o.Buckets[shard].Clusters, o.Buckets[shard].Apps = counts(&shards[shard])
	}
	for i, p := range o.pods {
		if p.member != nil {
			o.Pods[i].Load, o.Pods[i].Apps = counts(pods[p.Name])
		}
	}
	return servers, strays
}

func (o *owners) noteCounts(holdings []*holding) {
	servers := countServers(slices.DeleteFunc(slices.Clone(holdings), func(c *holding) bool { return c.Skipped }))
	if len(o.Buckets) == 1 {
		return
	}
	if !o.allFenced() {
		computed := "each shard's clusters are computed from the Secrets as a patched controller would, and not read from the pods"
		if algorithm := o.inUse().Algorithm; sharding.Algorithm(algorithm) == sharding.ConsistentHashing && o.read.AppsErr != nil {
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
	case len(idle) == 0 || len(o.Moves) > 0:
	case servers < len(o.Buckets):
		o.Notef("no cluster is on %s. Argo CD has only %s, so further replicas stand idle unless one is split (%s)",
			words.Listed("shard", words.Numbers(idle)), words.Counted(servers, "cluster"), sharding.SplitAnnotation)
	default:
		o.Notef("no cluster is on %s, which leaves a replica idle. Pin clusters there, or compare the algorithms with everyshard plan clusters", words.Listed("shard", words.Numbers(idle)))
	}
}
