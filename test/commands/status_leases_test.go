package commands

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const (
	runs  = "checksum.runs"
	tasks = "checksum.tasks"
)

func TestLeaseModeFromStockToPatched(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Buckets: 2, Replicas: 2})
	a, b := pods[0], pods[1]
	s.hold(runs, stockClaim(a), stockClaim(a))
	s.hold(tasks, stockClaim(a), stockClaim(a))
	for _, line := range []string{"status", "status ctl", "status deployment/ctl", "status deploy.apps/ctl"} {
		s.everyshard(line).Expect(t, 0, "Deployment "+s.Namespace+"/ctl, container controller, component checksum: mode stock",
			runs+" 0,1 of 2 "+a, a+" Running stock 4", b+" Running stock 0", "exactly one owner", "the load is uneven", "everyshard patch")
	}
	if all := s.everyshard("status -A"); !all.Matches(all.Status, "Deployment "+s.Namespace+"/ctl", runs+" 0,1 of 2 "+a) {
		t.Error("-A should show the Deployment:", all)
	}
	s.everyshard("status statefulset/ctl").Expect(t, 2, `StatefulSet "ctl" not found`)
	s.everyshard("status deployment/nope").Expect(t, 2, `Deployment "nope" not found`)
	clitest.Run(t.Context(), "__complete status --kubeconfig "+s.kubeconfig+" -n "+s.Namespace+" c").Expect(t, 0, "ctl :4")

	s.heartbeat(0, b, runs, 2)
	s.everyshard("status").Expect(t, 0, "mode mixed", b+" Running member 0")

	t.Log("a patched holder renews after four lease durations")
	s.heartbeat(1, a, runs, 2)
	for _, reconciler := range []string{runs, tasks} {
		s.hold(reconciler, patchedClaim(a).aged(4*longLease*time.Second), patchedClaim(b))
	}
	o := s.everyshard("status").Expect(t, 0, "mode patched", runs+" 0 of 2 "+a, runs+" 1 of 2 "+b, a+" Running member 2")
	s.expectNone(o, "Note", "everyshard-member")
	s.everyshard("status -o json").Expect(t, 0, `"deployment": "ctl"`, `"buckets": []`, `"name": "checksum.runs.01-of-02"`, `"state": "held"`, `"load": 2`)
}

func TestLeaseModeOfRealProcesses(t *testing.T) {
	// The test's kubelet cannot give a process a host name, so the pod takes this machine's.
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	s := launch(t, rig.Workload{Deployment: true, Buckets: 3, Replicas: 1, Timings: rig.ShortTimings(), Edit: func(set *appsv1.StatefulSet) {
		set.Spec.Template.Spec.Hostname = workload.ShortHost(host)
	}})
	s.runExample(nil)
	s.awaitStatus(0, "component checksum: mode stock", "0,1,2 of 3 ctl-", "Running stock")
	s.kubectl("", "set image deployment/ctl controller=patched").Expect(t, 0)
	s.awaitStatus(0, "component checksum: mode patched", "0,1,2 of 3 ctl-", "Running member")
}

func TestLeaseModeKeyAgreesWithStock(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Buckets: 10, Replicas: 2})
	// Above 100 buckets, the order of the names is not that of the numbers.
	counts := map[string]int{"runs": 10, "tasks": 120}
	for name, count := range counts {
		s.hold("checksum."+name, slices.Repeat([]claim{stockClaim(pods[0]), stockClaim(pods[1])}, count/2)...)
	}
	for i := range 10 {
		key := types.NamespacedName{Namespace: []string{"ci", ""}[i%2], Name: fmt.Sprint("run-", i)}
		reconcilers := s.report("status ctl --key " + strings.TrimPrefix(key.String(), "/")).Reconcilers
		if len(reconcilers) != len(counts) {
			t.Fatalf("got %d reconcilers", len(reconcilers))
		}
		for _, r := range reconcilers {
			name := strings.TrimPrefix(r.Name, "checksum.")
			want := rig.LeaseRing("checksum", name, counts[name]).Owner(key.String())
			if r.Buckets[r.Key.Bucket].Name != want || !slices.Equal(r.Key.Owners, []string{pods[r.Key.Bucket%2]}) {
				t.Errorf("key %s: got %+v, want %s", key, r.Key, want)
			}
		}
	}
	s.everyshard("status ctl --key ci/run").Expect(t, 0, "Key ci/run, in each reconciler", "RECONCILER BUCKET OWNER "+runs)
}

