package balance

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func alike(n int) []candidate { return make([]candidate, n) }

func among(candidates int, holders ...int) holding {
	h := holding{holders: holders}
	for c := range candidates {
		h.candidates = append(h.candidates, c)
	}
	return h
}

func TestBalance(t *testing.T) {
	for name, test := range map[string]struct {
		candidates []candidate
		holdings   []holding
		want       [][]int
	}{
		"a newcomer gets its share":    {alike(2), []holding{among(2, 0, 0, 0, 0)}, [][]int{{0, 0, 1, 1}}},
		"an odd unit stays":            {alike(2), []holding{among(2, 1, 1, 0)}, [][]int{{1, 1, 0}}},
		"free units go to the least":   {alike(2), []holding{among(2, 0, free, free, 0)}, [][]int{{0, 1, 1, 0}}},
		"an outsider's are left":       {alike(2), []holding{among(2, outsider, outsider, 0, 0)}, [][]int{{outsider, outsider, 0, 1}}},
		"held single units stay":       {alike(2), []holding{among(2, 0), among(2, 0)}, [][]int{{0}, {0}}},
		"free single units are spread": {alike(2), []holding{among(2, 0), among(2, free)}, [][]int{{0}, {1}}},
		"another revision gets only what is free": {
			[]candidate{{revision: "a"}, {}}, []holding{among(2, 0, 0, 0, free)}, [][]int{{0, 0, 0, 1}},
		},
		"each revision is balanced": {
			[]candidate{{revision: "a"}, {revision: "b"}, {revision: "a"}, {revision: "b"}}, []holding{among(4, 0, 0, 0, 0, 1, 1)}, [][]int{{0, 0, 2, 2, 1, 3}},
		},
		"nobody runs the group": {alike(1), []holding{among(0, free)}, [][]int{{free}}},
		"a wary candidate gets nothing new": {
			[]candidate{{}, {mayBeFailing: true}}, []holding{among(2, 0, 0, free, 1)}, [][]int{{0, 0, 0, 1}},
		},
		"unless it is alone": {[]candidate{{mayBeFailing: true}}, []holding{among(1, free)}, [][]int{{0}}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, place(test.candidates, test.holdings)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestBalanceEvensOutLoadsAndThenMovesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	spread := func(loads []int) int { return slices.Max(loads) - slices.Min(loads) }
	for range 2000 {
		candidates, holdings := alike(1+random.IntN(6)), make([]holding, 1+random.IntN(5))
		for g := range holdings {
			holdings[g] = among(len(candidates), make([]int, 2+random.IntN(9))...)
			for u := range holdings[g].holders {
				holdings[g].holders[u] = random.IntN(len(candidates)+1) - 1
			}
		}

		targets, totals := place(candidates, holdings), make([]int, len(candidates))
		after := make([]holding, len(holdings))
		for g := range holdings {
			loads := make([]int, len(candidates))
			for _, c := range targets[g] {
				loads[c]++
				totals[c]++
			}
			if spread(loads) > 1 {
				t.Fatalf("%v gave %v, with loads %v", holdings, targets, loads)
			}
			after[g] = among(len(candidates), targets[g]...)
		}
		if spread(totals) > 1 {
			t.Fatalf("%v gave %v, with totals %v", holdings, targets, totals)
		}
		if again := place(candidates, after); !cmp.Equal(again, targets) {
			t.Fatalf("%v is balanced, and gave %v", targets, again)
		}
	}
}

func TestBalanceMovesHeldUnitsOnlyWithinARevisionOfAShardedGroup(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		candidates, holdings := alike(1+random.IntN(6)), make([]holding, 1+random.IntN(5))
		for c := range candidates {
			candidates[c] = candidate{revision: []string{"", "a", "b"}[random.IntN(3)], mayBeFailing: random.IntN(5) == 0}
		}
		for g := range holdings {
			holdings[g] = among(len(candidates), make([]int, 1+random.IntN(6))...)
			for u := range holdings[g].holders {
				holdings[g].holders[u] = random.IntN(len(candidates)+1) - 1
			}
		}
		for g, targets := range place(candidates, holdings) {
			for u, to := range targets {
				from := holdings[g].holders[u]
				if to < 0 || from >= 0 && from != to && (len(targets) == 1 || candidates[from].revision != candidates[to].revision) {
					t.Fatalf("among %v, unit %d of %v goes to %d", candidates, u, holdings[g], to)
				}
			}
		}
	}
}

// BenchmarkBalance has one pod's 20 reconcilers of 10 buckets shared among 30.
func BenchmarkBalance(b *testing.B) {
	holdings := slices.Repeat([]holding{among(30, make([]int, 10)...)}, 20)
	for range b.N {
		place(alike(30), holdings)
	}
}
