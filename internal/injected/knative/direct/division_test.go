package direct

import (
	"math/rand/v2"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type change func(*appsv1.StatefulSet)

// statefulSet returns one that is at rest, but for the changes.
func statefulSet(replicas int32, changes ...change) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "ctl", Generation: 1},
		Spec:       appsv1.StatefulSetSpec{Replicas: &replicas},
		Status:     appsv1.StatefulSetStatus{ObservedGeneration: 1, Replicas: replicas, UpdatedReplicas: replicas, CurrentRevision: "a", UpdateRevision: "a"},
	}
	for _, change := range changes {
		change(set)
	}
	return set
}

func from(start int32) change {
	return func(set *appsv1.StatefulSet) { set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: start} }
}

func unobserved(set *appsv1.StatefulSet)  { set.Generation++ }
func oneLeaving(set *appsv1.StatefulSet)  { set.Status.Replicas++ }
func oneOutdated(set *appsv1.StatefulSet) { set.Status.UpdatedReplicas-- }
func newRevision(set *appsv1.StatefulSet) { set.Status.UpdateRevision = "b" }

func TestDivisionAtStart(t *testing.T) {
	for name, test := range map[string]struct {
		buckets, ordinal int
		set              *appsv1.StatefulSet
		want             Division
		waits            bool
	}{
		"fewer pods than buckets":       {8, 1, statefulSet(4), Division{0, 4}, false},
		"in a rollout":                  {8, 1, statefulSet(4, newRevision, oneOutdated), Division{0, 4}, false},
		"a pod for each bucket":         {8, 1, statefulSet(8), Division{}, false},
		"a surplus pod":                 {2, 3, statefulSet(4, oneLeaving), Division{0, 2}, false},
		"a removed pod is still there":  {8, 1, statefulSet(4, oneLeaving), Division{}, true},
		"scaled to nothing":             {8, 1, statefulSet(0), Division{}, false},
		"ordinals inside the buckets":   {8, 3, statefulSet(4, from(2)), Division{2, 4}, false},
		"ordinals beyond them":          {4, 5, statefulSet(6, from(2)), Division{2, 4}, false},
		"the same in a rollout":         {4, 5, statefulSet(6, from(2), newRevision, oneOutdated), Division{}, true},
		"16 buckets":                    {16, 1, statefulSet(4), Division{0, 4}, false},
		"16 buckets, and as many pods":  {16, 1, statefulSet(16), Division{}, false},
		"16 buckets in a rollout":       {16, 1, statefulSet(4, newRevision, oneOutdated), Division{}, true},
		"16 buckets after a rollout":    {16, 1, statefulSet(4, newRevision), Division{0, 4}, false},
		"16 buckets, a pod terminating": {16, 1, statefulSet(4, oneOutdated), Division{0, 4}, false},
		"16 buckets, a pod leaving":     {16, 1, statefulSet(4, oneLeaving), Division{0, 5}, true},
	} {
		c := choice{Caller: Caller{Ordinal: test.ordinal, Buckets: test.buckets}}
		if awaited := c.start(test.set); c.division != test.want || (awaited != "") != test.waits {
			t.Errorf("%s: got %v, awaiting %q; want %v", name, c.division, awaited, test.want)
		}
	}
}

func TestWhenAProcessRestarts(t *testing.T) {
	type states = []*appsv1.StatefulSet
	rollingOut := statefulSet(4, newRevision, oneOutdated)
	for name, test := range map[string]struct {
		buckets, ordinal int
		// The process starts at the first of the kept states, and goes on through the others.
		kept     states
		outdated *appsv1.StatefulSet
	}{
		"a scale-up, at once":             {8, 1, states{statefulSet(4), rollingOut}, statefulSet(5, unobserved)},
		"a scale-down, once it has ended": {8, 1, states{statefulSet(4), statefulSet(2, unobserved), statefulSet(2, oneLeaving)}, statefulSet(2)},
		"a scale-down that is undone":     {8, 1, states{statefulSet(4), statefulSet(2, oneLeaving), statefulSet(4)}, nil},
		"a pod that is scaled away":       {8, 3, states{statefulSet(4), statefulSet(2), statefulSet(0)}, nil},
		"scaling above the buckets":       {4, 1, states{statefulSet(4), statefulSet(9), statefulSet(5)}, statefulSet(3)},
		"a new first ordinal":             {8, 1, states{statefulSet(4)}, statefulSet(4, from(1), unobserved)},
		"the pod that it leaves out":      {8, 0, states{statefulSet(4)}, statefulSet(4, from(1), oneLeaving)},
		"16 buckets, as a rollout ends":   {16, 1, states{rollingOut, statefulSet(4, oneOutdated)}, statefulSet(4, newRevision)},
		"16 buckets, as a rollout begins": {16, 1, states{statefulSet(4), statefulSet(4, unobserved), statefulSet(4, oneOutdated)}, rollingOut},
		"16 buckets, under OnDelete":      {16, 1, states{statefulSet(4, newRevision), rollingOut}, nil},
	} {
		c := choice{Caller: Caller{Ordinal: test.ordinal, Buckets: test.buckets}}
		c.start(test.kept[0])
		for i, set := range test.kept {
			if c.outdatedBy(set) {
				t.Errorf("%s: it restarts at state %d", name, i)
			}
		}
		if test.outdated != nil && !c.outdatedBy(test.outdated) {
			t.Errorf("%s: it does not restart", name)
		}
	}
}

func TestOnlyAPodThatIsNextToGoWaitsForTheKubelet(t *testing.T) {
	begun := func(set *appsv1.StatefulSet) { set.Status.UpdateRevision, set.Status.UpdatedReplicas = "b", 0 }
	onDelete := func(set *appsv1.StatefulSet) { set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType }
	paused := func(set *appsv1.StatefulSet) {
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: set.Spec.Replicas}
	}
	if set := statefulSet(4, begun, from(1)); !(Caller{Ordinal: 4}).isNextToGo(set) || (Caller{Ordinal: 3}).isNextToGo(set) {
		t.Error("a rollout begins with the highest ordinal")
	}
	if !(Caller{Ordinal: 0}).isNextToGo(statefulSet(4, from(1))) {
		t.Error("a pod that has been scaled away does not wait")
	}
	for i, set := range []*appsv1.StatefulSet{statefulSet(4), statefulSet(4, newRevision, oneOutdated), statefulSet(4, begun, onDelete), statefulSet(4, begun, paused)} {
		if (Caller{Ordinal: 3}).isNextToGo(set) {
			t.Errorf("in state %d, the pod waits for a signal that will not come", i)
		}
	}
}

func TestNoStateRestartsAProcessThatStartedInIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		set := statefulSet(random.Int32N(16))
		for _, change := range []change{from(random.Int32N(4)), unobserved, oneLeaving, oneLeaving, oneOutdated, newRevision} {
			if random.IntN(2) == 0 {
				change(set)
			}
		}
		c := choice{Caller: Caller{Ordinal: random.IntN(16), Buckets: 1 + random.IntN(16)}}
		if c.start(set); c.outdatedBy(set) {
			t.Fatalf("%+v would restart for ever in %v", c, set)
		}
	}
}
