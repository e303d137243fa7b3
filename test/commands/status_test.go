package commands

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/hash"

	"github.com/everyshard/everyshard/internal/cli"
	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func upTo(n int32) []int {
	ordinals := make([]int, n)
	for i := range ordinals {
		ordinals[i] = i
	}
	return ordinals
}

func problemCodes(fleet *report.Fleet) string {
	var codes []string
	for _, problem := range fleet.Problems {
		codes = append(codes, string(problem.Code))
	}
	return strings.Join(codes, " ")
}

func TestStatusReadsAStockFleet(t *testing.T) {
	t.Parallel()
	const electionName = "CONFIG_LEADERELECTION_NAME"
	envFrom := func(sources ...corev1.EnvFromSource) func(*appsv1.StatefulSet) {
		return func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].EnvFrom = sources }
	}
	named := func(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
	env := func(name, value string) map[string]string { return map[string]string{name: value} }

	for name, tt := range map[string]struct {
		buckets  int
		replicas int32
		env      map[string]string
		edit     func(*appsv1.StatefulSet)
		running  []int // all, if nil
		problems string
		texts    []string
	}{
		"4 on 4": {buckets: 4, replicas: 4, texts: []string{"mode stock, 4 buckets, 4 replicas", "3 ctl-3 own", "ctl-3 Running stock 3", "exactly one owner"}},
		"8 on 4": {buckets: 8, replicas: 4, problems: "more-buckets-than-replicas", texts: []string{"7 - unowned", "buckets 4, 5, 6, 7", "50% of keys", "everyshard patch"}},
		"ordinals from 1": {
			buckets: 3, replicas: 2, running: []int{1, 2}, problems: "more-buckets-than-replicas", texts: []string{"0 - unowned 1 ctl-1 own", "ordinals run from 1 to 2"},
			edit: func(set *appsv1.StatefulSet) { set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 1} },
		},
		"no ConfigMap": {buckets: 5, replicas: 1, env: env(electionName, "absent"), texts: []string{"1 bucket,", "there is no ConfigMap"}},

		// The default ConfigMap has 5 buckets in each of these, and the one named "two" has 2.
		"name as a value":     {buckets: 5, replicas: 2, env: env(electionName, "two")},
		"name by valueFrom":   {buckets: 5, replicas: 2, edit: withEnv(fromConfigMap(electionName, "settings", "NAME"))},
		"name by a reference": {buckets: 5, replicas: 2, edit: withEnv(literal("A", "tw"), literal(electionName, "$(A)o"), literal("A", "later"))},
		"name by envFrom": {buckets: 5, replicas: 2, edit: envFrom(
			corev1.EnvFromSource{Prefix: "CONFIG_LEADERELECTION_", ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("settings")}},
			corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("absent"), Optional: new(true)}},
		)},
		"name from a Secret": {buckets: 5, replicas: 2, edit: envFrom(corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("settings")}})},
		"env wins over envFrom": {
			buckets: 1, replicas: 1, env: env(electionName, rig.LeaderElectionConfigMap),
			edit: envFrom(corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("settings")}}),
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := launch(t, rig.Workload{Buckets: tt.buckets, Replicas: tt.replicas, Env: tt.env, Edit: tt.edit})
			s.configMap("two", map[string]string{"buckets": "2"})
			s.configMap("settings", map[string]string{"NAME": "two"})
			s.secret("settings", nil, map[string]string{electionName: "two"})
			if tt.running == nil {
				tt.running = upTo(tt.replicas)
			}
			s.markRunning("ctl", tt.running...)
			s.everyshard("status ctl").Expect(t, min(len(tt.problems), 1), tt.texts...)
			if got := problemCodes(s.report("status")); got != tt.problems {
				t.Errorf("problems: got %q, want %q", got, tt.problems)
			}
		})
	}
}

func (s *site) secret(name string, labels, data map[string]string) {
	s.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, StringData: data}
	_, err := s.client.CoreV1().Secrets(s.Namespace).Create(s.Context(), secret, metav1.CreateOptions{})
	s.must(err)
}

