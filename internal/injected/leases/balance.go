package leases

import (
	"cmp"
	"slices"
)

// Balance is the [Placement] that evens out loads. A free unit may go to anyone. A held unit moves
// only within its holder's revision, because a rollout's new pod may never work. It does not move
// at all if it is its group's only unit: then nobody asked for sharding, and the holder
// may have state in memory that the next one would lack.
func Balance(candidates []Candidate, holdings []Holding) [][]int {
	holdings = slices.Clone(holdings)
	for g, h := range holdings {
		if len(h.Holders) == 1 && h.Holders[0] >= 0 {
			holdings[g].Candidates = h.Holders
		}
	}
	targets := even(candidates, holdings)

	revisions := map[string]bool{}
	for _, c := range candidates {
		revisions[c.Revision] = true
	}
	if len(revisions) == 1 {
		return targets
	}
	for revision := range revisions {
		outside := func(c int) bool { return c < 0 || candidates[c].Revision != revision }
		for g, within := range even(candidates, without(holdings, outside)) {
			for u, target := range within {
				if target != Outsider {
					targets[g][u] = target
				}
			}
		}
	}
	return targets
}

// without returns the holdings with some candidates left out, and their units as an outsider's.
func without(holdings []Holding, leftOut func(holder int) bool) []Holding {
	rest := make([]Holding, len(holdings))
	for g, h := range holdings {
		rest[g] = Holding{slices.DeleteFunc(slices.Clone(h.Candidates), leftOut), slices.Clone(h.Holders)}
		for u, holder := range h.Holders {
			if leftOut(holder) {
				rest[g].Holders[u] = Outsider
			}
		}
	}
	return rest
}

// even returns targets under which the loads within a group are within one of each other,
// and so are the totals of candidates that run the same groups. If that holds already,
// nothing moves. A wary candidate gets nothing that another can take.
func even(candidates []Candidate, holdings []Holding) [][]int {
	totals := make([]int, len(candidates))
	splits := make([]split, len(holdings))
	for g, holding := range holdings {
		splits[g] = newSplit(candidates, holding, totals)
	}
	for evenOut(candidates, splits, totals) {
		// Each round brings two totals closer.
	}

	targets := make([][]int, len(holdings))
	for g, holding := range holdings {
		targets[g] = splits[g].deal(holding.Holders)
	}
	return targets
}

// split is how many of a group's units each candidate has, and is to have.
type split struct {
	// sharers are each to have base units, or one more. The others keep what they have.
	sharers     []int
	base        int
	load, quota []int
}

// newSplit divides a group's units, and adds the quotas to totals.
func newSplit(candidates []Candidate, h Holding, totals []int) split {
	s := split{sharers: slices.Clone(h.Candidates), load: make([]int, len(candidates))}
	units := 0
	for _, holder := range h.Holders {
		if holder >= 0 {
			s.load[holder]++
		}
		if holder != Outsider {
			units++
		}
	}
	s.quota = slices.Clone(s.load)

	anyFit := slices.ContainsFunc(s.sharers, func(c int) bool { return !candidates[c].Wary })
	for len(s.sharers) > 0 {
		s.base = units / len(s.sharers)
		i := slices.IndexFunc(s.sharers, func(c int) bool { return anyFit && candidates[c].Wary && s.load[c] <= s.base })
		if i < 0 {
			break
		}
		units -= s.load[s.sharers[i]]
		s.sharers = slices.Delete(s.sharers, i, i+1)
	}

	order := slices.Clone(s.sharers)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(s.hasExtra(b)-s.hasExtra(a), totals[a]-totals[b]) })
	for rank, c := range order {
		if s.quota[c] = s.base; rank < units%len(order) {
			s.quota[c]++
		}
	}
	for c, quota := range s.quota {
		totals[c] += quota
	}
	return s
}

// hasExtra is 1 if a candidate could be given one more than the base with no unit moving.
func (s *split) hasExtra(c int) int { return min(1, max(0, s.load[c]-s.base)) }

// evenOut passes one extra from a candidate to a like one that has at least two fewer in
// all, in the group where that moves the least. It reports whether there was one to pass.
func evenOut(candidates []Candidate, splits []split, totals []int) bool {
	var best *split
	var from, to, least int
	for g := range splits {
		s := &splits[g]
		for _, a := range s.sharers {
			if s.quota[a] == s.base {
				continue
			}
			for _, b := range s.sharers {
				if s.quota[a] <= s.quota[b] || totals[a] < totals[b]+2 {
					continue
				}
				if cost := s.hasExtra(a) - s.hasExtra(b); (best == nil || cost < least) && slices.Equal(candidates[a].Groups, candidates[b].Groups) {
					best, from, to, least = s, a, b, cost
				}
			}
		}
	}
	if best == nil {
		return false
	}
	best.quota[from]--
	best.quota[to]++
	totals[from]--
	totals[to]++
	return true
}

// deal leaves each candidate its first units, and gives out the rest in order. Making
// some of the moves therefore changes none of the others.
func (s *split) deal(holders []int) []int {
	targets, room := slices.Clone(holders), slices.Clone(s.quota)
	for u, holder := range holders {
		if holder >= 0 {
			if room[holder]--; room[holder] < 0 {
				targets[u] = Free
			}
		}
	}
	for u := range targets {
		if c := slices.IndexFunc(room, func(n int) bool { return n > 0 }); targets[u] == Free && c >= 0 {
			targets[u] = c
			room[c]--
		}
	}
	return targets
}
