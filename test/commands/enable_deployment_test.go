package commands

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const deploymentGrant = "everyshard-deployment.ctl"

func (s *site) enabledDeployment() *appsv1.Deployment {
	s.Helper()
	d, err := s.client.AppsV1().Deployments(s.Namespace).Get(s.Context(), "ctl", metav1.GetOptions{})
	s.must(err)
	return d
}

func (s *site) expectRules(role, want string) {
	s.Helper()
	if got := s.kubectl("", "get role "+role+" -o", "jsonpath={range .rules[*]}{.resources[*]}: {.verbs[*]};{end}").Expect(s.T, 0).Stdout; got != want {
		s.Errorf("Role %s has %q, want %q", role, got, want)
	}
}

func (s *site) expectNoGrant() {
	s.Helper()
	s.expectNone(s.kubectl("", "get roles,rolebindings -o name").Expect(s.T, 0), "everyshard")
}

func TestEnableLetsARefusedLeaseModePodJoin(t *testing.T) {
	t.Parallel()
	for name, w := range map[string]rig.Workload{
		"no verb":       {NoLeases: true},
		"stock's verbs": {LeaseVerbs: []string{"get", "create", "update"}},
	} {
		t.Run(name, func(t *testing.T) {
			w.Deployment, w.Image, w.Buckets, w.Replicas, w.Timings = true, "patched", 3, 1, rig.ShortTimings()
			s := launch(t, w)
			var mu sync.Mutex
			var log strings.Builder
			s.runExample(func(_ *kubelet.Process, line string) {
				mu.Lock()
				defer mu.Unlock()
				fmt.Fprintln(&log, line)
			})
			logged := func() clitest.Outcome {
				mu.Lock()
				defer mu.Unlock()
				return clitest.Outcome{Stdout: log.String()}
			}
			s.expectNone(s.eventually(logged, 0, "this pod cannot follow the Leases"), "Lease mode, holding")

			writes := s.recordWrites()
			o := s.everyshard("enable ctl").Expect(t, 0, "role/"+deploymentGrant+" created", "deployment/ctl unchanged")
			s.expectWrites(writes(), "POST roles", "POST rolebindings")
			s.expectRules(deploymentGrant, "leases: get list watch create update;")
			s.follow(o, "rollout restart")
			s.eventually(logged, 0, "Lease mode, holding 3 of 3 Leases")

			s.everyshard("enable deployment/ctl").Expect(t, 0, "role/"+deploymentGrant+" unchanged")
			s.expectWrites(writes())
			s.everyshard("disable deploy.apps/ctl").Expect(t, 0, "kubectl rollout restart deployment/ctl")
			s.expectWrites(writes(), "DELETE rolebindings/"+deploymentGrant, "DELETE roles/"+deploymentGrant)
		})
	}
}

func TestEnableOfADeploymentThatLacksNothing(t *testing.T) {
	s := launch(t, rig.Workload{Deployment: true, Buckets: 2, Replicas: 2})
	writes := s.recordWrites()
	s.everyshard("enable ctl").Expect(t, 0, "deployment/ctl unchanged", "may use Leases already")
	if o := s.everyshard("enable ctl --dry-run").Expect(t, 0, "may use Leases already"); o.Stdout != "" {
		t.Error("there is nothing to apply:", o)
	}
	s.everyshard("disable ctl").Expect(t, 0, "deployment/ctl unchanged")
	s.expectWrites(writes())
	for _, command := range []string{"enable", "disable"} {
		clitest.Run(t.Context(), "__complete "+command+" --kubeconfig "+s.kubeconfig+" -n "+s.Namespace+" c").Expect(t, 0, "ctl :4")
	}
}

func TestEnableRefusalsForADeployment(t *testing.T) {
	s := launch(t, rig.Workload{Deployment: true, Buckets: 2, Replicas: 2, NoLeases: true})
	writes := s.recordWrites()
	s.everyshard("enable ctl --declare-count").Expect(t, 1, "in Lease mode the pods that run share the buckets: leave out --declare-count")
	s.everyshard("enable ctl --failover").Expect(t, 1, "always take over from a dead one: leave out --failover")
	s.everyshard("enable statefulset/ctl").Expect(t, 1, `statefulsets.apps "ctl" not found`)
	s.everyshard("disable nope").Expect(t, 1, `statefulsets.apps "nope" not found, and deployments.apps "nope" not found`)
	s.kubectl("", "set env deployment/ctl SYSTEM_NAMESPACE=elsewhere").Expect(t, 0)
	s.everyshard("enable ctl").Expect(t, 1, `SYSTEM_NAMESPACE="elsewhere"`, "get, list, watch, create, update on the Leases there")
	s.expectWrites(writes())
}

