// Package render lays a report out for people.
package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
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

	// A Knative Deployment is in Lease mode even while its pods hold no Lease.
	if len(f.Reconcilers) > 0 || f.Deployment != "" && f.Mode != report.ArgoCD {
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
	switch {
	case c.Part != nil:
		page.Linef("%s is split. The app is in part %d, on shard %d, %s (%s).", subject, *c.Part, c.Shard, owner, source)
	case c.Split:
		page.Linef("%s is split, %s (%s).", subject, owner, source)
	default:
		page.Linef("%s is on shard %d, %s (%s).", subject, c.Shard, owner, source)
	}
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
