package podtemplate

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

// template takes containers such as "name A=1 B=@", where @ stands for a valueFrom.
func template(containers ...string) *corev1.PodTemplateSpec {
	t := &corev1.PodTemplateSpec{}
	for _, text := range containers {
		words := strings.Fields(text)
		c := corev1.Container{Name: words[0]}
		for _, word := range words[1:] {
			name, value, _ := strings.Cut(word, "=")
			variable := corev1.EnvVar{Name: name, Value: value}
			if value == "@" {
				variable = corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}
			}
			c.Env = append(c.Env, variable)
		}
		t.Spec.Containers = append(t.Spec.Containers, c)
	}
	return t
}

func TestApply(t *testing.T) {
	const ordinal, count = " STATEFUL_CONTROLLER_ORDINAL=@", " STATEFUL_REPLICA_COUNT="
	for name, tt := range map[string]struct {
		given, want *corev1.PodTemplateSpec
		settings    Settings
		err         string
	}{
		"no settings": {given: template("a"+count+"2", "b"), want: template("a"+count+"2", "b")},
		"only container": {
			given: template("a X=1"), settings: Settings{ReplicaCount: 4, Failover: true},
			want: template("a X=1" + count + "4 EVERYSHARD_FAILOVER=true"),
		},
		"containers in ordinal mode, not the sidecar": {
			given: template("proxy", "a"+ordinal, "b"+ordinal), settings: Settings{ReplicaCount: 4},
			want: template("proxy", "a"+ordinal+count+"4", "b"+ordinal+count+"4"),
		},
		"Argo CD's count": {
			given: template("a ARGOCD_CONTROLLER_REPLICAS=3"), settings: Settings{ReplicaCount: 2, ArgoCD: true},
			want: template("a ARGOCD_CONTROLLER_REPLICAS=2"),
		},
		"named container": {
			given: template("a"+ordinal, "b"), settings: Settings{ReplicaCount: 4, Container: "b"},
			want: template("a"+ordinal, "b"+count+"4"),
		},
		"valueFrom is replaced in place": {
			given: template("a" + count + "@ X=1"), settings: Settings{ReplicaCount: 4},
			want: template("a" + count + "4 X=1"),
		},
		"the last duplicate counts": {
			given: template("a" + count + "4" + count + "2"), settings: Settings{ReplicaCount: 4},
			want: template("a" + count + "4" + count + "4"),
		},
		"no container fits": {given: template("a", "b"), settings: Settings{Failover: true}, err: `one of ["a" "b"]`},
		"unknown container": {given: template("a"), settings: Settings{Failover: true, Container: "z"}, err: `no container "z"`},
		"negative count":    {given: template("a"), settings: Settings{ReplicaCount: -1}, err: "-1"},
	} {
		t.Run(name, func(t *testing.T) {
			before := tt.given.DeepCopy()
			got, err := Apply(tt.given, tt.settings)
			if tt.err != "" {
				if err == nil || !strings.Contains(err.Error(), tt.err) {
					t.Fatalf("error = %v, want one with %q", err, tt.err)
				}
				return
			}
			if diff := cmp.Diff(tt.want, got); err != nil || diff != "" {
				t.Fatalf("error %v; (-want +got):\n%s", err, diff)
			}
			again, err := Apply(got, tt.settings)
			if diff := cmp.Diff(got, again); err != nil || diff != "" {
				t.Errorf("second Apply: error %v; changed:\n%s", err, diff)
			}
			for _, c := range got.Spec.Containers {
				clear(c.Env)
			}
			if diff := cmp.Diff(before, tt.given); diff != "" {
				t.Errorf("the argument was changed, or shares memory with the result:\n%s", diff)
			}
		})
	}
}
