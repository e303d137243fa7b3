package workload

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCouldBePodOf(t *testing.T) {
	long := func(n int) string { return strings.Repeat("a", n) }
	for _, tt := range []struct {
		pod, deployment string
		want            bool
	}{
		{"ctl-5d8f7c9b64-x2k9p", "ctl", true},
		{"ctl-webhook-5d8f7c9b64-x2k9p", "ctl", false},
		{"ctl-agent-x2k9p", "ctl", false},
		{"ctl-0", "ctl", false},
		{long(50) + "-5d8f7c9x2k9p", long(50), true},
		{long(58) + "x2k9p", long(70), true},
		{long(58) + "x2k9p", long(50), false},
	} {
		if got := CouldBePodOf(tt.pod, tt.deployment); got != tt.want {
			t.Errorf("CouldBePodOf(%q, %q) = %t", tt.pod, tt.deployment, got)
		}
	}
}

func TestHost(t *testing.T) {
	for want, spec := range map[string]corev1.PodSpec{
		"ctl-0":  {NodeName: "node-1"},
		"chosen": {Hostname: "chosen"},
		"node-1": {NodeName: "node-1.example.com", HostNetwork: true},
	} {
		if got := Host(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "ctl-0"}, Spec: spec}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestControllerPassesOverWhatIsNoName(t *testing.T) {
	for name, want := range map[string]string{"ctl-5d8f": "ctl-5d8f", "x; echo": ""} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: name, Controller: new(true)}}}}
		if got := Controller(pod, "ReplicaSet"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
