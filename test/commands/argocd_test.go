package commands

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/rig"
)

const (
	c1, password      = "https://c1.example.com", "hunter2"
	argoProgram       = "/usr/local/bin/argocd-application-controller"
	algorithmVariable = "ARGOCD_CONTROLLER_SHARDING_ALGORITHM"
)

// launchArgoCD is launch for Argo CD's controller. An empty count leaves its variable out.
func launchArgoCD(t *testing.T, replicas int32, count string, args []string, env ...corev1.EnvVar) *site {
	t.Helper()
	return launch(t, rig.Workload{Buckets: 1, Replicas: replicas, LeaseMode: true, Edit: func(set *appsv1.StatefulSet) {
		set.Spec.Template.Spec.Containers[0].Args = append([]string{argoProgram}, args...)
		if count != "" {
			rig.SetVar(set, literal(argoVariable, count))
		}
		withEnv(env...)(set)
	}})
}

func (s *site) cluster(name, server, pin string) {
	s.Helper()
	s.secret(name, map[string]string{"argocd.argoproj.io/secret-type": "cluster"},
		map[string]string{"name": name, "server": server, "shard": pin, "config": `{"bearerToken":"` + password + `"}`})
}

func TestStatusReadsArgoCDsSecrets(t *testing.T) {
	s := launchArgoCD(t, 2, "2", nil)
	s.markRunning("ctl", 0, 1)
	s.secret("not-a-cluster", nil, map[string]string{"server": c1})
	s.cluster("plain", c1, "")
	s.everyshard("status").Expect(t, 0, "1 ctl-1 own", "Replica count in use: 2")
	s.as("viewer", map[string]string{"apps/statefulsets": "get", "/pods": "list"}).everyshard("status ctl").Expect(t, 2, "1 ctl-1 own", `cannot list resource "secrets"`)

	s.cluster("red", "https://u:"+password+"@c2", "")
	s.cluster("blue", "https://u:"+password+"@c2", "")
	for _, format := range []string{"table", "json", "yaml"} {
		s.expectNone(s.everyshard("status -o "+format).Expect(t, 1, "Secrets blue, red"), password)
	}
}

func TestStatusDoesNotTakeArgoCDForPatched(t *testing.T) {
	s := launchArgoCD(t, 2, "2", nil, literal(algorithmVariable, "rendezvous-url"))
	s.markRunning("ctl", 0, 1)
	s.cluster("red", c1, "")
	s.cluster("blue", c1, "")
	s.cluster("lost", c1+"/lost", "-1")
	s.follow(s.everyshard("status ctl").Expect(t, 1, "shard -1, which does not exist, so that cluster has no owner, unless the controller is patched", "add --argocd-patched"), "secret/lost")
	s.expectProblems("status ctl", "duplicate-server")
	s.expectNone(s.everyshard("status ctl --argocd-patched").Expect(t, 0, "Note: Secrets blue, red are duplicates"), "unpatched")

	for _, secret := range []string{"red", "blue"} {
		s.kubectl("", "patch secret "+secret+" -p", `{"stringData":{"shard":"1"}}`).Expect(t, 0)
	}
	s.everyshard("status ctl").Expect(t, 0)
}

func TestStatusCountsEachShardsClusters(t *testing.T) {
	s := launchArgoCD(t, 3, "3", nil)
	s.markRunning("ctl", 0, 1, 2)
	s.everyshard("status ctl").Expect(t, 0, "CLUSTERS", "0 ctl-0 own 1", "1 ctl-1 own 0", "2 ctl-2 own 0", "no cluster is on shards 1, 2", "has only 1 cluster")
	s.cluster("a", c1+"/a", "1")
	s.cluster("b", c1+"/b", "1")
	s.everyshard("status ctl").Expect(t, 0, "1 ctl-1 own 2", "no cluster is on shard 2", "Pin clusters there")
	s.kubectl("", "patch secret b -p", `{"stringData":{"shard":"2"}}`).Expect(t, 0)
	s.expectNone(s.everyshard("status ctl").Expect(t, 0, "2 ctl-2 own 1"), "no cluster is on")

	s.configMap("argocd-cm", map[string]string{"cluster.inClusterEnabled": "false"})
	s.everyshard("status ctl -o json").Expect(t, 0, `"clusters": 0`, "no cluster is on shard 0")
	s.as("viewer", map[string]string{"apps/statefulsets": "get", "/pods": "list", "/secrets": "list"}).everyshard("status ctl").Expect(t, 0, "were not counted")
}

func TestStatusNotesAnAlgorithmEditedUnderRunningPods(t *testing.T) {
	s := launchArgoCD(t, 3, "3", nil, fromConfigMap(algorithmVariable, "params", "controller.sharding.algorithm"))
	s.configMap("params", map[string]string{"controller.sharding.algorithm": "legacy"})
	s.pretendToRun()
	s.awaitRollout()
	s.awaitNoNote("may disagree")

	started := time.Now().Unix()
	s.await("the next second, since the server keeps no finer time", func() bool { return time.Now().Unix() > started })
	s.kubectl("", "patch configmap params -p", `{"data":{"controller.sharding.algorithm":"round-robin"}}`).Expect(t, 0)
	s.kubectl("", "delete pod ctl-1").Expect(t, 0)
	s.follow(s.awaitStatus(0, "ConfigMap params, which supplies controller.sharding.algorithm, was edited after pods ctl-0, ctl-2 started", "pods may disagree"), "rollout restart")
	s.awaitRollout()
	s.awaitNoNote("may disagree")
}

