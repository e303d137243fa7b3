package statefulset

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

func TestScaleIsRead(t *testing.T) {
	tests := map[string]struct {
		start, replicas, pods int32
		observed              int64
		want                  ordinal.Scaled
	}{
		"at rest":          {0, 4, 4, 2, ordinal.Scaled{Range: ordinal.Range{End: 4}, Settled: true}},
		"growing":          {0, 4, 2, 2, ordinal.Scaled{Range: ordinal.Range{End: 4}, Settled: true}},
		"pods outlive":     {0, 2, 4, 2, ordinal.Scaled{Range: ordinal.Range{End: 2}}},
		"not yet observed": {0, 4, 4, 1, ordinal.Scaled{Range: ordinal.Range{End: 4}}},
		"start above 0":    {5, 2, 2, 2, ordinal.Scaled{Range: ordinal.Range{Start: 5, End: 7}, Settled: true}},
	}
	for name, test := range tests {
		got := new(scaleReader).read(&appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Generation: 2},
			Spec:       appsv1.StatefulSetSpec{Replicas: &test.replicas, Ordinals: &appsv1.StatefulSetOrdinals{Start: test.start}},
			Status:     appsv1.StatefulSetStatus{Replicas: test.pods, ObservedGeneration: test.observed},
		})
		if got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestOneTemplateHoldsUntilThePodsMayDiffer(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*appsv1.StatefulSet)
		want bool
	}{
		"only scaled":    {func(*appsv1.StatefulSet) {}, true},
		"a new revision": {func(set *appsv1.StatefulSet) { set.Status.UpdateRevision = "b" }, false},
		"a template not seen": {func(set *appsv1.StatefulSet) {
			set.Spec.Template.Spec.Containers = []corev1.Container{{Image: "stock"}}
		}, false},
		"another strategy":      {func(set *appsv1.StatefulSet) { set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType }, false},
		"another with its name": {func(set *appsv1.StatefulSet) { set.UID = "other" }, false},
	} {
		set := &appsv1.StatefulSet{Status: appsv1.StatefulSetStatus{Replicas: 1, UpdatedReplicas: 1, CurrentRevision: "a", UpdateRevision: "a"}}
		var r scaleReader
		if !r.read(set).OneTemplate {
			t.Fatal("a StatefulSet at rest does not have one template")
		}
		r.read(nil)
		edited := set.DeepCopy()
		edited.Generation++
		test.edit(edited)
		if got := r.read(edited).OneTemplate; got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
