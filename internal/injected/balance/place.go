package balance

import (
	"cmp"
	"slices"

	"github.com/everyshard/everyshard/internal/injected/claims"
)

// candidate is a live member.
type candidate struct {
	groups       []claims.GroupID
	revision     string
	mayBeFailing bool
}

// holding is the state of one group. It has the indexes of the candidates that run the group,
// in ascending order, and for each unit the index of its holder, or free, or outsider.
type holding struct{ candidates, holders []int }

const (
	// free marks a unit that has no holder, or one that is giving it up.
	free = -1
	// outsider marks a holder that takes no part in placement, such as an unpatched process.
	outsider = -2
)

// place returns, for each unit of each holding, the index of the candidate that should hold it, or a negative number.
//
// A free unit may go to anyone. A held unit moves only within its holder's revision, because a
// rollout's new pod may never work. A group's only unit does not move at all: nobody asked
// for sharding, and the holder may have state in memory that the next holder would lack.
func place(candidates []candidate, holdings []holding) [][]int {
	holdings = slices.Clone(holdings)
	for g, h := range holdings {
		if len(h.holders) == 1 && h.holders[0] >= 0 {
			holdings[g].candidates = h.holders
		}
	}
	targets := even(candidates, holdings)

	revisions := map[string]bool{}
	for _, c := range candidates {
		revisions[c.revision] = true
	}
	if len(revisions) == 1 {
		return targets
	}
	for revision := range revisions {
		outside := func(c int) bool { return c < 0 || candidates[c].revision != revision }
		for g, within := range even(candidates, without(holdings, outside)) {
			for u, target := range within {
				if target != outsider {
					targets[g][u] = target
				}
			}
		}
	}
	return targets
}

// without returns the holdings with some candidates left out, and their units as an outsider's.
func without(holdings []holding, leftOut func(holder int) bool) []holding {
	rest := make([]holding, len(holdings))
	for g, h := range holdings {
		rest[g] = holding{slices.DeleteFunc(slices.Clone(h.candidates), leftOut), slices.Clone(h.holders)}
		for u, holder := range h.holders {
			if leftOut(holder) {
				rest[g].holders[u] = outsider
			}
		}
	}
	return rest
}

// even returns targets under which the loads within a group are within one of each other,
// and so are the totals of candidates that run the same groups. If that holds already,
// nothing moves. A candidate that may be failing gets nothing that another can take.
func even(candidates []candidate, holdings []holding) [][]int {
	totals := make([]int, len(candidates))
	splits := make([]split, len(holdings))
	for g, h := range holdings {
		splits[g] = newSplit(candidates, h, totals)
	}
	for evenOut(candidates, splits, totals) {
		// Each round brings two totals closer.
	}

	targets := make([][]int, len(holdings))
	for g, h := range holdings {
		targets[g] = splits[g].deal(h.holders)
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
func newSplit(candidates []candidate, h holding, totals []int) split {
	s := split{sharers: slices.Clone(h.candidates), load: make([]int, len(candidates))}
	units := 0
	for _, holder := range h.holders {
		if holder >= 0 {
			s.load[holder]++
		}
		if holder != outsider {
			units++
		}
	}
	s.quota = slices.Clone(s.load)

	anyFit := slices.ContainsFunc(s.sharers, func(c int) bool { return !candidates[c].mayBeFailing })
	for len(s.sharers) > 0 {
		s.base = units / len(s.sharers)
		i := slices.IndexFunc(s.sharers, func(c int) bool { return anyFit && candidates[c].mayBeFailing && s.load[c] <= s.base })
		if i < 0 {
			break
		}
		units -= s.load[s.sharers[i]]
		s.sharers = slices.Delete(s.sharers, i, i+1)
	}

	order := slices.Clone(s.sharers)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(s.hasSurplus(b)-s.hasSurplus(a), totals[a]-totals[b]) })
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

// hasSurplus is 1 if a candidate holds more than the base already, so that a higher quota would move nothing.
func (s *split) hasSurplus(c int) int { return min(1, max(0, s.load[c]-s.base)) }

// evenOut passes one unit of quota between two candidates that run the same groups and whose totals differ
// by two or more. It picks the group where that moves the fewest units, and reports whether it found one.
func evenOut(candidates []candidate, splits []split, totals []int) bool {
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
				if cost := s.hasSurplus(a) - s.hasSurplus(b); (best == nil || cost < least) && slices.Equal(candidates[a].groups, candidates[b].groups) {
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

// deal leaves each candidate its first units, and gives out the rest in order. A plan
// that is made when some of the moves are done therefore asks for the same other moves.
func (s *split) deal(holders []int) []int {
	targets, room := slices.Clone(holders), slices.Clone(s.quota)
	for u, holder := range holders {
		if holder >= 0 {
			if room[holder]--; room[holder] < 0 {
				targets[u] = free
			}
		}
	}
	for u := range targets {
		if c := slices.IndexFunc(room, func(n int) bool { return n > 0 }); targets[u] == free && c >= 0 {
			targets[u] = c
			room[c]--
		}
	}
	return targets
}
