package sharding

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"
)

// placeByRendezvous is rendezvous hashing with bounded loads: a server prefers
// the shard on which it scores highest, and no shard exceeds loadLimit.
//
// The bound is not applied once, at the end, but after adding each shard in
// turn. The placement on n+1 shards is then the placement on n shards plus
// moves to the new shard, which obeys the limit too. So the limit also bounds
// the movement, for every fleet and not only on average. The exception is a
// fleet with so few servers a shard that rounding lowers the limit by more than
// the new shard can take: the rest then move between old shards.
//
// Pinned groups count toward the load of their shard. Skipped ones are no load, and go where they score highest.
func placeByRendezvous(groups []*group, replicas int) {
	r := rendezvous{loads: make([]int, replicas), servers: make([]bidder, 0, len(groups))}
	for _, g := range groups {
		skipped := g.isSkipped()
		if g.pinned {
			if !skipped {
				r.loads[g.pin]++
			}
			continue
		}
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(g.server)) // A hash never fails to write.
		server := bidder{group: g, hash: hash.Sum64()}
		if skipped {
			g.shard = server.favourite(replicas)
			continue
		}
		server.score = server.scoreOn(0)
		r.servers = append(r.servers, server)
	}
	r.loads[0] += len(r.servers)

	total := r.loads[0]
	for shard := 1; shard < replicas; shard++ {
		total += r.loads[shard]
		r.addShard(shard, loadLimit(total, shard+1))
	}
	r.fillIdleShards()
	for _, server := range r.servers {
		server.group.shard = server.shard
	}
}

// loadLimit is 1.10 times the mean rounded down, or the mean rounded up if that is more.
func loadLimit(servers, shards int) int {
	return max((servers+servers/10)/shards, (servers+shards-1)/shards)
}

type rendezvous struct {
	servers []bidder
	loads   []int // By shard, pinned groups included.
}

// bidder is a group without a pin.
type bidder struct {
	group *group
	hash  uint64
	shard int
	score int64 // On shard.
}

// scoreOn is the shard's element of the SplitMix64 sequence seeded with the
// server's hash, cut to 63 bits so that a difference of scores cannot overflow.
func (b *bidder) scoreOn(shard int) int64 {
	x := b.hash + uint64(shard+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return int64((x ^ x>>31) >> 1)
}

func (b *bidder) favourite(replicas int) (best int) {
	for shard := range replicas {
		if b.scoreOn(shard) > b.scoreOn(best) {
			best = shard
		}
	}
	return best
}

// bid is a possible move to the newest shard.
type bid struct {
	*bidder
	from int
	gain int64
}

func sortByGain(bids []bid) {
	slices.SortFunc(bids, func(a, b bid) int {
		if a.gain != b.gain {
			return cmp.Compare(b.gain, a.gain)
		}
		return strings.Compare(a.group.server, b.group.server)
	})
}

func (r *rendezvous) addShard(newest, limit int) {
	var moved []bid
	for i := range r.servers {
		server := &r.servers[i]
		if gain := server.scoreOn(newest) - server.score; gain > 0 {
			moved = append(moved, bid{server, server.shard, gain})
			r.move(server, newest)
		}
	}
	moved = append(moved, r.relieveOldShards(newest, limit)...)
	if r.loads[newest] > limit {
		r.relieveNewestShard(moved, newest, limit)
	}
}

// relieveOldShards moves to the newest shard, from each one over the limit,
// the servers that lose least by it.
func (r *rendezvous) relieveOldShards(newest, limit int) (moved []bid) {
	if slices.Max(r.loads[:newest]) <= limit {
		return nil
	}
	var crowded []bid
	for i := range r.servers {
		if server := &r.servers[i]; server.shard != newest && r.loads[server.shard] > limit {
			crowded = append(crowded, bid{server, server.shard, server.scoreOn(newest) - server.score})
		}
	}
	sortByGain(crowded)
	for _, b := range crowded {
		if r.loads[b.from] > limit {
			r.move(b.bidder, newest)
			moved = append(moved, b)
		}
	}
	return moved
}

// relieveNewestShard takes back the moves that gained least.
func (r *rendezvous) relieveNewestShard(moved []bid, newest, limit int) {
	sortByGain(moved)
	for _, b := range slices.Backward(moved) {
		if r.loads[newest] > limit && r.loads[b.from] < limit {
			r.move(b.bidder, b.from)
		}
	}
	for _, b := range slices.Backward(moved) {
		if r.loads[newest] > limit && b.shard == newest {
			r.move(b.bidder, r.bestWithRoom(b.bidder, newest, limit))
		}
	}
}

// fillIdleShards gives each shard that has nothing the server that loses least by
// moving there, of those that share their shard. Only small fleets have such shards.
func (r *rendezvous) fillIdleShards() {
	for idle, load := range r.loads {
		if load > 0 {
			continue
		}
		var bids []bid
		for i := range r.servers {
			if server := &r.servers[i]; r.loads[server.shard] > 1 {
				bids = append(bids, bid{server, server.shard, server.scoreOn(idle) - server.score})
			}
		}
		if len(bids) == 0 {
			return
		}
		sortByGain(bids)
		r.move(bids[0].bidder, idle)
	}
}

// bestWithRoom picks among the old shards. One has room while the newest is
// over the limit, because the limit is at least the mean.
func (r *rendezvous) bestWithRoom(server *bidder, newest, limit int) int {
	best, bestScore := 0, int64(-1)
	for shard, load := range r.loads[:newest] {
		if score := server.scoreOn(shard); load < limit && score > bestScore {
			best, bestScore = shard, score
		}
	}
	return best
}

func (r *rendezvous) move(server *bidder, shard int) {
	r.loads[server.shard]--
	r.loads[shard]++
	server.shard, server.score = shard, server.scoreOn(shard)
}
