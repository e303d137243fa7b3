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
		"a newcomer gets its share":  {alike(2), []Holding{among(2, 0, 0, 0, 0)}, [][]int{{0, 0, 1, 1}}},
		"an odd unit stays":          {alike(2), []Holding{among(2, 1, 1, 0)}, [][]int{{1, 1, 0}}},
		"free units go to the least": {alike(2), []Holding{among(2, 0, Free, Free, 0)}, [][]int{{0, 1, 1, 0}}},
		"an outsider's are left":     {alike(2), []Holding{among(2, Outsider, Outsider, 0, 0)}, [][]int{{Outsider, Outsider, 0, 1}}},
		"single units are spread":    {alike(2), []Holding{among(2, 0), among(2, 0)}, [][]int{{1}, {0}}},
		"nobody runs the group":      {alike(1), []Holding{among(0, Free)}, [][]int{{Free}}},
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
			holdings[g] = among(len(candidates), make([]int, 1+random.IntN(10))...)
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

// BenchmarkBalance has one pod's 20 reconcilers of 10 buckets shared among 30.
func BenchmarkBalance(b *testing.B) {
	holdings := slices.Repeat([]Holding{among(30, make([]int, 10)...)}, 20)
	for range b.N {
		Balance(alike(30), holdings)
	}
}
