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
	pointBits = 11
	points    = 1 << pointBits
	pointMask = points - 1
	startSalt = "start-angle-salt"

	fnvOffset = 14695981039346656037
	fnvPrime  = 1099511628211

	// A lane holds a point times the prime's low bits: 11 bits by 9.
	laneBits      = 21
	lanesPerWord  = 3
	everyLane     = 1 | 1<<laneBits | 1<<(2*laneBits)
	lanesPerBlock = lanesPerWord * len(words{})
)

// keyParts is a key in pieces, so that it need not be joined.
type keyParts [3]string

// words is twelve states, cut to 11 bits, three to a word.
type words [4]uint64

// block is the states that advance together in one pass over a key.
type block struct {
	lanes words
	// whole is the uncut state of name number wholeOf, the block's first to
	// collide, or else wholeOf is -1. That name will be rehashed, and its state
	// advances almost for free beside the lanes.
	whole   uint64
	wholeOf int
}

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

var (
	// salted[p] is the point that a state at point p reaches after startSalt.
	salted = func() (table [points]uint16) {
		for p := range table {
			table[p] = uint16(advance(uint64(p), startSalt) & pointMask)
		}
		return table
	}()
	// spread[c] is c in every lane. A load leaves the multiplier to the states.
	spread = func() (table [256]uint64) {
		for c := range table {
			table[c] = uint64(c) * everyLane
		}
		return table
	}()
	// wide holds what the compiler would otherwise load again for every byte.
	wide = struct {
		mask, prime uint64
		spread      *[256]uint64
	}{pointMask * everyLane, fnvPrime, &spread}
)

func newRing(names []string) ring {
	r := ring{states: make([]uint64, len(names)), blocks: make([]block, len(names)/lanesPerBlock+1)}
	for b := range r.blocks {
		r.blocks[b].wholeOf = -1
	}
	r.blocks[0].lanes[0] = fnvOffset & pointMask
	var taken pointSet
	for i, name := range names {
		state := advance(fnvOffset, name)
		r.states[i] = state
		b, lane := &r.blocks[(i+1)/lanesPerBlock], (i+1)%lanesPerBlock
		b.lanes[lane/lanesPerWord] |= state & pointMask << (lane % lanesPerWord * laneBits)
		if !taken.add(state) {
			r.collides = true
			if b.wholeOf < 0 {
				b.whole, b.wholeOf = state, i
			}
		}
	}
	return r
}

// owner returns the index of the name that has key.
func (r *ring) owner(key *keyParts) int {
	var (
		taken pointSet
		start uint64
		lanes [lanesPerBlock]uint64
		// The least distance from the start so far, above the index of its name.
		nearest = ^uint64(0)
	)
	name := 0
	for i := range r.blocks {
		b := &r.blocks[i]
		whole := b.advance(key, &lanes)
		at := lanes[:]
		if i == 0 {
			start, at = uint64(salted[at[0]&pointMask]), at[1:]
		}
		at = at[:min(len(at), len(r.states)-name)]
		if r.collides {
			for j, point := range at {
				if taken.add(point) {
					continue
				}
				if name+j == b.wholeOf {
					at[j] = taken.rehash(whole)
				} else {
					at[j] = taken.rehash(advance(advance(advance(r.states[name+j], key[0]), key[1]), key[2]))
				}
			}
		}
		for _, point := range at {
			nearest = min(nearest, (point-start)<<(64-pointBits)|uint64(name))
			name++
		}
	}
	return int(uint32(nearest))
}

// advance stores each lane's point after key in the low bits of lanes, and
// returns the whole state after key.
func (b *block) advance(key *keyParts, lanes *[lanesPerBlock]uint64) uint64 {
	w0, w1, w2, w3, whole := b.lanes[0], b.lanes[1], b.lanes[2], b.lanes[3], b.whole
	w0, w1, w2, w3, whole = advanceWords(w0, w1, w2, w3, whole, key[0])
	w0, w1, w2, w3, whole = advanceWords(w0, w1, w2, w3, whole, key[1])
	w0, w1, w2, w3, whole = advanceWords(w0, w1, w2, w3, whole, key[2])
	lanes[0], lanes[1], lanes[2] = w0, w0>>laneBits, w0>>(2*laneBits)
	lanes[3], lanes[4], lanes[5] = w1, w1>>laneBits, w1>>(2*laneBits)
	lanes[6], lanes[7], lanes[8] = w2, w2>>laneBits, w2>>(2*laneBits)
	lanes[9], lanes[10], lanes[11] = w3, w3>>laneBits, w3>>(2*laneBits)
	return whole
}

// advanceWords is the inner loop. As a function of its own, it has just enough registers.
func advanceWords(w0, w1, w2, w3, whole uint64, s string) (_, _, _, _, _ uint64) {
	const prime = fnvPrime & pointMask
	mask, wholePrime, spread := wide.mask, wide.prime, wide.spread
	_ = spread[0] // one nil check, outside the loop
	for _, c := range []byte(s) {
		cs := spread[c]
		w0 = (w0 ^ cs) * prime & mask
		w1 = (w1 ^ cs) * prime & mask
		w2 = (w2 ^ cs) * prime & mask
		w3 = (w3 ^ cs) * prime & mask
		whole = (whole ^ uint64(c)) * wholePrime
	}
	return w0, w1, w2, w3, whole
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

// add adds the point in the low bits of point, and reports whether it was free.
func (s *pointSet) add(point uint64) bool {
	word, bit := &s[point&pointMask/64], uint64(1)<<(point%64)
	free := *word&bit == 0
	*word |= bit
	return free
}

// rehash finds and takes a free point for a name whose first point is taken.
// state is the whole hash of that name and the key.
func (s *pointSet) rehash(state uint64) uint64 {
	const digits = "0123456789abcdef"
	for {
		zeros := bits.LeadingZeros64(state|1) / 4
		hash := state << (4 * zeros)
		for range 16 - zeros {
			state = (state ^ uint64(digits[hash>>60])) * fnvPrime
			hash <<= 4
		}
		if s.add(state) {
			return state
		}
	}
}
