package commands

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// apply applies a file of testdata, with each pair of texts replaced. An object that names no namespace goes into the site's.
func (s *site) apply(file string, replacements ...string) {
	s.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", file))
	s.must(err)
	// A new kind is served only after a moment.
	s.eventually(func() clitest.Outcome {
		return s.kubectl(strings.NewReplacer(replacements...).Replace(string(text)), "apply -f -")
	}, 0)
}

// withCase starts a parallel test in a namespace that has the objects of a file.
func withCase(t *testing.T, file string) *site {
	t.Helper()
	t.Parallel()
	s := newSite(t, sharedPlane.Get(t), rig.Workload{Buckets: 1})
	s.apply("application-crd.yaml")
	s.apply(file)
	return s
}

// schedule binds a pod to a node, and says that it runs and is Ready.
func (s *site) schedule(pod, node string) {
	s.Helper()
	s.plane.RequireControllerManager(s.T)
	s.await("pod "+pod, func() bool {
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
		return s.client.CoreV1().Pods(s.Namespace).Bind(s.Context(), binding, metav1.CreateOptions{}) == nil
	})
	s.setReady(pod, "True")
}

func (s *site) setReady(pod, status string) {
	s.Helper()
	s.kubectl("", "patch pod "+pod+" --subresource=status -p", fmt.Sprintf(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":%q}]}}`, status)).Expect(s.T, 0)
}

func TestStatusAfterANodeIsLost(t *testing.T) {
	s := withCase(t, "lost-node.yaml")
	sets := []string{"ctl", "builds"}
	for _, set := range sets {
		s.schedule(set+"-0", "node-a")
		s.schedule(set+"-1", "node-b")
	}
	s.everyshard("status --wait 3m").Expect(t, 0)
	for _, set := range sets {
		s.setReady(set+"-1", "False")
		s.expectProblem(set, "pod-not-ready", set+"-1 NotReady")
		// With no kubelet to end it, the pod stays.
		s.kubectl("", "delete pod "+set+"-1 --grace-period=1 --wait=false").Expect(t, 0)
		lost := s.eventually(func() clitest.Outcome { return s.everyshard("status " + set) }, 1, "1 - unowned", set+"-1 Lost", set+"-1 is not Ready, and past its deletion time")
		s.expectNone(lost, "exactly one owner")
		s.expectProblems("status "+set, "pod-lost")
		s.follow(lost, "--force")
		s.schedule(set+"-1", "node-a")
	}
	s.everyshard("status --wait 3m").Expect(t, 0)
}

func TestStatusSaysWhyAnAppIsStuck(t *testing.T) {
	s := withCase(t, "argo-stuck-apps.yaml")
	s.markRunning("ctl", 0, 1)
	s.everyshard("status").Expect(t, 0, "no known cluster is the destination of apps", "by-server-with-newline", "by-shared-name")
	for app, cause := range map[string]string{
		"by-shared-name":         `Secrets shop-new, shop-old all have the name "shop"`,
		"by-server-with-newline": `Secret depot has "https://depot.example.net\n", which ends in a newline`,
		"skipped":                "it has the annotation argocd.argoproj.io/skip-reconcile",
	} {
		s.expectNone(s.everyshard("status --argocd-app "+app).Expect(t, 1, cause), "managed by")
	}

	s.follow(s.everyshard("status --argocd-app skipped"), "annotate")
	s.kubectl("", "delete secret shop-old").Expect(t, 0)
	s.kubectl("", "patch secret depot -p", `{"stringData":{"server":"https://depot.example.net"}}`).Expect(t, 0)
	for _, app := range []string{"by-shared-name", "by-server-with-newline", "skipped"} {
		s.everyshard("status --argocd-app "+app).Expect(t, 0, "managed by ctl-")
	}
}

func TestStatusReadsArgoCDsNamespacesAsItDoes(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedPlane.Get(t), rig.Workload{})
	s.apply("application-crd.yaml")
	// The file has objects of two namespaces, which kubectl refuses beside -n.
	text, err := os.ReadFile(filepath.Join("testdata", "argo-namespace-regex.yaml"))
	s.must(err)
	own, others, _ := strings.Cut(string(text), "apiVersion: v1\nkind: Namespace")
	s.kubectl(own, "apply -f -").Expect(t, 0)
	team := *s
	team.Namespace = "team-b"
	s.eventually(func() clitest.Outcome { return team.kubectl("apiVersion: v1\nkind: Namespace"+others, "apply -f -") }, 0)
	s.markRunning("ctl", 0, 1)
	const ask = "status --argocd-app team-b/web"
	s.everyshard(ask).Expect(t, 0, "App team-b/web is aimed at https://east.example.net")

	for args, status := range map[string]int{
		`["--application-namespaces=other"]`:                                    2,
		`["--application-namespaces="]`:                                         2,
		`["--application-namespaces=team-[!a]","--application-namespaces","x"]`: 0,
		`["--application-namespaces=x,\"team-{a,b}\""]`:                         0,
		`["--application-namespaces=x, team-b"]`:                                2,
	} {
		s.must(s.patch(`{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null},"template":{"spec":{"containers":[{"name":"argocd-application-controller","args":` + args + `}]}}}}`))
		if o := s.everyshard(ask); o.Status != status {
			t.Errorf("with %s, want exit status %d, got %s", args, status, o)
		}
	}
}

func TestStatusOfArgoCDWithANamespaceFlag(t *testing.T) {
	t.Parallel()
	home := newSite(t, sharedPlane.Get(t), rig.Workload{})
	home.cluster("east", c1, "7")
	s := newSite(t, home.plane, rig.Workload{})
	s.apply("argo-host-network-one.yaml", "image: example.net/argocd", "image: example.net/argocd\n        args: [--namespace, "+home.Namespace+"]")
	s.markRunning("ctl", 0)
	home.follow(s.everyshard("status").Expect(t, 1, "Secret east pins its cluster to shard 7"), "secret/east")
	s.everyshard("status").Expect(t, 0, "0 ctl-0 own 2")
}

func TestStatusOfArgoCDOnANodesNetwork(t *testing.T) {
	s := withCase(t, "argo-host-network-one.yaml")
	s.schedule("ctl-0", "ip-10-0-1-23")
	s.everyshard("status").Expect(t, 0, "ctl-0 is ip-10-0-1-23", "A sole unpatched replica manages every cluster", "A patched pod goes by the ordinal in its own name")

	t.Log("a pod of 0.2.0 takes the node's number for its shard")
	identity := patchedIdentity("ip-10-0-1-23")
	s.kubectl("", "patch pod ctl-0 --subresource=status -p",
		`{"status":{"containerStatuses":[{"name":"argocd-application-controller","ready":true,"state":{"running":{"startedAt":"2020-01-01T00:00:00Z"}}}]}}`).Expect(t, 0)
	s.writeLease(metav1.ObjectMeta{Name: "everyshard-member-0", Annotations: map[string]string{
		"everyshard/member": fmt.Sprintf(`{"identity":%q,"state":"running","leaseDurationSeconds":%d,"shard":{"index":-1,"of":1}}`, identity, longLease),
	}}, claim{holder: "member_" + identity, seconds: longLease})
	s.expectNone(s.expectProblem("ctl", "unclaimed", "<=0.2.0", "takes the number at the end of the node's name", "so that each pod goes by its own name"), "remove ARGOCD_CONTROLLER_SHARD")
}

func TestStatusJudgesTwoInstallsTogether(t *testing.T) {
	t.Parallel()
	// Other tests' fleets are in the report too.
	sites := []*site{newSite(t, sharedPlane.Get(t), rig.Workload{Buckets: 1}), newSite(t, sharedPlane.Get(t), rig.Workload{Buckets: 1})}
	var pods []string
	for _, s := range sites {
		s.apply("two-installs.yaml")
		pods = append(pods, s.awaitPods("builds", 1)[0])
	}
	expect := func(reconciler, problems string, noted bool) {
		t.Helper()
		for i, s := range sites {
			s.kubectl("", "delete leases --all").Expect(t, 0)
			s.hold(reconciler, stockClaim(pods[i]))
		}
		var all report.Report
		sites[0].must(json.Unmarshal([]byte(sites[0].everyshard("status -A -o json").Stdout), &all))
		for i, s := range sites {
			fleet := all.Fleets[slices.IndexFunc(all.Fleets, func(f *report.Fleet) bool { return f.Namespace == s.Namespace })]
			other := "Deployment " + sites[1-i].Namespace + "/builds"
			if problemCodes(fleet) != problems || strings.Contains(fmt.Sprint(fleet.Notes), other) != noted || strings.Contains(fmt.Sprint(fleet.Problems), other) == noted {
				t.Errorf("with %s, got the problems %+v and the notes %q", reconciler, fleet.Problems, fleet.Notes)
			}
		}
	}
	expect("builds.runs", "", true)
	expect("tekton-pipelines-controller.github.com.tektoncd.pipeline.pkg.reconciler.taskrun.reconciler", "shared-keys", false)
	sites[0].everyshard("status").Expect(t, 0, "OWNER taskrun 0 of 1 "+pods[0])
}

func TestStatusFindsADeploymentThatDoesNotElect(t *testing.T) {
	s := withCase(t, "disable-ha-deployment.yaml")
	s.awaitPods("builds", 3)
	webhook := s.awaitPods("webhook", 1)[0]
	s.everyshard("status").Expect(t, 1, "Deployment "+s.Namespace+"/builds", "--disable-ha", "no Lease leads to Deployment "+s.Namespace+"/webhook")
	s.expectProblem("builds", "ha-disabled", "Running unelected")

	t.Log("the webhook has no Lease because it may not")
	s.follow(s.expectProblem("webhook", "leases-forbidden"), "everyshard enable deployment/webhook")
	s.eventually(func() clitest.Outcome { return s.everyshard("status webhook") }, 2, "no Lease of a Knative bucket leads to")
	s.elect(webhook, "webhook.certificates", 1)
	s.everyshard("status").Expect(t, 1, "/builds,", "/webhook,")

	s.kubectl("", "scale deployment/builds --replicas=1").Expect(t, 0)
	s.everyshard("status --wait 3m").Expect(t, 0, "Leader election is off")
}

func TestStatusFindsAStatefulSetThatDoesNotElect(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedPlane.Get(t), rig.Workload{Buckets: 1})
	s.apply("two-installs.yaml", "kind: Deployment", "kind: StatefulSet", "replicas: 1", "replicas: 2", "args: []", "args: [--disable-ha]")
	s.markRunning("builds", 0)
	s.expectProblems("status", "ha-disabled")
}
