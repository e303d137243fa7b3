package commands

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const shardVariable = "ARGOCD_CONTROLLER_SHARD"

func (s *site) application(name, destination string) {
	s.Helper()
	manifest := fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s}, spec: {destination: {%s}}}", name, destination)
	s.eventually(func() clitest.Outcome { return s.kubectl("---\n"+manifest, "apply -f -") }, 0)
}

func TestStatusFindsAnAppsPod(t *testing.T) {
	s := launchArgoCD(t, 2, "2", []string{"--application-namespaces", "$(TEAMS)"}, literal("TEAMS", "none,/^team-.*/"))
	team := newSite(t, s.plane, rig.Workload{})
	s.kubectl("", "create namespace team-"+s.Namespace).Expect(t, 0)
	s.markRunning("ctl", 0, 1)
	s.cluster("east", "https://u:"+password+"@east", "1")
	s.apply("application-crd.yaml")
	s.application("by-name", "name: east")
	s.application("lost", "server: 'https://nowhere'")
	team.application("not-ours", "name: east")
	team.Namespace = "team-" + s.Namespace
	team.application("theirs", "server: 'https://u:"+password+"@east/'")

	s.expectNone(s.everyshard("status ctl --argocd-app by-name").Expect(t, 0, "CLUSTERS APPS 0 ctl-0 own 1 1 1 ctl-1 own 1 2",
		"App "+s.Namespace+"/by-name is aimed at https://", "is on shard 1, managed by ctl-1 (computed"), password)
	s.everyshard("status ctl -o json --argocd-app "+team.Namespace+"/theirs").Expect(t, 0, `"shard": 1`, `"source": "computed"`, `"apps": 2`)
	s.everyshard("status ctl --argocd-app lost").Expect(t, 1, "is aimed at no known cluster", `no cluster has the server "https://nowhere"`)
	s.everyshard("status ctl --argocd-cluster in-cluster").Expect(t, 0, "Cluster https://kubernetes.default.svc is on shard 0")
	s.everyshard("status ctl --argocd-app not-ours").Expect(t, 2, "has no Application")
	s.expectNone(s.everyshard("status ctl --argocd-cluster https://u:"+password+"@west").Expect(t, 2, "no one cluster has the name or the server"), password)
	s.as("viewer", map[string]string{"apps/statefulsets": "get", "/pods": "list", "/secrets": "list", "/configmaps": "get"}).
		everyshard("status ctl --argocd-app lost").Expect(t, 2, "may not list Applications", "judged by their settings alone")
}

func TestStatusOfAStatefulSetForEachShard(t *testing.T) {
	s := launchArgoCD(t, 1, "3", nil, literal(shardVariable, "0"))
	s.pretendToRun()
	add := func(name, shard string, replicas int32) {
		s.addWorkload(name, rig.Workload{Replicas: replicas, LeaseMode: true, Env: map[string]string{argoVariable: "3", shardVariable: shard}})
	}
	add("second", "1", 1)
	s.awaitStatus(1, "no owner for shard 2", "run one workload for each shard from 0 to 2")
	add("third", "2", 0)
	s.follow(s.awaitStatus(1, "no owner for shard 2"), "statefulset/third")
	s.awaitStatus(0, "and 2 more, one for each shard", "0 ctl-0 own", "1 second-0 own", "2 third-0 own")
	if fleet := s.report("status"); len(fleet.Workloads) != 3 || fleet.Replicas != 3 {
		t.Errorf("got %+v", fleet)
	}
	s.as("viewer", map[string]string{"apps/statefulsets": "get", "/pods": "list"}).everyshard("status ctl").Expect(t, 2, "shard 0 of 3")
	s.everyshard("enable ctl --declare-count").Expect(t, 1, "other workloads may run the other shards")

	s.kubectl("", "set env statefulset/third "+shardVariable+"=1").Expect(t, 0)
	s.awaitStatus(1, "shard 1 is managed by pods second-0, third-0", "each with its own "+shardVariable)
}

func TestStatusJudgesArgoCDsPodsByTheirOwnSettings(t *testing.T) {
	s := launchArgoCD(t, 2, "2", nil)
	s.pretendToRun()
	s.awaitRollout()
	s.must(s.patch(`{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}}`))
	s.kubectl("", "set env statefulset/ctl "+argoVariable+"=3").Expect(t, 0)
	s.awaitStatus(0, "Replica count in use: 2", "the pod template has "+argoVariable+"=3 and the pods 2")

	s.kubectl("", "delete pod ctl-0 ctl-1").Expect(t, 0)
	s.follow(s.awaitStatus(1, "Replica count in use: 3", "1 ctl-1 own"), "set env")
	s.awaitStatus(1, "delete each pod that has the old template")
	s.kubectl("", "delete pod ctl-0 ctl-1").Expect(t, 0)
	s.awaitStatus(0)
}

func TestFollowingTheFixForArgoCDsSecrets(t *testing.T) {
	s := launchArgoCD(t, 2, "2", nil)
	s.markRunning("ctl", 0, 1)
	s.cluster("red", c1, "0")
	s.cluster("blue", c1, "1")
	s.expectProblem("ctl", "conflicting-pin")
	s.kubectl("", "patch secret blue -p", `{"stringData":{"shard":"0"}}`).Expect(t, 0)
	s.everyshard("status ctl").Expect(t, 0)

	const skip = " argocd.argoproj.io/skip-reconcile=true"
	s.kubectl("", "annotate secret red"+skip).Expect(t, 0)
	s.expectProblem("ctl", "conflicting-skip")
	s.kubectl("", "annotate secret blue"+skip).Expect(t, 0)
	s.everyshard("status ctl").Expect(t, 0)
}

func TestEnableLetsArgoCDDeleteLeases(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1, LeaseMode: true, Edit: func(set *appsv1.StatefulSet) {
		set.Spec.Template.Spec.Containers[0].Args = []string{argoProgram}
	}})
	s.expectNone(s.everyshard("enable ctl").Expect(t, 0), "not in Knative's StatefulSet mode")
	s.eventually(func() clitest.Outcome {
		return s.kubectl("", "auth can-i delete leases --as system:serviceaccount:"+s.Namespace+":ctl")
	}, 0, "yes")
}
