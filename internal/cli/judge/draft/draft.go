// Package draft helps a judge write the report of one fleet.
package draft

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
)

// Fleet is a report in the making.
type Fleet struct {
	*report.Fleet
	Workload *workload.Workload
}

// New returns the report of a workload's container, with no findings yet.
func New(w *workload.Workload, container string) *Fleet {
	f := &report.Fleet{Namespace: w.Namespace, Container: container, Replicas: w.Replicas, Buckets: []report.Bucket{}, Pods: []report.Pod{}, Problems: []report.Problem{}}
	if w.Kind == workload.Deployment {
		f.Deployment = w.Name
	} else {
		f.StatefulSet = w.Name
	}
	return &Fleet{f, w}
}

// Problem adds a problem.
func (f *Fleet) Problem(code, message, fix string) {
	f.Problems = append(f.Problems, report.Problem{Code: code, Message: message, Fix: fix})
}

// Notef adds a note.
func (f *Fleet) Notef(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

// AddPod adds a pod that has no buckets yet.
func (f *Fleet) AddPod(i workload.Instance, role report.Role) {
	f.Pods = append(f.Pods, report.Pod{Name: i.Name, Ordinal: i.Ordinal, Status: i.Status, Role: role, Buckets: []int{}})
}

// Unowned returns a bucket with no owner for each name.
func Unowned(names []string) []report.Bucket {
	buckets := make([]report.Bucket, len(names))
	for i, name := range names {
		buckets[i] = report.Bucket{Index: i, Name: name, State: report.Unowned, Owners: []string{}}
	}
	return buckets
}

// Own records that the pod at position p reconciles bucket b.
func (f *Fleet) Own(b, p int, state report.State) {
	bucket := &f.Buckets[b]
	if bucket.State != report.Unowned {
		state = report.Contested
	}
	bucket.State, bucket.Owners = state, append(bucket.Owners, f.Pods[p].Name)
	f.Pods[p].Buckets = append(f.Pods[p].Buckets, b)
}

// BucketsIn returns the indexes of the buckets in a state.
func (f *Fleet) BucketsIn(state report.State) (found []int) {
	for _, b := range f.Buckets {
		if b.State == state {
			found = append(found, b.Index)
		}
	}
	return found
}

// Locate finds a key among Knative's buckets.
func Locate(key types.NamespacedName, buckets []report.Bucket) (*report.Key, error) {
	names := words.Each(buckets, func(b report.Bucket) string { return b.Name })
	set, err := bucket.NewSet(names)
	if err != nil {
		return nil, err
	}
	b := buckets[slices.Index(names, set.Bucket(set.OwnerOf(key)).Name())]
	return &report.Key{Key: key.String(), Bucket: b.Index, State: b.State, Owners: b.Owners}, nil
}
