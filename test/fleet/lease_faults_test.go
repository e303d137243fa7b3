package fleet_test

import (
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// leaseAndHandoff allows for a wait of a lease duration, and for the handoff after it on a busy machine.
const leaseAndHandoff = rig.LeaseDuration + rig.LeaseDuration/2

// spare is how many more bytes of annotations the API server would accept.
func spare(annotations map[string]string) int {
	free := validation.TotalAnnotationSizeLimitB
	for name, value := range annotations {
		free -= len(name) + len(value)
	}
	return free
}

func TestLostRecord(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*fleet.Fleet){
		"deleted":   (*fleet.Fleet).DeleteLease,
		"truncated": func(f *fleet.Fleet) { f.EditRecord(func(r string) string { return r[:len(r)/2] }) },
		"annotation removed": func(f *fleet.Fleet) {
			f.EditAnnotations(func(a map[string]string) { delete(a, fleet.RecordAnnotation) })
		},
		"inconsistent": func(f *fleet.Fleet) {
			f.EditRecord(func(r string) string { return strings.Replace(r, `"holders":[`, `"holders":[9,`, 1) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 3})
			f.Keep(fleet.Balanced(3))
			since := time.Now()
			lose(f)
			f.KeepPast(fleet.Balanced(3), rig.LeaseDuration)
			f.WantNoHandoff(since)
			f.AwaitLog(since, fleet.Warning, `deleted or replaced`)
			f.Scale(4)
			f.Reach(fleet.Balanced(4))
		})
	}
}

func TestOversizedLease(t *testing.T) {
	t.Parallel()
	const padding = "example.com/padding"
	for name, tc := range map[string]struct{ fill, empty func(map[string]string) }{
		"by another annotation": {
			fill:  func(a map[string]string) { a[padding] = strings.Repeat("x", spare(a)-len(padding)-50) },
			empty: func(a map[string]string) { delete(a, padding) },
		},
		"by an unknown field": {
			fill: func(a map[string]string) {
				a[fleet.RecordAnnotation] = `{"padding":"` + strings.Repeat("~", spare(a)-60) + `",` + a[fleet.RecordAnnotation][1:]
			},
			empty: func(a map[string]string) {
				a[fleet.RecordAnnotation] = strings.ReplaceAll(a[fleet.RecordAnnotation], "~", "")
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 2})
			f.Reach(fleet.Balanced(2))
			f.EditAnnotations(tc.fill)

			// There is no room for a third member. It says so, and its home stays with the borrower.
			f.Scale(3)
			f.AwaitLogOf(fleet.Error, `too large.*delete it`, 2)
			f.Keep(fleet.Balanced(2))
			f.EditAnnotations(tc.empty)
			f.Reach(fleet.Balanced(3))
		})
	}
}

func TestUnknownFieldsSurvive(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 2})
	f.Reach(fleet.Balanced(2))
	const field = `"fromTheFuture":{"a":[1,2]}`
	f.EditRecord(func(r string) string { return "{" + field + "," + r[1:] })
	f.Scale(3)
	f.Reach(fleet.Balanced(3))
	if record := f.Record(); !strings.Contains(record, field) {
		t.Errorf("the record has lost %s: %s", field, record)
	}
}

func TestRecordOfANewerVersion(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, Source: fleet.Declared})
	f.Reach(fleet.Balanced(3))
	const newer = `{"version":99,"holders":"who knows"}`
	since := time.Now()
	f.EditRecord(func(string) string { return newer })
	f.AwaitLog(since, fleet.Error, `unknown version.*upgrade`)
	f.Reach(fleet.Like("0 1 2 - - -"))

	// A process that starts now cannot know who has its home.
	f.Crash(2)
	f.AwaitLogOf(fleet.Error, `unknown version.*upgrade`, 2)
	f.Keep(fleet.Like("0 1 - - - -"))
	if record := f.Record(); record != newer {
		t.Fatalf("the record was overwritten with %s", record)
	}
	f.DeleteLease()
	f.Reach(fleet.Balanced(3))
}

func TestOldCopyPutBack(t *testing.T) {
	t.Parallel()
	for name, putBack := range map[string]func(*fleet.Fleet, *coordinationv1.Lease){
		"over the Lease": func(f *fleet.Fleet, old *coordinationv1.Lease) {
			f.EditRecord(func(string) string { return old.Annotations[fleet.RecordAnnotation] })
		},
		"in place of the Lease": func(f *fleet.Fleet, old *coordinationv1.Lease) {
			old.UID, old.ResourceVersion = "", ""
			// The pods race to make a new one.
			f.Await("the copy to be created", func() bool {
				f.DeleteLease()
				_, err := f.Leases().Create(f.Context(), old, metav1.CreateOptions{})
				return err == nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 2})
			f.Reach(fleet.Balanced(2))
			old := f.Lease()
			f.Scale(4)
			f.Keep(fleet.Balanced(4))
			since := time.Now()
			putBack(f, old)
			f.AwaitLog(since, fleet.Warning, `deleted or replaced`)
			f.AwaitHeartbeats(3, time.Now().Add(rig.LeaseDuration))
			f.Keep(fleet.Balanced(4))
			f.WantNoPause(since, leaseAndHandoff)
		})
	}
}

func TestDeadFleetsRecordDoesNotHoldUpTheNext(t *testing.T) {
	t.Parallel()
	for name, killed := range map[string][]int{"uninstalled": nil, "killed": {0, 1, 2, 3}} {
		t.Run(name, func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 4})
			f.Reach(fleet.Balanced(4))
			f.Kill(killed...)
			f.Uninstall()
			f.Revive(killed...)

			f.KeysPerBucket, f.Workload.Replicas = 8, 2
			f.SetBuckets(2)
			f.Launch().AwaitLogOf(fleet.Info, rig.ReadyLine, 0, 1)
			since := time.Now()
			f.Keep(fleet.Like("0 1"))
			f.WantNoPause(since, leaseAndHandoff)
		})
	}
}

func TestLeasePrunedMoreOftenThanTheGrace(t *testing.T) {
	const grace = 10 * time.Second
	f := fleet.Deploy(t, fleet.Spec{Buckets: 3, Replicas: 3, Env: env{graceVar: grace.String()}})
	f.Reach(fleet.Balanced(3))
	f.RollOut(rig.WithReplicas(2))

	const label = "app.kubernetes.io/managed-by=everyshard"
	since := time.Now()
	f.Await("the log to name the repeated deletion as the reason for the wait", func() bool {
		f.AwaitLeases(1)
		f.Must(f.Leases().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: label}))
		f.AwaitHeartbeats(3, time.Now())
		return len(f.Logged(since, fleet.Error, `no known owner for bucket 2: .*each time the Lease is deleted.*exempt Leases with the label `+label)) > 0
	})
	f.AwaitLog(since, fleet.Error, `deleted or replaced repeatedly.*exempt Leases with the label `+label)
	f.Reach(fleet.Balanced(2))
	f.WantHomesKept(since)
}
