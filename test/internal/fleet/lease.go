package fleet

import (
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/util/retry"

	"github.com/everyshard/everyshard/test/internal/rig"
)

// RecordAnnotation is where released pods keep their record.
const RecordAnnotation = "everyshard/record"

// Leases is the administrator's client.
func (f *Fleet) Leases() typedcoordinationv1.LeaseInterface {
	return f.Client.CoordinationV1().Leases(f.Workload.Namespace)
}

// ListLeases returns the namespace's.
func (f *Fleet) ListLeases() []coordinationv1.Lease {
	list, err := f.Leases().List(f.Context(), metav1.ListOptions{})
	f.Must(err)
	return list.Items
}

// AwaitLeases waits until the namespace has exactly that many.
func (f *Fleet) AwaitLeases(want int) (leases []coordinationv1.Lease) {
	f.Helper()
	f.Await(fmt.Sprint("the number of Leases to be ", want), func() bool {
		leases = f.ListLeases()
		return len(leases) == want
	})
	return leases
}

// Lease waits until the namespace has one.
func (f *Fleet) Lease() *coordinationv1.Lease { return &f.AwaitLeases(1)[0] }

// Record is the text of the Lease's.
func (f *Fleet) Record() string { return f.Lease().Annotations[RecordAnnotation] }

// EditAnnotations changes the Lease's.
func (f *Fleet) EditAnnotations(edit func(annotations map[string]string)) {
	f.Helper()
	f.Must(retry.RetryOnConflict(rig.UntilWritten, func() error {
		lease := f.Lease()
		edit(lease.Annotations)
		_, err := f.Leases().Update(f.Context(), lease, metav1.UpdateOptions{})
		return err
	}))
}

// EditRecord changes the text of the record.
func (f *Fleet) EditRecord(edit func(record string) string) {
	f.Helper()
	f.EditAnnotations(func(a map[string]string) { a[RecordAnnotation] = edit(a[RecordAnnotation]) })
}

// DeleteLease deletes the one Lease.
func (f *Fleet) DeleteLease() {
	f.Must(f.Leases().Delete(f.Context(), f.Lease().Name, metav1.DeleteOptions{}))
}
