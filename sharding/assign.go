package sharding

import (
	"fmt"
	"slices"
	"strings"
)

// MaxReplicas is the largest replica count of an assignment. It bounds the
// memory of the ring of [ConsistentHashing].
const MaxReplicas = 10_000

// Assignment is the shard of every cluster of a fleet. It is immutable.
type Assignment struct {
	// places has every cluster's Server, and the canonical form of each.
	places   map[string]place
	warnings []Warning
}

type place struct {
	shard      int
	registered bool // Some cluster has exactly this Server.
	skipped    bool
	split      bool
}

// Assign gives each cluster a shard from 0 to replicas-1. As in Argo CD, zero
// replicas means one. It neither changes nor keeps its arguments, and their
// order does not matter. Each app must be listed once.
func Assign(algorithm Algorithm, replicas int, clusters []Cluster, apps []App) (*Assignment, error) {
	p, err := newPlanner(algorithm, replicas)
	if err != nil {
		return nil, err
	}
	var appCounts map[string]int
	if algorithm == Balanced {
		appCounts = NewDirectory(clusters).Count(apps)
	} else if algorithm.UsesApps() {
		appCounts = make(map[string]int, len(clusters))
		for i := range apps {
			appCounts[apps[i].Server]++
		}
	}
	return p.assign(clusters, appCounts), nil
}

// Shard returns the shard of a server in any spelling, and whether it is in the fleet.
func (a *Assignment) Shard(server string) (shard int, known bool) {
	p, known := a.find(server)
	return p.shard, known
}

// Registered reports whether a cluster has exactly this Server.
func (a *Assignment) Registered(server string) bool {
	return a.places[server].registered
}

// Skipped reports whether a cluster with exactly this Server has SkipReconcile.
func (a *Assignment) Skipped(server string) bool {
	return a.places[server].skipped
}

// Split reports whether a server, in any spelling, asks to have its apps divided among all shards, and has no
// valid pin. [App.Part] and [DealParts] say how. Its own shard has all its apps while the replicas cannot divide
// them safely. A [Cache] does not divide them, since that takes a fence.
func (a *Assignment) Split(server string) bool {
	p, _ := a.find(server)
	return p.split
}

// Distribution returns the shard of each cluster's Server, as the cluster spells it.
func (a *Assignment) Distribution() map[string]int {
	shards := make(map[string]int, len(a.places))
	for server, p := range a.places {
		if p.registered {
			shards[server] = p.shard
		}
	}
	return shards
}

// Warnings returns the duplicates, and the pins and annotations that were not followed, in order of server.
func (a *Assignment) Warnings() []Warning {
	return slices.Clone(a.warnings)
}

func (a *Assignment) find(server string) (place, bool) {
	if p, ok := a.places[server]; ok {
		return p, true
	}
	var buffer [serverBufferSize]byte
	p, ok := a.places[string(appendCanonical(buffer[:0], server))]
	return p, ok
}

// planner holds what stays the same from one assignment to the next.
type planner struct {
	algorithm Algorithm
	replicas  int   // From 1 to MaxReplicas.
	ring      *ring // Built when first needed.
	plan      *Plan // If set, Balanced follows it and looks at no app.
}

func newPlanner(algorithm Algorithm, replicas int) (*planner, error) {
	if err := algorithm.check(); err != nil {
		return nil, err
	}
	if replicas < 0 || replicas > MaxReplicas {
		return nil, fmt.Errorf("replica count %d is out of range: use a count from 1 to %d", replicas, MaxReplicas)
	}
	return &planner{algorithm: algorithm, replicas: max(1, replicas)}, nil
}

func (p *planner) assign(clusters []Cluster, appCounts map[string]int) *Assignment {
	groups := groupByServer(clusters, p.replicas)
	p.place(groups, appCounts)

	a := &Assignment{places: make(map[string]place, len(clusters))}
	for _, g := range groups {
		if g.pinned {
			g.shard = g.pin
		}
		split := p.replicas > 1 && g.isSplit()
		a.places[g.server] = place{shard: g.shard, split: split}
		for _, member := range g.members {
			a.places[member.Server] = place{shard: g.shard, registered: true, skipped: g.skips(member.Server), split: split}
		}
		a.warnings = append(a.warnings, g.warnings(p.replicas)...)
	}
	slices.SortFunc(a.warnings, func(x, y Warning) int {
		if order := strings.Compare(x.Server, y.Server); order != 0 {
			return order
		}
		return strings.Compare(x.Message, y.Message)
	})
	return a
}

// place sets the shard of at least the groups that are not pinned.
func (p *planner) place(groups []*group, appCounts map[string]int) {
	switch p.algorithm {
	case Legacy:
		for _, g := range groups {
			g.shard = hashModulo(g.id(), p.replicas)
		}
	case LegacyURL:
		for _, g := range groups {
			g.shard = hashModulo(g.server, p.replicas)
		}
	case RoundRobin:
		// As in Argo CD, a pinned group uses up its turn.
		sortByID(groups)
		for i, g := range groups {
			g.shard = i % p.replicas
		}
	case ConsistentHashing:
		if p.ring == nil {
			p.ring = newRing(p.replicas)
		}
		sortByID(groups)
		p.ring.place(groups, appCounts)
	case RendezvousURL:
		placeByRendezvous(groups, p.replicas)
	case Balanced:
		placeByRendezvous(groups, p.replicas)
		if p.plan != nil {
			p.plan.amend(groups, p.replicas)
		} else {
			balance(groups, p.replicas, appCounts)
		}
	}
}

// usesApps reports whether apps affect the assignment.
func (p *planner) usesApps() bool { return p.algorithm.UsesApps() && p.plan == nil }
