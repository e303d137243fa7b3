package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// An operator's fleet is a Deployment under the Role that Kubebuilder scaffolds. Its keys are all in one
// namespace, so they are sharded by key. Nothing tells its reconciler of a bucket, so it is judged by who reconciles each key.

// LeaderWork is what an operator does only while it is the leader.
var LeaderWork = journal.Work{Controller: "leader", Key: "leader"}

func (f *Fleet) describeOperator(w *rig.Workload) {
	w.CreatesEvents = true
	if w.LeaseVerbs == nil {
		w.LeaseVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	}
	names := slices.Clone(f.Controllers)
	if f.Probe.Jobs {
		names = append(names, "jobs")
	}
	w.Env["EVERYSHARD_CONTROLLERS"], w.Env["EVERYSHARD_SHARD_BY"], w.Env["EVERYSHARD_BUCKETS"] = strings.Join(names, ","), "key", fmt.Sprint(f.Buckets)
	for name, length := range f.Timings {
		w.Env["PROBE_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = length
	}
}

// WorkByPod returns what each pod is reconciling now, less the leader's own work.
func (f *Fleet) WorkByPod() map[string][]journal.Work {
	byPod, owners := map[string][]journal.Work{}, judge.Owners(f.Recent())
	for _, work := range f.Work() {
		for _, pod := range owners[work] {
			byPod[pod] = append(byPod[pod], work)
		}
	}
	return byPod
}

// AwaitShared waits until every key has one owner, so many pods have keys, and that has not changed for a retry period.
func (f *Fleet) AwaitShared(pods int) {
	f.Helper()
	var last map[string][]journal.Work
	var since time.Time
	f.Await(fmt.Sprintf("%d pods to share the keys", pods), func() bool {
		now := f.WorkByPod()
		if !f.Covered() || len(now) != pods || !maps.EqualFunc(now, last, func(a, b []journal.Work) bool { return len(a) == len(b) }) {
			last, since = now, time.Now()
		}
		return time.Since(since) > rig.RetryPeriod
	})
}

// Leader waits until a process does the leader's work.
func (f *Fleet) Leader() (leader *kubelet.Process) {
	f.Helper()
	f.Await("a leader", func() bool {
		for _, r := range f.Recent() {
			if r.Work == LeaderWork {
				leader = r.Process
			}
		}
		return leader != nil
	})
	return leader
}

// Live returns the processes that have not exited.
func (f *Fleet) Live() []*kubelet.Process { return slices.Collect(maps.Keys(f.Loads())) }

// MakeConfigMaps makes so many with a label, and returns their names.
func (f *Fleet) MakeConfigMaps(prefix, label string, count int) (names []string) {
	f.Helper()
	var making errgroup.Group
	making.SetLimit(8)
	for i := range count {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(prefix, i), Labels: map[string]string{label: ""}}, Data: map[string]string{"made": "true"}}
		names = append(names, object.Name)
		making.Go(func() error {
			_, err := f.configMaps().Create(f.Context(), object, metav1.CreateOptions{})
			return err
		})
	}
	f.Must(making.Wait())
	return names
}
