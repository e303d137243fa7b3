package snapshot

import (
	"regexp"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/claims/codec"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/knative/leasename"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/sharding"
)

// Election is the Leases of one namespace, and the workloads of one namespace that may hold them.
type Election struct {
	*Leases
	PodNamespace string
	// Pods were read after the Leases, so a holder that is not among them has gone. They are read only if there are Buckets.
	Pods        []*corev1.Pod
	Deployments map[string]*workload.Workload
}

// Leases are those of one namespace.
type Leases struct {
	Namespace string
	// Now is a time on the server's clock, no later than the moment at which the Leases were read.
	Now     time.Time
	Buckets []BucketLease
	// Slots has the slots that can be decoded, by identity.
	Slots map[string]Slot
	// Holders has the holder of each Lease, by the Lease's name.
	Holders map[string]string
	// Components has the components in the records of each patched StatefulSet.
	Components map[string][]string
}

// BucketLease is the Lease of one bucket in Lease mode.
type BucketLease struct {
	Name     string
	Group    claims.GroupID
	Index    int
	Holder   string
	Renewed  time.Time
	Duration time.Duration
}

// Slot is a patched process's heartbeat.
type Slot struct {
	*claims.Member
	Renewed time.Time
}

// AutoscalerFamily begins the names of the Leases of Knative Serving's autoscaler.
const AutoscalerFamily = "autoscaler-bucket-"

// knativeFamily matches "COMPONENT.RECONCILER." and AutoscalerFamily. Nothing else tells Knative's
// Leases from those of other electors. What it matches needs no quotes in a shell.
var knativeFamily = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*\.|` + AutoscalerFamily + `)$`)

// NewLeases decodes the Leases that are in the namespace.
func NewLeases(namespace string, objects []*coordinationv1.Lease, now time.Time) *Leases {
	l := &Leases{Namespace: namespace, Now: now, Slots: map[string]Slot{}, Holders: map[string]string{}, Components: map[string][]string{}}
	for _, object := range objects {
		if object.Namespace != namespace {
			continue
		}
		lease := codec.Codec{}.Decode(object)
		renewed := time.UnixMicro(lease.Renewed)
		l.Holders[lease.Name] = lease.Holder
		if lease.Member != nil {
			l.Slots[lease.Member.Identity] = Slot{lease.Member, renewed}
		}
		if id := FleetOf(object); id.StatefulSet != "" {
			l.Components[id.StatefulSet] = append(l.Components[id.StatefulSet], id.Component)
		}
		group, index := leasename.Parse(lease.Name)
		if knativeFamily.MatchString(group.Family) && !claims.IsSlot(lease.Name) && index < group.Size && group.Size <= bucket.Max && leasename.Of(group, index) == lease.Name {
			l.Buckets = append(l.Buckets, BucketLease{lease.Name, group, index, lease.Holder, renewed, lease.Duration})
		}
	}
	return l
}

// FleetOf returns the fleet whose record a Lease has. The StatefulSet is empty for any other Lease.
func FleetOf(lease *coordinationv1.Lease) ordinal.FleetID {
	return ordinal.FleetID{
		StatefulSet: lease.Annotations[ordinal.StatefulSetAnnotation],
		Component:   lease.Annotations[ordinal.ComponentAnnotation],
		Group:       lease.Annotations[ordinal.GroupAnnotation],
	}
}

// Duration is how long the process may be silent.
func (s Slot) Duration() time.Duration { return time.Duration(s.LeaseDurationSeconds) * time.Second }

// IsLive reports whether the process has neither left nor been silent for too long.
func (s Slot) IsLive(now time.Time) bool {
	return s.State != claims.Gone && !now.After(s.Renewed.Add(s.Duration()))
}

// FenceSlot returns the newest live slot of a container in Argo CD's fence, or nil if the container is no member.
func (l *Leases) FenceSlot(i workload.Instance) (newest *Slot) {
	for identity, s := range l.Slots {
		if !i.Running || s.Shard == nil || s.Shard.Of <= 0 || s.Shard.Of > sharding.MaxReplicas || !s.IsLive(l.Now) {
			continue
		}
		// On the host's network, a StatefulSet's pod goes by its own name if the API server has told it that.
		sameHost := strings.HasPrefix(identity, i.Name+"_") || workload.HolderHost(identity) == workload.Host(i.Pod)
		// A slot outlives its process, whose successor may be unpatched.
		if sameHost && i.StartedBefore(s.Renewed) && (newest == nil || s.Renewed.After(newest.Renewed)) {
			newest = &s
		}
	}
	return newest
}
