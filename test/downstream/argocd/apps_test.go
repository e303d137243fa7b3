package argocd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/test/internal/downstream"
	"github.com/everyshard/everyshard/test/internal/rig"
)

var (
	applications = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}
	configMaps   = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	jobs         = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
)

const (
	// patience allows a starved machine time for a sync. It is shorter than Argo CD's period of refresh, which would hide a fault.
	patience = 90 * time.Second
	// quiet is how long a status must stand, for whatever a move has set off to show.
	quiet    = 4 * time.Second
	hookTime = 2 * time.Second
)

// seen is what the users have seen. Each app is one ConfigMap, which has the number of its commit.
type seen struct {
	// commits are the hashes, by number.
	commits []string
	// applies counts the writes that have reached a managed cluster's door.
	applies atomic.Int32

	mu sync.Mutex
	// deployed has each app's numbers, in order. hooks counts the Jobs by "APP at NUMBER".
	deployed map[string][]int
	hooks    map[string]int
	latest   map[string]*unstructured.Unstructured
	// failed has the messages of the operations that failed, by their app and start.
	failed map[string]string
}

func (i *install) locked(do func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	do()
}

func (i *install) names() (names []string) {
	for app := range i.apps {
		names = append(names, fmt.Sprint("app-", app))
	}
	return names
}

func (i *install) observe() {
	i.deployed, i.hooks, i.latest, i.failed = map[string][]int{}, map[string]int{}, map[string]*unstructured.Unstructured{}, map[string]string{}
	i.Observe(configMaps, i.destination(), func(object *unstructured.Unstructured, _ bool) {
		if number, err := strconv.Atoi(downstream.Text(object, "data", "commit")); err == nil {
			i.locked(func() { i.deployed[object.GetName()] = slices.Compact(append(i.deployed[object.GetName()], number)) })
		}
	})
	i.Observe(applications, i.Workload.Namespace, func(app *unstructured.Unstructured, _ bool) {
		operation := func(field string) string { return downstream.Text(app, "status", "operationState", field) }
		i.locked(func() {
			if i.latest[app.GetName()] = app; operation("phase") == "Failed" || operation("phase") == "Error" {
				i.failed[app.GetName()+" at "+operation("startedAt")] = operation("message")
			}
		})
	})
	client := i.Resource(jobs, i.destination())
	i.Observe(jobs, i.destination(), func(job *unstructured.Unstructured, created bool) {
		if !created {
			return
		}
		i.locked(func() { i.hooks[job.GetAnnotations()["run"]]++ })
		time.AfterFunc(hookTime, func() {
			status := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"succeeded":1,"startTime":%[2]q,"completionTime":%[2]q,`+
				`"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}}`, job.GetUID(), time.Now().Format(time.RFC3339))
			_, _ = client.Patch(i.Context(), job.GetName(), types.MergePatchType, status, metav1.PatchOptions{}, "status") // It may have been deleted.
		})
	})
}

func (i *install) git(args ...string) string {
	out, err := rig.Command(i.Context(), i.repository(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}, args...)...)
	i.Must(err)
	return out
}

func (i *install) repository() string { return filepath.Join(i.group.Dir(), "repository") }

// push commits a change to every app. Argo CD is not told.
func (i *install) push() {
	for _, app := range i.names() {
		manifests := "{apiVersion: v1, kind: ConfigMap, metadata: {name: APP}, data: {commit: 'NUMBER'}}\n"
		if i.hook {
			manifests += `---
apiVersion: batch/v1
kind: Job
metadata: {name: APP-migrate, annotations: {argocd.argoproj.io/hook: PreSync, run: APP at NUMBER}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: unused}]}}}
`
		}
		manifests = "# " + app + "\n" + strings.NewReplacer("APP", app, "NUMBER", strconv.Itoa(len(i.commits))).Replace(manifests)
		i.Must(os.MkdirAll(filepath.Join(i.repository(), app), 0o700))
		i.Must(os.WriteFile(filepath.Join(i.repository(), app, "app.yaml"), []byte(manifests), 0o600))
	}
	i.git("init", "--initial-branch=main")
	i.git("add", ".")
	i.git("commit", "--message=Change every app")
	i.commits = append(i.commits, i.git("rev-parse", "HEAD"))
}

func (i *install) head() string { return i.commits[len(i.commits)-1] }

