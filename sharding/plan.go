package sharding

import (
	"crypto/sha256"
	"encoding/hex"
)

// Plan is a placement by [Balanced], written as its exceptions to [RendezvousURL]. App counts change all day, so
// replicas that each balanced for themselves would disagree. Instead one calls [Rebalance] and publishes the plan,
// and all give it to [Cache.Follow]. The zero Plan has no exceptions.
//
// A pin wins over a plan. Under more replicas than the plan's, the further ones get nothing but by a pin or a
// split. Under fewer, a server whose shard is gone has the one that RendezvousURL gives it.
type Plan struct {
	// Replicas is the count for which the plan was made.
	Replicas int
	// Moved has the shard of each exception, by its [ServerKey].
	Moved map[string]int
}

// ServerKey stands for a server in any spelling, and shows none of its credentials.
// It is the first 12 hex digits of the SHA-256 of the [CanonicalServer].
func ServerKey(server string) string { return keyOfCanonical(CanonicalServer(server)) }

func keyOfCanonical(server string) string {
	sum := sha256.Sum256([]byte(server))
	return hex.EncodeToString(sum[:6])
}

// Assign is the package's [Assign] for replicas that follow the plan.
func (plan Plan) Assign(replicas int, clusters []Cluster) (*Assignment, error) {
	p, err := newPlanner(Balanced, replicas)
	if err != nil {
		return nil, err
	}
	p.plan = &plan
	return p.assign(clusters, nil), nil
}

// amend moves groups that are not pinned from where placeByRendezvous has put them.
func (plan Plan) amend(groups []*group, replicas int) {
	if plan.Replicas < 1 || plan.Replicas > MaxReplicas {
		return
	}
	planned := groups
	if plan.Replicas != replicas {
		// Pins are judged anew, since the count decides which of them are valid.
		planned = make([]*group, len(groups))
		for i, g := range groups {
			planned[i] = &group{server: g.server, members: g.members}
			planned[i].findPin(plan.Replicas)
		}
		placeByRendezvous(planned, plan.Replicas)
	}
	for i, g := range planned {
		shard, moved := plan.Moved[keyOfCanonical(g.server)]
		if !moved {
			shard = g.shard
		}
		if !g.pinned && 0 <= shard && shard < replicas {
			groups[i].shard = shard
		}
	}
}

// Proposal is what [Rebalance] advises.
type Proposal struct {
	Plan Plan
	// Worthwhile means that the fleet is clearly uneven under the old plan, and clearly less so under this one.
	// To follow only such proposals, and only once they have been so for a while, keeps clusters from moving back and forth.
	Worthwhile bool
}

// The unevenness above which a fleet is clearly uneven, and the fall in it that is worth some moves.
const (
	clearlyUneven = 1.15
	clearGain     = 0.08
)

// Rebalance starts from where the clusters are under a plan, and moves few of them to even out the shards' loads.
// From the zero Plan it gives the placement of [Balanced].
func Rebalance(plan Plan, replicas int, clusters []Cluster, apps []App) (Proposal, error) {
	p, err := newPlanner(Balanced, replicas)
	if err != nil {
		return Proposal{}, err
	}
	groups := groupByServer(clusters, p.replicas)
	placeByRendezvous(groups, p.replicas)
	unplanned := make([]int, len(groups))
	for i, g := range groups {
		unplanned[i] = g.shard
	}
	plan.amend(groups, p.replicas)
	counts := NewDirectory(clusters).Count(apps)
	before, after := balance(groups, p.replicas, counts)

	next := Plan{Replicas: p.replicas, Moved: map[string]int{}}
	for i, g := range groups {
		// A server that weighs nothing needs no exception.
		if g.shard != unplanned[i] && g.weight(counts) > 0 {
			next.Moved[keyOfCanonical(g.server)] = g.shard
		}
	}
	return Proposal{next, before > clearlyUneven && before-after > clearGain}, nil
}
