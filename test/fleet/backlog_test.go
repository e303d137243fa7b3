package fleet_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
)

// withIdleJobs is one pod with one bucket, and with two workers as Knative has by default.
func withIdleJobs(count int) fleet.Spec {
	return fleet.Spec{
		Buckets: 1, Replicas: 1, KeysPerBucket: 1, Env: env{"KUBE_API_QPS": "200", "KUBE_API_BURST": "200"},
		Probe: probe.Settings{Workers: 2, Jobs: true, IdleJobs: count, IdleDuration: 4 * time.Millisecond},
	}
}

func makeJob(f *fleet.Fleet, number int) (name string) {
	job := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("job-", number), Labels: map[string]string{probe.JobLabel: ""}},
		Data:       map[string]string{probe.ServerEntry: ""},
	}
	_, err := f.Client.CoreV1().ConfigMaps(f.Workload.Namespace).Create(f.Context(), job, metav1.CreateOptions{})
	f.Must(err)
	return job.Name
}

// awaitBacklog waits until a process other than the given one has begun on the idle jobs.
func awaitBacklog(f *fleet.Fleet, besides *kubelet.Process) (p *kubelet.Process) {
	f.Await("a pod to begin on the idle jobs", func() bool {
		for _, e := range f.Journal.Events(journal.Ever, probe.Idled) {
			if p = e.Process; p != besides {
				return true
			}
		}
		return false
	})
	return p
}

// takeOver adds a pod and deletes the first, and returns the process that takes its bucket.
func takeOver(f *fleet.Fleet) *kubelet.Process {
	first := awaitBacklog(f, nil)
	f.Scale(2)
	f.AwaitRollout()
	f.Must(f.DeletePod(f.Context(), first.Pod))
	return awaitBacklog(f, first)
}

// idledBy returns when a process first reconciled each idle job, in order.
func idledBy(f *fleet.Fleet, p *kubelet.Process) (times []time.Time) {
	seen := sets.New[string]()
	for _, e := range f.Journal.Events(p.Started, probe.Idled) {
		if e.Process == p && !seen.Has(e.Key) {
			seen.Insert(e.Key)
			times = append(times, e.Time)
		}
	}
	return times
}

// awaitJobs returns when each job was first done.
func awaitJobs(f *fleet.Fleet, count int) map[string]time.Time {
	done := map[string]time.Time{}
	f.Await("the new jobs to be done", func() bool {
		for _, e := range slices.Backward(f.Journal.Events(journal.Ever, probe.DidJob)) {
			done[e.Key] = e.Time
		}
		return len(done) == count
	})
	return done
}

func TestNewJobGoesBeforeAGainedBucketsIdleOnes(t *testing.T) {
	const idle = 3000
	fleet.EachRoute(t, func(t *testing.T, image string) {
		t.Parallel()
		for name, deployment := range map[string]bool{"a Deployment's pod takes over": true, "a StatefulSet's pod starts": false} {
			t.Run(name, func(t *testing.T) {
				s := withIdleJobs(idle)
				s.Image, s.Deployment = image, deployment
				f := fleet.Deploy(t, s)
				p := awaitBacklog(f, nil)
				if deployment {
					p = takeOver(f)
				}
				job := makeJob(f, 0)
				at := awaitJobs(f, 1)[job]
				f.Await("every idle job to be reconciled", func() bool { return len(idledBy(f, p)) == idle })
				if before, _ := slices.BinarySearchFunc(idledBy(f, p), at, time.Time.Compare); before > idle*3/4 {
					t.Errorf("%d of %d idle jobs went before the new one", before, idle)
				}
			})
		}
	})
}
