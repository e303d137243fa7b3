package argocd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/argocd/planlease"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/sharding"
)

// isDivided reports whether a server's apps are held part by part.
func (o *owners) isDivided(server string) bool {
	return server != "" && o.read.Leases.Claims[fencename.Of(server)].Holder == fence.Divided && slices.ContainsFunc(o.pods, func(p pod) bool { return p.member != nil })
}

// holdings returns who has a server: one holding for the whole, or one for each part.
func (o *owners) holdings(server string) []*holding {
	if !o.isDivided(server) {
		return []*holding{o.ownership(server, whole)}
	}
	parts := make([]*holding, sharding.Parts)
	for part := range parts {
		parts[part] = o.ownership(server, part)
	}
	return parts
}

// holdingOf returns the one of a server's holdings that has an app.
func holdingOf(holdings []*holding, app sharding.App) *holding {
	if len(holdings) == 1 {
		return holdings[0]
	}
	return holdings[app.Part()]
}

// sumUp describes a server by all its holdings.
func (o *owners) sumUp(server string) *report.Cluster {
	holdings := o.holdings(server)
	c := holdings[0].Cluster
	if c.Split {
		c.Shard, _ = o.common.Shard(server)
		var owners []string
		for _, part := range holdings {
			owners = append(owners, part.Owners...)
		}
		c.Part, c.MovingTo, c.Owners = nil, "", append([]string{}, words.Distinct(owners)...)
	}
	return &c
}

// noteSplits says which clusters are split, wait to be, or should be.
func (o *owners) noteSplits() {
	var divided, waiting, joining []string
	for _, cluster := range o.fleet.Clusters {
		server := sharding.RedactServer(sharding.CanonicalServer(cluster.Server))
		switch split, isDivided := o.common.Split(cluster.Server), o.isDivided(cluster.Server); {
		case split && isDivided:
			divided = append(divided, server)
		case split:
			waiting = append(waiting, server)
		case isDivided:
			joining = append(joining, server)
		}
	}
	listed := func(servers []string) string { return words.ListedSome("cluster", words.Distinct(servers)) }
	if len(divided) > 0 {
		o.Notef("the apps of %s are split among the replicas, each of which caches and watches all of such a cluster", listed(divided))
	}
	if len(joining) > 0 {
		o.Unsettled = append(o.Unsettled, "the replicas have yet to make "+listed(joining)+" whole again")
	}
	if obstacle := o.obstacle(); len(waiting) > 0 && obstacle != "" {
		o.Notef("%s waits for %s: %s", sharding.SplitAnnotation, listed(waiting), obstacle)
	} else if len(waiting) > 0 {
		o.Unsettled = append(o.Unsettled, fmt.Sprintf("the replicas have yet to split %s (if this lasts, look for a quota with no room for %d more Leases)", listed(waiting), sharding.Parts))
	}
	if o.read.AppsErr == nil {
		for _, sentence := range o.fleet.SuggestSplits(len(o.Buckets)) {
			o.Notef("%s", sentence)
		}
	}
}

// obstacle returns what keeps the fleet from splitting any cluster, or "".
func (o *owners) obstacle() string {
	var early, outside []string
	for _, p := range o.pods {
		if p.member == nil {
			outside = append(outside, p.Name)
		} else if !p.member.Shard.Parts {
			early = append(early, p.Name)
		}
	}
	switch {
	case len(early) > 0:
		return "everyshard 0.2.0, which cannot split a cluster, runs in " + words.ListedSome("pod", early) + ". Roll out a later release"
	case len(outside) > 0:
		return "every pod must run, be patched and have permission for Leases (" + o.Everyshard("enable") + "), and no Lease shows that of " + words.ListedSome("pod", outside)
	}
	return ""
}

// noteProgress adds the moves that no member has asked for yet: those of a new plan, and those for which a pod is filling its cache.
func (o *owners) noteProgress(servers []*holding) {
	for _, p := range o.pods {
		if p.member == nil || p.member.Shard.Warming == "" {
			continue
		}
		keys, warming := strings.Fields(p.member.Shard.Warming), []string(nil)
		for _, c := range servers {
			if slices.Contains(keys, fence.WantKey(c.lease)) {
				warming = append(warming, c.Server)
			}
		}
		if len(warming) > 0 {
			o.Unsettled = append(o.Unsettled, fmt.Sprintf("pod %s is filling its cache of %s, whose present owner works meanwhile", p.Name, words.ListedSome("cluster", words.Distinct(warming))))
		}
	}

	plan := o.read.Leases.Plan
	// Argo CD before 3.4 counts a skipped cluster as load, so beside one only the plan's exceptions have a known place.
	placesKnown := !slices.ContainsFunc(servers, func(c *holding) bool { return c.Skipped })
	unmoved := func(c *holding) bool {
		_, excepted := plan.Moved[fence.WantKey(c.lease)]
		return (placesKnown || excepted) && c.Part == nil && !c.Skipped && c.holder != nil && c.holder.Shard != c.placed
	}
	switch {
	case sharding.Algorithm(o.inUse().Algorithm) != sharding.Balanced || len(o.Buckets) == 1:
	case plan.Replicas == 0 && o.allFenced():
		o.Unsettled = append(o.Unsettled, "there is no plan in Lease "+planlease.Name+" yet (if this lasts, read the log of shard 0)")
	case plan.Replicas == 0:
		o.Notef("there is no plan in Lease %s, so %s places the clusters as %s does. Shard 0 publishes one once it is patched, and may write Leases", planlease.Name, sharding.Balanced, sharding.RendezvousURL)
	case !o.allFenced():
	case plan.Replicas != len(o.Buckets):
		o.Unsettled = append(o.Unsettled, fmt.Sprintf("the plan is still for %s", words.Counted(plan.Replicas, "shard")))
	case len(o.Moves) == 0 && slices.ContainsFunc(servers, unmoved):
		o.Unsettled = append(o.Unsettled, "the pods have yet to follow the plan")
	}
}