func TestStatusReportsPodsWithDifferentAlgorithms(t *testing.T) {
	s := launchArgoCD(t, 2, "2", nil)
	s.pretendToRun()
	s.awaitRollout()
	s.must(s.patch(`{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}}}}`))
	s.kubectl("", "set env statefulset/ctl "+algorithmVariable+"=round-robin").Expect(t, 0)
	s.follow(s.awaitStatus(1, "algorithms legacy, round-robin"), "partition")
	s.awaitRollout()
	s.awaitStatus(0)
}

func TestEnableDeclaresArgoCDsCount(t *testing.T) {
	s := launchArgoCD(t, 2, "3", nil)
	s.pretendToRun()
	before := s.statefulSet()
	s.awaitStatus(1, `ARGOCD_CONTROLLER_REPLICAS="3"`)
	s.everyshard("enable ctl --declare-count").Expect(t, 0, "statefulset/ctl configured")
	if got := s.values(argoVariable) + "," + s.values(countVariable); got != "2," {
		t.Fatalf("Argo CD's and Knative's counts are %q", got)
	}
	s.awaitStatus(0)
	s.everyshard("disable ctl").Expect(t, 0)
	s.expectAsBefore(before)
}

// deploy creates a Deployment with two replicas, and returns its pods, which are reported as running.
func (s *site) deploy(name, program string, env ...corev1.EnvVar) []string {
	s.Helper()
	labels := map[string]string{"app": name}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "argocd", Args: []string{program}, Env: env}}},
	}
	_, err := s.client.AppsV1().Deployments(s.Namespace).Create(s.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}, metav1.CreateOptions{})
	s.must(err)
	return s.awaitPods(name, 2)
}

func TestStatusOfAnArgoCDDeploymentWithoutOrdinals(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedPlane.Get(t), rig.Workload{})
	pods := s.deploy("ctl", argoProgram, literal(argoVariable, "2"))
	s.deploy("server", "argocd-server", literal(argoVariable, "2"))
	s.expectProblems("status", "no-ordinal")
	s.as("viewer", map[string]string{"apps/statefulsets": "list"}).everyshard("status").Expect(t, 2, "may be a Deployment, which this account may not read")

	s.follow(s.everyshard("status ctl").Expect(t, 1, "Deployment "+s.Namespace+"/ctl", "no ordinal"), "--replicas=1")

	t.Log("an old pod stays until the new one is ready")
	var next string
	s.await("a new pod", func() bool {
		for _, pod := range s.report("status ctl").Pods {
			if !slices.Contains(pods, pod.Name) {
				next = pod.Name
			}
		}
		return next != ""
	})
	s.kubectl("", "patch pod "+next+" --subresource=status -p", `{"status":{"phase":"Running"}}`).Expect(t, 0)
	s.expectProblems("status ctl", "contested")
	s.kubectl("", "patch pod "+next+" --subresource=status -p", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`).Expect(t, 0)
	s.awaitStatus(0, "0 "+next+" own")
}

func TestStatusOfDynamicDistribution(t *testing.T) {
	s := launchArgoCD(t, 0, "0", nil)
	pods := s.deploy("ctl", argoProgram, literal("ARGOCD_ENABLE_DYNAMIC_CLUSTER_DISTRIBUTION", "true"))
	const shards, mapping = "argocd-app-controller-shard-cm", `[{"ShardNumber":0,"ControllerName":%q},{"ShardNumber":1,"ControllerName":%q}]`
	s.configMap(shards, map[string]string{"shardControllerMapping": fmt.Sprintf(mapping, pods[1], "ctl-old-7")})
	s.expectNone(s.everyshard("status").Expect(t, 1, "0 "+pods[1]+" own", "no owner for shard 1"), "scale it up", "StatefulSet")
	s.expectProblems("status ctl", "unclaimed")

	t.Log("the other pod takes the shard")
	s.kubectl("", "patch configmap "+shards+" -p", fmt.Sprintf(`{"data":{"shardControllerMapping":%q}}`, fmt.Sprintf(mapping, pods[1], pods[0]))).Expect(t, 0)
	s.everyshard("status ctl").Expect(t, 0, "(source: deployment)", "1 "+pods[0]+" own")

	t.Log("the StatefulSet is scaled up beside the Deployment")
	s.kubectl("", "scale statefulset/ctl --replicas 1").Expect(t, 0)
	s.follow(s.everyshard("status").Expect(t, 1, "StatefulSet ctl runs the controller too"), "--replicas=0")
	s.awaitStatus(0)
}
