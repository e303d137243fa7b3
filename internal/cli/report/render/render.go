// Package render lays a report out for people.
package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
		describeFleet(page, fleet)
	}
}

func describeFleet(page *output.Page, f *report.Fleet) {
	unit := "bucket"
	if f.Mode == report.ArgoCD {
		unit = "shard"
	}
	page.Linef("%s", heading(f, unit))
	if f.Count != nil {
		page.Linef("Replica count in use: %d (source: %s)", f.Count.Value, f.Count.Source)
	}

	if len(f.Reconcilers) > 0 {
		describeLeases(page, f)
	} else {
		describeBuckets(page, f, unit)
	}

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
		page.Linef("    Fix: %s", problem.Fix)
	}
	if f.Error != "" {
		page.Linef("Cannot tell: %s", f.Error)
	}
	if f.Verdict == report.Covered && f.Ownership == report.FromLeases {
		page.Linef("Every cluster has exactly one owner.")
	} else if f.Verdict == report.Covered {
		page.Linef("Every %s has exactly one owner.", unit)
	}
	for _, note := range f.Notes {
		page.Linef("Note: %s.", note)
	}
}

func describeBuckets(page *output.Page, f *report.Fleet, unit string) {
	unit = strings.ToUpper(unit)
	table(page, []string{unit, "OWNER", "STATE", "CLUSTERS", "APPS"}, words.Each(f.Buckets, func(b report.Bucket) []string {
		return slices.Concat([]string{strconv.Itoa(b.Index), strings.Join(b.Owners, ","), b.State.Word()}, optional(b.Clusters), optional(b.Apps))
	}))
	table(page, []string{"POD", "STATUS", "ROLE", unit + "S", "CLUSTERS HELD"}, words.Each(f.Pods, func(p report.Pod) []string {
		return append([]string{p.Name, p.Status, string(p.Role), words.Commas(p.Buckets)}, optional(p.Load)...)
	}))
}

func describeCluster(page *output.Page, c *report.Cluster) {
	subject, owner, source := "Cluster "+c.Server, "which no pod manages", "read from its Lease"
	switch {
	case c.Server == "":
		subject = "App " + c.App + " is aimed at no known cluster, and so"
	case c.App != "":
		subject = "App " + c.App + " is aimed at " + c.Server + ", which"
	}
	if c.Skipped {
		owner = "and has the annotation skip-reconcile"
	} else if len(c.Owners) > 0 {
		owner = "managed by " + strings.Join(c.Owners, " and ")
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

// table leaves out a table that has no rows, and the last columns if no row reaches them.
func table(page *output.Page, header []string, rows [][]string) {
	if len(rows) > 0 {
		page.Gap()
		page.Table(header[:len(slices.MaxFunc(rows, func(a, b []string) int { return len(a) - len(b) }))], rows)
	}
}

// optional returns the cell for a count, or no cell.
func optional(count *int) []string {
	if count == nil {
		return nil
	}
	return []string{strconv.Itoa(*count)}
}

// describeLeases prints the tables of a Deployment in Lease mode.
func describeLeases(page *output.Page, f *report.Fleet) {
	var buckets, keys [][]string
	var key string
	for _, r := range f.Reconcilers {
		var owners []string
		held := map[string][]int{}
		for _, b := range r.Buckets {
			owner := ownerWord(b)
			if held[owner] = append(held[owner], b.Index); len(held[owner]) == 1 {
				owners = append(owners, owner)
			}
		}
		for _, owner := range owners {
			buckets = append(buckets, []string{r.Name, words.Commas(held[owner]) + " of " + strconv.Itoa(len(r.Buckets)), owner})
		}
		if k := r.Key; k != nil {
			key, keys = k.Key, append(keys, []string{r.Name, strconv.Itoa(k.Bucket) + " of " + strconv.Itoa(len(r.Buckets)), ownerWord(r.Buckets[k.Bucket])})
		}
	}
	table(page, []string{"RECONCILER", "BUCKETS", "OWNER"}, buckets)
	table(page, []string{"POD", "STATUS", "ROLE", "LEASES"}, words.Each(f.Pods, func(p report.Pod) []string {
		return []string{p.Name, p.Status, string(p.Role), cmp.Or(append(optional(p.Load), "unknown")...)}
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
