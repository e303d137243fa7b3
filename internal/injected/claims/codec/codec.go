// Package codec stores the claims and slots of package claims in Leases. docs/design.md has the format.
package codec

import (
	"cmp"
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// These annotations hold, as JSON, what a Lease's spec has no field for.
const (
	memberAnnotation = "everyshard/member"
	// An unpatched process leaves this annotation in place when it takes the Lease.
	claimAnnotation = "everyshard/claim"
)

type claimNote struct {
	Family               string          `json:"family,omitempty"`
	Size                 int             `json:"size,omitempty"`
	LeaseDurationSeconds int32           `json:"leaseDurationSeconds,omitempty"`
	Successor            string          `json:"successor,omitempty"`
	Tied                 bool            `json:"tied,omitempty"`
	Marks                json.RawMessage `json:"marks,omitempty"`
}

// Codec converts between the two forms of a Lease.
type Codec struct {
	// GroupOf, if set, returns the group that a Lease's name shows. An unpatched holder's Lease has no other sign of it.
	GroupOf func(name string) claims.GroupID
}

// Missing stands for a Lease that does not exist.
func (Codec) Missing(name, resourceVersion string) claims.Lease {
	return claims.Lease{Name: name, ResourceVersion: machine.ParseVersion(resourceVersion)}
}

// Decode never fails. It leaves out an annotation that cannot be read, which only makes others wait longer.
func (c Codec) Decode(object *coordinationv1.Lease) claims.Lease {
	lease := c.Missing(object.Name, object.ResourceVersion)
	lease.UID, lease.Object = cmp.Or(string(object.UID), "unknown"), object
	lease.Claim = claims.Claim{
		Holder:      ptr.Deref(object.Spec.HolderIdentity, ""),
		Duration:    time.Duration(ptr.Deref(object.Spec.LeaseDurationSeconds, 0)) * time.Second,
		Transitions: ptr.Deref(object.Spec.LeaseTransitions, 0),
		Renewed:     ptr.Deref(object.Spec.RenewTime, metav1.MicroTime{}).UnixMicro(),
	}
	if renewed := object.Spec.RenewTime; renewed != nil {
		lease.Abandoned = time.Since(renewed.Time) > claims.MaxSkew+lease.Duration
	}
	if c.GroupOf != nil {
		lease.Group = c.GroupOf(object.Name)
	}

	var member claims.Member
	var note claimNote
	switch {
	case claims.IsSlot(object.Name):
		if json.Unmarshal([]byte(object.Annotations[memberAnnotation]), &member) == nil && claims.IsPatched(member.Identity) && member.LeaseDurationSeconds > 0 {
			lease.Member = &member
		}
	case lease.WrittenByPatched() && json.Unmarshal([]byte(object.Annotations[claimAnnotation]), &note) == nil:
		lease.Group, lease.Successor, lease.Marks = claims.GroupID{Family: note.Family, Size: note.Size}, note.Successor, string(note.Marks)
		lease.MaxSilence = time.Duration(max(0, note.LeaseDurationSeconds)) * time.Second
		lease.Tied = note.Tied && lease.MaxSilence > 0
	}
	return lease
}

// Encode puts a claim or a member into a Lease, which it dates now, unless the claim has a later time.
func (Codec) Encode(lease claims.Lease, marks string, object *coordinationv1.Lease) error {
	if lease.Bare {
		object.Spec.HolderIdentity, object.Spec.LeaseDurationSeconds = &lease.Holder, ptr.To(int32(lease.Duration/time.Second))
		object.Spec.LeaseTransitions = &lease.Transitions
		return nil
	}
	key := claimAnnotation
	text, err := json.Marshal(claimNote{lease.Group.Family, lease.Group.Size, int32(lease.MaxSilence / time.Second), lease.Successor, lease.Tied, json.RawMessage(marks)})
	if member := lease.Member; member != nil {
		key = memberAnnotation
		text, err = json.Marshal(member)
		if lease.Duration = time.Duration(member.LeaseDurationSeconds) * time.Second; member.State != claims.Gone {
			// Only people read a slot's holder. It has a prefix because tools take what comes before the first underscore for a leader's pod.
			lease.Holder = "member_" + member.Identity
		}
	}
	if lease.Member != nil || lease.Tied {
		metav1.SetMetaDataLabel(&object.ObjectMeta, label.Key, label.Value)
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, key, string(text))

	spec, now := &object.Spec, time.Now()
	if lease.Renewed > now.UnixMicro() {
		now = time.UnixMicro(lease.Renewed)
	}
	if ptr.Deref(spec.HolderIdentity, "") != lease.Holder {
		spec.AcquireTime = &metav1.MicroTime{Time: now}
	}
	spec.HolderIdentity, spec.RenewTime = &lease.Holder, &metav1.MicroTime{Time: now}
	spec.LeaseDurationSeconds, spec.LeaseTransitions = ptr.To(int32(lease.Duration/time.Second)), &lease.Transitions
	return err
}