func (i *install) createApps() {
	i.push()
	policy := "{automated: {selfHeal: true}}"
	if i.manual {
		policy = "{}"
	}
	var text strings.Builder
	for n, app := range i.names() {
		cluster := fmt.Sprintf("server: %q", i.server(n%i.clusters))
		if i.aim != nil {
			cluster = fmt.Sprint("name: cluster-", i.aim(n))
		}
		// Every second app has its diff made by the API server, which Argo CD remembers for longer.
		fmt.Fprintf(&text, `---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, namespace: %s, annotations: {argocd.argoproj.io/compare-options: ServerSideDiff=%t}}
spec:
  project: default
  source: {repoURL: %q, targetRevision: main, path: %[1]s}
  destination: {%[5]s, namespace: %s}
  syncPolicy: %s
`, app, i.Workload.Namespace, n%2 == 1, "file://"+i.repository(), cluster, i.destination(), policy)
	}
	i.Apply(i.Decode(strings.NewReader(text.String())))
}

func (i *install) patchApps(patch string) {
	client := i.Resource(applications, i.Workload.Namespace)
	for _, app := range i.names() {
		_, err := client.Patch(i.Context(), app, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		i.Must(err)
	}
}

// sync is `argocd app sync`, and refresh what a webhook from git does.
func (i *install) sync() {
	i.patchApps(fmt.Sprintf(`{"operation":{"initiatedBy":{"username":"test"},"sync":{"revision":%q}},"status":{"operationState":null}}`, i.head()))
}

func (i *install) refresh() {
	i.patchApps(`{"metadata":{"annotations":{"argocd.argoproj.io/refresh":"normal"}}}`)
}

// duringApply does something that starts a sync, and returns while the cluster is being written to.
func (i *install) duringApply(start func()) {
	before := i.applies.Load()
	start()
	if !i.Within(patience, func() bool { return i.applies.Load() > before }) {
		i.Wrong("the sync to commit %d never reached the cluster", len(i.commits)-1)
	}
}

// unlike describes the apps that are not at rest, with that status at git's head and that many commits behind it in the cluster.
func (i *install) unlike(status string, behind int) (apps []string) {
	i.locked(func() {
		for _, name := range i.names() {
			app, live := i.latest[name], -1
			if app == nil {
				app = new(unstructured.Unstructured)
			}
			if numbers := i.deployed[name]; len(numbers) > 0 {
				live = numbers[len(numbers)-1]
			}
			shown, at := downstream.Text(app, "status", "sync", "status"), slices.Index(i.commits, downstream.Text(app, "status", "sync", "revision"))
			if head := len(i.commits) - 1; shown != status || at != head || live != head-behind || app.Object["operation"] != nil {
				apps = append(apps, fmt.Sprintf("%s shows %q at commit %d, with %d in git and %d in the cluster; its last operation: %s",
					name, shown, at, head, live, downstream.Text(app, "status", "operationState", "message")))
			}
		}
	})
	return apps
}

// settle requires every app to come to be as [install.unlike] wants, and to be so still a little later.
func (i *install) settle(status string, behind int) (settled bool) {
	right := func() bool { return len(i.unlike(status, behind)) == 0 }
	if i.Within(patience, right) {
		time.Sleep(quiet)
	}
	wrong := i.unlike(status, behind)
	for _, line := range wrong {
		i.Wrong("%s", line)
	}
	return len(wrong) == 0
}

func (i *install) synced() bool { return i.settle("Synced", 0) }

// judge goes over all that was seen.
func (i *install) judge() {
	i.locked(func() {
		rollbacks, repeats := 0, 0
		for app, numbers := range i.deployed {
			for n := 1; n < len(numbers); n++ {
				if numbers[n] < numbers[n-1] {
					rollbacks++
					i.Wrong("%s went back to commit %d: %v", app, numbers[n], numbers)
				}
			}
		}
		for run, count := range i.hooks {
			if count > 1 {
				repeats++
				i.Wrong("the hook of %s ran %d times", run, count)
			}
		}
		for operation, message := range i.failed {
			i.Wrong("the sync of %s failed: %s", operation, message)
		}
		i.Figure("%d apps, %d commits: %d rollbacks, %d of %d hooks repeated, %d syncs failed", i.apps, len(i.commits), rollbacks, repeats, len(i.hooks), len(i.failed))
	})
}
