package conformance

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/google/go-cmp/cmp"
)

// ownership is who owns what at one moment. Two that are compared list the same items in the same order.
// Its methods that return a string return a counter-example, or nothing if there is none.
type ownership []owned

type owned struct {
	item   string
	owners []int // ascending
}

// nouns are the words for an item and for an owner.
type nouns struct{ item, owner string }

var (
	keysOnPods       = nouns{"key", "pod"}
	clustersOnShards = nouns{"cluster", "shard"}
)

// entry shows a value in a diff under the name of what it belongs to.
func entry(name, value string) map[string]string { return map[string]string{name: value} }

func (n nouns) list(owners []int) string {
	switch len(owners) {
	case 0:
		return "no " + n.owner
	case 1:
		return fmt.Sprint(n.owner, " ", owners[0])
	}
	return fmt.Sprint(n.owner, "s ", owners)
}

// where returns the indexes that match.
func (o ownership) where(match func(i int) bool) (indexes []int) {
	for i := range o {
		if match(i) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (o ownership) unowned(n nouns) string {
	return o.wantOneOwner(n, "no owner", o.where(func(i int) bool { return len(o[i].owners) == 0 }))
}

func (o ownership) shared(n nouns) string {
	return o.wantOneOwner(n, "more than one owner", o.where(func(i int) bool { return len(o[i].owners) > 1 }))
}

func (o ownership) wantOneOwner(n nouns, problem string, wrong []int) string {
	if len(wrong) == 0 {
		return ""
	}
	first := o[wrong[0]]
	return fmt.Sprintf("%s for %d of %s. The first (-want +got):\n%s", problem, len(wrong), count(len(o), n.item),
		cmp.Diff(entry(first.item, "one "+n.owner), entry(first.item, n.list(first.owners))))
}

// allowance is the most items that a fair share of them may come to, given the unevenness of hashing.
func (o ownership) allowance(share float64) int {
	mean := float64(len(o)) * share
	return int(math.Ceil(1.1*mean + 4*math.Sqrt(mean*(1-share))))
}

func (o ownership) overloaded(n nouns, share float64) string {
	loads := map[int]int{}
	for _, item := range o {
		for _, owner := range item.owners {
			loads[owner]++
		}
	}
	limit := o.allowance(share)
	for _, owner := range slices.Sorted(maps.Keys(loads)) {
		if loads[owner] > limit {
			name := n.list([]int{owner})
			return fmt.Sprintf("%s has too many of the %s (-want +got):\n%s", name, count(len(o), n.item),
				cmp.Diff(entry(name, fmt.Sprint("at most ", limit)), entry(name, fmt.Sprint(loads[owner]))))
		}
	}
	return ""
}

// differsFrom compares with another ownership. The labels say what that one and this one are.
func (o ownership) differsFrom(other ownership, n nouns, otherLabel, label string) string {
	wrong := o.where(func(i int) bool { return !slices.Equal(other[i].owners, o[i].owners) })
	if len(wrong) == 0 {
		return ""
	}
	return fmt.Sprintf("the owners differ for %d of %s. The first (-%s +%s):\n%s",
		len(wrong), count(len(o), n.item), otherLabel, label, o.change(other, n, wrong[0]))
}

// oneOwnerSince reports whether an item has exactly one owner both before and now.
// Where it has not, coverage or exclusivity has failed, and no handoff can be judged.
func (o ownership) oneOwnerSince(before ownership, i int) bool {
	return len(before[i].owners) == 1 && len(o[i].owners) == 1
}

func (o ownership) movedTooMuch(before ownership, n nouns, share float64) string {
	moved := o.where(func(i int) bool { return o.oneOwnerSince(before, i) && before[i].owners[0] != o[i].owners[0] })
	limit := o.allowance(share)
	if len(moved) <= limit {
		return ""
	}
	// The plainest needless move is one in which the highest ordinal, which came or went, has no part.
	highest := func(i int) int { return max(before[i].owners[0], o[i].owners[0]) }
	needless := slices.MinFunc(moved, func(a, b int) int { return highest(a) - highest(b) })
	return fmt.Sprintf("%d of %s moved, want at most %d. One of them (-before +after):\n%s",
		len(moved), count(len(o), n.item), limit, o.change(before, n, needless))
}

func (o ownership) change(from ownership, n nouns, i int) string {
	return cmp.Diff(entry(o[i].item, n.list(from[i].owners)), entry(o[i].item, n.list(o[i].owners)))
}
