package sharding

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// group is the clusters that share a canonical server.
type group struct {
	server  string     // Canonical.
	members []*Cluster // In order of ID; never empty.
	pinned  bool
	pin     int // If pinned, the valid pin with the lowest ID.
	shard   int
}

func groupByServer(clusters []Cluster, replicas int) []*group {
	// Most groups have one member, so groups and first members come from two arrays.
	storage := make([]group, len(clusters))
	firstMembers := make([]*Cluster, len(clusters))
	groups := make([]*group, 0, len(clusters))
	byServer := make(map[string]*group, len(clusters))
	for i := range clusters {
		server := CanonicalServer(clusters[i].Server)
		g := byServer[server]
		if g == nil {
			g = &storage[len(groups)]
			g.server, g.members = server, firstMembers[i:i:i+1]
			byServer[server] = g
			groups = append(groups, g)
		}
		g.members = append(g.members, &clusters[i])
	}
	for _, g := range groups {
		slices.SortFunc(g.members, compareMembers)
		g.findPin(replicas)
	}
	return groups
}

func (g *group) findPin(replicas int) {
	for _, member := range g.members {
		if g.pin, g.pinned = member.validPin(replicas); g.pinned {
			return
		}
	}
}

// compareMembers orders by ID. The other fields keep the result independent of
// the input's order when IDs are missing or repeated.
func compareMembers(a, b *Cluster) int {
	pin := func(c *Cluster) int64 {
		if c.Shard == nil {
			return -1
		}
		return *c.Shard
	}
	return cmp.Or(
		strings.Compare(a.ID, b.ID),
		strings.Compare(a.Server, b.Server),
		cmp.Compare(pin(a), pin(b)),
		strings.Compare(a.Name, b.Name),
		strings.Compare(a.Weight, b.Weight),
		strings.Compare(a.Split, b.Split),
	)
}

func (g *group) id() string { return g.members[0].ID }

// apps counts the apps aimed at any of the group's spellings.
func (g *group) apps(appCounts map[string]int) int64 {
	if len(g.members) == 1 {
		return int64(appCounts[g.members[0].Server])
	}
	var total int64
	counted := make(map[string]bool)
	for _, member := range g.members {
		if !counted[member.Server] {
			counted[member.Server] = true
			total += int64(appCounts[member.Server])
		}
	}
	return total
}

// skips reports whether any cluster with exactly this Server has SkipReconcile.
func (g *group) skips(server string) bool {
	return slices.ContainsFunc(g.members, func(c *Cluster) bool { return c.SkipReconcile && c.Server == server })
}

// isSkipped reports whether no replica manages the server in any of its spellings.
func (g *group) isSkipped() bool {
	return !slices.ContainsFunc(g.members, func(c *Cluster) bool { return !c.SkipReconcile && !g.skips(c.Server) })
}

// weight is the group's load. The apps of a spelling that is skipped do not count.
func (g *group) weight(appCounts map[string]int) (weight int64) {
	if g.isSkipped() {
		return 0
	}
	for i, member := range g.members {
		if own, valid := member.weight(); valid {
			return own
		}
		if !g.skips(member.Server) && !slices.ContainsFunc(g.members[:i], func(c *Cluster) bool { return c.Server == member.Server }) {
			weight += int64(appCounts[member.Server])
		}
	}
	return weight
}

// splitter returns the cluster whose annotation asks for the group to be split, or nil.
func (g *group) splitter() *Cluster {
	for _, member := range g.members {
		if split, valid := member.split(); split {
			return member
		} else if valid {
			break
		}
	}
	return nil
}

func (g *group) isSplit() bool { return !g.pinned && g.splitter() != nil && !g.isSkipped() }

// sortByID compares the first bytes of each ID as a number. That settles nearly
// every pair of UIDs without following a pointer, which dominates in large fleets.
func sortByID(groups []*group) {
	type entry struct {
		prefix uint64
		*group
	}
	entries := make([]entry, len(groups))
	for i, g := range groups {
		var prefix [8]byte
		copy(prefix[:], g.id())
		entries[i] = entry{binary.BigEndian.Uint64(prefix[:]), g}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(strings.Compare(a.id(), b.id()), strings.Compare(a.server, b.server))
	})
	for i, e := range entries {
		groups[i] = e.group
	}
}
