package commands

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func (s *site) expectWrites(got []string, want ...string) {
	s.Helper()
	if !slices.Equal(got, want) {
		s.Fatalf("write requests: got %q, want %q", got, want)
	}
}

// values returns the values of the first container's entries of that name.
func (s *site) values(name string) string {
	s.Helper()
	var values []string
	for _, entry := range s.statefulSet().Spec.Template.Spec.Containers[0].Env {
		if entry.Name == name {
			values = append(values, entry.Value)
		}
	}
	return strings.Join(values, ",")
}

func (s *site) expectAsBefore(before *appsv1.StatefulSet) {
	s.Helper()
	after := s.statefulSet()
	if diff := cmp.Diff(before.Spec, after.Spec) + cmp.Diff(before.Annotations, after.Annotations); diff != "" {
		s.Fatalf("the StatefulSet differs (-before +after):\n%s", diff)
	}
	if o := s.kubectl("", "get roles,rolebindings -o name").Expect(s.T, 0); strings.Contains(o.Stdout, "everyshard") {
		s.Fatal("RBAC was left behind:", o)
	}
}

func TestEnableConverges(t *testing.T) {
	t.Parallel()
	for _, gate := range []bool{false, true} {
		t.Run(fmt.Sprint("MaxUnavailableStatefulSet=", gate), func(t *testing.T) {
			t.Parallel()
			plane := sharedPlane.Get(t)
			if gate {
				plane = controlplane.ForTest(t, maxUnavailableGate(true))
			}
			s := newSite(t, plane, rig.Workload{Buckets: 8, Replicas: 4, NoLeases: true, Edit: func(set *appsv1.StatefulSet) {
				set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{
					Type:          appsv1.RollingUpdateStatefulSetStrategyType,
					RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{MaxUnavailable: new(intstr.FromInt32(2))},
				}
			}})
			s.must(s.Launch(t.Context(), plane))
			before := s.statefulSet()
			if update := before.Spec.UpdateStrategy.RollingUpdate; update.Partition == nil || (update.MaxUnavailable != nil) != gate {
				t.Fatalf("the server should default partition, and keep maxUnavailable only with the gate on: %v", update)
			}
			writes := s.recordWrites()

			s.everyshard("enable ctl --declare-count").Expect(t, 0, "role/everyshard-ctl created", "statefulset/ctl configured", "the pods restart")
			s.expectWrites(writes(), "POST roles", "POST rolebindings", "PATCH statefulsets/ctl")
			want := before.Spec.DeepCopy()
			want.Template.Spec.Containers[0].Env = append(want.Template.Spec.Containers[0].Env, literal(countVariable, "4"))
			if diff := cmp.Diff(*want, s.statefulSet().Spec); diff != "" {
				t.Errorf("spec (-want +got):\n%s", diff)
			}
			s.awaitAccess("apps", "statefulsets", "ctl", true)
			s.awaitAccess("apps", "statefulsets", "other", false)
			s.awaitAccess("coordination.k8s.io", "leases", "", true)

			for _, again := range []string{"enable ctl --declare-count", "enable statefulset/ctl"} {
				s.everyshard(again).Expect(t, 0, "role/everyshard-ctl unchanged", "statefulset/ctl unchanged")
				s.expectWrites(writes())
			}

			s.must(s.patch(`{"spec":{"replicas":5}}`))
			s.everyshard("enable ctl --declare-count -o json").Expect(t, 0, `"action": "configured"`)
			s.expectWrites(writes(), "PATCH statefulsets/ctl")
			if got := s.values(countVariable); got != "5" {
				t.Errorf("%s=%s after scaling to 5", countVariable, got)
			}
			s.must(s.patch(`{"spec":{"replicas":4}}`))

			s.everyshard("disable ctl --dry-run").Expect(t, 0, "role/everyshard-ctl deleted", "dry run")
			s.expectWrites(writes())
			s.everyshard("disable ctl").Expect(t, 0)
			s.expectWrites(writes(), "PATCH statefulsets/ctl", "DELETE rolebindings/everyshard-ctl", "DELETE roles/everyshard-ctl")
			s.expectAsBefore(before)
			s.everyshard("disable ctl").Expect(t, 0, "unchanged")
			s.expectWrites(writes())
		})
	}
}

