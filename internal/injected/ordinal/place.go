package ordinal

import "slices"

const (
	// Nobody is the ordinal of no pod.
	Nobody = -1
	// MaxBuckets is the largest bucket count that a record may have.
	MaxBuckets = 1024
)

// Place returns the ordinal that should hold each bucket. Bucket i is the own bucket
// of pod i. Both lists are ascending, and every borrower is reserved.
//
// A reserved bucket stays with its pod. The other ordinals are removed from the top
// down, each giving its buckets to the least loaded ordinals left. The result
// for n-1 replicas is therefore the one for n with a single ordinal emptied:
// scaling moves only what it must, and loads differ by at most one.
//
// A loan that lands on an ordinal that cannot borrow, such as an unpatched pod, goes
// on to the least loaded borrower, or to [Nobody] if there is none.
func Place(buckets int, reserved, borrowers []int) []int {
	// A share is an ordinal that has not been removed, with its buckets.
	type share struct {
		ordinal int
		buckets []int
	}
	isReserved := func(ordinal int) bool {
		_, found := slices.BinarySearch(reserved, ordinal)
		return found
	}
	deal := func(loans []int, shares []share) {
		for _, loan := range loans {
			least := 0
			for i := range shares {
				if len(shares[i].buckets) < len(shares[least].buckets) {
					least = i
				}
			}
			shares[least].buckets = append(shares[least].buckets, loan)
		}
	}

	// The reserved ordinals from this index on have no bucket of their own.
	firstWithout, _ := slices.BinarySearch(reserved, buckets)
	shares := make([]share, 0, buckets+len(reserved)-firstWithout)
	own := make([]int, buckets)
	for ordinal := range own {
		own[ordinal] = ordinal
		shares = append(shares, share{ordinal, slices.Clip(own[ordinal : ordinal+1])})
	}
	for _, ordinal := range reserved[firstWithout:] {
		shares = append(shares, share{ordinal: ordinal})
	}
	for ordinal := buckets - 1; ordinal >= 0 && len(shares) > 1; ordinal-- {
		if !isReserved(ordinal) {
			loans := shares[ordinal].buckets
			shares = slices.Delete(shares, ordinal, ordinal+1)
			deal(loans, shares)
		}
	}

	targets := make([]int, buckets)
	able := make([]share, 0, len(borrowers))
	var stranded []int
	for _, s := range shares {
		if _, borrows := slices.BinarySearch(borrowers, s.ordinal); borrows {
			able = append(able, s)
			continue
		}
		for _, b := range s.buckets {
			if isReserved(b) {
				targets[b] = b
			} else {
				targets[b] = Nobody
				stranded = append(stranded, b)
			}
		}
	}
	if len(able) > 0 {
		deal(stranded, able)
	}
	for _, s := range able {
		for _, b := range s.buckets {
			targets[b] = s.ordinal
		}
	}
	return targets
}
