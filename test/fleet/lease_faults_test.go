package fleet

import (
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/fleet/internal/journal"
)

func (f *fleet) lease() *coordinationv1.Lease {
	f.Helper()
	leases := f.listLeases()
	if len(leases) != 1 {
		f.Fatalf("the namespace has %d Leases, want one", len(leases))
	}
	return &leases[0]
}

func (f *fleet) record() string { return f.lease().Annotations[ordinal.RecordAnnotation] }

func (f *fleet) editAnnotations(edit func(annotations map[string]string)) {
	f.Helper()
	f.must(retry.RetryOnConflict(untilWritten, func() error {
		lease := f.lease()
		edit(lease.Annotations)
		_, err := f.leases().Update(f.Context(), lease, metav1.UpdateOptions{})
		return err
	}))
}

func (f *fleet) editRecord(edit func(record string) string) {
	f.Helper()
	f.editAnnotations(func(a map[string]string) { a[ordinal.RecordAnnotation] = edit(a[ordinal.RecordAnnotation]) })
}

func (f *fleet) deleteLease() {
	f.must(f.leases().Delete(f.Context(), f.lease().Name, metav1.DeleteOptions{}))
}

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
	for name, lose := range map[string]func(*fleet){
		"deleted":            (*fleet).deleteLease,
		"truncated":          func(f *fleet) { f.editRecord(func(r string) string { return r[:len(r)/2] }) },
		"annotation removed": func(f *fleet) { f.editAnnotations(func(a map[string]string) { delete(a, ordinal.RecordAnnotation) }) },
		"inconsistent": func(f *fleet) {
			f.editRecord(func(r string) string { return strings.Replace(r, `"holders":[`, `"holders":[9,`, 1) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := deploy(t, spec{buckets: 8, replicas: 3})
			f.keep(balanced(3), 2*retryPeriod)
			since := time.Now()
			lose(f)
			f.keep(balanced(3), leaseDuration+2*retryPeriod)
			f.wantNoHandoff(since)
			f.awaitLog(since, warning, `deleted or replaced`)
			f.scale(4)
			f.reach(balanced(4))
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
				a[ordinal.RecordAnnotation] = `{"padding":"` + strings.Repeat("~", spare(a)-60) + `",` + a[ordinal.RecordAnnotation][1:]
			},
			empty: func(a map[string]string) {
				a[ordinal.RecordAnnotation] = strings.ReplaceAll(a[ordinal.RecordAnnotation], "~", "")
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := deploy(t, spec{buckets: 6, replicas: 2})
			f.reach(balanced(2))
			f.editAnnotations(tc.fill)

			// There is no room for a third member. It says so, and its home stays with the borrower.
			f.scale(3)
			f.await("pod 2 to say so", func() bool { return f.hasLogged(2, errorLevel, `too large.*delete it`) })
			f.keep(balanced(2), 3*retryPeriod)
			f.editAnnotations(tc.empty)
			f.reach(balanced(3))
		})
	}
}

func TestUnknownFieldsSurvive(t *testing.T) {
	f := deploy(t, spec{buckets: 4, replicas: 2})
	f.reach(balanced(2))
	const field = `"fromTheFuture":{"a":[1,2]}`
	f.editRecord(func(r string) string { return "{" + field + "," + r[1:] })
	f.scale(3)
	f.reach(balanced(3))
	if record := f.record(); !strings.Contains(record, field) {
		t.Errorf("the record has lost %s: %s", field, record)
	}
}

func TestRecordOfANewerVersion(t *testing.T) {
	f := deploy(t, spec{buckets: 6, replicas: 3, source: declared})
	f.reach(balanced(3))
	const newer = `{"version":99,"holders":"who knows"}`
	since := time.Now()
	f.editRecord(func(string) string { return newer })
	f.awaitLog(since, errorLevel, `unknown version.*upgrade`)
	f.reach(like("0 1 2 - - -"))

	// A process that starts now cannot know who has its home.
	f.crash(2)
	f.await("the new process to say so", func() bool {
		lines := f.logged(f.process(2).Started, errorLevel, `unknown version.*upgrade`)
		return slices.ContainsFunc(lines, func(line journal.Line) bool { return line.Process == f.process(2) })
	})
	f.keep(like("0 1 - - - -"), 3*retryPeriod)
	if record := f.record(); record != newer {
		t.Fatalf("the record was overwritten with %s", record)
	}
	f.deleteLease()
	f.reach(balanced(3))
}
