package observe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/output"
)

// Describe implements output.Result.
func (r *Report) Describe(page *output.Page) {
	for _, fleet := range r.Fleets {
		page.Gap()
		fleet.describe(page)
	}
}

func (f *Fleet) describe(page *output.Page) {
	unit := "bucket"
	if f.Mode == ArgoCD {
		unit = "shard"
	}
	page.Linef("%s", f.heading(unit))
	if f.Count != nil {
		page.Linef("Replica count in use: %d (source: %s)", f.Count.Value, f.Count.Source)
	}

	if len(f.Reconcilers) > 0 {
		f.describeLeases(page)
	} else {
		f.describeBuckets(page, unit)
	}

	page.Gap()
	if k := f.Key; k != nil {
		owner := "which no pod owns"
		if len(k.Owners) > 0 {
			owner = fmt.Sprintf("owned by %s (%s)", strings.Join(k.Owners, " and "), k.State.word())
		}
		page.Linef("Key %s is in bucket %d, %s.", k.Key, k.Bucket, owner)
		page.Gap()
	}
	if f.Cluster != nil {
		f.Cluster.describe(page)
	}
	for _, problem := range f.Problems {
		page.Linef("Problem: %s.", problem.Message)
		page.Linef("    Fix: %s", problem.Fix)
	}
	if f.Error != "" {
		page.Linef("Cannot tell: %s", f.Error)
	}
	if f.Verdict == Covered && f.Ownership == FromLeases {
		page.Linef("Every cluster has exactly one owner.")
	} else if f.Verdict == Covered {
		page.Linef("Every %s has exactly one owner.", unit)
	}
	for _, note := range f.Notes {
		page.Linef("Note: %s.", note)
	}
}

func (f *Fleet) describeBuckets(page *output.Page, unit string) {
	var buckets, pods [][]string
	header := []string{strings.ToUpper(unit), "OWNER", "STATE"}
	if len(f.Buckets) > 0 && f.Buckets[0].Clusters != nil {
		header = append(header, "CLUSTERS")
	}
	if len(f.Buckets) > 0 && f.Buckets[0].Apps != nil {
		header = append(header, "APPS")
	}
	for _, b := range f.Buckets {
		row := []string{strconv.Itoa(b.Index), strings.Join(b.Owners, ","), b.State.word()}
		if b.Clusters != nil {
			row = append(row, strconv.Itoa(*b.Clusters))
		}
		if b.Apps != nil {
			row = append(row, strconv.Itoa(*b.Apps))
		}
		buckets = append(buckets, row)
	}
	podHeader := []string{"POD", "STATUS", "ROLE", strings.ToUpper(unit) + "S"}
	hasLoads := slices.ContainsFunc(f.Pods, func(p Pod) bool { return p.Load != nil })
	if hasLoads {
		podHeader = append(podHeader, "CLUSTERS HELD")
	}
	for _, p := range f.Pods {
		row := []string{p.Name, p.Status, p.Role, joinNumbers(p.Buckets, ",")}
		if p.Load != nil {
			row = append(row, strconv.Itoa(*p.Load))
		} else if hasLoads {
			row = append(row, "")
		}
		pods = append(pods, row)
	}
	if len(buckets) > 0 {
		page.Gap()
		page.Table(header, buckets)
	}
	if len(pods) > 0 {
		page.Gap()
		page.Table(podHeader, pods)
	}
}

func (c *Cluster) describe(page *output.Page) {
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
	if c.Source == Computed {
		source = "computed from the Secrets and the pods' settings, not seen"
	}
	page.Linef("%s is on shard %d, %s (%s).", subject, c.Shard, owner, source)
	page.Gap()
}

// word is the state for a reader who does not know the protocol's terms.
func (s State) word() string {
	switch s {
	case Home:
		return "own"
	case Loan:
		return "extra"
	}
	return string(s)
}

func (f *Fleet) heading(unit string) string {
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
		facts = append(facts, counted(len(f.Buckets), unit))
	}
	return heading + ": " + strings.Join(append(facts, counted(f.Replicas, "replica")), ", ")
}

// counted returns "1 bucket" or "2 buckets".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// listed returns "pod a" or "pods a, b".
func listed(noun string, items []string) string {
	if len(items) != 1 {
		noun += "s"
	}
	return noun + " " + strings.Join(items, ", ")
}

func numbers(list []int) []string {
	texts := make([]string, len(list))
	for i, n := range list {
		texts[i] = strconv.Itoa(n)
	}
	return texts
}

func joinNumbers(list []int, separator string) string { return strings.Join(numbers(list), separator) }
