package snapshot

import (
	"regexp"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/argocd/planlease"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/claims/codec"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/leasename"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/sharding"
)

// Election is the Leases of one namespace, and the workloads of one namespace that may hold them.
type Election struct {
	*Leases
	PodNamespace string
	// Pods were read after the Leases, so a holder that is not among them has gone. They are read only if there are Buckets, or an evident [Elector].
	Pods        []*corev1.Pod
	Deployments map[string]*workload.Workload
	// RetryPeriod is the longest of the electors', or 0 if none is known.
	RetryPeriod time.Duration
}

// Leases are those of one namespace.
type Leases struct {
	Namespace string
	// Now is a time on the server's clock, no later than the moment at which the Leases were read.
	Now     time.Time
	Buckets []BucketLease
	// Slots has the slots that can be decoded, by identity.
	Slots map[string]Slot
	// Claims has each Lease's, by the Lease's name.
	Claims map[string]Claim
	// Components has the components in the records of each patched StatefulSet.
	Components map[string][]string
	// Plan is what Argo CD's algorithm balanced has published.
	Plan sharding.Plan
}

// Claim is what a Lease says of its holder.
type Claim struct {
	Holder   string
	Renewed  time.Time
	Duration time.Duration
}

// BucketLease is the Lease of one bucket in Lease mode.
type BucketLease struct {
	Name  string
	Group claims.GroupID
	Index int
	Claim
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
	l := &Leases{Namespace: namespace, Now: now, Slots: map[string]Slot{}, Claims: map[string]Claim{}, Components: map[string][]string{}}
	for _, object := range objects {
		if object.Namespace != namespace {
			continue
		}
		lease := codec.Codec{}.Decode(object)
		claim := Claim{lease.Holder, renewedAt(object), lease.Duration}
		l.Claims[lease.Name] = claim
		if lease.Member != nil {
			l.Slots[lease.Member.Identity] = Slot{lease.Member, claim.Renewed}
		}
		if object.Name == planlease.Name {
			l.Plan = planlease.Decode(object)
		}
		if id := FleetOf(object); id.StatefulSet != "" {
			l.Components[id.StatefulSet] = append(l.Components[id.StatefulSet], id.Component)
		}
		group, index := leasename.Parse(lease.Name)
		if knativeFamily.MatchString(group.Family) && !claims.IsSlot(lease.Name) && index < group.Size && group.Size <= bucket.Max && leasename.Of(group, index) == lease.Name {
			l.Buckets = append(l.Buckets, BucketLease{lease.Name, group, index, claim})
		}
	}
	return l
}

// renewedAt returns when a Lease was last renewed, or zero. A writer whose clock is ahead would seem alive long after its death,
// so the server's own date of the write is the limit. That date is in whole seconds.
func renewedAt(lease *coordinationv1.Lease) time.Time {
	if lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	renewed := lease.Spec.RenewTime.Time
	if stamped := workload.LastEdit(lease.ManagedFields, "renewTime"); !stamped.IsZero() && renewed.After(stamped.Add(time.Second)) {
		return stamped.Add(time.Second)
	}
	return renewed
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

// TakesAShare reports whether the member's peers give up Leases for it, or soon will.
func (s Slot) TakesAShare() bool { return s.State == claims.Starting || s.State == claims.Running }

// Heard returns a time at which the process was alive. A slot that is gone has the time at which the
// process left, or at which a peer gave it up after a lease duration of silence. Heard takes the second case.
func (s Slot) Heard() time.Time {
	if s.State == claims.Gone {
		return s.Renewed.Add(-s.Duration())
	}
	return s.Renewed
}

// FenceSlot returns the newest live slot of a container in Argo CD's fence, or nil if the container is no member.
func (l *Leases) FenceSlot(i workload.Instance) *Slot {
	// A slot outlives its process, whose successor may be unpatched.
	if s := l.LastFenceSlot(i); s != nil && i.Running && s.IsLive(l.Now) && s.IsOf(i) {
		return s
	}
	return nil
}

// IsOf reports whether the slot is of the container's present process, given that it is of that pod.
func (s Slot) IsOf(i workload.Instance) bool { return i.StartedBefore(s.Heard()) }

// LastFenceSlot returns the slot of the last process of a pod in Argo CD's fence, live or not. It is nil if there is none.
func (l *Leases) LastFenceSlot(i workload.Instance) (newest *Slot) {
	for identity, s := range l.Slots {
		if s.Shard != nil && s.Shard.Of > 0 && s.Shard.Of <= sharding.MaxReplicas && IsFenceIdentityOf(identity, i) && (newest == nil || s.Heard().After(newest.Heard())) {
			newest = &s
		}
	}
	return newest
}

// IsFenceIdentityOf reports whether a process of the pod could have that identity in Argo CD's fence.
// On the host's network, a StatefulSet's pod goes by its own name if the API server has told it that.
func IsFenceIdentityOf(identity string, i workload.Instance) bool {
	return strings.HasPrefix(identity, i.Name+"_") || identity != "" && workload.HolderHost(identity) == workload.Host(i.Pod)
}
