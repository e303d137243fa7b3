package sharding

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"strconv"

	"golang.org/x/crypto/blake2b"
)

const pointsPerShard = 1000

// ring is the hash ring of ConsistentHashing. It is immutable.
type ring struct {
	replicas int
	points   []point // In order of position; no position occurs twice.
}

type point struct {
	position uint64
	shard    int
}

func newRing(replicas int) *ring {
	points := make([]point, 0, replicas*pointsPerShard)
	var label []byte
	for shard := range replicas {
		for i := range pointsPerShard {
			label = strconv.AppendInt(strconv.AppendInt(label[:0], int64(shard), 10), int64(i), 10)
			points = append(points, point{ringPosition(label), shard})
		}
	}
	// Argo CD puts no separator in a label, so point 10 of shard 1 is also
	// point 0 of shard 11. The higher shard keeps it. No shard loses its
	// points 0 to 9, so a walk round the ring meets every shard.
	slices.SortFunc(points, func(a, b point) int {
		if a.position != b.position {
			return cmp.Compare(a.position, b.position)
		}
		return b.shard - a.shard
	})
	points = slices.CompactFunc(points, func(a, b point) bool { return a.position == b.position })
	return &ring{replicas: replicas, points: points}
}

func ringPosition(label []byte) uint64 {
	sum := blake2b.Sum512(label)
	return binary.LittleEndian.Uint64(sum[:8])
}

// place gives each group, in order of ID, the first shard after its ID that has
// room. As in Argo CD, a pinned group is charged to the shard that the ring
// picks for it, not to the one it is pinned to.
func (r *ring) place(groups []*group, appCounts map[string]int) {
	loads := make([]int64, r.replicas)
	var total int64
	for _, g := range groups {
		mean := max(1, (total+1)/int64(r.replicas))
		limit := (5*mean + 3) / 4 // 1.25 times the mean, rounded up: the emptiest shard is below it.

		position := ringPosition([]byte(g.id()))
		next := sort.Search(len(r.points), func(i int) bool { return r.points[i].position > position })
		for loads[r.points[next%len(r.points)].shard] >= limit {
			next++
		}
		g.shard = r.points[next%len(r.points)].shard

		apps := g.apps(appCounts)
		loads[g.shard] += apps
		total += apps
	}
}
