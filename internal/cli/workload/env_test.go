package workload

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// envOf returns the environment of pod web-3. ConfigMaps and Secrets are tested with the status command, on a real server.
func envOf(entries ...corev1.EnvVar) *Env {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "shop"}}
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "c", Env: entries}}
	return Sources(nil).Env(OfStatefulSet(set).FromTemplate("c", 3))
}

func fieldRef(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

func TestEnvExpandsAsTheKubeletDoes(t *testing.T) {
	for text, want := range map[string]string{
		"$(A)-$(INDEX).$(NS)": "a-3.shop",
		"$(POD)":              "web-3",
		"$$(A) $$$(A)":        "$(A) $a",
		"$(LATER) $(X)":       "$(LATER) first",
		"$(A $A $":            "$(A $A $",
		"$()":                 "$()",
	} {
		env := envOf(
			corev1.EnvVar{Name: "A", Value: "a"}, corev1.EnvVar{Name: "X", Value: "first"},
			fieldRef("POD", "metadata.name"), fieldRef("NS", "metadata.namespace"), fieldRef("INDEX", "metadata.labels['apps.kubernetes.io/pod-index']"),
			corev1.EnvVar{Name: "X", Value: text}, corev1.EnvVar{Name: "LATER", Value: "z"},
		)
		if got := env.Get("X"); got != want || env.Err() != nil {
			t.Errorf("%q gives %q, %v; want %q", text, got, env.Err(), want)
		}
	}
}

func TestEnvFailsOnlyForWhatIsLookedUp(t *testing.T) {
	doubling := []corev1.EnvVar{{Name: "X", Value: "x"}}
	for range 64 {
		doubling = append(doubling, corev1.EnvVar{Name: "X", Value: "$(X)$(X)"})
	}
	limit := corev1.EnvVar{Name: "X", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.cpu"}}}
	for want, env := range map[string]*Env{"longer than": envOf(doubling...), "known only inside": envOf(limit)} {
		if _, set := env.Lookup("OTHER"); set || env.Err() != nil {
			t.Errorf("another variable: set %t, error %v", set, env.Err())
		}
		env.Get("X")
		if err := env.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzEscapedTextIsNotExpanded(f *testing.F) {
	f.Add("$(A)$$($(")
	f.Fuzz(func(t *testing.T, text string) {
		env := envOf(corev1.EnvVar{Name: "A", Value: text})
		env.Expand(text)
		if got := env.Expand(strings.ReplaceAll(text, "$", "$$")); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	})
}
