package sharding

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// longTails draw a cluster's number of apps.
var longTails = map[string]func(*rand.Rand) float64{
	"log-normal": func(r *rand.Rand) float64 { return 20 * math.Exp(1.2*r.NormFloat64()) },
	"Pareto":     func(r *rand.Rand) float64 { return 10 / math.Pow(1-r.Float64(), 1/1.2) },
}

// weighedFleet is clusters whose weights stand for their apps.
type weighedFleet []Cluster

func inventWeighed(seed uint64, size int, tail func(*rand.Rand) float64) weighedFleet {
	clusters, _ := inventFleet(seed, size, 0)
	random := rand.New(rand.NewPCG(seed, 1))
	for i := range clusters {
		clusters[i].Weight = strconv.Itoa(1 + int(tail(random)))
	}
	return clusters
}

func (f weighedFleet) weight(i int) float64 {
	weight, _ := f[i].weight()
	return float64(weight)
}

func (f weighedFleet) loads(a *Assignment, replicas int) []float64 {
	loads := make([]float64, replicas)
	for i, c := range f {
		shard, _ := a.Shard(c.Server)
		loads[shard] += f.weight(i)
	}
	return loads
}

// overLeast divides the fullest shard's load by a bound below which none can be: the mean, or the heaviest cluster.
func (f weighedFleet) overLeast(a *Assignment, replicas int) float64 {
	var total, heaviest float64
	for i := range f {
		total, heaviest = total+f.weight(i), max(heaviest, f.weight(i))
	}
	return slices.Max(f.loads(a, replicas)) / max(total/float64(replicas), heaviest)
}

func (f weighedFleet) rebalance(tb testing.TB, plan Plan, replicas int) (Proposal, *Assignment) {
	tb.Helper()
	proposal, err := Rebalance(plan, replicas, f, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return proposal, f.under(tb, proposal.Plan, replicas)
}

func (f weighedFleet) under(tb testing.TB, plan Plan, replicas int) *Assignment {
	tb.Helper()
	a, err := plan.Assign(replicas, f)
	if err != nil {
		tb.Fatal(err)
	}
	return a
}

func forEachTail(t *testing.T, test func(*testing.T, func(*rand.Rand) float64)) {
	for name, tail := range longTails {
		t.Run(name, func(t *testing.T) { test(t, tail) })
	}
}

func TestBalancedEvensOutALongTail(t *testing.T) {
	forEachTail(t, func(t *testing.T, tail func(*rand.Rand) float64) {
		var worst, worstUnbalanced float64
		moves := 0
		for seed := range uint64(100) {
			f := inventWeighed(seed, 40, tail)
			balanced, unbalanced := mustAssign(t, Balanced, 4, f, nil), mustAssign(t, RendezvousURL, 4, f, nil)
			worst, worstUnbalanced, moves = max(worst, f.overLeast(balanced, 4)), max(worstUnbalanced, f.overLeast(unbalanced, 4)), moves+moved(unbalanced, balanced)
			if _, planned := f.rebalance(t, Plan{}, 4); !maps.Equal(planned.Distribution(), balanced.Distribution()) {
				t.Fatalf("seed %d: the first plan is not the algorithm's placement", seed)
			}
		}
		t.Logf("the fullest shard has at worst %.3f times the least possible, against %.2f under %s, of whose 40 clusters %.1f move", worst, worstUnbalanced, RendezvousURL, float64(moves)/100)
		if worst > 1.15 {
			t.Error("want at most 1.15")
		}
	})
}

// The least possible is the new shard's even share of the apps.
func TestAnEleventhShardMovesLittle(t *testing.T) {
	forEachTail(t, func(t *testing.T, tail func(*rand.Rand) float64) {
		for _, size := range []int{40, 400} {
			var worst, sum, uneven, afresh float64
			for seed := range uint64(100) {
				f := inventWeighed(seed, size, tail)
				ten, before := f.rebalance(t, Plan{}, 10)
				if moved(before, f.under(t, ten.Plan, 11)) > 0 {
					t.Fatalf("seed %d: clusters move before there is a new plan", seed)
				}
				_, after := f.rebalance(t, ten.Plan, 11)
				_, fresh := f.rebalance(t, Plan{}, 11)
				shares := func(after *Assignment) float64 {
					var total, shifted float64
					for i, c := range f {
						if total += f.weight(i); before.places[c.Server].shard != after.places[c.Server].shard {
							shifted += f.weight(i)
						}
					}
					return shifted / (total / 11)
				}
				worst, sum, uneven, afresh = max(worst, shares(after)), sum+shares(after), max(uneven, f.overLeast(after, 11)), afresh+shares(fresh)
				if f.loads(after, 11)[10] == 0 {
					t.Errorf("seed %d: the new shard is idle", seed)
				}
			}
			t.Logf("%d clusters: %.2f shares move on average and %.2f at worst, or %.2f on average without the old plan; the fullest shard then has at worst %.2f times the least possible", size, sum/100, worst, afresh/100, uneven)
			if worst > 1.5 {
				t.Error("want at most 1.5")
			}
		}
	})
}

// Every five minutes each count takes a step, within a tenth of where it began. The test follows every worthwhile proposal at once, where a replica waits.
func TestADayOfWanderingMovesAHandful(t *testing.T) {
	forEachTail(t, func(t *testing.T, tail func(*rand.Rand) float64) {
		most, total, fleets := 0, 0, uint64(20)
		for seed := range fleets {
			start, random := inventWeighed(seed, 40, tail), rand.New(rand.NewPCG(seed, 2))
			f, drift := slices.Clone(start), make([]float64, len(start))
			first, current := f.rebalance(t, Plan{}, 4)
			plan, moves, left := first.Plan, 0, map[string]bool{}
			for range 24 * 12 {
				for i := range f {
					drift[i] = min(0.1, max(-0.1, drift[i]+0.05*random.NormFloat64()))
					f[i].Weight = strconv.Itoa(int(math.Round(start.weight(i) * (1 + drift[i]))))
				}
				proposal, err := Rebalance(plan, 4, f, nil)
				if err != nil {
					t.Fatal(err)
				} else if !proposal.Worthwhile {
					continue
				}
				next := f.under(t, proposal.Plan, 4)
				for server, from := range current.Distribution() {
					if to, _ := next.Shard(server); to != from {
						if moves, left[fmt.Sprint(server, from)] = moves+1, true; left[fmt.Sprint(server, to)] {
							t.Errorf("seed %d: %s moves back to shard %d", seed, server, to)
						}
					}
				}
				plan, current = proposal.Plan, next
			}
			most, total = max(most, moves), total+moves
		}
		t.Logf("%d moves in %d fleets, and at most %d in one", total, fleets, most)
		if most > 5 {
			t.Error("want at most 5")
		}
	})
}
