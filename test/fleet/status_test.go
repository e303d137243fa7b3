package fleet_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// These follow the fixes of the problems that only running pods can have. test/commands has the rest.

func everyshard(f *fleet.Fleet, line string) clitest.Outcome {
	return clitest.Run(f.Context(), line, "--kubeconfig", f.Plane.Kubeconfig(), "-n", f.Workload.Namespace)
}

// awaitProblems waits until status reports exactly these codes, and returns their fixes.
func awaitProblems(f *fleet.Fleet, codes ...string) (fixes map[string]string) {
	f.Helper()
	var last clitest.Outcome
	if !f.Poll(2*time.Minute, func() bool {
		var found report.Report
		if last = everyshard(f, "status -o json"); json.Unmarshal([]byte(last.Stdout), &found) != nil {
			return false
		}
		fixes = map[string]string{}
		for _, problem := range found.Fleets[0].Problems {
			fixes[string(problem.Code)] = problem.Fix
		}
		return last.Status == min(len(codes), 1) && slices.Equal(slices.Sorted(maps.Keys(fixes)), slices.Sorted(slices.Values(codes)))
	}) {
		f.Fatalf("want the problems %q, got %s", codes, last)
	}
	return fixes
}

func withoutVar(name string) rig.Change {
	return func(set *appsv1.StatefulSet) {
		c := &set.Spec.Template.Spec.Containers[0]
		c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name })
	}
}

func TestFollowingTheFixOnARunningFleet(t *testing.T) {
	t.Parallel()
	enable := func(f *fleet.Fleet) { everyshard(f, "enable probe").Expect(f.TB, 0) }
	// step is the problems to wait for, words that the first one's fix must have, and what those say to do.
	type step struct {
		codes, says string
		do          func(*fleet.Fleet)
	}
	for name, test := range map[string]struct {
		fleet.Spec
		fault func(*fleet.Fleet)
		steps []step
	}{
		"a pod is pending": {
			Spec:  fleet.Spec{Buckets: 2, Replicas: 2, Source: fleet.StatefulSet, Pending: []int{1}},
			steps: []step{{"pod-not-running", "get the pods running", func(f *fleet.Fleet) { f.Revive(1) }}},
		},
		"the Lease is new": {
			Spec:  fleet.Spec{Buckets: 3, Replicas: 1, Timings: map[string]string{"lease-duration": "30s", "renew-deadline": "20s", "retry-period": "2s"}},
			steps: []step{{"settling", "wait", func(*fleet.Fleet) {}}},
		},
		"a scale-down, with an inferred count": {
			Spec:  fleet.Spec{Buckets: 2, Replicas: 2},
			fault: func(f *fleet.Fleet) { f.Scale(1) },
			steps: []step{{"awaiting-grace", "everyshard enable", enable}},
		},
		"the declared count is too high": {
			Spec: fleet.Spec{Buckets: 3, Replicas: 2, Env: env{countVar: "3"}},
			steps: []step{
				{"reserved-without-pod stale-count", "everyshard enable probe", enable},
				{"stale-count", "--declare-count", func(f *fleet.Fleet) { everyshard(f, "enable probe --declare-count").Expect(f.TB, 0) }},
			},
		},
		"failover without Leases": {
			Spec:  fleet.Spec{Buckets: 2, Replicas: 2, Source: fleet.Failover, NoLeases: true},
			steps: []step{{"failover-without-member", "everyshard enable probe", enable}},
		},
		"a malformed variable": {
			Spec:  fleet.Spec{Buckets: 3, Replicas: 2, Source: fleet.StatefulSet, Env: env{graceVar: "soon"}},
			steps: []step{{"bad-variable no-borrower", "or remove it", func(f *fleet.Fleet) { f.RollOut(withoutVar(graceVar)) }}},
		},
		"a drain waits for a reconcile": {
			Spec:  fleet.Spec{Buckets: 2, Replicas: 1, Source: fleet.StatefulSet, Timings: longLease},
			fault: func(f *fleet.Fleet) { f.SetFault(f.KeyIn(1), probe.Hang); f.Scale(2) },
			steps: []step{{"move-blocked", "find what that waits for", func(f *fleet.Fleet) { f.SetFault(f.KeyIn(1), probe.NoFault) }}},
		},
		"the next owner cannot write": {
			Spec:  fleet.Spec{Buckets: 3, Replicas: 3, Source: fleet.Failover, Timings: longLease},
			fault: func(f *fleet.Fleet) { f.Proxy.Set(proxy.Unavailable, f.Pod(0)); f.Scale(2) },
			steps: []step{{"in-transit", "can write the Lease", func(f *fleet.Fleet) { f.Proxy.Set(nil, f.Pod(0)) }}},
		},
		"a pod is frozen": {
			Spec:  fleet.Spec{Buckets: 2, Replicas: 2, Source: fleet.StatefulSet, Edit: rig.WithGracePeriod(2)},
			fault: func(f *fleet.Fleet) { f.Freeze(1) },
			steps: []step{{"silent-member departed", "delete the pod", func(f *fleet.Fleet) { f.Must(f.DeletePod(f.Context(), f.Pod(1))) }}},
		},
		"no pod can write": {
			Spec:  fleet.Spec{Buckets: 2, Replicas: 2, Source: fleet.StatefulSet},
			fault: func(f *fleet.Fleet) { f.Proxy.Set(proxy.When(proxy.IsLeaseWrite, proxy.Unavailable), f.Pods(0, 1)...) },
			steps: []step{{"stalled-record", "what refuses their writes", func(f *fleet.Fleet) { f.Proxy.Set(nil, f.Pods(0, 1)...) }}},
		},
		"one pod has restarted with another bucket count": {
			Spec:  fleet.Spec{Buckets: 2, Replicas: 2, Source: fleet.StatefulSet},
			fault: func(f *fleet.Fleet) { f.SetBuckets(3); f.Must(f.DeletePod(f.Context(), f.Pod(1))) },
			steps: []step{{"names-differ", "with the same settings", func(f *fleet.Fleet) { f.RollOut(rig.Restarted) }}},
		},
		"a pod has started outside StatefulSet mode": {
			Spec: fleet.Spec{Buckets: 2, Replicas: 2, Source: fleet.StatefulSet, Pending: []int{1}, MayOverlap: true, Edit: rig.OnDelete},
			fault: func(f *fleet.Fleet) {
				f.Update(withoutVar("STATEFUL_SERVICE_NAME"))
				f.Must(f.DeletePod(f.Context(), f.Pod(1)))
				f.Revive(1)
				f.AwaitLogOf(fleet.Warning, "STATEFUL_SERVICE_NAME", 1)
				f.Update(rig.WithVar("STATEFUL_SERVICE_NAME", "probe"))
			},
			steps: []step{{"no-member surplus-pods", "finish the rollout", func(f *fleet.Fleet) { f.Must(f.DeletePod(f.Context(), f.Pod(1))) }}},
		},
		"Argo CD's variable is too high": {
			Spec:  fleet.Spec{Image: images.Argo, Buckets: 6, Replicas: 2, Env: env{argoReplicasVar: "3"}},
			steps: []step{{"stale-count", argoReplicasVar + "=2", func(f *fleet.Fleet) { f.RollOut(rig.WithVar(argoReplicasVar, "2")) }}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			// A fix may restart a pod that has only just started.
			test.MayAbortStartup = true
			f := fleet.Deploy(t, test.Spec)
			if f.Process(0); test.fault != nil && test.Pending == nil {
				f.Reach(fleet.Balanced(test.Replicas))
				f.AwaitRollout()
			}
			if test.fault != nil {
				test.fault(f)
			}
			for _, step := range test.steps {
				codes := strings.Fields(step.codes)
				if fix := awaitProblems(f, codes...)[codes[0]]; !strings.Contains(fix, step.says) {
					t.Fatalf("the fix of %s does not say %q: %s", codes[0], step.says, fix)
				}
				step.do(f)
			}
			awaitProblems(f)
			f.AwaitCovered()
		})
	}
}

