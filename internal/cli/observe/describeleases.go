package observe

import (
	"slices"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/output"
)

// describeLeases prints the tables of a Deployment in Lease mode.
func (f *Fleet) describeLeases(page *output.Page) {
	var buckets, pods, keys [][]string
	var key string
	for _, r := range f.Reconcilers {
		var owners []string
		held := map[string][]int{}
		for _, b := range r.Buckets {
			owner := b.ownerWord()
			if held[owner] = append(held[owner], b.Index); !slices.Contains(owners, owner) {
				owners = append(owners, owner)
			}
		}
		for _, owner := range owners {
			buckets = append(buckets, []string{r.Name, joinNumbers(held[owner], ",") + " of " + strconv.Itoa(len(r.Buckets)), owner})
		}
		if k := r.Key; k != nil {
			key, keys = k.Key, append(keys, []string{r.Name, strconv.Itoa(k.Bucket) + " of " + strconv.Itoa(len(r.Buckets)), r.Buckets[k.Bucket].ownerWord()})
		}
	}
	for _, p := range f.Pods {
		load := "unknown"
		if p.Load != nil {
			load = strconv.Itoa(*p.Load)
		}
		pods = append(pods, []string{p.Name, p.Status, p.Role, load})
	}
	if len(buckets) > 0 {
		page.Gap()
		page.Table([]string{"RECONCILER", "BUCKETS", "OWNER"}, buckets)
	}
	if len(pods) > 0 {
		page.Gap()
		page.Table([]string{"POD", "STATUS", "ROLE", "LEASES"}, pods)
	}
	if len(keys) > 0 {
		page.Gap()
		page.Linef("Key %s, in each reconciler that has such an object:", key)
		page.Table([]string{"RECONCILER", "BUCKET", "OWNER"}, keys)
	}
}

func (b Bucket) ownerWord() string {
	switch {
	case len(b.Owners) > 0:
		return strings.Join(b.Owners, ",")
	case b.State == Held:
		return "(host " + quotedHost(b.Holder) + ")"
	}
	return "(unowned)"
}
