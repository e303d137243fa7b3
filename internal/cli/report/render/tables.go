package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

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

func describeBuckets(page *output.Page, f *report.Fleet, unit string, now time.Time) {
	unit = strings.ToUpper(unit)
	table(page, slices.Concat([]string{unit, "OWNER", "STATE", "CLUSTERS", "APPS"}, outageHeader), 3, words.Each(f.Buckets, func(b report.Bucket) []string {
		return append([]string{strconv.Itoa(b.Index), strings.Join(b.Owners, ","), b.State.Word(), optional(b.Clusters), optional(b.Apps)}, outageCells(b.Outage, now)...)
	}))
	table(page, []string{"POD", "STATUS", "ROLE", unit + "S", "CLUSTERS HELD", "APPS HELD", "REVISION", "VERSION", unit + " COUNT"}, 4, words.Each(f.Pods, func(p report.Pod) []string {
		return append([]string{p.Name, p.Status, string(p.Role), words.Commas(p.Buckets), optional(p.Load), optional(p.Apps)}, buildCells(p)...)
	}))
}

// buildCells say what a pod runs.
func buildCells(p report.Pod) []string {
	if p.BucketCount == 0 {
		return []string{p.Revision, p.Version, ""}
	}
	return []string{p.Revision, p.Version, strconv.Itoa(p.BucketCount)}
}