func TestStatusKnowsArgoCDsPodsOnTheHostsNetwork(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{
		Buckets: 2, Replicas: 2, Env: env{"HOSTNAME": "ip-10-0-1-23"}, Edit: func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.HostNetwork = true },
	})
	f.Reach(fleet.Like("0 1"))
	awaitProblems(f)
	everyshard(f, "status --argocd-cluster cluster-0001").Expect(t, 0, "managed by probe-1 (read from its Lease)")
}

func TestStatusReadsArgoCDsFence(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 6, Replicas: 3, NoLeases: true, MayOverlap: true, Env: env{argoReplicasVar: "2"}})
	await := func(line string, status int, texts ...string) {
		t.Helper()
		var last clitest.Outcome
		f.Poll(2*time.Minute, func() bool { last = everyshard(f, line); return last.Matches(status, texts...) })
		last.Expect(t, status, texts...)
	}
	f.Reach(fleet.Like("0 1 0 1 0 1"))
	await("status --argocd-cluster cluster-0002", 1, "computed from the Secrets and the pods' settings", "pods from ordinal 2 up have no shard")
	everyshard(f, "enable probe --failover").Expect(t, 1, "everyshard's Leases lack pods probe-0")

	t.Log("enable is all that the pods need to follow their StatefulSet, and to use Leases")
	everyshard(f, "enable probe").Expect(t, 0)
	f.Reach(fleet.Like("0 1 2 0 1 2"))
	await("status --argocd-cluster HTTPS://c2.example.com:443", 0, "(source: statefulset)", "probe-2 Running member 2 2",
		"Cluster https://c2.example.com is on shard 2, managed by probe-2 (read from its Lease)", "unpatched ones would not", "Every cluster has exactly one owner")
	f.DeleteSecret(fleet.SecretOf(5))
	f.AwaitLeases(3 + 5 + 1)

	f.Kill(2)
	await("status --argocd-cluster cluster-0002", 1, "no owner for shard 2", "which no pod manages (read from its Lease)")
	f.Revive(2)
	awaitProblems(f)

	everyshard(f, "enable probe --failover").Expect(t, 0)
	f.AwaitRollout()
	f.Reach(fleet.Like("0 1 2 0 1 -"))
	f.Kill(2)
	await("status", 0, "2 probe-", "extra", "The Leases show one owner for every cluster all the same")
}
