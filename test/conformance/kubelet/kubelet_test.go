package kubelet_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
)

var shared controlplane.Shared

func TestMain(m *testing.M) {
	code := m.Run()
	if err := shared.Stop(); err != nil {
		panic(err)
	}
	os.Exit(code)
}

// node is a kubelet whose one image is the shell.
type node struct {
	*kubelet.Kubelet
	t          *testing.T
	pods       typedcorev1.PodInterface
	configMaps typedcorev1.ConfigMapInterface

	mu    sync.Mutex
	lines []string
}

func newNode(t *testing.T) *node {
	t.Parallel()
	plane := shared.Get(t)
	api := plane.Client().CoreV1()
	namespace, err := api.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "kubelet-"}}, metav1.CreateOptions{})
	must(t, err)
	n := &node{t: t, pods: api.Pods(namespace.Name), configMaps: api.ConfigMaps(namespace.Name)}
	n.Kubelet, err = kubelet.Start(plane, kubelet.Options{
		Namespace: namespace.Name, Images: map[string]string{"sh": "/bin/sh"}, ReadyLine: "up", RestartDelay: 100 * time.Millisecond,
		OnLine: func(_ *kubelet.Process, line string) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.lines = append(n.lines, line)
		},
	})
	must(t, err)
	t.Cleanup(func() { must(t, n.Stop()) })
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func script(text string) corev1.Container {
	return corev1.Container{Name: "main", Image: "sh", Command: []string{"sh", "-c"}, Args: []string{text + "; while :; do sleep 0.1; done"}}
}

func (n *node) create(container corev1.Container) {
	_, err := n.pods.Create(n.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "pod", Labels: map[string]string{"tier": "gold"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
	}, metav1.CreateOptions{})
	must(n.t, err)
}

func (n *node) await(what string, done func() bool) {
	n.t.Helper()
	if wait.PollUntilContextTimeout(n.t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.t.Fatalf("timed out waiting for %s; output: %q", what, n.lines)
	}
}

func (n *node) awaitLine(line string) {
	n.t.Helper()
	n.await("the line "+line, func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return slices.Contains(n.lines, line)
	})
}

func (n *node) pod() *corev1.Pod {
	pod, err := n.pods.Get(n.t.Context(), "pod", metav1.GetOptions{})
	must(n.t, err)
	return pod
}

func (n *node) awaitStatus(what string, done func(corev1.ContainerStatus) bool) {
	n.t.Helper()
	n.await(what, func() bool { return slices.ContainsFunc(n.pod().Status.ContainerStatuses, done) })
}

func (n *node) signal(signal os.Signal) {
	p, err := n.Running("pod")
	must(n.t, err)
	must(n.t, p.Signal(signal))
}

func TestEnvironment(t *testing.T) {
	n := newNode(t)
	settings := corev1.LocalObjectReference{Name: "settings"}
	container := script(`echo "$NAME $TIER $P_A $P_B $KEY $JOINED ${ABSENT-unset}"`)
	container.EnvFrom = []corev1.EnvFromSource{{Prefix: "P_", ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: settings}}}
	container.Env = []corev1.EnvVar{
		{Name: "NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
		{Name: "TIER", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['tier']"}}},
		{Name: "P_B", Value: "overridden"},
		{Name: "KEY", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: settings, Key: "B"}}},
		{Name: "JOINED", Value: "$(NAME)/$$(NAME)/$(LATER)"},
		{Name: "ABSENT", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: settings, Key: "C", Optional: new(true)}}},
	}
	n.create(container)
	n.awaitStatus("the missing ConfigMap to be reported", func(s corev1.ContainerStatus) bool {
		return s.State.Waiting != nil && strings.Contains(s.State.Waiting.Message, `"settings" not found`)
	})
	_, err := n.configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: settings.Name}, Data: map[string]string{"A": "a", "B": "b"}}, metav1.CreateOptions{})
	must(t, err)
	n.awaitLine("pod gold a overridden b pod/$(NAME)/$(LATER) unset")
}

func TestHoldReadinessAndRestart(t *testing.T) {
	n := newNode(t)
	n.Hold("pod")
	n.create(script(`trap 'echo up' USR1; echo started`))
	n.await("the pod to be bound", func() bool { return n.pod().Spec.NodeName != "" })
	_, err := n.pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "later"}, Spec: corev1.PodSpec{Containers: []corev1.Container{script("exit")}},
	}, metav1.CreateOptions{})
	must(t, err)
	n.await("a later pod to restart twice", func() bool { return len(n.Processes()) > 2 })
	n.Hold("later")
	if p, _ := n.Running("pod"); p != nil || n.pod().Status.Phase != corev1.PodPending {
		t.Fatalf("a held pod is %s, with the process %v", n.pod().Status.Phase, p)
	}
	n.Release("pod")
	n.awaitLine("started")
	n.awaitStatus("running, not ready", func(s corev1.ContainerStatus) bool { return s.State.Running != nil && !s.Ready })
	n.signal(syscall.SIGUSR1)
	n.awaitStatus("ready", func(s corev1.ContainerStatus) bool { return s.Ready })
	n.signal(syscall.SIGKILL)
	n.awaitStatus("a restart", func(s corev1.ContainerStatus) bool { return s.RestartCount == 1 && !s.Ready })
}

func TestDeletion(t *testing.T) {
	for name, tc := range map[string]struct {
		onTerm   string
		grace    int64
		wantCode int
	}{
		"the process exits":     {"exit 7", 600, 7},
		"the grace period ends": {":", 3, -1},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.create(script(`trap 'echo term; ` + tc.onTerm + `' TERM; echo up`))
			n.awaitLine("up")
			must(t, n.pods.Delete(t.Context(), "pod", metav1.DeleteOptions{GracePeriodSeconds: &tc.grace}))
			n.awaitLine("term")
			n.await("the pod to go", func() bool {
				_, err := n.pods.Get(t.Context(), "pod", metav1.GetOptions{})
				return apierrors.IsNotFound(err)
			})
			if exit, exited := n.Processes()[0].Exit(); !exited || exit.Code != tc.wantCode || len(n.Processes()) != 1 {
				t.Errorf("exited = %v with code %d after %d processes, want code %d from the only one", exited, exit.Code, len(n.Processes()), tc.wantCode)
			}
		})
	}
}
