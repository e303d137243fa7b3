package planclusters

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/output"
)

// Describe implements output.Result.
func (r *Result) Describe(page *output.Page) {
	var clusters, shards [][]string
	for _, c := range r.Clusters {
		clusters = append(clusters, []string{c.Name, c.Server, strconv.Itoa(c.Shard), strconv.Itoa(c.Apps), c.notes()})
	}
	page.Table([]string{"CLUSTER", "SERVER", "SHARD", "APPS", "NOTES"}, clusters)

	for _, s := range r.Shards {
		shards = append(shards, []string{strconv.Itoa(s.Shard), strconv.Itoa(s.Clusters), strconv.Itoa(s.Servers), strconv.Itoa(s.Apps)})
	}
	page.Gap()
	page.Table([]string{"SHARD", "CLUSTERS", "SERVERS", "APPS"}, shards)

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
	var rows [][]string
	for _, m := range r.Moves {
		rows = append(rows, []string{m.Name, m.Server, strconv.Itoa(m.From), strconv.Itoa(m.To)})
	}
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
	if c.Skipped {
		notes = append(notes, "skip-reconcile")
	}
	return strings.Join(notes, ", ")
}
