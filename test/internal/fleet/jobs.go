package fleet

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
)

// MakeJobsDuring makes ten jobs a second while the changes are made, and returns how many it made.
func (f *Fleet) MakeJobsDuring(changes func()) (made int) {
	var making sync.WaitGroup
	stop := make(chan struct{})
	making.Go(func() {
		for ; ; made++ {
			select {
			case <-stop:
				return
			case <-time.After(100 * time.Millisecond):
			}
			job := &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("job-", made), Labels: map[string]string{probe.JobLabel: ""}},
				Data:       map[string]string{probe.ServerEntry: Server(made % f.Buckets)},
			}
			if _, err := f.configMaps().Create(f.Context(), job, metav1.CreateOptions{}); err != nil {
				f.Error(err)
				return
			}
		}
	})
	defer making.Wait()
	defer close(stop)
	changes()
	return
}

// WantEachJobDoneOnce makes jobs while the changes are made, and then judges what the pods did with them.
func (f *Fleet) WantEachJobDoneOnce(changes func()) {
	f.Helper()
	made := f.MakeJobsDuring(changes)
	var doers map[string][]string
	f.Await("every job to be done", func() bool {
		doers = map[string][]string{}
		for _, e := range f.Journal.Events(journal.Ever, probe.DidJob) {
			doers[e.Key] = append(doers[e.Key], e.Process.Pod)
		}
		return len(doers) == made
	})
	maps.DeleteFunc(doers, func(_ string, pods []string) bool { return len(pods) == 1 })
	if f.Logf("%d of %d jobs were done twice", len(doers), made); len(doers) > 0 {
		job := slices.Min(slices.Collect(maps.Keys(doers)))
		f.Errorf("%s was done by %q", job, doers[job])
	}
}