func TestEnableOfNamesakesThatShareAnAccount(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 2, Replicas: 2, NoLeases: true})
	s.addWorkload("ctl", rig.Workload{Deployment: true, Replicas: 1})
	s.everyshard("enable ctl").Expect(t, 0, "statefulset/ctl unchanged", "name it as deployment/ctl")
	s.awaitAccess("coordination.k8s.io", "leases", "", true)

	t.Log("the Deployment does not rely on the StatefulSet's Role")
	s.everyshard("enable deployment/ctl").Expect(t, 0)
	s.everyshard("disable statefulset/ctl").Expect(t, 0)
	s.awaitAccess("apps", "statefulsets", "ctl", false)
	s.awaitAccess("coordination.k8s.io", "leases", "", true)

	t.Log("nor the StatefulSet on the Deployment's")
	s.everyshard("enable ctl").Expect(t, 0)
	s.expectRules("everyshard-ctl", "statefulsets: get list watch;leases: get list watch create update;")

	s.kubectl("", "delete deployment ctl").Expect(t, 0)
	s.everyshard("disable ctl").Expect(t, 0, "role/everyshard-ctl deleted", "role/"+deploymentGrant+" deleted")
	s.expectNoGrant()
}

func TestEnableOfDynamicDistribution(t *testing.T) {
	runsArgoCD := func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Args = []string{argoProgram} }
	s := launch(t, rig.Workload{Buckets: 1, LeaseMode: true, NoLeases: true, Edit: runsArgoCD})
	s.pretendToRun()
	s.addWorkload("ctl", rig.Workload{Deployment: true, Replicas: 2, Env: map[string]string{"ARGOCD_ENABLE_DYNAMIC_CLUSTER_DISTRIBUTION": "true"}, Edit: runsArgoCD})
	rollOut := func() {
		s.Helper()
		s.kubectl("", "rollout status deployment/ctl --timeout 3m").Expect(t, 0)
	}
	rollOut()
	before := s.enabledDeployment()

	s.everyshard("enable ctl --declare-count").Expect(t, 1, "under dynamic distribution Argo CD follows its replicas")
	s.expectNone(s.everyshard("enable ctl").Expect(t, 0, "deployment/ctl unchanged"), "Note")
	s.expectRules(deploymentGrant, "leases: get list watch create update delete;")
	s.everyshard("enable ctl --failover").Expect(t, 1, "every pod must be running and patched")

	t.Log("both pods join the fence")
	enableFailover := func(flags string) func() clitest.Outcome {
		return func() clitest.Outcome {
			for shard, pod := range s.awaitPods("ctl", 2) {
				s.writeLease(metav1.ObjectMeta{
					Name: fmt.Sprint("everyshard-member-", shard),
					Annotations: map[string]string{"everyshard/member": fmt.Sprintf(
						`{"identity":%q,"state":"running","leaseDurationSeconds":%d,"shard":{"index":%d,"of":2}}`, patchedIdentity(pod), longLease, shard)},
				}, claim{holder: "member_" + patchedIdentity(pod), seconds: longLease})
			}
			return s.everyshard("enable ctl --failover " + flags)
		}
	}
	manifests := s.eventually(enableFailover("--dry-run"), 0, "kind: Deployment", "the Deployment is a patch").Stdout
	s.kubectl(manifests, "apply --server-side --dry-run=server -f -").Expect(t, 0, "deployment.apps/ctl")
	s.eventually(enableFailover(""), 0, "deployment/ctl configured", "kubectl rollout status deployment/ctl")
	rollOut()
	s.kubectl("", "set env deployment/ctl --list").Expect(t, 0, "EVERYSHARD_FAILOVER=true")

	t.Log("the Role stays for as long as a pod has failover on")
	s.kubectl("", "rollout pause deployment/ctl").Expect(t, 0)
	s.everyshard("disable ctl --dry-run").Expect(t, 0, "the Deployment is paused")
	s.everyshard("disable ctl --timeout 1s").Expect(t, 1, "Role "+deploymentGrant+" is kept")
	s.kubectl("", "rollout resume deployment/ctl").Expect(t, 0)
	s.everyshard("disable ctl").Expect(t, 0, "role/"+deploymentGrant+" deleted")
	after := s.enabledDeployment()
	if diff := cmp.Diff(before.Spec, after.Spec); diff != "" || metav1.HasAnnotation(after.ObjectMeta, "everyshard/variables") {
		t.Errorf("annotations %v, spec (-before +after):\n%s", after.Annotations, diff)
	}
	s.expectNoGrant()
}
