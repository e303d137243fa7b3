package statefulset

import (
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// marksAnnotation is "NONCE.SERIAL MARKS", after the nonce of the last process that gave up a
// bucket and the serial of the record that it wrote. Other writes leave the annotation alone.
const marksAnnotation = "everyshard/marks"

// codec keeps a fleet's record in its Lease.
type codec struct{ fleet ordinal.FleetID }

func (codec) Missing(string, string) ordinal.Snapshot { return ordinal.Snapshot{} }

func (codec) Decode(lease *coordinationv1.Lease) ordinal.Snapshot {
	s := ordinal.Snapshot{Content: ordinal.Valid, ResourceVersion: lease.ResourceVersion, Marks: lease.Annotations[marksAnnotation], Object: lease}
	if s.Record, s.Defect = ordinal.Decode(lease.Annotations[ordinal.RecordAnnotation]); errors.Is(s.Defect, ordinal.ErrUnknownVersion) {
		s.Content = ordinal.UnknownVersion
	} else if s.Defect != nil {
		s.Content = ordinal.Corrupt
	}
	return s
}

func (c codec) Encode(s ordinal.Snapshot, marks string, lease *coordinationv1.Lease) error {
	text, err := s.Record.Encode()
	if err != nil {
		return fmt.Errorf("encoding the record: %w", err)
	}
	metav1.SetMetaDataLabel(&lease.ObjectMeta, label.Key, label.Value)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, ordinal.RecordAnnotation, text)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, ordinal.StatefulSetAnnotation, c.fleet.StatefulSet)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, ordinal.ComponentAnnotation, c.fleet.Component)
	if c.fleet.Group != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, ordinal.GroupAnnotation, c.fleet.Group)
	}
	if marks != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, marksAnnotation, marks)
	}
	// No member reads this time. It is for people, and for everyshard status.
	lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now()}
	return nil
}
