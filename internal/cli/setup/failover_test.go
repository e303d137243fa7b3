package setup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/claims/codec"
)

// Knative's StatefulSet mode is tested with the enable command, on a real server.
func TestFailoverRequiresEveryArgoCDPodInTheFence(t *testing.T) {
	type objects struct {
		set  *appsv1.StatefulSet
		pod  *corev1.Pod
		slot *coordinationv1.Lease
	}
	setEnv := func(name, value string) func(objects) {
		return func(o objects) {
			o.set.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: name, Value: value}}
		}
	}
	for want, edit := range map[string]func(objects){
		"<nil>":                            func(objects) {},
		"Leases lack pod ctl-0 (Running)":  func(o objects) { o.slot.Spec.RenewTime.Time = time.Now().Add(-time.Hour) },
		"Leases lack pod ctl-1 (Missing)":  func(o objects) { o.set.Spec.Replicas = new(int32(2)) },
		"has no pod":                       func(o objects) { o.set.Spec.Replicas, o.pod.OwnerReferences = new(int32(0)), nil },
		"finish the rollout first":         func(o objects) { o.pod.Spec.Containers[0].Image = "older" },
		"sets " + compat.EnvDisable:        setEnv(compat.EnvDisable, "true"),
		"sets " + compat.ArgoShardVariable: setEnv(compat.ArgoShardVariable, "0"),
	} {
		const container = "argocd-application-controller"
		set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "ctl", UID: "1", Generation: 1}}
		set.Spec.Selector, set.Spec.Template.Spec.Containers = &metav1.LabelSelector{}, []corev1.Container{{Name: container, Image: "patched"}}
		pod := workload.OfStatefulSet(set).FromTemplate(container, 0).Pod
		pod.OwnerReferences = []metav1.OwnerReference{{UID: set.UID, Controller: new(true)}}
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: container, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}}
		slot := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "everyshard-member-0"}}
		member := &claims.Member{Identity: "ctl-0_everyshard1-k3j2h.1", State: claims.Running, LeaseDurationSeconds: 600, Shard: &claims.Shard{Of: 1}}
		if err := (codec.Codec{}).Encode(claims.Lease{Member: member}, "", slot); err != nil {
			t.Fatal(err)
		}
		edit(objects{set, pod, slot})
		if err := requirePatched(t.Context(), fake.NewClientset(pod, slot), ofStatefulSet(set), nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
