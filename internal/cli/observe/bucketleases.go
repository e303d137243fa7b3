package observe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
)

// bucketLeaseName matches "COMPONENT.RECONCILER.03-of-10", and "autoscaler-bucket-03-of-10" of Knative Serving.
// Nothing else tells Knative's Leases from those of other electors. What it matches needs no quotes in a shell.
var bucketLeaseName = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*\.|` + autoscalerPrefix + `)(\d{2,4})-of-(\d{2,4})$`)

const autoscalerPrefix = "autoscaler-bucket-"

// bucketLease is the Lease of one bucket.
type bucketLease struct {
	name     string
	index    int
	holder   string
	renewed  time.Time
	duration time.Duration

	// These are set once the pods are known.
	standing standing
	// pods are those that the holder could be: several, if they share a host name.
	pods []*candidate
}

// leaseGroup is the Leases of one reconciler at one bucket count, by index. Some may be missing.
type leaseGroup struct {
	claims.GroupID
	leases []*bucketLease
}

// leaseFamily is the groups of one reconciler, the last written first.
type leaseFamily struct {
	prefix string
	groups []*leaseGroup
	// deployments are those that run the reconciler, or did.
	deployments []string
}

// slot is a patched process's heartbeat.
type slot struct {
	claims.Member
	renewed time.Time
}

func renewTime(lease *coordinationv1.Lease) time.Time {
	return ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
}

// readFamilies returns the buckets' Leases among all, in order of name.
func readFamilies(all []*coordinationv1.Lease) []*leaseFamily {
	var families []*leaseFamily
	byPrefix, groups := map[string]*leaseFamily{}, map[claims.GroupID]*leaseGroup{}
	for _, lease := range all {
		parts := bucketLeaseName.FindStringSubmatch(lease.Name)
		if parts == nil || claims.IsSlot(lease.Name) {
			continue
		}
		// Four digits always parse.
		index, _ := strconv.Atoi(parts[2])
		size, _ := strconv.Atoi(parts[3])
		id := claims.GroupID{Family: parts[1], Size: size}
		if index >= size || size > bucket.Max || leaseName(id, index) != lease.Name {
			continue
		}
		if byPrefix[id.Family] == nil {
			byPrefix[id.Family] = &leaseFamily{prefix: id.Family}
			families = append(families, byPrefix[id.Family])
		}
		if groups[id] == nil {
			groups[id] = &leaseGroup{GroupID: id}
			byPrefix[id.Family].groups = append(byPrefix[id.Family].groups, groups[id])
		}
		groups[id].leases = append(groups[id].leases, &bucketLease{
			name: lease.Name, index: index, holder: ptr.Deref(lease.Spec.HolderIdentity, ""), renewed: renewTime(lease),
			duration: time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
		})
	}
	for _, family := range families {
		for _, group := range family.groups {
			slices.SortFunc(group.leases, func(a, b *bucketLease) int { return a.index - b.index })
		}
		slices.SortStableFunc(family.groups, func(a, b *leaseGroup) int { return b.lastWritten().renewed.Compare(a.lastWritten().renewed) })
	}
	slices.SortFunc(families, func(a, b *leaseFamily) int { return cmp.Compare(a.prefix, b.prefix) })
	return families
}

// readSlots returns the slots among all that can be read, by identity.
func readSlots(all []*coordinationv1.Lease) map[string]slot {
	slots := map[string]slot{}
	for _, lease := range all {
		s := slot{renewed: renewTime(lease)}
		if claims.IsSlot(lease.Name) && json.Unmarshal([]byte(lease.Annotations["everyshard/member"]), &s.Member) == nil && claims.IsPatched(s.Identity) && s.LeaseDurationSeconds > 0 {
			slots[s.Identity] = s
		}
	}
	return slots
}

func (s slot) duration() time.Duration { return time.Duration(s.LeaseDurationSeconds) * time.Second }

func (s slot) isLive(now time.Time) bool {
	return s.State != claims.Gone && !now.After(s.renewed.Add(s.duration()))
}

func (s slot) runs(family *leaseFamily) bool {
	return slices.ContainsFunc(s.Groups, func(id claims.GroupID) bool { return id.Family == family.prefix })
}

func leaseName(id claims.GroupID, index int) string {
	return fmt.Sprintf("%s%02d-of-%02d", id.Family, index, id.Size)
}

func (g *leaseGroup) lastWritten() *bucketLease {
	return slices.MaxFunc(g.leases, func(a, b *bucketLease) int { return a.renewed.Compare(b.renewed) })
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
