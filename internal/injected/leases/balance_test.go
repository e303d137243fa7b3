package leases

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func alike(n int) []Candidate { return make([]Candidate, n) }

func among(candidates int, holders ...int) Holding {
	h := Holding{Holders: holders}
	for c := range candidates {
		h.Candidates = append(h.Candidates, c)
	}
	return h
}

func TestBalance(t *testing.T) {
	for name, test := range map[string]struct {
		candidates []Candidate
		holdings   []Holding
		want       [][]int
	}{
		"a newcomer gets its share":    {alike(2), []Holding{among(2, 0, 0, 0, 0)}, [][]int{{0, 0, 1, 1}}},
		"an odd unit stays":            {alike(2), []Holding{among(2, 1, 1, 0)}, [][]int{{1, 1, 0}}},
		"free units go to the least":   {alike(2), []Holding{among(2, 0, Free, Free, 0)}, [][]int{{0, 1, 1, 0}}},
		"an outsider's are left":       {alike(2), []Holding{among(2, Outsider, Outsider, 0, 0)}, [][]int{{Outsider, Outsider, 0, 1}}},
		"held single units stay":       {alike(2), []Holding{among(2, 0), among(2, 0)}, [][]int{{0}, {0}}},
		"free single units are spread": {alike(2), []Holding{among(2, 0), among(2, Free)}, [][]int{{0}, {1}}},
		"another revision gets only what is free": {
			[]Candidate{{Revision: "a"}, {}}, []Holding{among(2, 0, 0, 0, Free)}, [][]int{{0, 0, 0, 1}},
		},
		"each revision is balanced": {
			[]Candidate{{Revision: "a"}, {Revision: "b"}, {Revision: "a"}, {Revision: "b"}}, []Holding{among(4, 0, 0, 0, 0, 1, 1)}, [][]int{{0, 0, 2, 2, 1, 3}},
		},
		"nobody runs the group": {alike(1), []Holding{among(0, Free)}, [][]int{{Free}}},
		"a wary candidate gets nothing new": {
			[]Candidate{{}, {Wary: true}}, []Holding{among(2, 0, 0, Free, 1)}, [][]int{{0, 0, 0, 1}},
		},
		"unless it is alone": {[]Candidate{{Wary: true}}, []Holding{among(1, Free)}, [][]int{{0}}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, Balance(test.candidates, test.holdings)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestBalanceEvensOutLoadsAndThenMovesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	spread := func(loads []int) int { return slices.Max(loads) - slices.Min(loads) }
	for range 2000 {
		candidates, holdings := alike(1+random.IntN(6)), make([]Holding, 1+random.IntN(5))
		for g := range holdings {
			holdings[g] = among(len(candidates), make([]int, 2+random.IntN(9))...)
			for u := range holdings[g].Holders {
				holdings[g].Holders[u] = random.IntN(len(candidates)+1) - 1
			}
		}

		targets, totals := Balance(candidates, holdings), make([]int, len(candidates))
		after := make([]Holding, len(holdings))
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
		if again := Balance(candidates, after); !cmp.Equal(again, targets) {
			t.Fatalf("%v is balanced, and gave %v", targets, again)
		}
	}
}

func TestBalanceMovesHeldUnitsOnlyWithinARevisionOfAShardedGroup(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		candidates, holdings := alike(1+random.IntN(6)), make([]Holding, 1+random.IntN(5))
		for c := range candidates {
			candidates[c] = Candidate{Revision: []string{"", "a", "b"}[random.IntN(3)], Wary: random.IntN(5) == 0}
		}
		for g := range holdings {
			holdings[g] = among(len(candidates), make([]int, 1+random.IntN(6))...)
			for u := range holdings[g].Holders {
				holdings[g].Holders[u] = random.IntN(len(candidates)+1) - 1
			}
		}
		for g, targets := range Balance(candidates, holdings) {
			for u, to := range targets {
				from := holdings[g].Holders[u]
				if to < 0 || from >= 0 && from != to && (len(targets) == 1 || candidates[from].Revision != candidates[to].Revision) {
					t.Fatalf("among %v, unit %d of %v goes to %d", candidates, u, holdings[g], to)
				}
			}
		}
	}
}

// BenchmarkBalance has one pod's 20 reconcilers of 10 buckets shared among 30.
func BenchmarkBalance(b *testing.B) {
	holdings := slices.Repeat([]Holding{among(30, make([]int, 10)...)}, 20)
	for range b.N {
		Balance(alike(30), holdings)
	}
}
