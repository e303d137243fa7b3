package sharding

import (
	"cmp"
	"slices"
	"strings"
)

// How far over its due a shard may be without shedding a server, and without shedding beyond the budget.
const (
	evenEnough   = 1.05
	worthAnyMove = 1.12
)

// balance moves groups that are not pinned off the fullest shards. It returns the unevenness before and after.
func balance(groups []*group, replicas int, appCounts map[string]int) (before, after float64) {
	s := newScales(groups, replicas, appCounts)
	before = s.unevenness()
	s.shed()
	// Each round lightens the fullest shard, and the first few bring nearly all the gain.
	for round := 0; round < 2*replicas && s.unevenness() > clearlyUneven; round++ {
		better := s.makeRoom()
		if better == nil {
			break
		}
		s = better
	}
	for shard := range s.trays {
		for _, item := range s.trays[shard].items {
			item.group.shard = shard
		}
	}
	return before, s.unevenness()
}

// scales has the load of every shard.
type scales struct {
	trays []tray
	// level is the load of each shard if all were even, but for those that pins or one heavy server put above it.
	level float64
	// budget is how much more weight may move. It starts at a little over what the shards below the level lack.
	budget float64
}

// tray is one shard's load.
type tray struct {
	load, pinned int64
	// items has the servers that can move and weigh something, lightest first.
	items []item
}

type item struct {
	weight int64
	group  *group
}

func compareItems(a, b item) int {
	if a.weight != b.weight {
		return cmp.Compare(a.weight, b.weight)
	}
	return strings.Compare(a.group.server, b.group.server)
}

func newScales(groups []*group, replicas int, appCounts map[string]int) *scales {
	s := &scales{trays: make([]tray, replicas)}
	var total int64
	// lumps has what cannot be spread over several shards.
	var lumps []int64
	for _, g := range groups {
		switch weight := g.weight(appCounts); {
		case weight == 0 || g.isSplit():
		case g.pinned:
			s.trays[g.pin].load += weight
			s.trays[g.pin].pinned += weight
		default:
			t := &s.trays[g.shard]
			t.load, t.items, lumps = t.load+weight, append(t.items, item{weight, g}), append(lumps, weight)
		}
	}
	for _, t := range s.trays {
		slices.SortFunc(t.items, compareItems)
		total, lumps = total+t.load, append(lumps, t.pinned)
	}
	slices.Sort(lumps)
	shards := int64(replicas)
	for _, lump := range slices.Backward(lumps) {
		if shards == 1 || lump*shards <= total {
			break
		}
		total, shards = total-lump, shards-1
	}
	s.level = float64(total) / float64(shards)
	for _, t := range s.trays {
		s.budget += 1.3 * max(0, s.level-float64(t.load))
	}
	return s
}

// excess is a shard's load over its due: the level, its pinned load or its heaviest server, whichever is most.
func (s *scales) excess(shard int) float64 {
	t := &s.trays[shard]
	due := max(1, s.level, float64(t.pinned))
	if len(t.items) > 0 {
		due = max(due, float64(t.items[len(t.items)-1].weight))
	}
	return float64(t.load) / due
}

// unevenness is the greatest excess. No placement has a fullest shard that is lighter than this one's by more than that factor.
func (s *scales) unevenness() float64 { return s.excess(s.mostUneven(nil)) }

// mostUneven returns the shard with the greatest excess, of those that are not left out, or -1.
func (s *scales) mostUneven(leftOut map[int]bool) int {
	worst := -1
	for shard := range s.trays {
		if !leftOut[shard] && (worst < 0 || s.excess(shard) > s.excess(worst)) {
			worst = shard
		}
	}
	return worst
}

func (s *scales) lightest() (lightest int) {
	for shard := range s.trays {
		if s.trays[shard].load < s.trays[lightest].load {
			lightest = shard
		}
	}
	return lightest
}

func (s *scales) move(from, index, to int) {
	source, target := &s.trays[from], &s.trays[to]
	moved := source.items[index]
	s.budget -= float64(moved.weight)
	source.load, source.items = source.load-moved.weight, slices.Delete(source.items, index, index+1)
	at, _ := slices.BinarySearchFunc(target.items, moved, compareItems)
	target.load, target.items = target.load+moved.weight, slices.Insert(target.items, at, moved)
}

// shed moves servers from the most uneven shard to the lightest, one at a time, while that narrows the gap between the two.
func (s *scales) shed() {
	stuck := map[int]bool{}
	for from := s.mostUneven(stuck); from >= 0; from = s.mostUneven(stuck) {
		to := s.lightest()
		if s.excess(from) <= evenEnough && float64(s.trays[to].load)*clearlyUneven >= s.level {
			return
		}
		if index, found := s.choose(from, to); found {
			s.move(from, index, to)
		} else {
			stuck[from] = true
		}
	}
}

// choose returns the heaviest server that takes neither shard past the level, or else the lightest. That must narrow
// the gap between the two, and keep to the budget unless the first is far over its due or the second is idle.
func (s *scales) choose(from, to int) (index int, found bool) {
	source, target := &s.trays[from], &s.trays[to]
	ideal := min(float64(source.load)-s.level, s.level-float64(target.load))
	fitting, _ := slices.BinarySearchFunc(source.items, ideal, func(i item, ideal float64) int {
		if float64(i.weight) <= ideal {
			return -1
		}
		return 1
	})
	if ideal <= 0 || len(source.items) == 0 {
		return 0, false
	}
	index = max(0, fitting-1)
	weight := source.items[index].weight
	affordable := float64(weight) <= s.budget || s.excess(from) > worthAnyMove || target.load == 0
	return index, affordable && weight < source.load-target.load
}

// makeRoom is for a shard whose servers are all too heavy to shed. It puts the lightest of them on the
// shard that has least in servers as heavy, which then sheds lighter ones. It returns nil if that gains too little.
func (s *scales) makeRoom() *scales {
	from := s.mostUneven(nil)
	if len(s.trays[from].items) == 0 {
		return nil
	}
	weight, to, least := s.trays[from].items[0].weight, from, s.trays[from].load
	trial := &scales{trays: slices.Clone(s.trays), level: s.level, budget: s.budget}
	for shard, t := range s.trays {
		trial.trays[shard].items = slices.Clone(t.items)
		kept := t.pinned + weight
		for _, item := range t.items {
			if item.weight >= weight {
				kept += item.weight
			}
		}
		if kept < least {
			to, least = shard, kept
		}
	}
	if to == from {
		return nil
	}
	trial.move(from, 0, to)
	if trial.shed(); trial.unevenness() > s.unevenness()-0.03 {
		return nil
	}
	return trial
}
