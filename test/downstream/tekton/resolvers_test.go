package tekton

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/everyshard/everyshard/test/internal/downstream"
	"github.com/everyshard/everyshard/test/internal/rig"
)

var resolutionRequests = schema.GroupVersionResource{Group: "resolution.tekton.dev", Version: "v1beta1", Resource: "resolutionrequests"}

const (
	// resolutionTimeout is how long Tekton lets a request wait.
	resolutionTimeout = time.Minute
	requestPeriod     = 200 * time.Millisecond
	backlog           = 200
)

// requests is ResolutionRequests for one Task, which the cluster resolver fetches.
type requests struct {
	*downstream.Trial
	client dynamic.ResourceInterface

	mu               sync.Mutex
	made             int
	resolved, failed map[string]bool
}

func runResolvers(trial *downstream.Trial, builds downstream.Builds, image string, play func(*requests)) {
	resolvers.install(trial, builds, setup{buckets: 8, replicas: 4, statefulSet: true, image: image})
	r := &requests{Trial: trial, client: trial.Resource(resolutionRequests, work), resolved: map[string]bool{}, failed: map[string]bool{}}
	r.Apply(r.Decode(strings.NewReader(`{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: task, namespace: ` + work + `}, spec: {steps: [{name: only, image: unused}]}}`)))
	r.Observe(resolutionRequests, work, func(request *unstructured.Unstructured, _ bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if status, _ := succeeded(request); status == "False" {
			r.failed[request.GetName()] = true
		} else if downstream.Text(request, "status", "data") != "" {
			r.resolved[request.GetName()] = true
		}
	})
	play(r)

	var unresolved, failed int
	r.Within(resolutionTimeout, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		unresolved, failed = r.made-len(r.failed), len(r.failed)
		for name := range r.resolved {
			if !r.failed[name] {
				unresolved--
			}
		}
		return unresolved == 0
	})
	if r.Figure("%d requests: %d unresolved, %d failed", r.made, unresolved, failed); unresolved+failed > 0 {
		r.Wrong("%d requests are unresolved, and %d failed", unresolved, failed)
	}
}

func (r *requests) create() {
	r.mu.Lock()
	r.made++
	text := fmt.Sprintf(`
apiVersion: resolution.tekton.dev/v1beta1
kind: ResolutionRequest
metadata: {name: request-%d, labels: {resolution.tekton.dev/type: cluster}}
spec: {params: [{name: kind, value: task}, {name: name, value: task}, {name: namespace, value: %s}]}
`, r.made, work)
	r.mu.Unlock()
	if _, err := r.client.Create(r.Context(), &r.Decode(strings.NewReader(text))[0], metav1.CreateOptions{}); err != nil {
		r.Error(err)
	}
}

func (r *requests) launchOnBacklog() {
	for range backlog {
		r.create()
	}
	r.Launch()
}

// These have 8 buckets on 4 replicas.
func TestResolvers(t *testing.T) {
	t.Parallel()
	builds := downstream.Find(t, "TEKTON")
	through := func(changes ...rig.Change) func(*requests) {
		return func(r *requests) {
			r.Launch()
			time.Sleep(balanceTime)
			under(requestPeriod, r.create, func() {
				r.Repeat(func(round int) bool {
					r.RollOut(changes[round%len(changes)])
					time.Sleep(lag / 2)
					return true
				})
			})
		}
	}
	for name, play := range map[string]func(*requests){
		"backlog": (*requests).launchOnBacklog, "restarts": through(rig.Restarted), "scaling": through(rig.WithReplicas(3), rig.WithReplicas(4)),
	} {
		t.Run(name, func(t *testing.T) {
			builds.Each(t, func(trial *downstream.Trial) { runResolvers(trial, builds, "", play) })
		})
	}
}

// The requests that stock leaves unresolved must be resolved after the upgrade.
func TestResolversUpgrade(t *testing.T) {
	builds := downstream.Find(t, "TEKTON")
	builds.Across(t, func(trial *downstream.Trial) {
		runResolvers(trial, builds, downstream.Stock, func(r *requests) {
			r.Launch()
			time.Sleep(balanceTime)
			for range backlog {
				r.create()
			}
			time.Sleep(balanceTime)
			r.RollOut(withImage(downstream.Patched))
		})
	})
}