func TestStatusKeyAgreesWithStock(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 12, Replicas: 4, Env: map[string]string{"STATEFUL_SERVICE_PORT": "8080"}})
	s.markRunning("ctl", 0, 1, 2, 3)
	names := sets.New[string]()
	for i := range 12 {
		names.Insert(fmt.Sprintf("http://ctl-%d.ctl.%s.svc.corp.example:8080", i, s.Namespace))
	}
	stock := hash.NewBucketSet(names).Buckets()
	for i := range 30 {
		key := types.NamespacedName{Namespace: []string{"ci", ""}[i%2], Name: fmt.Sprint("run-", i)}
		got := s.report("status ctl --cluster-domain corp.example --key " + strings.TrimPrefix(key.String(), "/")).Key
		var owners []string
		if got.Bucket < 4 {
			owners = []string{s.Pod(got.Bucket)}
		}
		if !stock[got.Bucket].Has(key) || !slices.Equal(got.Owners, owners) {
			t.Errorf("key %s: stock disagrees with %+v", key, got)
		}
	}
	s.everyshard("status ctl --key ci/run").Expect(t, 1, "Key ci/run is in bucket", "--cluster-domain")
}

func TestStatusFindsPodsByTheWholeSelectorAndOwnership(t *testing.T) {
	selecting := func(labels map[string]string, selector metav1.LabelSelector) func(*appsv1.StatefulSet) {
		return func(set *appsv1.StatefulSet) { set.Spec.Template.Labels, set.Spec.Selector = labels, &selector }
	}
	app := map[string]string{"app": "shared"}
	canary := map[string]string{"app": "shared", "canary": "true"}
	s := launch(t, rig.Workload{Buckets: 2, Replicas: 2, Edit: selecting(app, metav1.LabelSelector{
		MatchLabels:      app,
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "canary", Operator: metav1.LabelSelectorOpDoesNotExist}},
	})})
	s.addStatefulSet("ctl-canary", selecting(canary, metav1.LabelSelector{MatchLabels: canary}))
	// This selector also matches the pods of the other two.
	s.addStatefulSet("expressions", selecting(map[string]string{"app": "other"}, metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{"other", "shared"}}},
	}))
	// This pod has the labels and the name of one of ctl's, and another controller.
	owner := s.statefulSet()
	owner.Name, owner.UID = "stranger", "0"
	_, err := s.client.CoreV1().Pods(s.Namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "ctl-7", Labels: app, Finalizers: []string{"example.com/keep"},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))},
		},
		Spec: owner.Spec.Template.Spec,
	}, metav1.CreateOptions{})
	s.must(err)

	names := []string{"ctl", "ctl-canary", "expressions"}
	for _, name := range names {
		s.markRunning(name, 0, 1)
	}
	// A pod of an earlier template need not have the present template's labels.
	s.kubectl("", "label pod expressions-1 app=shared --overwrite").Expect(t, 0)
	var selectors atomic.Value
	s.intercept(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/pods") {
			selectors.Store(r.URL.Query().Get("labelSelector"))
		}
	})
	for i, name := range names {
		fleet := s.report("status " + name)
		pods := words.Each(fleet.Pods, func(p report.Pod) string {
			return fmt.Sprintf("%s %d %s %s %d", p.Name, p.Ordinal, p.Status, p.Role, p.Buckets)
		})
		if got, want := strings.Join(pods, ", "), fmt.Sprintf("%s-0 0 Running stock [0], %[1]s-1 1 Running stock [1]", name); got != want || fleet.Verdict != report.Covered {
			t.Errorf("%s is %s with pods %s, want %s", name, fleet.Verdict, got, want)
		}
		if want := []string{"app=shared,!canary", "app=shared,canary=true", "app in (other,shared)"}[i]; selectors.Load() != want {
			t.Errorf("%s: pods were listed by %q, want %q", name, selectors.Load(), want)
		}
	}
}

