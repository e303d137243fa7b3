package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/internal/cli/observe"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// exampleImages builds examples/checksum as it is, and again after everyshard patch.
func exampleImages(s *site) map[string]string {
	s.Helper()
	dir := s.TempDir()
	module := filepath.Join(dir, "checksum")
	images := map[string]string{"stock": filepath.Join(dir, "stock"), "patched": filepath.Join(dir, "patched")}
	s.must(os.CopyFS(module, os.DirFS(filepath.Join("..", "..", "examples", "checksum"))))
	s.must(rig.Build(s.Context(), module, images["stock"]))
	clitest.Run(s.Context(), "patch", module).Expect(s.T, 0)
	s.must(rig.Build(s.Context(), module, images["patched"]))
	return images
}

func (s *site) awaitRollout() {
	s.Helper()
	s.kubectl("", "rollout status statefulset/ctl --timeout 3m").Expect(s.T, 0)
}

// expectKeysAsReported creates objects, and checks that the pod that status names is the one that reconciles each.
func (s *site) expectKeysAsReported(prefix string) {
	s.Helper()
	configMaps := s.client.CoreV1().ConfigMaps(s.Namespace)
	for i := range 12 {
		meta := metav1.ObjectMeta{Name: fmt.Sprint(prefix, i), Labels: map[string]string{"checksum.example.com/enabled": "true"}}
		_, err := configMaps.Create(s.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
		s.must(err)
		owners := s.report("status ctl --key " + s.Namespace + "/" + meta.Name).Key.Owners
		var by []string
		s.await("a reconcile of "+meta.Name, func() bool {
			configMap, err := configMaps.Get(s.Context(), meta.Name, metav1.GetOptions{})
			s.must(err)
			if pod, ok := configMap.Annotations["checksum.example.com/reconciled-by"]; ok {
				by = []string{pod}
			}
			return by != nil || len(owners) == 0
		})
		if !slices.Equal(owners, by) {
			s.Errorf("%s was reconciled by %q, and status named %q", meta.Name, by, owners)
		}
	}
}

// TestCommandsFollowARealFleet takes running controllers from stock to failover and back.
func TestCommandsFollowARealFleet(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedPlane.Get(t), rig.Workload{
		Buckets: 6, Replicas: 3, NoLeases: true,
		Timings: map[string]string{"lease-duration": "8s", "renew-deadline": "6s", "retry-period": "1s"},
		Env:     map[string]string{"CLUSTER_DOMAIN": "corp.example"},
		Edit:    withEnv(rig.FieldVar("POD_NAME", "metadata.name")),
	})
	s.plane.RequireControllerManager(t)
	node, err := kubelet.Start(s.plane, kubelet.Options{Namespace: s.Namespace, Images: exampleImages(s), ReadyLine: rig.ReadyLine})
	s.must(err)
	t.Cleanup(func() { s.must(node.Stop()) })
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
	s.everyshard("status ctl").Expect(t, 1, "mode stock", "no owner for buckets 3, 4, 5")
	s.expectKeysAsReported("stock-")

	t.Log("one patched canary, with no permission but those from enable")
	s.everyshard("enable ctl").Expect(t, 0)
	s.awaitAccess("coordination.k8s.io", "leases", "", true)
	s.must(s.patch(`{"spec":{"updateStrategy":{"rollingUpdate":{"partition":2}},` + patchedImage + `}}`))
	s.awaitStatus(0, "mode mixed", "Count: 3 (source: statefulset)", "ctl-0 Running stock 0", "ctl-2 Running member 2,3,4,5", "5 ctl-2 loan")
	s.everyshard("enable ctl --failover").Expect(t, 1, "lacks pods ctl-0 (Running), ctl-1 (Running)")

	t.Log("all patched")
	s.must(s.patch(`{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}`))
	s.awaitRollout()
	balanced := func() bool {
		fleet := s.report("status ctl")
		return len(fleet.Problems) == 0 && !slices.ContainsFunc(fleet.Pods, func(p observe.Pod) bool { return len(p.Buckets) != 2 })
	}
	s.await("two buckets on each pod", balanced)
	s.everyshard("status ctl").Expect(t, 0, "component checksum: mode patched")
	s.expectKeysAsReported("patched-")

	t.Log("a frozen pod's entry does not pass for a member")
	signal(syscall.SIGSTOP, "ctl-1")
	s.everyshard("enable ctl --failover").Expect(t, 1, "pod ctl-1", "patched member")
	s.awaitStatus(1, "ctl-1 Running silent", "no longer writing")
	signal(syscall.SIGSTOP, "ctl-0", "ctl-2")
	s.awaitStatus(1, "none is writing Lease everyshard.ctl.checksum")
	signal(syscall.SIGCONT, "ctl-0", "ctl-1", "ctl-2")
	s.await("two buckets on each pod", balanced)

	t.Log("without failover, a dead pod's home has no owner")
	node.Hold("ctl-1")
	signal(syscall.SIGKILL, "ctl-1")
	s.awaitStatus(1, "1 - unowned", "no owner for bucket 1: ctl-1 is", "--failover")
	node.Release("ctl-1")
	s.await("two buckets on each pod", balanced)

	t.Log("with failover, it is lent")
	writes := s.recordWrites()
	s.everyshard("enable ctl --failover").Expect(t, 0)
	s.expectWrites(writes(), "PATCH statefulsets/ctl")
	s.everyshard("enable ctl --failover").Expect(t, 0)
	s.expectWrites(writes())
	s.awaitRollout()
	s.awaitStatus(0, "Count: 3 (source: failover)")
	node.Hold("ctl-1")
	signal(syscall.SIGKILL, "ctl-1")
	s.awaitStatus(0, "Count: 2 (source: failover)", "loan 2 ctl-2 home")
	node.Release("ctl-1")
	s.awaitStatus(0, "1 ctl-1 home")

	t.Log("disable keeps the Leases until no pod has failover on")
	s.everyshard("disable ctl").Expect(t, 0, "Waiting for the pods", "role/everyshard-ctl deleted")
	if o := s.kubectl("", "get statefulsets,pods -o yaml").Expect(t, 0); o.Matches(0, "name: EVERYSHARD_FAILOVER") {
		t.Error("failover is still set:", o)
	}
}

