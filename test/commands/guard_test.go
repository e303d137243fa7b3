package commands

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const (
	countVariable = "STATEFUL_REPLICA_COUNT"
	argoVariable  = "ARGOCD_CONTROLLER_REPLICAS"
)

// tryScale asks, through /scale and by update, whether the StatefulSet may have that many replicas.
func (s *site) tryScale(name string, replicas int32) (viaScale, viaUpdate error) {
	sets, dry := s.client.AppsV1().StatefulSets(s.Namespace), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}}
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
	_, viaScale = sets.UpdateScale(s.Context(), name, scale, dry)
	set, err := sets.Get(s.Context(), name, metav1.GetOptions{})
	s.must(err)
	set.Spec.Replicas, set.ResourceVersion = &replicas, ""
	_, viaUpdate = sets.Update(s.Context(), set, dry)
	return viaScale, viaUpdate
}

func (s *site) awaitRefusal(name string, replicas int32) {
	s.Helper()
	s.await("the guard to refuse", func() bool {
		viaScale, viaUpdate := s.tryScale(name, replicas)
		return viaScale != nil && viaUpdate != nil
	})
}

// addStatefulSet creates a StatefulSet like ctl with 2 replicas and the label everyshard/guard=true.
func (s *site) addStatefulSet(name string, edit func(*appsv1.StatefulSet)) {
	s.Helper()
	w := s.Workload
	w.Name, w.Replicas, w.Env = name, 2, nil
	w.Edit = func(set *appsv1.StatefulSet) {
		set.Labels = map[string]string{"everyshard/guard": "true"}
		set.Spec.Template.Spec.ServiceAccountName = "ctl"
		edit(set)
	}
	s.must(w.Launch(s.Context(), s.plane))
}

func withEnv(variables ...corev1.EnvVar) func(*appsv1.StatefulSet) {
	return func(set *appsv1.StatefulSet) {
		c := &set.Spec.Template.Spec.Containers[0]
		c.Env = append(c.Env, variables...)
	}
}

func literal(name, value string) corev1.EnvVar { return corev1.EnvVar{Name: name, Value: value} }

func fromConfigMap(variable, name, key string) corev1.EnvVar {
	return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{
		ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: key},
	}}
}

func TestGuard(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 2, Replicas: 2, Env: map[string]string{countVariable: "2"}})
	s.kubectl(s.everyshard("guard").Expect(t, 0).Stdout, "apply -f -").Expect(t, 0, "validatingadmissionpolicybinding")
	s.kubectl(s.everyshard("guard -o json").Stdout, "apply --dry-run=server -f -").Expect(t, 0, "validatingadmissionpolicybinding")

	two := withEnv(literal(countVariable, "2"))
	owner, err := s.client.CoreV1().ConfigMaps(s.Namespace).Get(t.Context(), "config-logging", metav1.GetOptions{})
	s.must(err)
	ownedBy := func(controller bool) func(*appsv1.StatefulSet) {
		return func(set *appsv1.StatefulSet) {
			two(set)
			set.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, Controller: &controller}}
		}
	}
	cases := map[string]struct {
		edit    func(*appsv1.StatefulSet)
		to      int32
		refusal string
	}{
		"up":              {two, 3, "3 replicas would contradict STATEFUL_REPLICA_COUNT=2"},
		"down":            {two, 1, "1 replicas would contradict"},
		"argo":            {withEnv(literal(argoVariable, "2")), 3, "ARGOCD_CONTROLLER_REPLICAS=2"},
		"whitespace":      {withEnv(literal(countVariable, " 02\n")), 3, "STATEFUL_REPLICA_COUNT=02"},
		"last-duplicate":  {withEnv(literal(countVariable, "3"), literal(countVariable, "2")), 3, "STATEFUL_REPLICA_COUNT=2"},
		"plain-owner":     {ownedBy(false), 3, "would contradict"},
		"from-zero-wrong": {func(set *appsv1.StatefulSet) { two(set); *set.Spec.Replicas = 0 }, 3, "would contradict"},
		"second-container": {func(set *appsv1.StatefulSet) {
			two(set)
			set.Spec.Template.Spec.Containers = append([]corev1.Container{{Name: "proxy", Image: "proxy"}}, set.Spec.Template.Spec.Containers...)
		}, 3, "in container controller"},

		"to-zero":          {two, 0, ""},
		"from-zero":        {func(set *appsv1.StatefulSet) { two(set); *set.Spec.Replicas = 0 }, 2, ""},
		"to-the-count":     {withEnv(literal(countVariable, "5")), 5, ""},
		"stale-unscaled":   {withEnv(literal(countVariable, "5")), 2, ""},
		"no-variable":      {withEnv(), 3, ""},
		"value-from":       {withEnv(fromConfigMap(countVariable, "counts", "replicas")), 3, ""},
		"reference":        {withEnv(literal(countVariable, "$(REPLICAS)")), 3, ""},
		"another-owner":    {ownedBy(true), 3, ""},
		"label-false":      {func(set *appsv1.StatefulSet) { two(set); set.Labels["everyshard/guard"] = "false" }, 3, ""},
		"overridden-count": {withEnv(literal(countVariable, "2"), literal(countVariable, "3")), 3, ""},
	}
	for name, tt := range cases {
		s.addStatefulSet(name, tt.edit)
	}
	// The server learns of StatefulSets in order, so once it guards this one it knows them all.
	s.addStatefulSet("last", two)
	s.awaitRefusal("last", 3)
	for name, tt := range cases {
		viaScale, viaUpdate := s.tryScale(name, tt.to)
		for route, err := range map[string]error{"/scale": viaScale, "update": viaUpdate} {
			if (err == nil) != (tt.refusal == "") || !strings.Contains(fmt.Sprint(err), tt.refusal) {
				t.Errorf("%s, by %s: got %v, want refusal %q", name, route, err, tt.refusal)
			}
		}
	}

	t.Log("a StatefulSet without the label scales freely: beside guarded ones, and under a guarded one's name elsewhere")
	s.kubectl("", "scale statefulset ctl --replicas 3").Expect(t, 0)
	elsewhere := newSite(t, s.plane, rig.Workload{Buckets: 2})
	elsewhere.addStatefulSet("up", func(set *appsv1.StatefulSet) { two(set); set.Labels = nil })
	elsewhere.kubectl("", "scale statefulset up --replicas 3").Expect(t, 0)

	t.Log("the command in the refusal changes both together")
	s.addStatefulSet("both", withEnv(literal(countVariable, "2"), literal(argoVariable, "2")))
	s.awaitRefusal("both", 5)
	refusal := s.kubectl("", "scale statefulset both --replicas 5").Expect(t, 1, "Change both in one update")
	advice := regexp.MustCompile(`kubectl (patch .* -p) '(.*)'`).FindStringSubmatch(refusal.Stderr)
	if advice == nil {
		t.Fatal("no command in", refusal)
	}
	s.kubectl("", advice[1], advice[2]).Expect(t, 0)
	s.kubectl("", "get statefulset both -o jsonpath={.spec.replicas}:{..env[*].value}").Expect(t, 0, "5:", "5 5")

	t.Log("removing the label ends the guard")
	s.kubectl("", "label statefulset up everyshard/guard-").Expect(t, 0)
	s.eventually(func() clitest.Outcome { return s.kubectl("", "scale statefulset up --replicas 3") }, 0)
}
