package commands

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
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

// TestStatusReadsTheRecord covers states that a real fleet passes through too quickly to catch.
func TestStatusReadsTheRecord(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		replicas int32
		members  []int
		holders  []int
		edit     func(*ordinal.Record)
		problems string
		texts    []string
	}{
		"surplus members stand by": {replicas: 3, members: []int{0, 1, 2}, holders: []int{0, 1}, texts: []string{"ctl-2 Running member -", "source: inferred"}},
		"surplus stock pod":        {replicas: 3, members: []int{0, 1}, holders: []int{0, 1}, problems: "surplus-pods"},
		"draining": {
			replicas: 2, members: []int{0, 1}, holders: []int{0, 0, 1}, problems: "draining", texts: []string{"1 ctl-0 draining"},
			edit: func(r *ordinal.Record) { r.Members[0].Draining = []int{1} },
		},
		"handoff":                 {replicas: 2, members: []int{0, 1}, holders: []int{0, 1, nobody}, problems: "in-transit"},
		"a stock pod's home lent": {replicas: 2, members: []int{0}, holders: []int{0, 0}, problems: "contested", texts: []string{"bucket 1 is reconciled by pods ctl-0, ctl-1"}},
		"scaled down": {
			replicas: 1, members: []int{0, 1}, holders: []int{0, nobody}, problems: "awaiting-grace", texts: []string{"pod ctl-1 is gone", "for 1h0m0s"},
			edit: func(r *ordinal.Record) { r.Members[1].State = ordinal.Left },
		},
		"count declared too high": {
			replicas: 2, members: []int{1}, holders: []int{nobody, 1, nobody}, problems: "reserved-without-pod", texts: []string{"0 ctl-0 own", "no owner for bucket 2:"},
			edit: func(r *ordinal.Record) { r.Members[0].Count = ordinal.Count{Source: ordinal.Declared, Declared: 3} },
		},
		"rolled back": {
			replicas: 2, members: []int{0, 1}, holders: []int{nobody, nobody}, texts: []string{"mode stock"},
			edit: func(r *ordinal.Record) { r.Members[0].State, r.Members[1].State = ordinal.Left, ordinal.Left },
		},
		"stock pod with another bucket count": {
			replicas: 2, members: []int{1}, holders: []int{nobody, 1}, problems: "names-differ", texts: []string{"pod ctl-0:", "asks for 2 buckets"},
			edit: func(r *ordinal.Record) {
				r.Names.Buckets, r.Members[0].Wants.Buckets, r.Holders = 3, 3, append(r.Holders, 1)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := launch(t, rig.Workload{Buckets: len(tt.holders), Replicas: tt.replicas})
			s.markRunning("ctl", upTo(tt.replicas)...)
			record := s.record(tt.members, tt.holders)
			if tt.edit != nil {
				tt.edit(record)
			}
			s.store("c", "", record, time.Now())

			s.everyshard("status ctl").Expect(t, min(len(tt.problems), 1), tt.texts...)
			if got := problemCodes(s.report("status ctl")); got != tt.problems {
				t.Errorf("problems: got %q, want %q", got, tt.problems)
			}
		})
	}
}

func TestStatusTellsTwoControllersFromASplitFleet(t *testing.T) {
	t.Parallel()
	sidecar := func(group string) func(*appsv1.StatefulSet) {
		return func(set *appsv1.StatefulSet) {
			spec := &set.Spec.Template.Spec
			second := spec.Containers[0].DeepCopy()
			second.Name, second.Env = "second", append(second.Env, literal("EVERYSHARD_GROUP", group))
			spec.Containers = append(spec.Containers, *second)
		}
	}
	type lease struct {
		component, group string
		members, holders []int
		abandoned        bool
	}
	whole := func(component, group string) lease {
		return lease{component, group, []int{0, 1}, []int{0, 1, 0}, false}
	}
	low := func(component, group string) lease {
		return lease{component, group, []int{0}, []int{0, nobody, 0}, false}
	}
	high := func(component, group string) lease {
		return lease{component, group, []int{1}, []int{nobody, 1, 1}, false}
	}
	const split = "more than one pod reconciles bucket 2: the pods are split"

	for name, tt := range map[string]struct {
		edit   func(*appsv1.StatefulSet)
		leases []lease
		status int
		says   string
	}{
		"two containers, two groups":     {sidecar("b"), []lease{whole("a", ""), whole("a", "b")}, 0, "container second, component a: mode patched"},
		"two containers, two components": {sidecar(""), []lease{whole("a", ""), whole("b", "")}, 0, "component b: mode patched"},
		"one container, two components":  {nil, []lease{whole("a", ""), whole("b", "")}, 0, "component b: mode patched"},
		"each container on another pod":  {sidecar("b"), []lease{low("a", ""), high("a", "b")}, 0, "container second, component a: mode mixed"},
		"one of two containers renamed":  {sidecar(""), []lease{whole("a", ""), low("b", ""), high("c", "")}, 1, split},
		"a group that no pod shows":      {nil, []lease{low("a", "old"), high("a", "")}, 1, split},
		"and another bucket count":       {nil, []lease{low("a", ""), {"b", "", []int{1}, []int{nobody, 1}, false}}, 1, "the Leases have different buckets"},
		"no bucket held twice":           {nil, []lease{low("a", ""), {"b", "", []int{1}, []int{nobody, 1, nobody}, false}}, 0, "No bucket is held in more than one"},
		"the other Lease is abandoned":   {nil, []lease{low("a", ""), {"a", "old", []int{1}, []int{nobody, 1, 1}, true}}, 0, "ctl-1 Running stock 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := launch(t, rig.Workload{Buckets: 3, Replicas: 2, Edit: tt.edit})
			s.markRunning("ctl", 0, 1)
			for _, l := range tt.leases {
				record, renewed := s.record(l.members, l.holders), time.Now()
				if l.abandoned {
					const tick = ordinal.Duration(100 * time.Millisecond)
					record.Members[0].Timings, renewed = ordinal.Timings{RetryPeriod: tick, RenewDeadline: 4 * tick, LeaseDuration: 6 * tick, AbsenceGrace: tick}, renewed.Add(-time.Hour)
				}
				s.store(l.component, l.group, record, renewed)
			}
			s.everyshard("status ctl").Expect(t, tt.status, tt.says)
		})
	}
}
