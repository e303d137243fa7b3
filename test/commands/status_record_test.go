package commands

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const nobody = ordinal.Nobody

// record returns one whose members write too rarely to be missed during a test.
func (s *site) record(members, holders []int) *ordinal.Record {
	names := ordinal.Names{Prefix: "http://ctl-", Suffix: ".ctl." + s.Namespace + ".svc.corp.example:80", Buckets: len(holders)}
	record := &ordinal.Record{Version: ordinal.Version, Names: names, Holders: holders}
	const hour = ordinal.Duration(time.Hour)
	for _, n := range members {
		record.Members = append(record.Members, ordinal.Member{
			Pod: s.Pod(n), Ordinal: n, Nonce: "n", State: ordinal.Running, Wants: names, Count: ordinal.Count{Source: ordinal.Inferred},
			Timings: ordinal.Timings{RetryPeriod: hour, RenewDeadline: 2 * hour, LeaseDuration: 3 * hour, AbsenceGrace: hour},
		})
	}
	return record
}

func (s *site) store(component, group string, record *ordinal.Record, renewed time.Time) {
	s.Helper()
	text, err := record.Encode()
	s.must(err)
	_, err = s.client.CoordinationV1().Leases(s.Namespace).Create(s.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:   ordinal.FleetID{StatefulSet: "ctl", Component: component, Group: group}.LeaseName(),
			Labels: map[string]string{label.Key: label.Value},
			Annotations: map[string]string{
				ordinal.StatefulSetAnnotation: "ctl", ordinal.ComponentAnnotation: component, ordinal.GroupAnnotation: group, ordinal.RecordAnnotation: text,
			},
		},
		Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(renewed))},
	}, metav1.CreateOptions{})
	s.must(err)
}

func TestStatusLooksAgainAtALeaseThatIsOverdue(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 3, Replicas: 2})
	s.markRunning("ctl", 0, 1)
	s.store("a", "", s.record([]int{0}, []int{0, nobody, 0}), time.Now())
	abandoned := s.record([]int{1}, []int{nobody, 1, 1})
	const tick = ordinal.Duration(100 * time.Millisecond)
	abandoned.Members[0].Timings = ordinal.Timings{RetryPeriod: tick, RenewDeadline: 4 * tick, LeaseDuration: 6 * tick, AbsenceGrace: tick}
	s.store("a", "old", abandoned, time.Now().Add(-time.Hour))
	s.everyshard("status ctl").Expect(t, 0, "component a: mode mixed", "ctl-1 Running stock 1")
}
