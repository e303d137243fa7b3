// Package render lays a report out for people.
package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Report is a report that can be printed in every format.
type Report struct{ *report.Report }

// Describe implements output.Result.
func (r Report) Describe(page *output.Page) {
	for _, fleet := range r.Fleets {
		page.Gap()
		describeFleet(page, fleet, r.Time)
	}
	for _, note := range r.Notes {
		page.Gap()
		page.Linef("Note: %s.", note)
	}
}

func describeFleet(page *output.Page, f *report.Fleet, now time.Time) {
	unit := "bucket"
	if f.Mode == report.ArgoCD {
		unit = "shard"
	}
	page.Linef("%s", heading(f, unit))
	if f.Count != nil {
		page.Linef("Replica count in use: %d (source: %s)", f.Count.Value, f.Count.Source)
	}

	if len(f.Reconcilers) > 0 {
		describeLeases(page, f, now)
	} else {
		describeBuckets(page, f, unit, now)
	}
	table(page, []string{"MOVING", "FROM", "TO", "WAITS FOR"}, 3, words.Each(f.Moves, func(m report.Move) []string { return []string{m.What, m.From, m.To, m.WaitsFor} }))

	page.Gap()
	if k := f.Key; k != nil {
		owner := "which no pod owns"
		if len(k.Owners) > 0 {
			owner = fmt.Sprintf("owned by %s (%s)", strings.Join(k.Owners, " and "), k.State.Word())
		}
		page.Linef("Key %s is in bucket %d, %s.", k.Key, k.Bucket, owner)
		page.Gap()
	}
	if f.Cluster != nil {
		describeCluster(page, f.Cluster)
	}
	for _, problem := range f.Problems {
		page.Linef("Problem: %s.", problem.Message)
		if timing := describeOutage(problem.Outage, now); timing != "" {
			page.Linef("   Time: %s.", timing)
		}
		page.Linef("    Fix: %s", problem.Fix)
	}
	if f.Error != "" {
		page.Linef("Cannot tell: %s", f.Error)
	}
	switch {
	case f.Verdict != report.Covered:
	case f.Ownership == report.FromLeases:
		page.Linef("Every cluster has exactly one owner.")
	case len(f.Buckets)+len(f.Reconcilers) == 0:
		page.Linef("Leader election is off, so the one pod has every key.")
	default:
		page.Linef("Every %s has exactly one owner.", unit)
	}
	if len(f.Unsettled) > 0 {
		page.Linef("Not settled: %s.", strings.Join(f.Unsettled, "; "))
	}
	for _, note := range f.Notes {
		page.Linef("Note: %s.", note)
	}
}

func describeBuckets(page *output.Page, f *report.Fleet, unit string, now time.Time) {
	unit = strings.ToUpper(unit)
	table(page, slices.Concat([]string{unit, "OWNER", "STATE", "CLUSTERS", "APPS"}, outageHeader), 3, words.Each(f.Buckets, func(b report.Bucket) []string {
		return append([]string{strconv.Itoa(b.Index), strings.Join(b.Owners, ","), b.State.Word(), optional(b.Clusters), optional(b.Apps)}, outageCells(b.Outage, now)...)
	}))
	table(page, []string{"POD", "STATUS", "ROLE", unit + "S", "CLUSTERS HELD", "REVISION", "VERSION", unit + " COUNT"}, 4, words.Each(f.Pods, func(p report.Pod) []string {
		return append([]string{p.Name, p.Status, string(p.Role), words.Commas(p.Buckets), optional(p.Load)}, buildCells(p)...)
	}))
}

// buildCells say what a pod runs.
func buildCells(p report.Pod) []string {
	if p.BucketCount == 0 {
		return []string{p.Revision, p.Version, ""}
	}
	return []string{p.Revision, p.Version, strconv.Itoa(p.BucketCount)}
}

