package statefulset

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

func TestScaleOf(t *testing.T) {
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
		got := scaleOf(&appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Generation: 2},
			Spec:       appsv1.StatefulSetSpec{Replicas: &test.replicas, Ordinals: &appsv1.StatefulSetOrdinals{Start: test.start}},
			Status:     appsv1.StatefulSetStatus{Replicas: test.pods, ObservedGeneration: test.observed},
		})
		if got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
