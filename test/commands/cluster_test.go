package commands

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func maxUnavailableGate(on bool) controlplane.Options {
	flags := []string{fmt.Sprint("--feature-gates=MaxUnavailableStatefulSet=", on)}
	return controlplane.Options{APIServerFlags: flags, ControllerManagerFlags: flags}
}

var (
	sharedPlane = controlplane.Shared{Options: maxUnavailableGate(false)}
	namespaces  atomic.Int32
)

func TestMain(m *testing.M) {
	var err error
	if imageDir, err = os.MkdirTemp("", "everyshard-images-"); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := errors.Join(sharedPlane.Stop(), os.RemoveAll(imageDir)); err != nil {
		fmt.Fprintln(os.Stderr, "cleaning up:", err)
		code = 1
	}
	os.Exit(code)
}

// site is a namespace of a real control plane, with a StatefulSet named ctl.
type site struct {
	*testing.T
	rig.Workload
	plane      *controlplane.ControlPlane
	client     kubernetes.Interface
	kubeconfig string
}

// newSite prepares a namespace. It does not create the StatefulSet.
func newSite(t *testing.T, plane *controlplane.ControlPlane, w rig.Workload) *site {
	t.Helper()
	w.Namespace, w.Name = fmt.Sprint("site-", namespaces.Add(1)), "ctl"
	if w.Image == "" {
		w.Image = "stock"
	}
	s := &site{T: t, Workload: w, plane: plane, client: plane.Client(), kubeconfig: plane.Kubeconfig()}
	s.must(w.Prepare(t.Context(), plane))
	for _, account := range []string{"ctl", "default"} {
		_, err := plane.ServiceAccountConfig(t.Context(), w.Namespace, account)
		s.must(err)
	}
	return s
}

// launch starts a parallel test with a StatefulSet on the shared control plane.
func launch(t *testing.T, w rig.Workload) *site {
	t.Helper()
	t.Parallel()
	s := newSite(t, sharedPlane.Get(t), w)
	s.must(s.Launch(t.Context(), s.plane))
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) everyshard(line string, more ...string) clitest.Outcome {
	return clitest.Run(s.Context(), line, append(more, "--kubeconfig", s.kubeconfig, "-n", s.Namespace)...)
}

func (s *site) kubectl(stdin, line string, more ...string) clitest.Outcome {
	s.Helper()
	args := slices.Concat(strings.Fields(line), more, []string{"--kubeconfig", s.plane.Kubeconfig(), "-n", s.Namespace, "--cache-dir", s.TempDir()})
	cmd := exec.CommandContext(s.Context(), s.plane.Kubectl(), args...)
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.Fatal(err)
	}
	return clitest.Outcome{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// eventually retries until the command ends as given.
func (s *site) eventually(command func() clitest.Outcome, status int, texts ...string) clitest.Outcome {
	s.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if o := command(); o.Matches(status, texts...) || time.Now().After(deadline) {
			return o.Expect(s.T, status, texts...)
		}
	}
}

func (s *site) awaitStatus(status int, texts ...string) clitest.Outcome {
	s.Helper()
	return s.eventually(func() clitest.Outcome { return s.everyshard("status ctl") }, status, texts...)
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	s.eventually(func() clitest.Outcome {
		if done() {
			return clitest.Outcome{}
		}
		return clitest.Outcome{Status: 1, Stderr: "still waiting for " + what}
	}, 0)
}

// report returns the only fleet in the JSON of a status command.
func (s *site) report(line string) *report.Fleet {
	s.Helper()
	var found report.Report
	o := s.everyshard(line, "-o", "json")
	if err := json.Unmarshal([]byte(o.Stdout), &found); err != nil || len(found.Fleets) != 1 {
		s.Fatalf("want one fleet, got %v from %s", err, o)
	}
	return found.Fleets[0]
}

func (s *site) statefulSet() *appsv1.StatefulSet {
	s.Helper()
	set, err := s.client.AppsV1().StatefulSets(s.Namespace).Get(s.Context(), "ctl", metav1.GetOptions{})
	s.must(err)
	return set
}

