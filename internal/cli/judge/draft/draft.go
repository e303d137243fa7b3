// Package draft helps a judge write the report of one fleet.
package draft

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
)

// Fleet is a report in the making.
type Fleet struct {
	*report.Fleet
	Workload *workload.Workload
	// Now is the time of the snapshot.
	Now time.Time
	// present counts the pods that have not ended for good, and unsteady describes those of them that are not plainly running.
	present  int
	unsteady []string
}

// New returns the report of a workload's container, with no findings yet.
func New(w *workload.Workload, container string, now time.Time) *Fleet {
	f := &report.Fleet{Namespace: w.Namespace, Container: container, Replicas: w.Replicas, Buckets: []report.Bucket{}, Pods: []report.Pod{}, Problems: []report.Problem{}}
	if w.Kind == workload.Deployment {
		f.Deployment = w.Name
	} else {
		f.StatefulSet = w.Name
	}
	return &Fleet{Fleet: f, Workload: w, Now: now}
}

// Problem adds a problem.
func (f *Fleet) Problem(code report.Code, message, fix string) {
	f.Problems = append(f.Problems, report.Problem{Code: code, Message: message, Fix: fix})
}

// Notef adds a note.
func (f *Fleet) Notef(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

// AddPod adds a pod that has no buckets yet. The result is good until the next call.
func (f *Fleet) AddPod(i workload.Instance, doubt workload.Doubt, role report.Role) *report.Pod {
	pod := report.Pod{Name: i.Name, Ordinal: i.Ordinal, Status: doubt.Status(i.Status), Role: role, Buckets: []int{}, Revision: workload.Revision(i.Pod)}
	// A Deployment's evicted pods stay until they are collected.
	if phase := i.Pod.Status.Phase; phase != corev1.PodFailed && phase != corev1.PodSucceeded {
		f.present++
		if pod.Status != "Running" {
			f.unsteady = append(f.unsteady, "pod "+Absent{i, doubt}.String())
		} else if role == report.RoleStarting || role == report.RoleLeaving || role == report.RoleSilent {
			f.unsteady = append(f.unsteady, fmt.Sprintf("pod %s is %s", i.Name, role))
		}
	}
	f.Pods = append(f.Pods, pod)
	return &f.Pods[len(f.Pods)-1]
}

// Version returns a member's release as a report shows it.
func Version(release string) string { return cmp.Or(release, report.EarlyVersion) }

// CheckConfigMap returns the configured bucket count, or 0 if it cannot be read, and the settings with which no pod can start.
func CheckConfigMap(program *snapshot.Program) (buckets int, problems []report.Problem) {
	buckets, err := program.ConfiguredBuckets()
	if err != nil {
		problems = append(problems, report.Problem{Code: report.BadBuckets, Message: err.Error(), Fix: fmt.Sprintf("set it to a whole number from 1 to %d, without spaces", StockMaxBuckets)})
	}
	if _, err := program.RetryPeriod(); err != nil {
		problems = append(problems, report.Problem{Code: report.BadTiming, Message: err.Error(), Fix: "set it to a duration with a unit, such as 60s, without spaces"})
	}
	return buckets, problems
}

// StockMaxBuckets is Knative's limit, unless a program raises leaderelection.MaxBuckets.
const StockMaxBuckets = 10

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
