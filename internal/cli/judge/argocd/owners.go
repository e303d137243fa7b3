package argocd

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/claims"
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
	// wantedBy has the members that want each Lease, by its [fence.WantKey].
	wantedBy map[string][]*pod
	// lastShard has the shard that wanted each Lease before its pod stopped, by the same key.
	lastShard map[string]int
}

type assignmentID struct {
	algorithm string
	replicas  int
}

func newOwners(a *argo, clusters []sharding.Cluster, destinations *destinations) *owners {
	apps := make([]clustersecret.App, len(a.read.Apps))
	for i, app := range a.read.Apps {
		apps[i] = app.App
	}
	o := &owners{argo: a, fleet: clustersecret.NewFleet(clusters, apps), destinations: destinations, assignments: map[assignmentID]*sharding.Assignment{}, wantedBy: map[string][]*pod{}, lastShard: map[string]int{}}
	o.common = o.assignment(assignmentID{a.inUse().Algorithm, a.Count.Value})
	for i, p := range a.pods {
		slot := a.read.Leases.LastFenceSlot(p.Instance)
		if slot == nil || slot.Shard.Index < 0 || slot.Shard.Index >= len(a.Buckets) {
			continue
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

// holding is who has a server.
type holding struct {
	report.Cluster
	lease string
	// holder is the member that holds the Lease, if one does.
	holder *pod
}

// ownership returns who has a server. The empty one stands for the destinations that do not resolve.
func (o *owners) ownership(server string) *holding {
	c := &holding{Cluster: report.Cluster{Server: sharding.RedactServer(server), Owners: []string{}, Source: report.Computed}, lease: fencename.Of(server)}
	if server == "" {
		c.lease = fencename.Strays
	}
	c.Shard, _ = o.common.Shard(server)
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

	switch wanters := o.wantedBy[fence.WantKey(c.lease)]; {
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
		if c.Shard, c.MovingTo = wanters[0].Shard, wanters[0].Name; c.holder.Shard >= 0 && c.holder.Shard < len(o.Buckets) {
			c.Shard = c.holder.Shard
		}
	}
	return c
}

// count gives each shard its servers and apps, and each member its load. Several Secrets may have one server.
// It returns who has each server, and the apps that have none.
func (o *owners) count() (servers []*holding, strays []string) {
	byLease, byServer := map[string]*holding{}, map[string]*holding{}
	clusters, apps, loads := make([]int, len(o.Buckets)), make([]int, len(o.Buckets)), map[string]int{}
	for _, cluster := range o.fleet.Clusters {
		lease := fencename.Of(cluster.Server)
		if byLease[lease] == nil {
			c := o.ownership(cluster.Server)
			byLease[lease], servers = c, append(servers, c)
			clusters[c.Shard]++
			for _, owner := range c.Owners {
				loads[owner]++
			}
		}
		byServer[cluster.Server] = byLease[lease]
	}
	for _, app := range o.read.Apps {
		if server := o.destinations.resolve(app.App); server != "" {
			apps[byServer[server].Shard]++
		} else if apps[0]++; !app.Skipped {
			strays = append(strays, app.Key())
		}
	}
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
	return servers, strays
}

func (o *owners) noteCounts(servers int) {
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
	case len(idle) == 0 || len(o.Moves) > 0:
	case servers < len(o.Buckets):
		o.Notef("no cluster is on %s. Argo CD never splits a cluster between shards and has only %s, so further replicas stand idle",
			words.Listed("shard", words.Numbers(idle)), words.Counted(servers, "cluster"))
	default:
		o.Notef("no cluster is on %s, which leaves a replica idle. Pin clusters there, or compare the algorithms with everyshard plan clusters", words.Listed("shard", words.Numbers(idle)))
	}
}

// listMoves adds the clusters that a member has asked another for. A holder of 0.2.0 does not say what holds one up.
func (o *owners) listMoves(servers []*holding) {
	var unexplained []string
	for _, c := range servers {
		if c.holder == nil {
			continue
		}
		move := report.Move{What: c.Server, From: c.holder.Name, To: c.MovingTo}
		holdups := c.holder.member.Holdups
		if i := slices.IndexFunc(holdups, func(h claims.Holdup) bool { return h.Lease == c.lease }); i >= 0 {
			move.WaitsFor = holdups[i].Task
		} else if move.To != "" {
			unexplained = append(unexplained, c.Server)
		} else {
			continue
		}
		o.Moves = append(o.Moves, move)
	}
	if len(unexplained) > 0 {
		o.Problem("draining", "a handoff is under way: no new step starts on "+words.ListedSome("cluster", unexplained)+" until the running ones return",
			"wait; if this lasts, look in the owner's log for an app whose step has not returned")
	}
}

// settleDoubts lets the Leases have the last word, where every pod that works writes them.
func (o *owners) settleDoubts(servers []*holding) {
	if !o.allFenced() {
		return
	}
	o.Ownership = report.FromLeases
	unowned := slices.DeleteFunc(slices.Clone(servers), func(c *holding) bool { return len(c.Owners) > 0 || c.Skipped })
	var outage report.Outage
	for _, c := range unowned {
		own := o.outage(c)
		outage, o.Buckets[c.Shard].Outage = outage.Join(own), o.Buckets[c.Shard].Join(own)
	}
	o.showStandIns(servers)

	absence := slices.IndexFunc(o.doubts, func(d doubt) bool { return d.isAbsence })
	switch {
	case len(unowned) == 0:
		for _, d := range o.doubts {
			o.Notef("%s. The Leases show one owner for every cluster all the same. To end this, %s", d.note, d.Fix)
		}
		o.doubts = nil
	case absence >= 0:
		d := &o.doubts[absence]
		if d.Outage = d.Join(outage); !outage.TakeoverAt.IsZero() && !o.IsOverdue(outage.TakeoverAt) {
			d.Fix = draft.AwaitTakeover(outage.TakeoverAt) + ". Meanwhile, " + d.Fix
		}
	case len(o.BucketsIn(report.Unowned)) == 0 || len(o.doubts) == 0:
		p := report.Problem{Code: "unclaimed", Outage: outage, Fix: "wait a few seconds; if this lasts, remove the cause that the pods' logs name"}
		p.Message = fmt.Sprintf("no pod holds the Lease of %s, such as %q. Either they are changing hands, or a pod cannot write their Leases; without failover it then manages its own all the same",
			words.Counted(len(unowned), "cluster"), unowned[0].Server)
		if !outage.TakeoverAt.IsZero() && !o.IsOverdue(outage.TakeoverAt) {
			p.Fix = draft.AwaitTakeover(outage.TakeoverAt) + ". Leave the Leases as they are: the wait begins again if they are deleted"
		}
		o.Problems = append(o.Problems, p)
	}
}

// outage says since when a cluster's last holder has not been heard, and when a member will take the cluster.
func (o *owners) outage(c *holding) (outage report.Outage) {
	claim := o.read.Leases.Claims[c.lease]
	wanted, wait := len(o.wantedBy[fence.WantKey(c.lease)]) > 0, time.Duration(0)
	if slot, found := o.read.Leases.Slots[claim.Holder]; found {
		outage.Since, wait = slot.Heard(), slot.Duration()
	} else if claim.Holder == "" && !wanted {
		// Under failover, a shard that has left is waited for as long as a silent one.
		outage.Since, wait = claim.Renewed, o.read.Template.Options.LeaseDuration
	} else if claim.Holder == "" {
		outage.Since = claim.Renewed
	}
	if wait > 0 && !outage.Since.IsZero() && (wanted || slices.ContainsFunc(o.running(), func(p pod) bool { return p.Options.Failover })) {
		outage.TakeoverAt = outage.Since.Add(wait)
	}
	return outage
}

// showStandIns gives each shard that has no pod to the members that hold all its clusters.
func (o *owners) showStandIns(servers []*holding) {
	for _, shard := range o.BucketsIn(report.Unowned) {
		owners, covered := []string{}, true
		for _, c := range servers {
			if c.Shard == shard && !c.Skipped {
				owners, covered = append(owners, c.Owners...), covered && len(c.Owners) > 0
			}
		}
		switch b := &o.Buckets[shard]; {
		case !covered:
		case len(owners) == 0:
			b.State, b.Outage = report.Empty, report.Outage{}
		default:
			b.State, b.Owners, b.Outage = report.Loan, words.Distinct(owners), report.Outage{}
			for i := range o.Pods {
				if slices.Contains(owners, o.Pods[i].Name) {
					o.Pods[i].Buckets = append(o.Pods[i].Buckets, shard)
				}
			}
		}
	}
}
