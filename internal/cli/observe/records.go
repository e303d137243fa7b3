package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

type storedRecord struct {
	lease  *coordinationv1.Lease
	record *ordinal.Record
}

func listRecords(ctx context.Context, client kubernetes.Interface, namespace, statefulSet string) ([]storedRecord, error) {
	leases, err := workload.ListAll[*coordinationv1.Lease](ctx, client.CoordinationV1().Leases(namespace).List,
		metav1.ListOptions{LabelSelector: label.Key + "=" + label.Value})
	if err != nil {
		return nil, err
	}
	var records []storedRecord
	for _, lease := range leases {
		// The slots of Lease mode have the label too, and name no StatefulSet.
		if lease.Annotations[ordinal.StatefulSetAnnotation] != statefulSet {
			continue
		}
		record, err := decodeRecord(lease)
		if err != nil {
			return nil, err
		}
		records = append(records, storedRecord{lease, record})
	}
	// A record that a renamed component left behind must not hide the one in use.
	slices.SortStableFunc(records, func(a, b storedRecord) int { return liveMembers(b.record) - liveMembers(a.record) })
	return records, nil
}

func decodeRecord(lease *coordinationv1.Lease) (*ordinal.Record, error) {
	record, err := ordinal.Decode(lease.Annotations[ordinal.RecordAnnotation])
	if errors.Is(err, ordinal.ErrUnknownVersion) {
		return nil, fmt.Errorf("reading Lease %s: %w: use the release of everyshard that patched the pods", lease.Name, err)
	} else if err != nil {
		return nil, fmt.Errorf("reading Lease %s: %w: patched pods replace it; if there are none, delete the Lease", lease.Name, err)
	}
	return record, nil
}

func liveMembers(record *ordinal.Record) int {
	live := 0
	for i := range record.Members {
		if record.Members[i].Live() {
			live++
		}
	}
	return live
}

// fits reports whether a pod of the present template would use a record of that namespace and group.
func (k *knative) fits(r storedRecord) bool {
	return r.lease.Namespace == k.namespace && r.lease.Annotations[ordinal.GroupAnnotation] == k.template.options.Group
}

// mayUse is like fits, and allows for pods of an earlier template. The only controller of
// a pod may use any record, since its group can come from a ConfigMap that has changed.
func (k *knative) mayUse(r storedRecord, only bool) bool {
	return k.fits(r) || r.lease.Namespace == k.namespace &&
		(only || slices.ContainsFunc(k.instances, func(s knativeInstance) bool { return s.options.Group == r.lease.Annotations[ordinal.GroupAnnotation] }))
}

// with returns the same container as another record describes it.
func (k *knative) with(r storedRecord) *knative {
	other := *k
	other.lease, other.record, other.stalled, other.rivals = r.lease, r.record, false, nil
	return &other
}

// pair gives each container its record, and returns the live ones that are left. A record names
// its component, which a pod template does not, so among containers of one group the best evidence wins.
func pair(containers []*knative, records []storedRecord) (spare []storedRecord) {
	live := func(r storedRecord) bool { return liveMembers(r.record) > 0 }
	for _, evidence := range []func(*knative, storedRecord) bool{
		func(k *knative, r storedRecord) bool {
			return k.fits(r) && live(r) && r.lease.Annotations[ordinal.ComponentAnnotation] == k.container
		},
		func(k *knative, r storedRecord) bool {
			buckets, _ := k.configuredBuckets()
			return k.fits(r) && live(r) && r.record.Names == k.names(k.template, buckets)
		},
		func(k *knative, r storedRecord) bool { return k.fits(r) && live(r) },
		func(k *knative, r storedRecord) bool { return k.mayUse(r, len(containers) == 1) && live(r) },
		(*knative).fits,
	} {
		for _, k := range containers {
			i := slices.IndexFunc(records, func(r storedRecord) bool { return k.lease == nil && evidence(k, r) })
			if i >= 0 {
				k.lease, k.record = records[i].lease, records[i].record
				records = slices.Delete(records, i, i+1)
			}
		}
	}
	return slices.DeleteFunc(records, func(r storedRecord) bool { return !live(r) })
}
