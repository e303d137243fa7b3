package adoption

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// resolutionTimeout is how long Tekton lets a request wait.
const resolutionTimeout = time.Minute

// Selectors of requests. The fixture has no resolver for the second kind, so an outcome
// there is the wrong resolver's work, with no race against the right one.
const (
	served   = "type in (git,hub)"
	unserved = "type=bundle"
)

// resolvers are the fixture's pods, with 8 buckets on 4 replicas.
type resolvers struct {
	*testing.T
	run      *rig.Run
	requests typedcorev1.ConfigMapInterface
	// made counts the requests of the served types.
	made int
}

func newResolvers(t *testing.T, plane *controlplane.ControlPlane, images map[string]string, namespace, image string) *resolvers {
	t.Helper()
	w := rig.Workload{Namespace: namespace, Name: "resolvers", Image: image, Buckets: 8, Replicas: 4, Timings: rig.ShortTimings()}
	started, err := w.Start(t.Context(), plane, kubelet.Options{Images: images, ReadyLine: rig.ReadyLine}, journal.KnativeLog("Resolving", "Resolved"))
	must(t, err)
	t.Cleanup(func() {
		must(t, started.Kubelet.Stop())
		if t.Failed() {
			t.Log(started.Journal.Tail())
		}
	})
	return &resolvers{T: t, run: started, requests: plane.Client().CoreV1().ConfigMaps(namespace)}
}

func (r *resolvers) launch() {
	r.Helper()
	must(r.T, r.run.Workload.Launch(r.Context(), r.run.Plane))
	r.awaitRollout()
}

func (r *resolvers) awaitRollout() {
	r.Helper()
	must(r.T, r.run.Await(r.Context(), "the rollout", r.run.RolledOut))
}

func (r *resolvers) create(name string) {
	r.Helper()
	r.made++
	r.createOfType(name, []string{"git", "hub"}[r.made%2])
}

func (r *resolvers) createOfType(name, kind string) {
	r.Helper()
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"type": kind}}
	_, err := r.requests.Create(r.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
	must(r.T, err)
}

func (r *resolvers) request(count int) {
	r.Helper()
	for range count {
		r.create(fmt.Sprint("request-", r.made))
	}
}

// launchOnBacklog starts the pods with 200 requests waiting, and enough unserved ones to reach most buckets.
func (r *resolvers) launchOnBacklog() {
	r.Helper()
	r.request(200)
	for i := range 20 {
		r.createOfType(fmt.Sprint("unserved-", i), "bundle")
	}
	r.launch()
}

// strand makes requests in the buckets that have no pod, and sees that the running pods pass them over.
func (r *resolvers) strand(count int) {
	r.Helper()
	w := r.run.Workload
	ring := w.Ring(w.Buckets, 80)
	next := func(hasPod bool) string {
		for i := 0; ; i++ {
			name := fmt.Sprintf("request-%d-%d", r.made, i)
			if (slices.Index(ring.BucketList(), ring.Owner(w.Namespace+"/"+name)) < int(w.Replicas)) == hasPod {
				return name
			}
		}
	}
	for range count {
		r.create(next(false))
	}
	later := next(true)
	r.create(later)
	if got := r.await("the outcome of a later request", served, func(got outcomes) bool { return got.Unresolved <= count }); got.Unresolved != count {
		r.Fatalf("got %+v, want %d stranded", got, count)
	}
	// It could have met a Promote, and failed.
	must(r.T, r.requests.Delete(r.Context(), later, metav1.DeleteOptions{}))
	r.made--
}

// requestThrough makes a change, and about ten requests a second until that has rolled out.
func (r *resolvers) requestThrough(change rig.Change) {
	r.Helper()
	must(r.T, r.run.Update(r.Context(), change))
	must(r.T, r.run.Await(r.Context(), "the rollout", func(ctx context.Context) (bool, error) {
		r.request(int(10 * rig.PollPeriod / time.Second))
		return r.run.RolledOut(ctx)
	}))
}

type outcomes struct{ Resolved, Failed, Unresolved int }

func (r *resolvers) await(what, selector string, done func(outcomes) bool) (got outcomes) {
	r.Helper()
	if err := wait.PollUntilContextTimeout(r.Context(), rig.PollPeriod, resolutionTimeout, true, func(ctx context.Context) (bool, error) {
		list, err := r.requests.List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return false, err
		}
		count := map[string]int{}
		for _, request := range list.Items {
			count[request.Data["outcome"]]++
		}
		got = outcomes{count["resolved"], count["failed"], count[""]}
		return done(got), nil
	}); err != nil {
		r.Fatalf("waiting for %s: %v; got %+v", what, err, got)
	}
	return got
}

func (r *resolvers) awaitOutcomes() outcomes {
	r.Helper()
	return r.await("an outcome for every request", served, func(got outcomes) bool { return got.Unresolved == 0 })
}

func (r *resolvers) wantAllResolved() {
	r.Helper()
	if diff := cmp.Diff(outcomes{Resolved: r.made}, r.awaitOutcomes()); diff != "" {
		r.Fatalf("requests (-want +got):\n%s", diff)
	}
}

func (r *resolvers) wantWrongResolver() {
	r.Helper()
	r.await("a resolver to fail another's request", unserved, func(got outcomes) bool { return got.Failed > 0 })
}

func (r *resolvers) wantNoWrongResolver() {
	r.Helper()
	if got := r.await("the requests", unserved, func(outcomes) bool { return true }); got.Failed > 0 {
		r.Errorf("resolvers failed %d requests of another type", got.Failed)
	}
}

// wantOnePodEach sees that only one pod has worked on each request so far.
func (r *resolvers) wantOnePodEach() {
	r.Helper()
	pods := map[string]string{}
	must(r.T, r.run.Await(r.Context(), "the log of every request", func(context.Context) (bool, error) {
		for _, reconcile := range r.run.Journal.Reconciles(journal.Ever) {
			if first, seen := pods[reconcile.Key]; seen && first != reconcile.Process.Pod {
				return false, fmt.Errorf("both %s and %s worked on %s", first, reconcile.Process.Pod, reconcile.Key)
			}
			pods[reconcile.Key] = reconcile.Process.Pod
		}
		return len(pods) == r.made, nil
	}))
}
