package argocd

import (
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/sharding"
)

func statefulSet(replicas int32, edit func(*appsv1.StatefulSet)) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "ctl"},
		Spec:       appsv1.StatefulSetSpec{Replicas: &replicas},
		Status:     appsv1.StatefulSetStatus{Replicas: replicas, UpdatedReplicas: replicas, CurrentRevision: "a", UpdateRevision: "a"},
	}
	edit(set)
	return set
}

func TestAStatefulSetIsUniformOnlyIfNoPodCanDiffer(t *testing.T) {
	for name, test := range map[string]struct {
		edit    func(*appsv1.StatefulSet)
		uniform bool
	}{
		"at rest":        {func(*appsv1.StatefulSet) {}, true},
		"growing":        {func(s *appsv1.StatefulSet) { s.Status.Replicas, s.Status.UpdatedReplicas = 1, 1 }, true},
		"shrinking":      {func(s *appsv1.StatefulSet) { s.Status.Replicas = 3 }, true},
		"just edited":    {func(s *appsv1.StatefulSet) { s.Generation++ }, false},
		"rolling out":    {func(s *appsv1.StatefulSet) { s.Status.UpdateRevision, s.Status.UpdatedReplicas = "b", 1 }, false},
		"rolling back":   {func(s *appsv1.StatefulSet) { s.Status.UpdatedReplicas = 1 }, false},
		"OnDelete, done": {func(s *appsv1.StatefulSet) { s.Status.UpdateRevision = "b" }, true},
		"with a partition": {func(s *appsv1.StatefulSet) {
			s.Status.UpdateRevision, s.Spec.UpdateStrategy.RollingUpdate = "b", &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
		}, false},
	} {
		if got := sizeOfStatefulSet(statefulSet(2, test.edit)); got != (Size{2, test.uniform}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestTheShardIsThePodsPlaceInItsStatefulSet(t *testing.T) {
	for start, shard := range []int64{1, 0} {
		synctest.Test(t, func(t *testing.T) {
			p := &pod{clusters: []sharding.Cluster{cluster("red", shard)}}
			p.Replica = FromEnvironment(p, "legacy", func(string) string { return "" }, Name{"ctl-1", true})
			p.run(t, statefulSet(2, func(s *appsv1.StatefulSet) { s.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: int32(start)} }))
			if time.Sleep(time.Second); !p.manages(c1) || p.logged("error ") > 0 || p.logged("has 2 replicas, which wins") != 1 {
				t.Errorf("with ordinals from %d, pod 1 does not have shard %d, or its log is wrong: %q", start, shard, p.lines)
			}
		})
	}
}
