package planclusters

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/words"
)

// Describe implements output.Result.
func (r *Result) Describe(page *output.Page) {
	page.Table([]string{"CLUSTER", "SERVER", "SHARD", "APPS", "NOTES"}, words.Each(r.Clusters, func(c Cluster) []string {
		if c.Split {
			return []string{c.Name, c.Server, "all", strconv.Itoa(c.Apps), c.notes()}
		}
		return []string{c.Name, c.Server, strconv.Itoa(c.Shard), strconv.Itoa(c.Apps), c.notes()}
	}))
	if len(r.Apps) > 0 {
		page.Gap()
		page.Table([]string{"APP", "SERVER", "SHARD"}, words.Each(r.Apps, func(a App) []string {
			if a.Skipped {
				return []string{a.Name, a.Server, "none"}
			}
			return []string{a.Name, a.Server, strconv.Itoa(a.Shard)}
		}))
	}
	page.Gap()
	page.Table([]string{"SHARD", "CLUSTERS", "SERVERS", "APPS"}, words.Each(r.Shards, func(s Shard) []string {
		return words.Numbers([]int{s.Shard, s.Clusters, s.Servers, s.Apps})
	}))

	if r.From != nil {
		page.Gap()
		r.describeMoves(page)
	}
	if len(r.Warnings) > 0 {
		page.Gap()
	}
	for _, warning := range r.Warnings {
		page.Linef("warning: %s", warning)
	}
}

func (r *Result) describeMoves(page *output.Page) {
	page.Linef("Changing from %s with --replicas %d to %s with --replicas %d would move %d of %d clusters.",
		r.From.Algorithm, r.From.Replicas, r.Algorithm, r.Replicas, len(r.Moves), len(r.Clusters))
	rows := words.Each(r.Moves, func(m Move) []string { return []string{m.Name, m.Server, strconv.Itoa(m.From), strconv.Itoa(m.To)} })
	if len(rows) > 0 {
		page.Table([]string{"CLUSTER", "SERVER", "FROM", "TO"}, rows)
	}
}

func (c Cluster) notes() string {
	var notes []string
	if c.Duplicate {
		notes = append(notes, "duplicate")
	}
	switch {
	case c.Pin == nil:
	case *c.Pin == int64(c.Shard):
		notes = append(notes, "pinned")
	default:
		notes = append(notes, fmt.Sprintf("pin %d ignored", *c.Pin))
	}
	if c.Split {
		notes = append(notes, "split")
	}
	if c.Weight != "" {
		notes = append(notes, fmt.Sprintf("weight %.24s", strings.TrimSpace(c.Weight)))
	}
	if c.Skipped {
		notes = append(notes, "skip-reconcile")
	}
	return strings.Join(notes, ", ")
}