func describeCluster(page *output.Page, c *report.Cluster) {
	subject, owner, source := "Cluster "+c.Server, "which no pod manages", "read from its Lease"
	switch {
	case c.Server == "":
		page.Linef("App %s is aimed at no known cluster, so no pod can sync it.", c.App)
		page.Gap()
		return
	case c.App != "":
		subject = "App " + c.App + " is aimed at " + c.Server + ", which"
	}
	if c.Skipped {
		owner = "and is left alone because of the annotation skip-reconcile"
	} else if len(c.Owners) > 0 {
		owner = "managed by " + strings.Join(c.Owners, " and ")
	}
	if c.MovingTo != "" {
		owner += " until it moves to " + c.MovingTo
	}
	if c.Source == report.Computed {
		source = "computed from the Secrets and the pods' settings, not seen"
	}
	page.Linef("%s is on shard %d, %s (%s).", subject, c.Shard, owner, source)
	page.Gap()
}

func heading(f *report.Fleet, unit string) string {
	heading := "StatefulSet " + f.Namespace + "/" + f.StatefulSet
	if f.Deployment != "" {
		heading = "Deployment " + f.Namespace + "/" + f.Deployment
	}
	if len(f.Workloads) > 1 {
		heading += fmt.Sprintf(" and %d more, one for each shard", len(f.Workloads)-1)
	}
	if f.Container != "" {
		heading += ", container " + f.Container
	}
	if f.Component != "" {
		heading += ", component " + f.Component
	}
	var facts []string
	if f.Mode != "" {
		facts = append(facts, "mode "+string(f.Mode))
	}
	if len(f.Reconcilers) > 0 {
		facts = append(facts, "a Lease for each bucket")
	}
	if len(f.Buckets) > 0 {
		facts = append(facts, words.Counted(len(f.Buckets), unit))
	}
	return heading + ": " + strings.Join(append(facts, words.Counted(f.Replicas, "replica")), ", ")
}

// table leaves out a table that has no rows, and each column after the fixed ones in which every cell is empty.
func table(page *output.Page, header []string, fixed int, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	for column := len(header) - 1; column >= fixed; column-- {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[column] != "" }) {
			header = slices.Delete(header, column, column+1)
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	page.Gap()
	page.Table(header, rows)
}

// optional returns the cell for a count that may be unknown.
func optional(count *int) string {
	if count == nil {
		return ""
	}
	return strconv.Itoa(*count)
}

// describeLeases prints the tables of a Deployment in Lease mode.
func describeLeases(page *output.Page, f *report.Fleet, now time.Time) {
	var buckets, keys [][]string
	var key string
	for _, r := range f.Reconcilers {
		var owners []string
		held, outages := map[string][]int{}, map[string]report.Outage{}
		for _, b := range r.Buckets {
			owner := ownerWord(b)
			if held[owner], outages[owner] = append(held[owner], b.Index), outages[owner].Join(b.Outage); len(held[owner]) == 1 {
				owners = append(owners, owner)
			}
		}
		for _, owner := range owners {
			buckets = append(buckets, append([]string{r.ShortName, words.Commas(held[owner]) + " of " + strconv.Itoa(len(r.Buckets)), owner}, outageCells(outages[owner], now)...))
		}
		if k := r.Key; k != nil {
			key, keys = k.Key, append(keys, []string{r.ShortName, strconv.Itoa(k.Bucket) + " of " + strconv.Itoa(len(r.Buckets)), ownerWord(r.Buckets[k.Bucket])})
		}
	}
	table(page, slices.Concat([]string{"RECONCILER", "BUCKETS", "OWNER"}, outageHeader), 3, buckets)
	table(page, []string{"POD", "STATUS", "ROLE", "LEASES", "REVISION", "VERSION", "BUCKET COUNT"}, 4, words.Each(f.Pods, func(p report.Pod) []string {
		return append([]string{p.Name, p.Status, string(p.Role), cmp.Or(optional(p.Load), "unknown")}, buildCells(p)...)
	}))
	if len(keys) > 0 {
		page.Gap()
		page.Linef("Key %s, in each reconciler that has such an object:", key)
		page.Table([]string{"RECONCILER", "BUCKET", "OWNER"}, keys)
	}
}

func ownerWord(b report.Bucket) string {
	switch {
	case len(b.Owners) > 0:
		return strings.Join(b.Owners, ",")
	case b.State == report.Held:
		return "(host " + workload.QuotedHost(b.Holder) + ")"
	}
	return "(unowned)"
}
