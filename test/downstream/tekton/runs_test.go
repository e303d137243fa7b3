package tekton

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/everyshard/everyshard/test/internal/downstream"
	"github.com/everyshard/everyshard/test/internal/proxy"
)

var (
	taskRuns = schema.GroupVersionResource{Group: "tekton.dev", Version: "v1", Resource: "taskruns"}
	pods     = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
)

// patience is longer than stock takes to replace a dead pod.
const patience = 2 * time.Minute

// runs is TaskRuns of one step, as their users see them. Once a run shows that it has a pod, every
// second one is cancelled, and the others' pods succeed.
type runs struct {
	*downstream.Trial
	client, pods dynamic.ResourceInterface
	// lag is that of the watches of runs and pods.
	lag *proxy.Lag

	mu  sync.Mutex
	all map[string]*run
}

type run struct {
	created, firstPod time.Time
	cancel            bool
	pods              int
	// ended: its pod has succeeded, or it has been cancelled. final is the reason with which it first finished.
	ended        bool
	final, after string
}

func newRuns(t *downstream.Trial) *runs {
	r := &runs{Trial: t, client: t.Resource(taskRuns, work), pods: t.Resource(pods, work), all: map[string]*run{}}
	r.lag = t.Proxy.Lag(proxy.IsWatchOf("taskruns", "pods"))
	t.Observe(pods, work, func(pod *unstructured.Unstructured, created bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if run := r.all[pod.GetLabels()["tekton.dev/taskRun"]]; created {
			if run.pods++; run.pods == 1 {
				run.firstPod = time.Now()
			}
		}
	})
	t.Observe(taskRuns, work, func(object *unstructured.Unstructured, _ bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		run, pod := r.all[object.GetName()], downstream.Text(object, "status", "podName")
		switch status, reason := succeeded(object); {
		case run.final == "" && isFinal(status):
			run.final = reason
		case run.final != "" && reason != run.final && run.after == "":
			run.after = reason
		case pod != "" && !run.ended:
			run.ended = true
			go r.end(object.GetName(), pod, run.cancel)
		}
	})
	return r
}

func (r *runs) end(name, pod string, cancel bool) {
	var err error
	if cancel {
		_, err = r.client.Patch(r.Context(), name, types.MergePatchType, []byte(`{"spec":{"status":"TaskRunCancelled"}}`), metav1.PatchOptions{})
	} else {
		status := `{"status":{"phase":"Succeeded","containerStatuses":[{"name":"step-only","image":"unused","imageID":"","ready":false,"restartCount":0,` +
			`"state":{"terminated":{"exitCode":0,"reason":"Completed"}}}]}}`
		_, err = r.pods.Patch(r.Context(), pod, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	}
	if err != nil && r.Context().Err() == nil {
		r.Error(err)
	}
}

func (r *runs) create() {
	r.mu.Lock()
	name := fmt.Sprint("run-", len(r.all))
	r.all[name] = &run{created: time.Now(), cancel: len(r.all)%2 == 1}
	r.mu.Unlock()
	text := `{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: ` + name + `}, spec: {taskSpec: {steps: [{name: only, image: unused, command: ["true"]}]}}}`
	if _, err := r.client.Create(r.Context(), &r.Decode(strings.NewReader(text))[0], metav1.CreateOptions{}); err != nil {
		r.Error(err)
	}
}

func (r *runs) unfinished() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range r.all {
		if run.final == "" {
			count++
		}
	}
	return count
}

// waitsSince returns how long each run that was created after a moment waited for its pod, shortest first.
func (r *runs) waitsSince(since time.Time) (waits []time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range r.all {
		if run.created.After(since) && run.pods > 0 {
			waits = append(waits, run.firstPod.Sub(run.created))
		}
	}
	slices.Sort(waits)
	return waits
}

func (r *runs) finish() bool { return r.Within(patience, func() bool { return r.unfinished() == 0 }) }

// judge requires each run to have had one pod, and to have finished once, as it should.
func (r *runs) judge() {
	r.finish()
	// This outlasts every late watch.
	time.Sleep(2 * lag)
	r.mu.Lock()
	defer r.mu.Unlock()
	var unfinished, reopened, doubled int
	var longest time.Duration
	for name, run := range r.all {
		if want := map[bool]string{false: "Succeeded", true: "TaskRunCancelled"}[run.cancel]; run.final != want {
			unfinished++
			r.Wrong("%s finished as %q, want %s", name, run.final, want)
		}
		if run.after != "" {
			reopened++
			r.Wrong("%s went from %s to %s", name, run.final, run.after)
		}
		if run.pods > 1 {
			doubled++
			r.Wrong("%s had %d pods", name, run.pods)
		}
		longest = max(longest, run.firstPod.Sub(run.created))
	}
	r.Figure("%d runs: %d did not finish as they should, %d reopened, %d had a second pod; the longest wait for a pod was %.1f s",
		len(r.all), unfinished, reopened, doubled, longest.Seconds())
}
