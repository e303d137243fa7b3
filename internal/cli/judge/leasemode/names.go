package leasemode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/leasename"
)

// longestName is the longest name of a reconciler with which a fleet's names are shown whole.
const longestName = 40

// shortNames returns a name for each family, by its prefix. Knative names a reconciler after its Go package and type,
// which can take 100 characters. If one name is long, each is cut to the fewest last parts that no other ends with.
func shortNames(families []*leaseFamily) map[string]string {
	names := map[string]string{}
	someLong := slices.ContainsFunc(families, func(family *leaseFamily) bool { return len(family.name()) > longestName })
	for _, family := range families {
		names[family.prefix] = family.name()
		parts := strings.Split(strings.TrimSuffix(family.name(), ".reconciler"), ".")
		for first := len(parts) - 1; first > 0 && someLong; first-- {
			short := strings.Join(parts[first:], ".")
			if !slices.ContainsFunc(families, func(other *leaseFamily) bool {
				return other != family && strings.HasSuffix("."+strings.TrimSuffix(other.name(), ".reconciler"), "."+short)
			}) {
				names[family.prefix] = short
				break
			}
		}
	}
	return names
}

// shortLeaseName puts the reconciler's short name into the name of its Lease.
func (a *leaseFleet) shortLeaseName(name string) string {
	family := leasename.GroupOf(name).Family
	if family == "" {
		return name
	}
	stem := family[:len(family)-1]
	return cmp.Or(a.shortNames[family], stem) + strings.TrimPrefix(name, stem)
}

func (a *leaseFleet) listLeases(leases []*bucketLease) string {
	return words.ListedSome("Lease", words.Each(leaseNames(leases), a.shortLeaseName))
}

func leaseNames(leases []*bucketLease) []string {
	return words.Each(leases, func(l *bucketLease) string { return l.Name })
}

func holderHosts(leases []*bucketLease) []string {
	return words.Distinct(words.Each(leases, func(l *bucketLease) string { return workload.QuotedHost(l.Holder) }))
}

func (e *election) deleteLeases(leases []*bucketLease) string {
	return fmt.Sprintf("kubectl delete lease -n %s %s", e.Namespace, strings.Join(leaseNames(leases), " "))
}
