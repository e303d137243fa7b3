package member

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/leases"
)

// claimNote is the part of a claim that a Lease's spec has no field for.
type claimNote struct {
	Family               string          `json:"family,omitempty"`
	Size                 int             `json:"size,omitempty"`
	LeaseDurationSeconds int32           `json:"leaseDurationSeconds,omitempty"`
	Successor            string          `json:"successor,omitempty"`
	Tied                 bool            `json:"tied,omitempty"`
	Marks                json.RawMessage `json:"marks,omitempty"`
}

// revisionOf gives 0 where a fake client sets no resource version.
func revisionOf(resourceVersion string) uint64 {
	revision, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return revision
}

// decodeLease never fails: what cannot be read is left out, which costs only time.
func decodeLease(object *coordinationv1.Lease) leases.Lease {
	lease := leases.Lease{
		Name: object.Name, UID: cmp.Or(string(object.UID), "unknown"), Revision: revisionOf(object.ResourceVersion), Object: object,
		Claim: leases.Claim{
			Holder:      ptr.Deref(object.Spec.HolderIdentity, ""),
			Duration:    time.Duration(ptr.Deref(object.Spec.LeaseDurationSeconds, 0)) * time.Second,
			Transitions: ptr.Deref(object.Spec.LeaseTransitions, 0),
			Renewed:     ptr.Deref(object.Spec.RenewTime, metav1.MicroTime{}).UnixMicro(),
			Group:       leases.GroupByName(object.Name),
		},
	}

	var member leases.Member
	var note claimNote
	switch {
	case leases.IsSlot(object.Name):
		if json.Unmarshal([]byte(object.Annotations[leases.MemberAnnotation]), &member) == nil && leases.IsOurs(member.Identity) && member.LeaseDurationSeconds > 0 {
			lease.Member = &member
		}
	case lease.WrittenByUs() && json.Unmarshal([]byte(object.Annotations[leases.ClaimAnnotation]), &note) == nil:
		lease.Group, lease.Successor, lease.Marks = leases.GroupID{Family: note.Family, Size: note.Size}, note.Successor, string(note.Marks)
		lease.Silence = time.Duration(max(0, note.LeaseDurationSeconds)) * time.Second
		lease.Tied = note.Tied && lease.Silence > 0
	}
	return lease
}

// encodeLease keeps all of the base that is not ours. That includes the UID, without
// which an update of a deleted Lease would create it again.
func encodeLease(lease leases.Lease, now time.Time) (*coordinationv1.Lease, error) {
	object := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: lease.Name}}
	if base, ok := lease.Object.(*coordinationv1.Lease); ok {
		object = base.DeepCopy()
	}

	key := leases.ClaimAnnotation
	text, err := json.Marshal(claimNote{lease.Group.Family, lease.Group.Size, int32(lease.Silence / time.Second), lease.Successor, lease.Tied, json.RawMessage(lease.Marks)})
	if member := lease.Member; member != nil {
		key = leases.MemberAnnotation
		text, err = json.Marshal(member)
		if lease.Duration = time.Duration(member.LeaseDurationSeconds) * time.Second; member.State != leases.Gone {
			// For people. Tools take what comes before the first underscore for a leader's pod.
			lease.Holder = "member_" + member.Identity
		}
	}
	if lease.Member != nil || lease.Tied {
		metav1.SetMetaDataLabel(&object.ObjectMeta, label.Key, label.Value)
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, key, string(text))

	spec := &object.Spec
	if last := spec.RenewTime; lease.Member == nil && last != nil && !now.Truncate(time.Microsecond).After(last.Time) {
		// The last writer's clock is ahead. A time that went back would pass for an old copy of the Lease.
		now = last.Add(time.Microsecond)
	}
	if ptr.Deref(spec.HolderIdentity, "") != lease.Holder {
		spec.AcquireTime = &metav1.MicroTime{Time: now}
	}
	spec.HolderIdentity, spec.RenewTime = &lease.Holder, &metav1.MicroTime{Time: now}
	spec.LeaseDurationSeconds, spec.LeaseTransitions = ptr.To(int32(lease.Duration/time.Second)), &lease.Transitions
	return object, err
}
