package controlplane_test

import (
	"os"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
)

func TestControlPlane(t *testing.T) {
	plane := controlplane.ForTest(t, controlplane.Options{APIServerFlags: []string{"--feature-gates=MaxUnavailableStatefulSet=true"}})
	ctx := t.Context()

	metrics, err := clientFor(t, plane.Kubeconfig()).Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		t.Fatal(err)
	}
	var gate string
	for line := range strings.Lines(string(metrics)) {
		if strings.HasPrefix(line, `kubernetes_feature_enabled{name="MaxUnavailableStatefulSet"`) {
			gate = line
		}
	}
	if !strings.HasSuffix(gate, " 1\n") {
		t.Errorf("the feature gate is not on: %q", gate)
	}

	kubeconfig, err := plane.ServiceAccountKubeconfig(ctx, "default", "nobody")
	if err != nil {
		t.Fatal(err)
	}
	_, err = clientFor(t, kubeconfig).CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "system:serviceaccount:default:nobody") {
		t.Errorf("listing pods as an account with no role: got %v, want Forbidden for that account", err)
	}

	t.Run("a bad flag is reported", func(t *testing.T) {
		_, err := controlplane.Start(ctx, controlplane.Options{APIServerFlags: []string{"--no-such-flag"}})
		if err == nil || !strings.Contains(err.Error(), "no-such-flag") {
			t.Errorf("Start() = %v, want an error naming the flag", err)
		}
	})

	if err := plane.Stop(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(kubeconfig); !os.IsNotExist(err) {
		t.Errorf("after Stop, stat of the kubeconfig = %v, want it gone", err)
	}
	if _, err := plane.Client().Discovery().ServerVersion(); err == nil {
		t.Error("the API server answers after Stop")
	}
}

func clientFor(t *testing.T, kubeconfig string) kubernetes.Interface {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	return kubernetes.NewForConfigOrDie(config)
}
