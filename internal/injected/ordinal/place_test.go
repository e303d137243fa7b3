package ordinal

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func ordinalsBelow(n int) []int {
	ordinals := make([]int, n)
	for i := range ordinals {
		ordinals[i] = i
	}
	return ordinals
}

func placeOn(buckets, replicas int) []int {
	return Place(buckets, ordinalsBelow(replicas), ordinalsBelow(replicas))
}

func TestPlace(t *testing.T) {
	tests := map[string]struct {
		buckets             int
		reserved, borrowers []int
		want                []int
	}{
		"equal counts":              {3, []int{0, 1, 2}, []int{0, 1, 2}, []int{0, 1, 2}},
		"twice the buckets":         {8, []int{0, 1, 2, 3}, []int{0, 1, 2, 3}, []int{0, 1, 2, 3, 3, 2, 1, 0}},
		"surplus pods":              {2, []int{0, 1, 2, 3}, []int{0, 1, 2, 3}, []int{0, 1}},
		"one canary takes it all":   {6, []int{0, 1, 2}, []int{2}, []int{0, 1, 2, 2, 2, 2}},
		"no borrower":               {3, []int{0}, nil, []int{0, Nobody, Nobody}},
		"nothing reserved":          {2, nil, nil, []int{Nobody, Nobody}},
		"ordinals above every home": {3, []int{5, 6}, []int{5, 6}, []int{5, 6, 5}},
	}
	for name, test := range tests {
		if diff := cmp.Diff(test.want, Place(test.buckets, test.reserved, test.borrowers)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestPlaceKeepsHomesAndBalances(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		buckets := 1 + random.IntN(40)
		reserved := slices.DeleteFunc(ordinalsBelow(1+random.IntN(50)), func(int) bool { return random.IntN(3) == 0 })
		borrowers := slices.DeleteFunc(slices.Clone(reserved), func(int) bool { return random.IntN(4) == 0 })
		if len(borrowers) == 0 {
			continue
		}
		targets := Place(buckets, reserved, borrowers)
		loads := make([]int, len(borrowers))
		for b, target := range targets {
			i := slices.Index(borrowers, target)
			if home := slices.Contains(reserved, b); home && target != b || !home && i < 0 {
				t.Fatalf("Place(%d, %v, %v) gives bucket %d to %d", buckets, reserved, borrowers, b, target)
			}
			if i >= 0 {
				loads[i]++
			}
		}
		if slices.Max(loads) > slices.Min(loads)+1 {
			t.Fatalf("Place(%d, %v, %v) gives loads %v", buckets, reserved, borrowers, loads)
		}
	}
}

func TestPlaceMovesBucketsOnlyToANewPod(t *testing.T) {
	for buckets := 1; buckets <= 40; buckets++ {
		for replicas := 1; replicas <= buckets; replicas++ {
			before, after := placeOn(buckets, replicas), placeOn(buckets, replicas+1)
			for b := range before {
				if before[b] != after[b] && after[b] != replicas {
					t.Fatalf("%d buckets, from %d replicas: bucket %d moves from %d to %d", buckets, replicas, b, before[b], after[b])
				}
			}
		}
	}
}

// BenchmarkPlace scales 10 buckets from 3 replicas to 4, beside stock and index modulo replicas.
func BenchmarkPlace(b *testing.B) {
	const buckets = 10
	rules := []struct {
		name  string
		place func(replicas int) []int
	}{
		{"stock", func(replicas int) []int { return Place(buckets, ordinalsBelow(replicas), nil) }},
		{"modulo", func(replicas int) []int {
			targets := ordinalsBelow(buckets)
			for i := range targets {
				targets[i] %= replicas
			}
			return targets
		}},
		{"everyshard", func(replicas int) []int { return placeOn(buckets, replicas) }},
	}
	for _, rule := range rules {
		b.Run(rule.name, func(b *testing.B) {
			before := rule.place(3)
			var after []int
			for b.Loop() {
				after = rule.place(4)
			}
			moved, unowned, loads := 0, 0, make([]int, 4)
			for i, target := range after {
				if target != before[i] {
					moved++
				}
				if target == Nobody {
					unowned++
				} else {
					loads[target]++
				}
			}
			b.ReportMetric(float64(moved), "moved")
			b.ReportMetric(float64(unowned), "unowned")
			b.ReportMetric(float64(slices.Max(loads)-slices.Min(loads)), "load-spread")
		})
	}
}