func TestStatusCannotTell(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1})
	s.markRunning("ctl", 0)
	needs := map[string]string{"apps/statefulsets": "get", "/pods": "list", "/configmaps": "get", "coordination.k8s.io/leases": "list"}
	s.as("viewer", needs).everyshard("status ctl").Expect(t, 0)
	for resource, verb := range needs {
		_, name, _ := strings.Cut(resource, "/")
		lacking := maps.Clone(needs)
		delete(lacking, resource)
		s.as("no-"+name, lacking).everyshard("status ctl").Expect(t, 2, fmt.Sprintf("cannot %s resource %q", verb, name))
	}

	s.addStatefulSet("database", func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Env = nil })
	for line, text := range map[string]string{
		"status nope":            `"nope" not found in namespace ` + s.Namespace,
		"status database":        "not sharded by ordinal",
		"status ctl -A":          "use -n instead of -A",
		"status ctl --key a/b/c": "is not a key",
		"status ctl --kye a/b":   "unknown flag",
		"status a b":             "at most 1",
		"status --context nope":  `"nope"`,
		"status -w --interval 0": "--interval is 0s",
	} {
		s.everyshard(line).Expect(t, 2, text)
	}
	newSite(t, s.plane, rig.Workload{}).everyshard("status").Expect(t, 2, "no StatefulSet runs", "-A")

	t.Log("in a list, one unreadable fleet hides no other")
	s.addStatefulSet("broken", withEnv(fromConfigMap(countVariable, "absent", "replicas")))
	s.everyshard("status").Expect(t, 2, `Cannot tell: reading the settings of container controller: looking up STATEFUL_REPLICA_COUNT: configmaps "absent" not found`, "0 ctl-0 own")
	if all := s.everyshard("status -A -o yaml"); !strings.Contains(all.Stdout, "namespace: "+s.Namespace) || strings.Contains(all.Stdout, "statefulSet: database") {
		t.Error("-A should show this namespace's controllers and no other StatefulSet:", all)
	}

	for record, text := range map[string]string{`{"version":99}`: "unknown version", `{`: "corrupt"} {
		s.kubectl(fmt.Sprintf(`{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"name":"everyshard.ctl.x",
			"labels":{"app.kubernetes.io/managed-by":"everyshard"},"annotations":{"everyshard/statefulset":"ctl","everyshard/record":%q}}}`, record), "apply -f -").Expect(t, 0)
		s.everyshard("status ctl").Expect(t, 2, text)
	}
}

func TestStatusWatch(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 2, Replicas: 1})
	s.markRunning("ctl", 0)
	var away atomic.Bool
	var looks atomic.Int32
	s.intercept(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/statefulsets/ctl") {
			looks.Add(1)
		}
		if away.Load() {
			panic(http.ErrAbortHandler)
		}
	})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stdout, stdoutWriter := io.Pipe()
	stderr, stderrWriter := io.Pipe()
	ended := make(chan int, 1)
	go func() {
		defer stdoutWriter.Close()
		defer stderrWriter.Close()
		ended <- cli.Run(ctx, strings.Fields("everyshard status ctl --watch --interval 20ms -o json -n "+s.Namespace+" --kubeconfig "+s.kubeconfig), nil, stdoutWriter, stderrWriter)
	}()
	reports := json.NewDecoder(stdout)
	next := func() (found report.Report) {
		t.Helper()
		s.must(reports.Decode(&found))
		return found
	}
	if got := next(); got.Verdict != report.Faulty {
		t.Fatalf("first verdict is %s", got.Verdict)
	}
	// An unchanged report would block on the pipe, and the requests would stop.
	s.await("several more looks", func() bool { return looks.Load() > 5 })

	away.Store(true)
	line, err := bufio.NewReader(stderr).ReadString('\n')
	if err != nil || !strings.Contains(line, "still watching") {
		t.Fatalf("got %q, %v", line, err)
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
	s.must(s.patch(`{"spec":{"replicas":2}}`))
	s.markRunning("ctl", 1)
	away.Store(false)
	if got := next(); got.Verdict != report.Covered {
		t.Fatalf("after scaling, the verdict is %s", got.Verdict)
	}
	interrupt()
	if status := <-ended; status != 0 {
		t.Errorf("exit status %d, want that of the last report", status)
	}
}

func TestCompletion(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1})
	flags := " --kubeconfig " + s.kubeconfig + " -n " + s.Namespace
	for line, want := range map[string]string{
		"status" + flags + " c":           "ctl :4",
		"enable" + flags + " c":           "ctl :4",
		"disable" + flags + " c":          "ctl :4",
		"status" + flags + " --context l": "local :4",
		"status" + flags + " -n kube-sy":  "kube-system :4",
		"plan buckets -o j":               "json :4",
	} {
		clitest.Run(t.Context(), "__complete "+line).Expect(t, 0, want)
	}
}