// TestStatusReadsTheRecord covers states that a real fleet passes through too quickly to catch.
func TestStatusReadsTheRecord(t *testing.T) {
	t.Parallel()
	const nobody = -1
	for name, tt := range map[string]struct {
		replicas int32
		members  []int
		holders  []int
		edit     func(*ordinal.Record)
		problems string
		texts    []string
	}{
		"surplus members stand by": {replicas: 3, members: []int{0, 1, 2}, holders: []int{0, 1}, texts: []string{"ctl-2 Running member -", "source: inferred"}},
		"surplus stock pod":        {replicas: 3, members: []int{0, 1}, holders: []int{0, 1}, problems: "surplus-pods"},
		"draining": {
			replicas: 2, members: []int{0, 1}, holders: []int{0, 0, 1}, problems: "draining", texts: []string{"1 ctl-0 draining"},
			edit: func(r *ordinal.Record) { r.Members[0].Draining = []int{1} },
		},
		"handoff":                 {replicas: 2, members: []int{0, 1}, holders: []int{0, 1, nobody}, problems: "in-transit"},
		"a stock pod's home lent": {replicas: 2, members: []int{0}, holders: []int{0, 0}, problems: "contested", texts: []string{"bucket 1 is reconciled by pods ctl-0, ctl-1"}},
		"scaled down": {
			replicas: 1, members: []int{0, 1}, holders: []int{0, nobody}, problems: "awaiting-grace", texts: []string{"absence grace"},
			edit: func(r *ordinal.Record) { r.Members[1].State = ordinal.Left },
		},
		"count declared too high": {
			replicas: 2, members: []int{1}, holders: []int{nobody, 1, nobody}, problems: "reserved-without-pod", texts: []string{"0 ctl-0 home", "no owner for bucket 2:"},
			edit: func(r *ordinal.Record) { r.Members[0].Count = ordinal.Count{Source: ordinal.Declared, Declared: 3} },
		},
		"rolled back": {
			replicas: 2, members: []int{0, 1}, holders: []int{nobody, nobody}, texts: []string{"mode stock"},
			edit: func(r *ordinal.Record) { r.Members[0].State, r.Members[1].State = ordinal.Left, ordinal.Left },
		},
		"stock pod with another bucket count": {
			replicas: 2, members: []int{1}, holders: []int{nobody, 1}, problems: "names-differ", texts: []string{"pod ctl-0:", "asks for 2 buckets"},
			edit: func(r *ordinal.Record) {
				r.Names.Buckets, r.Members[0].Wants.Buckets, r.Holders = 3, 3, append(r.Holders, 1)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := launch(t, rig.Workload{Buckets: len(tt.holders), Replicas: tt.replicas})
			s.markRunning("ctl", upTo(tt.replicas)...)
			names := ordinal.Names{Prefix: "http://ctl-", Suffix: ".ctl." + s.Namespace + ".svc.corp.example:80", Buckets: len(tt.holders)}
			record := &ordinal.Record{Version: ordinal.Version, Names: names, Holders: tt.holders}
			const hour = ordinal.Duration(time.Hour)
			for _, n := range tt.members {
				record.Members = append(record.Members, ordinal.Member{
					Pod: s.Pod(n), Ordinal: n, Nonce: "n", State: ordinal.Running, Wants: names, Count: ordinal.Count{Source: ordinal.Inferred},
					Timings: ordinal.Timings{RetryPeriod: hour, RenewDeadline: 2 * hour, LeaseDuration: 3 * hour, AbsenceGrace: hour},
				})
			}
			if tt.edit != nil {
				tt.edit(record)
			}
			text, err := record.Encode()
			s.must(err)
			_, err = s.client.CoordinationV1().Leases(s.Namespace).Create(t.Context(), &coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{
					Name:        "everyshard.ctl.c",
					Labels:      map[string]string{ordinal.ManagedByLabel: ordinal.ManagedBy},
					Annotations: map[string]string{ordinal.StatefulSetAnnotation: "ctl", ordinal.RecordAnnotation: text},
				},
				Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())},
			}, metav1.CreateOptions{})
			s.must(err)

			s.everyshard("status ctl").Expect(t, min(len(tt.problems), 1), tt.texts...)
			if got := problemCodes(s.report("status ctl")); got != tt.problems {
				t.Errorf("problems: got %q, want %q", got, tt.problems)
			}
		})
	}
}
