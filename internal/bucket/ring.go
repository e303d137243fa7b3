package bucket

import (
	"math/bits"
)

// For each key, knative.dev/pkg/hash puts every name on a ring of 2,048 points,
// at FNV-1a(name+key), and picks the first name at or after
// FNV-1a(key+startSalt). A name whose point is taken by an earlier name appends
// its whole hash in hexadecimal and tries again.
//
// A point is the low 11 bits of a hash. A step of FNV-1a maps those bits
// one-to-one, whatever the bits above them. So:
//
//   - the state after each name is computed once;
//   - three states advance in one machine word;
//   - the salt is a table;
//   - two names collide for every key or for none.
const (
	points    = 1 << 11
	pointMask = points - 1
	startSalt = "start-angle-salt"

	fnvOffset = 14695981039346656037
	fnvPrime  = 1099511628211

	// A lane holds a point times the prime's low bits: 11 bits by 9.
	laneBits      = 21
	lanesPerWord  = 3
	everyLane     = 1 | 1<<laneBits | 1<<(2*laneBits)
	lanesPerBlock = lanesPerWord * len(block{})
)

// keyParts is a key in pieces, so that it need not be joined.
type keyParts [3]string

// block is twelve states, cut to 11 bits, that advance together.
type block [4]uint64

// ring is the part of the lookup that does not depend on the key.
type ring struct {
	// states[i] is the whole FNV-1a state after name i.
	states []uint64
	// Counting through all blocks, lane 0 is the state after no input, which
	// becomes the start, and lane i+1 is states[i].
	blocks []block
	// collides is whether two of states share a point.
	collides bool
}

// salted[p] is the point that a state at point p reaches after startSalt.
var salted = func() (table [points]uint16) {
	for p := range table {
		table[p] = uint16(advance(uint64(p), startSalt) & pointMask)
	}
	return table
}()

func newRing(names []string) ring {
	r := ring{states: make([]uint64, len(names)), blocks: make([]block, len(names)/lanesPerBlock+1)}
	r.setLane(0, fnvOffset)
	var taken pointSet
	for i, name := range names {
		r.states[i] = advance(fnvOffset, name)
		r.setLane(i+1, r.states[i])
		if !taken.add(r.states[i] & pointMask) {
			r.collides = true
		}
	}
	return r
}

func (r *ring) setLane(lane int, state uint64) {
	word := lane % lanesPerBlock / lanesPerWord
	r.blocks[lane/lanesPerBlock][word] |= state & pointMask << (lane % lanesPerWord * laneBits)
}

// owner returns the index of the name that has key.
func (r *ring) owner(key *keyParts) int {
	var (
		taken pointSet
		start uint64
		// The distance from the start, above the name's index.
		nearest = ^uint64(0)
		lanes   [lanesPerBlock]uint64
	)
	name := 0
	for b := range r.blocks {
		r.blocks[b].advance(key, &lanes)
		at := lanes[:]
		if b == 0 {
			start, at = uint64(salted[at[0]]), at[1:]
		}
		for _, point := range at[:min(len(at), len(r.states)-name)] {
			if r.collides && !taken.add(point) {
				point = taken.rehash(r.states[name], key)
			}
			nearest = min(nearest, (point-start)&pointMask<<32|uint64(name))
			name++
		}
	}
	return int(uint32(nearest))
}

// advance stores the point that each lane reaches after key.
func (b *block) advance(key *keyParts, lanes *[lanesPerBlock]uint64) {
	const prime, mask = fnvPrime & pointMask, pointMask * everyLane
	w0, w1, w2, w3 := b[0], b[1], b[2], b[3]
	for _, part := range key {
		for i := range len(part) {
			c := uint64(part[i]) * everyLane
			w0 = (w0 ^ c) * prime & mask
			w1 = (w1 ^ c) * prime & mask
			w2 = (w2 ^ c) * prime & mask
			w3 = (w3 ^ c) * prime & mask
		}
	}
	for i, w := range [...]uint64{w0, w1, w2, w3} {
		lanes[3*i], lanes[3*i+1], lanes[3*i+2] = w&pointMask, w>>laneBits&pointMask, w>>(2*laneBits)
	}
}

// advance returns the whole FNV-1a state after s.
func advance(state uint64, s string) uint64 {
	for i := range len(s) {
		state = (state ^ uint64(s[i])) * fnvPrime
	}
	return state
}

// pointSet is a set of points on the ring.
type pointSet [points / 64]uint64

// add adds point, and reports whether it was free.
func (s *pointSet) add(point uint64) bool {
	word, bit := &s[point&pointMask/64], uint64(1)<<(point%64)
	free := *word&bit == 0
	*word |= bit
	return free
}

// rehash finds and takes a free point for a name whose first point is taken.
// state is the whole state after that name.
func (s *pointSet) rehash(state uint64, key *keyParts) uint64 {
	const digits = "0123456789abcdef"
	for _, part := range key {
		state = advance(state, part)
	}
	for {
		hash := state
		for shift := (bits.Len64(hash|1) - 1) &^ 3; shift >= 0; shift -= 4 {
			state = (state ^ uint64(digits[hash>>shift&15])) * fnvPrime
		}
		if s.add(state & pointMask) {
			return state & pointMask
		}
	}
}
