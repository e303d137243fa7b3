package sharding

import (
	"cmp"
	"slices"
	"strings"
)

// Hot is a server that clearly outweighs a shard's share, so that no placement of whole clusters is even. Splitting it would help.
type Hot struct {
	// Server is canonical, after [RedactServer].
	Server string
	// Weight is as under [Balanced], and Share is the fleet's weight over its replicas.
	Weight, Share int64
	Pinned        bool
}

// FindHot returns such servers, heaviest first. It leaves out those that are split, and those with too few apps to divide.
func FindHot(replicas int, clusters []Cluster, apps []App) (hot []Hot) {
	replicas = max(1, replicas)
	groups, counts := groupByServer(clusters, replicas), NewDirectory(clusters).Count(apps)
	var total int64
	for _, g := range groups {
		total += g.weight(counts)
	}
	for _, g := range groups {
		if weight := g.weight(counts); float64(weight)*float64(replicas) > clearlyUneven*float64(total) && !g.isSplit() && g.apps(counts) >= 2*int64(replicas) {
			hot = append(hot, Hot{RedactServer(g.server), weight, total / int64(replicas), g.pinned})
		}
	}
	slices.SortFunc(hot, func(a, b Hot) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), strings.Compare(a.Server, b.Server))
	})
	return hot
}
