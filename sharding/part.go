package sharding

import (
	"crypto/sha256"
	"encoding/binary"
)

// Parts is the number of parts into which a split cluster's apps are divided.
// Up to six shards, and ten, twelve, fifteen or twenty, get equally many.
const Parts = 60

// Part returns the part that an app is in while its cluster is split, from 0 to Parts-1.
func (a App) Part() int {
	key := a.Namespace + "/" + a.Name
	if a.HydratesTo != "" {
		key = a.HydratesTo
	}
	sum := sha256.Sum256([]byte(key))
	return int(binary.BigEndian.Uint64(sum[:]) % Parts)
}

// DealParts returns the shard of each part of a split cluster. No shard has two parts
// more than another, and one more replica moves only the parts that it takes.
func DealParts(replicas int) []int {
	held := [][]int{make([]int, Parts)}
	for part := range held[0] {
		held[0][part] = part
	}
	for len(held) < min(replicas, Parts) {
		taken := make([]int, Parts/(len(held)+1))
		for i := range taken {
			fullest := 0
			for shard := range held {
				if len(held[shard]) >= len(held[fullest]) {
					fullest = shard
				}
			}
			last := len(held[fullest]) - 1
			taken[i], held[fullest] = held[fullest][last], held[fullest][:last]
		}
		held = append(held, taken)
	}
	shards := make([]int, Parts)
	for shard, parts := range held {
		for _, part := range parts {
			shards[part] = shard
		}
	}
	return shards
}
