package leasemode

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/injected/claims"
)

// bucketLease is the Lease of one bucket, and what the pods show of its holder.
type bucketLease struct {
	snapshot.BucketLease
	standing standing
	// heard is when the holder last wrote this Lease or its slot, and maxSilence is how long its patched peers wait from then.
	heard      time.Time
	maxSilence time.Duration
	// pods are those that the holder could be: several, if they share a host name.
	pods []*candidate
}

// leaseGroup is the Leases of one reconciler at one bucket count, by index. Some may be missing.
type leaseGroup struct {
	claims.GroupID
	leases []*bucketLease
	// leader is the name of the only Lease, in the group that stands for an operator's leader.
	leader string
}

// leaseFamily is the groups of one reconciler, the last written first.
type leaseFamily struct {
	prefix string
	groups []*leaseGroup
	// deployments are those that run the reconciler, or did.
	deployments []string
}

// sortIntoFamilies returns each reconciler's Leases, in order of name.
func (e *election) sortIntoFamilies() (families []*leaseFamily) {
	byPrefix, groups := map[string]*leaseFamily{}, map[claims.GroupID]*leaseGroup{}
	for _, lease := range e.Buckets {
		id := lease.Group
		if byPrefix[id.Family] == nil {
			byPrefix[id.Family] = &leaseFamily{prefix: id.Family}
			families = append(families, byPrefix[id.Family])
		}
		if groups[id] == nil {
			groups[id] = &leaseGroup{GroupID: id}
			byPrefix[id.Family].groups = append(byPrefix[id.Family].groups, groups[id])
		}
		groups[id].leases = append(groups[id].leases, e.withHolder(lease))
	}
	for _, family := range families {
		for _, group := range family.groups {
			slices.SortFunc(group.leases, func(a, b *bucketLease) int { return a.Index - b.Index })
		}
		slices.SortStableFunc(family.groups, func(a, b *leaseGroup) int { return b.lastWritten().Renewed.Compare(a.lastWritten().Renewed) })
	}
	slices.SortFunc(families, func(a, b *leaseFamily) int { return cmp.Compare(a.prefix, b.prefix) })
	return families
}

func (f *leaseFamily) isRunBy(s snapshot.Slot) bool {
	return slices.ContainsFunc(s.Groups, func(id claims.GroupID) bool { return id.Family == f.prefix })
}

func (g *leaseGroup) lastWritten() *bucketLease {
	return slices.MaxFunc(g.leases, func(a, b *bucketLease) int { return a.Renewed.Compare(b.Renewed) })
}

func (g *leaseGroup) isHeld() bool { return slices.ContainsFunc(g.leases, (*bucketLease).isHeld) }

func (f *leaseFamily) isHeld() bool { return slices.ContainsFunc(f.groups, (*leaseGroup).isHeld) }

func (f *leaseFamily) name() string { return f.prefix[:len(f.prefix)-1] }

// component is the name that the program gave itself, unless the ConfigMap maps its Leases to other names.
func (f *leaseFamily) component() string {
	component, _, _ := strings.Cut(strings.TrimSuffix(f.prefix, "-bucket-"), ".")
	return component
}

func (f *leaseFamily) leases() (all []*bucketLease) {
	for _, group := range f.groups {
		all = append(all, group.leases...)
	}
	return all
}
