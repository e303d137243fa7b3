package commands

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/test/internal/rig"
)

func TestFollowingTheFixForAStockFleet(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		rig.Workload
		problem, command string
		absent           []string
	}{
		"more buckets":  {rig.Workload{Buckets: 4, Replicas: 2}, "more-buckets-than-replicas", `"buckets":"2"`, []string{"permission for Leases"}},
		"more replicas": {rig.Workload{Buckets: 2, Replicas: 3}, "surplus-pods", `"buckets":"3"`, nil},
		"no ConfigMap":  {rig.Workload{Buckets: 2, Replicas: 2, Env: map[string]string{"CONFIG_LEADERELECTION_NAME": "absent"}}, "surplus-pods", "buckets=2", nil},
		// With twelve buckets a stock pod would exit at its start.
		"twelve replicas": {rig.Workload{Buckets: 10, Replicas: 12}, "surplus-pods", "--replicas=10", []string{"buckets to"}},
		"no replicas":     {rig.Workload{Buckets: 3}, "no-replicas", "--replicas=3", nil},
		"stale count":     {rig.Workload{Buckets: 2, Replicas: 2, Env: map[string]string{countVariable: "3"}}, "stale-count", "--declare-count", nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := launch(t, tt.Workload)
			s.pretendToRun()
			s.awaitRollout()
			s.expectProblems("status ctl", tt.problem)
			o := s.everyshard("status ctl").Expect(t, 1)
			s.expectNone(o, tt.absent...)
			s.follow(o, tt.command)
			s.awaitRollout()
			s.awaitStatus(0)
		})
	}
}

// These fixes are edits of a manifest, for which status prints no command.
func TestFollowingTheFixForASetting(t *testing.T) {
	t.Parallel()
	const container = `{"spec":{"template":{"spec":{"containers":[{"name":"controller",%s}]}}}}`
	edit := func(fields string) func(*site) {
		return func(s *site) { s.must(s.patch(fmt.Sprintf(container, fields))) }
	}
	for problems, tt := range map[string]struct {
		fault rig.Workload
		says  string
		fix   func(*site)
	}{
		"lease-mode": {
			rig.Workload{Buckets: 2, Env: map[string]string{"STATEFUL_SERVICE_PORT": "80"}, LeaseMode: true, Edit: withEnv(rig.FieldVar("STATEFUL_CONTROLLER_ORDINAL", "metadata.name"))},
			"STATEFUL_SERVICE_NAME", edit(`"env":[{"name":"STATEFUL_SERVICE_NAME","value":"ctl"}]`),
		},
		"unclaimed contested": {
			rig.Workload{Buckets: 2, Env: map[string]string{"STATEFUL_CONTROLLER_ORDINAL": "ctl-0"}},
			"with a fieldRef to metadata.name", edit(`"env":[{"name":"STATEFUL_CONTROLLER_ORDINAL","value":null,"valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}]`),
		},
		"ha-disabled": {
			rig.Workload{Buckets: 2, Edit: func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Args = []string{"--disable-ha"} }},
			"remove the flag", edit(`"args":null`),
		},
		"bad-buckets": {rig.Workload{}, "a whole number from 1 to 10", func(s *site) {
			s.kubectl("", "patch configmap "+rig.LeaderElectionConfigMap+" -p", `{"data":{"buckets":"2"}}`).Expect(s.T, 0)
		}},
	} {
		t.Run(problems, func(t *testing.T) {
			tt.fault.Replicas = 2
			s := launch(t, tt.fault)
			s.pretendToRun()
			s.awaitRollout()
			s.expectProblem("ctl", problems, tt.says)
			tt.fix(s)
			s.awaitRollout()
			s.awaitStatus(0)
		})
	}
}

func TestStatusAllowsForADirectCaller(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 6, Replicas: 3, NoLeases: true})
	s.pretendToRun()
	s.awaitRollout()
	s.follow(s.everyshard("status ctl").Expect(t, 1, "50% of keys", "permission for Leases", "calls NewStatefulSetBucketAndSet itself"), "everyshard enable")
	s.awaitStatus(1, "The exception is a patched program that calls NewStatefulSetBucketAndSet itself")
	s.everyshard("enable ctl --declare-count").Expect(t, 0)
	s.awaitRollout()
	s.awaitStatus(2, "Cannot tell: if the image is patched and the program calls NewStatefulSetBucketAndSet itself", "every key has an owner", "Otherwise", "50% of keys")
	s.expectProblems("status ctl", "")
}

func TestAdviceNamesTheTektonOperatorsConfig(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 4, Replicas: 2})
	s.pretendToRun()
	// The garbage collector leaves alone what has an owner of a kind that it does not know.
	const owned = `{"metadata":{"ownerReferences":[{"apiVersion":"operator.tekton.dev/v1alpha1","kind":"TektonInstallerSet","name":"pipeline-main","uid":"1","controller":true}]}}`
	s.kubectl("", "patch configmap "+rig.LeaderElectionConfigMap+" -p", owned).Expect(t, 0)
	s.must(s.patch(owned))
	s.awaitRollout()

	s.expectNone(s.everyshard("status ctl").Expect(t, 1, "set buckets to 2 in the Tekton operator's TektonConfig"), "kubectl patch", "permission for Leases")
	s.everyshard("enable ctl --declare-count").Expect(t, 0, "statefulset/ctl unchanged", "Set these variables in the Tekton operator's TektonConfig")

	t.Log("the operator carries that setting to the ConfigMap")
	s.kubectl("", "patch configmap "+rig.LeaderElectionConfigMap+" -p", `{"data":{"buckets":"2"}}`).Expect(t, 0)
	s.everyshard("status ctl").Expect(t, 0)
}

func TestStatusAsksWhetherThePodsMayWatch(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 2, Replicas: 2, ReadsStatefulSet: true})
	s.markRunning("ctl", 0, 1)
	s.expectNone(s.everyshard("status ctl").Expect(t, 0), "scale-down")
	s.as("viewer", map[string]string{"apps/statefulsets": "list", "/pods": "list", "/configmaps": "get", "coordination.k8s.io/leases": "list"}).
		everyshard("status").Expect(t, 0, "this account may not check", scaleDownWait)
}