func TestLeaseModeInAnotherSystemNamespace(t *testing.T) {
	t.Parallel()
	system := newSite(t, sharedPlane.Get(t), rig.Workload{})
	s := newSite(t, system.plane, rig.Workload{Deployment: true, Replicas: 1, Env: map[string]string{"SYSTEM_NAMESPACE": system.Namespace}})
	s.must(s.Launch(t.Context(), s.plane))
	pod := s.awaitPods("ctl", 1)[0]
	system.hold(runs, stockClaim(pod))
	system.hold(runs, released, released)
	s.everyshard("status").Expect(t, 0, "0 of 1 "+pod, "kubectl delete lease -n "+system.Namespace)
}

func TestLeaseModeOnTheHostsNetwork(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Replicas: 1, Edit: func(set *appsv1.StatefulSet) {
		set.Spec.Template.Spec.HostNetwork, set.Spec.Template.Spec.NodeName = true, "node-1.example.com"
	}})
	s.hold(runs, stockClaim("node-1"), stockClaim("node-1"))
	s.everyshard("status").Expect(t, 0, "0,1 of 2 "+pods[0])

	s.kubectl("", "scale deployment/ctl --replicas=2").Expect(t, 0)
	s.awaitPods("ctl", 2)
	o := s.everyshard("status").Expect(t, 0, `0,1 of 2 (host "node-1")`, pods[0]+" Running - unknown", "do not show which of them")
	s.expectNone(o, "uneven")

	s.hold(runs, stockClaim("node-1"), stockClaim("ip-10-0-0-7"))
	s.everyshard("status").Expect(t, 2, "Cannot tell: no pod in namespace", `"ip-10-0-0-7"`)
}

func TestLeaseModeHoldersStayText(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Replicas: 1})
	const text = "\x1b[2J\u202e$(echo x)\n'"
	s.hold(runs, stockClaim(pods[0]), stockClaim(text), claim{holder: "ctl-5d8f7c9b64-x2k9p_" + text, seconds: longLease})
	for _, format := range []string{"table", "json", "yaml"} {
		if o := s.everyshard("status -o "+format).Expect(t, 1, "[2"); strings.ContainsAny(o.Stdout, "\x1b\u202e") {
			t.Errorf("%s has a raw control character: %q", format, o.Stdout)
		}
	}
	if problems := s.report("status").Problems; len(problems) != 1 || strings.Contains(problems[0].Fix, "echo") {
		t.Errorf("want one problem, with no holder in its fix, got %+v", problems)
	}
}

func TestLeaseModePermissions(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Replicas: 1})
	s.hold(runs, stockClaim(pods[0]))
	const deployments, leases = "apps/deployments", "coordination.k8s.io/leases"
	s.as("viewer", map[string]string{deployments: "list", "/pods": "list", leases: "list"}).everyshard("status deployment/ctl").Expect(t, 0)
	s.as("no-leases", map[string]string{"apps/statefulsets": "list", deployments: "list", "/pods": "list"}).everyshard("status").Expect(t, 2, `cannot list resource "leases"`)
	s.as("no-pods", map[string]string{deployments: "list", leases: "list"}).everyshard("status deployment/ctl").Expect(t, 2, `cannot list resource "pods"`)
	s.as("no-deployments", map[string]string{"/pods": "list", leases: "list"}).everyshard("status deployment/ctl").Expect(t, 2, `cannot list resource "deployments"`)
}

func TestSlotsAreNoRecordsOfAStatefulSet(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1})
	s.markRunning("ctl", 0)
	before := s.everyshard("status").Expect(t, 0, "mode stock")
	s.heartbeat(0, "webhook-5d8f7c9b64-x2k9p", "webhook.certificates", 1)
	if diff := cmp.Diff(before, s.everyshard("status")); diff != "" {
		t.Error("a slot changed the status:", diff)
	}
}

func TestLeaseModeListsInPages(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Replicas: 50})
	s.addWorkload("other", rig.Workload{Deployment: true, Replicas: 50})
	want := map[string]map[string]int{"ctl": {}, "other": {}}
	for name, pods := range map[string][]string{"ctl": pods, "other": s.awaitPods("other", 50)} {
		for r := range 50 {
			s.hold(fmt.Sprint(name, ".queue-", r), slices.Repeat([]claim{stockClaim(pods[r])}, 10)...)
			want[name][pods[r]] = 10
		}
	}
	for name, want := range want {
		if diff := cmp.Diff(want, loads(s.report("status "+name))); diff != "" {
			t.Errorf("loads of %s (-want +got):\n%s", name, diff)
		}
	}
	var mu sync.Mutex
	requests := map[string]int{}
	s.intercept(func(r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		requests[path.Base(r.URL.Path)+" limit="+r.URL.Query().Get("limit")]++
	})
	s.everyshard("status").Expect(t, 0, "/ctl,", "/other,")
	mu.Lock()
	defer mu.Unlock()
	if diff := cmp.Diff(map[string]int{"statefulsets limit=500": 1, "deployments limit=500": 1, "pods limit=500": 1, "leases limit=500": 2, "config-leader-election limit=": 1}, requests); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
}