func TestEnableGrantsLeasesOnlyWhereLacking(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 2, Replicas: 2})
	writes := s.recordWrites()
	rules := func() clitest.Outcome {
		return s.kubectl("", "get role everyshard-ctl -o jsonpath={.rules[*].resources}")
	}

	s.everyshard("enable ctl").Expect(t, 0, "statefulset/ctl unchanged")
	s.expectWrites(writes(), "POST roles", "POST rolebindings")
	if got := rules().Stdout; got != `["statefulsets"]` {
		t.Errorf("the Role covers %s", got)
	}
	s.everyshard("enable ctl").Expect(t, 0)
	s.expectWrites(writes())

	s.kubectl("", "patch role leases --type json -p", `[{"op":"replace","path":"/rules/0/verbs","value":["list","create"]}]`).Expect(t, 0)
	s.awaitAccess("coordination.k8s.io", "leases", "", false)
	s.everyshard("enable ctl").Expect(t, 0, "role/everyshard-ctl configured")
	rules().Expect(t, 0, "leases")

	s.must(s.patch(`{"spec":{"template":{"spec":{"serviceAccountName":"default"}}}}`))
	s.everyshard("enable ctl").Expect(t, 0, "rolebinding/everyshard-ctl configured", "every other pod")
	s.awaitAccess("apps", "statefulsets", "ctl", false)

	s.kubectl("", "delete statefulset ctl").Expect(t, 0)
	s.everyshard("disable ctl").Expect(t, 0, "role/everyshard-ctl deleted")
	s.everyshard("disable ctl").Expect(t, 1, "not found")
}

func TestDisableRestoresWhatWasThere(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*appsv1.StatefulSet){
		"another value": withEnv(literal(countVariable, "2"), literal("AFTER", "x")),
		"same value":    withEnv(literal(countVariable, "3")),
		"valueFrom":     withEnv(fromConfigMap(countVariable, "counts", "replicas")),
		"duplicates":    withEnv(literal(countVariable, "1"), literal(countVariable, "2")),
		"no env at all": func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Env = nil },
		"annotated":     func(set *appsv1.StatefulSet) { set.Annotations = map[string]string{"team/owner": "ci"} },
	} {
		t.Run(name, func(t *testing.T) {
			s := launch(t, rig.Workload{Buckets: 3, Replicas: 3, Edit: edit})
			before := s.statefulSet()
			s.everyshard("enable ctl --declare-count").Expect(t, 0)
			if got := s.values(countVariable); !strings.HasSuffix(got, "3") {
				t.Errorf("%s=%s, want 3", countVariable, got)
			}
			s.everyshard("disable ctl --failover").Expect(t, 0, "statefulset/ctl unchanged")
			s.everyshard("disable ctl").Expect(t, 0)
			s.expectAsBefore(before)
		})
	}
}

func TestEnableKeepsAConcurrentEdit(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 3, Replicas: 3, Edit: withEnv(literal(countVariable, "1"))})
	var once sync.Once
	s.intercept(func(r *http.Request) {
		if r.Method == http.MethodPatch {
			once.Do(func() {
				if err := s.patch(`{"spec":{"replicas":6,"template":{"spec":{"containers":[{"name":"controller","env":[{"name":"FIRST","value":"kept"}]}]}}}}`); err != nil {
					t.Error(err)
				}
			})
		}
	})
	s.everyshard("enable ctl --declare-count").Expect(t, 0, "role/everyshard-ctl created")
	if got := s.values("FIRST") + " " + s.values(countVariable); got != "kept 6" {
		t.Errorf("got %q, want the other edit kept and the new count", got)
	}
}

func TestEnableLeavesAnOwnedStatefulSetAlone(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 8, Replicas: 4})
	s.ownedByOperator()
	writes := s.recordWrites()
	if o := s.everyshard("enable ctl --declare-count --dry-run").Expect(t, 0, "STATEFUL_REPLICA_COUNT=4"); strings.Contains(o.Stdout, "StatefulSet") {
		t.Error("the manifests include the StatefulSet:", o)
	}
	s.everyshard("enable ctl --declare-count").Expect(t, 0, "ConfigMap/config-logging owns the StatefulSet", "STATEFUL_REPLICA_COUNT=4")
	s.expectWrites(writes(), "POST roles", "POST rolebindings")
}

func TestEnableDryRunPrintsWhatEnableDoes(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"yaml", "json"} {
		t.Run(format, func(t *testing.T) {
			s := launch(t, rig.Workload{Buckets: 8, Replicas: 4, NoLeases: true, Edit: func(set *appsv1.StatefulSet) {
				set.Spec.Template.Spec.Containers = append(set.Spec.Template.Spec.Containers, corev1.Container{Name: "proxy", Image: "proxy"})
			}})
			before, writes := s.statefulSet(), s.recordWrites()
			command := "enable ctl --declare-count --dry-run -o " + format
			manifests := s.everyshard(command).Expect(t, 0).Stdout
			for _, noise := range []string{"resourceVersion", "creationTimestamp", "partition", "status", "proxy"} {
				if strings.Contains(manifests, noise) {
					t.Errorf("%s is in the manifests:\n%s", noise, manifests)
				}
			}
			s.kubectl(manifests, "apply --server-side -f -").Expect(t, 0)
			s.everyshard("enable ctl --declare-count").Expect(t, 0)
			if diff := cmp.Diff(manifests, s.everyshard(command).Stdout); diff != "" {
				t.Errorf("the manifests changed once applied:\n%s", diff)
			}
			s.expectWrites(writes())
			s.everyshard("disable ctl").Expect(t, 0)
			s.expectAsBefore(before)
		})
	}
}

