package commands

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// expectProblem checks that the named fleet has just that problem, and returns the status that says so.
func (s *site) expectProblem(name, code string, texts ...string) clitest.Outcome {
	s.Helper()
	s.expectProblems("status "+name, code)
	return s.everyshard("status "+name).Expect(s.T, 1, texts...)
}

func TestFixForAFreeLease(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Replicas: 1})
	s.hold(runs, stockClaim(pods[0]), released, released)
	s.kubectl("", "delete lease "+bucketLease(runs, 2, 3)).Expect(t, 0)
	s.follow(s.expectProblem("ctl", "lease-free", "1,2 of 3 (unowned)", "checksum.runs.01-of-03, checksum.runs.02-of-03"), "rollout restart")
	pod := s.awaitPods("ctl", 1, pods...)[0]
	// The old pod releases its Lease as it stops.
	s.writeLease(metav1.ObjectMeta{Name: bucketLease(runs, 0, 3)}, released)
	s.elect(pod, runs, 3)
	s.everyshard("status ctl").Expect(t, 0, "0,1,2 of 3 "+pod)
}

func TestFixForAHolderThatIsGone(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Replicas: 2})
	s.hold(runs, stockClaim(pods[0]), stockClaim(pods[1]))
	s.kubectl("", "delete pod "+pods[1]).Expect(t, 0)
	s.awaitPods("ctl", 2, pods[1])
	s.elect(pods[0], runs, 2)
	s.follow(s.expectProblem("ctl", "holder-gone", "1 of 2 (unowned)", pods[1]), "delete lease")
	s.elect(pods[0], runs, 2)
	s.everyshard("status ctl").Expect(t, 0, "0,1 of 2 "+pods[0])
}

func TestFixForAnExpiredLease(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Replicas: 1})
	s.hold(runs, stockClaim(pods[0]).aged(2*longLease*time.Second))
	s.follow(s.expectProblem("ctl", "lease-expired", pods[0]+" Running stock 0"), "delete pod")
	pod := s.awaitPods("ctl", 1, pods...)[0]
	s.elect(pod, runs, 1)
	s.everyshard("status ctl").Expect(t, 0, "0 of 1 "+pod)
}

func TestFixForADeploymentWithoutPods(t *testing.T) {
	s, _ := launchDeployment(t, rig.Workload{})
	// With no holder, only the component's name leads to the Deployment.
	s.hold("ctl.runs", released)
	s.follow(s.expectProblem("ctl", "no-replicas"), "--replicas=1")
	s.expectProblem("ctl", "pod-not-running")
	s.elect(s.awaitPods("ctl", 1)[0], "ctl.runs", 1)
	s.everyshard("status ctl").Expect(t, 0)
}

func TestFixForTwoBucketCounts(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Buckets: 3, Replicas: 2})
	s.elect(pods[0], runs, 2)
	s.elect(pods[1], runs, 3)
	s.follow(s.expectProblem("ctl", "two-bucket-counts", `2 buckets on host "`+pods[0], `3 buckets on host "`+pods[1]), "rollout restart")
	pod := s.awaitPods("ctl", 2, pods...)[0]
	// The old pods release their Leases as they stop.
	s.hold(runs, released, released)
	s.hold(runs, released, released, released)
	s.elect(pod, runs, 3)

	s.follow(s.everyshard("status ctl").Expect(t, 0, "Note: no running pod holds 2 Leases", "checksum.runs.*-of-02"), "delete lease")
	s.expectNone(s.everyshard("status ctl").Expect(t, 0, "0,1,2 of 3 "+pod), "of-02")
}

func TestFixForTwoModes(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		// orphaning lists the kinds that are deleted without their dependents.
		orphaning []string
		command   string
	}{
		"the Deployment is left": {nil, "scale deployment/ctl"},
		"its ReplicaSet is left": {[]string{"deployment"}, "delete replicaset/"},
		"only a pod is left":     {[]string{"deployment", "replicaset"}, "delete pod/"},
	} {
		t.Run(name, func(t *testing.T) {
			s, pods := launchDeployment(t, rig.Workload{Buckets: 2, Replicas: 1})
			s.elect(pods[0], runs, 2)
			for _, kind := range tt.orphaning {
				s.kubectl("", "delete "+kind+" --all --cascade=orphan").Expect(t, 0)
			}
			s.addWorkload("ctl", rig.Workload{Replicas: 2})
			s.markRunning("ctl", 0, 1)
			if tt.orphaning == nil {
				s.expectProblem("deployment/ctl", "two-modes")
			}
			s.expectProblem("statefulset/ctl", "two-modes", "keys are reconciled twice", pods[0])
			s.follow(s.everyshard("status").Expect(t, 1), tt.command)
			s.awaitPods("ctl", 0)
			s.everyshard("status").Expect(t, 0)

			s.hold(runs, released, released)
			s.follow(s.everyshard("status").Expect(t, 0, "Note: no running pod holds 2 Leases"), "delete lease")
			s.expectNone(s.everyshard("status").Expect(t, 0), "no running pod holds")
		})
	}
}

func TestAReplacedDeploymentIsNotBroughtBack(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1})
	s.markRunning("ctl", 0)
	s.addWorkload("ctl", rig.Workload{Deployment: true, Replicas: 1})
	s.hold("ctl.runs", released)
	s.follow(s.expectProblem("deployment/ctl", "two-modes", "as soon as a pod of the Deployment runs"), "--replicas=0")
	s.everyshard("status").Expect(t, 0, "from when this controller ran in Lease mode")
}

func TestLeasesOfADeploymentThatNoLongerElects(t *testing.T) {
	s, _ := launchDeployment(t, rig.Workload{Replicas: 2, Edit: func(set *appsv1.StatefulSet) {
		set.Spec.Template.Spec.Containers[0].Args = []string{"--disable-ha"}
	}})
	s.hold("ctl.runs", released)
	s.expectProblem("ctl", "ha-disabled")
	s.kubectl("", "scale deployment/ctl --replicas=1").Expect(t, 0)
	s.awaitPods("ctl", 1)
	s.everyshard("status ctl").Expect(t, 0, "ctl.runs.*-of-01")
}

func TestFixForTwoModesUnderAnotherName(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1, Image: "registry:5000/ctl:v2"})
	s.markRunning("ctl", 0)
	s.store("checksum", "", s.record([]int{0}, []int{0}), time.Now())
	s.addWorkload("old", rig.Workload{Deployment: true, Replicas: 1, Image: "registry:5000/ctl@sha256:0a1b"})
	s.hold(runs, stockClaim(s.awaitPods("old", 1)[0]))
	s.follow(s.expectProblem("ctl", "two-modes"), "scale deployment/old")
	s.awaitPods("old", 0)
	s.everyshard("status").Expect(t, 0, "from when this controller ran in Lease mode")
}