func (s *site) patch(patch string) error {
	_, err := s.client.AppsV1().StatefulSets(s.Namespace).Patch(s.Context(), "ctl", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// markRunning waits for the controller manager to create the pods, and says that they run.
func (s *site) markRunning(statefulSet string, ordinals ...int) {
	s.Helper()
	s.plane.RequireControllerManager(s.T)
	for _, ordinal := range ordinals {
		name := fmt.Sprintf("%s-%d", statefulSet, ordinal)
		s.await("pod "+name, func() bool {
			_, err := s.client.CoreV1().Pods(s.Namespace).Patch(s.Context(), name, types.MergePatchType, []byte(`{"status":{"phase":"Running"}}`), metav1.PatchOptions{}, "status")
			return err == nil
		})
	}
}

func (s *site) configMap(name string, data map[string]string) {
	s.Helper()
	_, err := s.client.CoreV1().ConfigMaps(s.Namespace).Create(s.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}, metav1.CreateOptions{})
	s.must(err)
}

// as returns the site as seen by a new ServiceAccount that has the given verbs,
// separated by commas, on each resource, such as "apps/statefulsets".
func (s *site) as(name string, verbs map[string]string) *site {
	s.Helper()
	meta := metav1.ObjectMeta{Name: name}
	// The marker shows when the Role has taken effect.
	role := &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"markers"}, Verbs: []string{"get"}}}}
	for resource, list := range verbs {
		group, resource, _ := strings.Cut(resource, "/")
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: strings.Split(list, ",")})
	}
	_, err := s.client.RbacV1().Roles(s.Namespace).Create(s.Context(), role, metav1.CreateOptions{})
	s.must(err)
	_, err = s.client.RbacV1().RoleBindings(s.Namespace).Create(s.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: s.Namespace}},
	}, metav1.CreateOptions{})
	s.must(err)
	limited := *s
	limited.Name = name
	limited.awaitAccess("", "markers", "", true)
	limited.kubeconfig, err = s.plane.ServiceAccountKubeconfig(s.Context(), s.Namespace, name)
	s.must(err)
	return &limited
}

func (s *site) awaitAccess(group, resource, name string, want bool) {
	s.Helper()
	s.await(fmt.Sprintf("access to %s %q to be %t", resource, name, want), func() bool {
		allowed, err := s.CanGet(s.Context(), s.client, group, resource, name)
		return err == nil && allowed == want
	})
}

// intercept sends the site's commands through a proxy, which shows each request to see first.
func (s *site) intercept(see func(*http.Request)) {
	s.Helper()
	config := s.plane.Config()
	target, err := url.Parse(config.Host)
	s.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	s.must(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		see(r)
		proxy.ServeHTTP(w, r)
	}))
	s.Cleanup(server.Close)
	s.kubeconfig = clitest.Kubeconfig(s.T, server.URL)
}

// recordWrites returns a function that lists the write requests since its last call.
func (s *site) recordWrites() func() []string {
	var mu sync.Mutex
	var writes []string
	s.intercept(func(r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		// An access review is a question, though it is sent with POST.
		if r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "accessreviews") {
			_, object, _ := strings.Cut(r.URL.Path, s.Namespace+"/")
			writes = append(writes, r.Method+" "+object)
		}
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		since := writes
		writes = nil
		// A patch is repeated when it meets a write of the StatefulSet's status.
		return slices.Compact(since)
	}
}

// ownedByOperator makes a ConfigMap the StatefulSet's controller, standing for an operator's own resource.
func (s *site) ownedByOperator() {
	s.Helper()
	owner, err := s.client.CoreV1().ConfigMaps(s.Namespace).Get(s.Context(), "config-logging", metav1.GetOptions{})
	s.must(err)
	s.must(s.patch(fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q,"controller":true}]}}`, owner.Name, owner.UID)))
}