func TestEnableDryRunIsAKustomizePatch(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 8, Replicas: 4})
	documents := strings.Split(s.everyshard("enable ctl --declare-count --dry-run").Expect(t, 0).Stdout, "---\n")
	dir := t.TempDir()
	for name, text := range map[string]string{
		"kustomization.yaml": "{resources: [base.yaml], patches: [{path: patch.yaml}]}",
		"base.yaml":          s.kubectl("", "get statefulset ctl -o yaml").Stdout,
		"patch.yaml":         documents[len(documents)-1],
	} {
		s.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	s.kubectl("", "kustomize", dir).Expect(t, 0, `name: STATEFUL_REPLICA_COUNT value: "4"`, "name: STATEFUL_SERVICE_NAME", "image: stock")
}

func TestANamespaceAdminCanEnableAndDisable(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 2, Replicas: 2, NoLeases: true})
	s.plane.RequireControllerManager(t)
	before, admin := s.statefulSet(), s.as("owner", nil)
	s.kubectl("", "create rolebinding admin --clusterrole admin --serviceaccount "+s.Namespace+":owner").Expect(t, 0)
	admin.awaitAccess("coordination.k8s.io", "leases", "", true)
	admin.awaitAccess("rbac.authorization.k8s.io", "roles", "", true)
	admin.awaitAccess("apps", "statefulsets", "", true)
	admin.everyshard("enable ctl --declare-count").Expect(t, 0)
	admin.everyshard("disable ctl").Expect(t, 0)
	s.expectAsBefore(before)
}

func TestEnableRefusals(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 2, Replicas: 2})
	s.markRunning("ctl", 0, 1)
	before := s.statefulSet()
	s.everyshard("enable ctl --failover").Expect(t, 1, "every pod must be running and patched", "ctl-0 (Running), ctl-1 (Running)")
	s.everyshard("enable ctl --failover --dry-run").Expect(t, 1, "running and patched")
	s.everyshard("enable ctl --declare-count -c nope").Expect(t, 1, `no container "nope"`, "controller")
	s.everyshard("enable ctl -c controller").Expect(t, 1, "--declare-count")
	s.everyshard("enable nope").Expect(t, 1, `"nope" not found`)
	s.everyshard("enable deploy/ctl").Expect(t, 1, `deployments.apps "ctl" not found`)
	s.everyshard("enable pod/ctl").Expect(t, 1, "not the name of a StatefulSet or a Deployment")
	s.as("nobody", nil).everyshard("enable ctl").Expect(t, 1, `cannot get resource "statefulsets"`)

	t.Log("a missing permission for the last write takes back the earlier ones")
	s.as("granter", map[string]string{
		"apps/statefulsets":                              "get,list,watch",
		"rbac.authorization.k8s.io/roles":                "get,create,delete",
		"rbac.authorization.k8s.io/rolebindings":         "get,create,delete",
		"authorization.k8s.io/localsubjectaccessreviews": "create",
	}).everyshard("enable ctl --declare-count").Expect(t, 1, `cannot patch resource "statefulsets"`)
	s.expectAsBefore(before)

	s.must(s.patch(`{"spec":{"replicas":0}}`))
	s.everyshard("enable ctl --declare-count").Expect(t, 1, "0 replicas")

	s.kubectl("", "create role everyshard-ctl --verb get --resource pods").Expect(t, 0)
	s.everyshard("enable ctl").Expect(t, 1, "was not made by everyshard")
	s.everyshard("disable ctl").Expect(t, 1, "was not made by everyshard")
	_, err := s.client.RbacV1().Roles(s.Namespace).Get(t.Context(), "everyshard-ctl", metav1.GetOptions{})
	s.must(err)
}

func TestDisableKeepsLeasesWhileFailoverIsOn(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1, NoLeases: true, Env: map[string]string{"EVERYSHARD_FAILOVER": "true"}, Edit: func(set *appsv1.StatefulSet) {
		set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	}})
	s.markRunning("ctl", 0)
	s.everyshard("enable ctl").Expect(t, 0)
	s.everyshard("disable ctl").Expect(t, 1, "remove the variable first")

	s.kubectl("", "set env statefulset/ctl EVERYSHARD_FAILOVER-").Expect(t, 0)
	s.everyshard("disable ctl --timeout 1s").Expect(t, 1, "pod ctl-0 still has failover on")
	s.awaitAccess("coordination.k8s.io", "leases", "", true)

	s.kubectl("", "delete pod ctl-0 --wait=false").Expect(t, 0)
	s.everyshard("disable ctl").Expect(t, 0, "role/everyshard-ctl deleted")
}
