package commands

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const scaleDownWait = "after a scale-down no pod reconciles the removed pods' keys for 5m0s"

// exampleSite prepares a parallel test of the example controller. It does not create the StatefulSet.
func exampleSite(t *testing.T, w rig.Workload) *site {
	t.Helper()
	t.Parallel()
	w.Timings, w.Edit = rig.ShortTimings(), withEnv(rig.FieldVar("POD_NAME", "metadata.name"))
	return newSite(t, sharedPlane.Get(t), w)
}

// Each wait of these tests ends long before the five minutes would.
func TestEnableOnAStockFleetMakesALaterScaleDownImmediate(t *testing.T) {
	s := exampleSite(t, rig.Workload{Buckets: 3, Replicas: 3, NoLeases: true})
	s.runExample(nil)
	s.must(s.Launch(t.Context(), s.plane))
	s.awaitRollout()
	const identities = "get statefulsets,pods -o jsonpath={..metadata.uid}{..metadata.generation}"
	before := s.kubectl("", identities).Expect(t, 0)

	s.follow(s.awaitStatus(0, "mode stock", "even with a patched image, "+scaleDownWait), "enable")
	s.awaitNoNote("scale-down")
	s.expectKeysAsReported("stock-")
	if after := s.kubectl("", identities); after != before {
		t.Fatalf("enable changed the StatefulSet or replaced a pod: %s, then %s", before, after)
	}

	s.kubectl("", "set image statefulset/ctl controller=patched").Expect(t, 0)
	s.awaitRollout()
	s.expectNone(s.awaitStatus(0, "mode patched", "(source: statefulset)"), "scale-down")
	s.kubectl("", "scale statefulset/ctl --replicas 2").Expect(t, 0)
	s.awaitStatus(0, "2 replicas", "extra")
	s.awaitBalance()
	s.expectKeysAsReported("scaled-")
}

func TestStatusWarnsAPatchedFleetOfTheWaitAfterAScaleDown(t *testing.T) {
	s := exampleSite(t, rig.Workload{Image: "patched", Buckets: 3, Replicas: 3})
	s.runExample(nil)
	s.must(s.Launch(t.Context(), s.plane))
	warning := s.awaitStatus(0, "mode patched", "(source: inferred)", scaleDownWait)

	s.kubectl("", "scale statefulset/ctl --replicas 2").Expect(t, 0)
	s.awaitStatus(1, "2 - unowned", "pod ctl-2 is gone", "for 5m0s")
	s.follow(warning, "enable")
	s.awaitNoNote("scale-down")
	s.awaitBalance()
	s.expectKeysAsReported("scaled-")
}

func TestStatusReportsAFleetSplitBetweenLeases(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ container, lease string }{
		"component": {`"image":"renamed"`, `Lease everyshard.ctl.digest (component "digest") has pod ctl-1`},
		"group":     {`"env":[{"name":"EVERYSHARD_GROUP","value":"blue"}]`, `Lease everyshard.ctl.checksum.blue (component "checksum", group "blue") has pod ctl-1`},
	} {
		t.Run(name, func(t *testing.T) {
			s := exampleSite(t, rig.Workload{Image: "patched", Buckets: 4, Replicas: 2, ReadsStatefulSet: true})
			s.runExample(nil)
			s.must(s.Launch(t.Context(), s.plane))
			s.awaitStatus(0, "mode patched")

			s.must(s.patch(`{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}},"template":{"spec":{"containers":[{"name":"controller",` + tt.container + `}]}}}}`))
			split := s.awaitStatus(1, "more than one pod reconciles buckets 2, 3", "2 ctl-0,ctl-1 contested",
				`Lease everyshard.ctl.checksum (component "checksum") has pod ctl-0`, tt.lease)
			s.expectProblems("status ctl", "split-fleet")

			s.follow(split, "partition")
			s.awaitRollout()
			s.awaitNoNote("split")
			s.awaitBalance()
			s.expectKeysAsReported("joined-")
		})
	}
}

func TestStatusOfPatchedPodsWhoseWritesAreRefused(t *testing.T) {
	s := exampleSite(t, rig.Workload{Image: "patched", Buckets: 2, Replicas: 2})
	policy := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [leases]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, s.Namespace)
	s.kubectl(policy, "apply -f -").Expect(t, 0)
	s.eventually(func() clitest.Outcome {
		return s.kubectl(`{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"name":"trial"}}`, "create --dry-run=server -f -")
	}, 1, "denied")
	var explained atomic.Bool
	s.runExample(func(_ *kubelet.Process, line string) {
		if strings.Contains(line, "exempt Leases with the label app.kubernetes.io/managed-by=everyshard") {
			explained.Store(true)
		}
	})
	s.must(s.Launch(t.Context(), s.plane))

	s.awaitStatus(0, "mode stock", "a patched pod that cannot write its Lease looks the same", "kubectl logs pod/ctl-0")
	s.expectKeysAsReported("refused-")
	s.await("the log to give the fix", explained.Load)
	s.kubectl("", "patch validatingadmissionpolicy "+s.Namespace+" -p",
		`{"spec":{"matchConstraints":{"objectSelector":{"matchExpressions":[{"key":"app.kubernetes.io/managed-by","operator":"NotIn","values":["everyshard"]}]}}}}`).Expect(t, 0)
	s.expectNone(s.awaitStatus(0, "mode patched"), "looks the same")
}
