package commands

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// awaitBalance waits until nothing is wrong and no pod has two buckets more than another, after which none moves.
func (s *site) awaitBalance() {
	s.Helper()
	s.await("a balanced fleet", func() bool {
		fleet := s.report("status ctl")
		least := len(fleet.Buckets) / fleet.Replicas
		return len(fleet.Problems) == 0 && len(fleet.Pods) == fleet.Replicas &&
			!slices.ContainsFunc(fleet.Pods, func(p report.Pod) bool { return len(p.Buckets) < least || len(p.Buckets) > least+1 })
	})
}

// expectKeysAsReported creates objects, and checks that the pod that status names is the one that reconciles each.
func (s *site) expectKeysAsReported(prefix string) {
	s.Helper()
	configMaps := s.client.CoreV1().ConfigMaps(s.Namespace)
	reconciledBy := func(name string) []string {
		configMap, err := configMaps.Get(s.Context(), name, metav1.GetOptions{})
		s.must(err)
		return strings.Fields(configMap.Annotations["checksum.example.com/reconciled-by"])
	}
	// Once every owner has reconciled a later object, it has passed over each earlier one.
	named, behind := map[string][]string{}, map[string]bool{}
	for i := 0; i < 12 || len(behind) > 0; i++ {
		meta := metav1.ObjectMeta{Name: fmt.Sprint(prefix, i), Labels: map[string]string{"checksum.example.com/enabled": "true"}}
		_, err := configMaps.Create(s.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
		s.must(err)
		fleet := s.report("status ctl --key " + s.Namespace + "/" + meta.Name)
		owners := fleet.Key.Owners
		if len(owners) > 0 {
			s.await("a reconcile of "+meta.Name, func() bool { return len(reconciledBy(meta.Name)) > 0 })
			delete(behind, owners[0])
		} else if i < 12 {
			for _, pod := range fleet.Pods {
				behind[pod.Name] = true
			}
		}
		if len(owners) > 0 || i < 12 {
			named[meta.Name] = owners
		}
		if i > 500 {
			s.Fatalf("status gives no key to %v", behind)
		}
	}
	for name, owners := range named {
		if by := reconciledBy(name); !slices.Equal(owners, by) {
			s.Errorf("%s was reconciled by %q, and status named %q", name, by, owners)
		}
	}
}

// TestCommandsFollowARealFleet takes running controllers from stock to failover and back.
func TestCommandsFollowARealFleet(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedPlane.Get(t), rig.Workload{
		Buckets: 6, Replicas: 3, NoLeases: true,
		Timings: rig.ShortTimings(),
		Env:     map[string]string{"CLUSTER_DOMAIN": "corp.example"},
		Edit:    withEnv(rig.FieldVar("POD_NAME", "metadata.name")),
	})
	node := s.runExample(nil)
	signal := func(signal syscall.Signal, pods ...string) {
		t.Helper()
		for _, pod := range pods {
			process, err := node.Running(pod)
			s.must(err)
			s.must(process.Signal(signal))
		}
	}
	const patchedImage = `"template":{"spec":{"containers":[{"name":"controller","image":"patched"}]}}`

	t.Log("stock")
	s.must(s.Launch(t.Context(), s.plane))
	s.awaitRollout()
	s.awaitStatus(1, "mode stock", "no owner for buckets 3, 4, 5")
	s.expectKeysAsReported("stock-")

	t.Log("one patched canary, with no permission but those from enable")
	s.everyshard("enable ctl").Expect(t, 0)
	s.awaitAccess("coordination.k8s.io", "leases", "", true)
	s.must(s.patch(`{"spec":{"updateStrategy":{"rollingUpdate":{"partition":2}},` + patchedImage + `}}`))
	s.awaitStatus(0, "mode mixed", "Replica count in use: 3 (source: statefulset)", "ctl-0 Running stock 0", "ctl-2 Running member 2,3,4,5", "5 ctl-2 extra")
	s.everyshard("enable ctl --failover").Expect(t, 1, "lacks pods ctl-0 (Running), ctl-1 (Running)")

	t.Log("all patched")
	s.must(s.patch(`{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}`))
	s.awaitRollout()
	s.awaitBalance()
	s.awaitStatus(0, "component checksum: mode patched")
	s.expectKeysAsReported("patched-")

	t.Log("a frozen pod's entry does not pass for a member")
	signal(syscall.SIGSTOP, "ctl-1")
	s.everyshard("enable ctl --failover").Expect(t, 1, "pod ctl-1", "must be running and patched")
	s.awaitStatus(1, "ctl-1 Running silent", "no longer writing")
	signal(syscall.SIGSTOP, "ctl-0", "ctl-2")
	s.awaitStatus(1, "none is writing Lease everyshard.ctl.checksum")
	signal(syscall.SIGCONT, "ctl-0", "ctl-1", "ctl-2")
	s.awaitBalance()

	t.Log("without failover, a dead pod's own bucket has no owner")
	node.Hold("ctl-1")
	signal(syscall.SIGKILL, "ctl-1")
	s.awaitStatus(1, "1 - unowned", "no owner for bucket 1: ctl-1 is", "--failover")
	node.Release("ctl-1")
	s.awaitBalance()

	t.Log("with failover, it is lent")
	writes := s.recordWrites()
	s.everyshard("enable ctl --failover").Expect(t, 0)
	s.expectWrites(writes(), "PATCH statefulsets/ctl")
	s.everyshard("enable ctl --failover").Expect(t, 0)
	s.expectWrites(writes())
	s.awaitRollout()
	s.awaitStatus(0, "Replica count in use: 3 (source: failover)")
	node.Hold("ctl-1")
	signal(syscall.SIGKILL, "ctl-1")
	s.awaitStatus(0, "Replica count in use: 2 (source: failover)", "extra 2 ctl-2 own")
	node.Release("ctl-1")
	s.awaitStatus(0, "1 ctl-1 own")

	t.Log("disable keeps the Leases until no pod has failover on")
	s.everyshard("disable ctl").Expect(t, 0, "Waiting for the pods", "role/everyshard-ctl deleted")
	if o := s.kubectl("", "get statefulsets,pods -o yaml").Expect(t, 0); o.Matches(0, "name: EVERYSHARD_FAILOVER") {
		t.Error("failover is still set:", o)
	}
}
