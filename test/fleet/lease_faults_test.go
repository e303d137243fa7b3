package fleet_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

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
