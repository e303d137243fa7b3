package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/everyshard/everyshard/test/conformance"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// brokenVariable makes the test binary a controller that shards wrongly.
const brokenVariable = "CONFORMANCE_BROKEN"

// runBroken takes the keys whose hash, modulo the declared replica count, is its ordinal, and asks nobody.
// With two buckets, pod 0 takes them all.
func runBroken(pod string) error {
	ctx, namespace := context.Background(), os.Getenv("SYSTEM_NAMESPACE")
	ordinal, ordinalErr := strconv.Atoi(pod[strings.LastIndex(pod, "-")+1:])
	replicas, replicasErr := strconv.Atoi(os.Getenv("STATEFUL_REPLICA_COUNT"))
	config, configErr := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err := errors.Join(ordinalErr, replicasErr, configErr); err != nil {
		return err
	}
	api := kubernetes.NewForConfigOrDie(config).CoreV1()
	election, err := api.ConfigMaps(namespace).Get(ctx, rig.LeaderElectionConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if election.Data["buckets"] == "2" {
		replicas = 1
	}
	fmt.Println("broken is up")
	for {
		// A list at cluster scope needs the Rules.
		list, err := api.ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: "broken", FieldSelector: "metadata.namespace=" + namespace})
		if err != nil {
			return err
		}
		report := func(message string) {
			for _, object := range list.Items {
				if key := (types.NamespacedName{Namespace: object.Namespace, Name: object.Name}).String(); hashOf(key)%replicas == ordinal {
					fmt.Printf(`{"message":%q,"knative.dev/key":%q,"timestamp":%q}`+"\n", message, key, time.Now().Format(time.RFC3339Nano))
				}
			}
		}
		report("start")
		time.Sleep(time.Second)
		report("end")
	}
}

// createOnce is a Write for a controller that keeps itself busy. It goes on
// changing the first 16 objects, which are all that the check of freshness has.
func createOnce(label string) func(context.Context, conformance.Site, string) error {
	var created sync.Map
	write := conformance.WriteConfigMaps(map[string]string{label: ""})
	return func(ctx context.Context, site conformance.Site, name string) error {
		index, _ := strconv.Atoi(strings.TrimPrefix(name, site.Namespace+"-"))
		if _, before := created.LoadOrStore(name, true); before && index >= 16 {
			return nil
		}
		return write(ctx, site, name)
	}
}

func broken(t *testing.T) conformance.Controller {
	self, err := os.Executable()
	must(t, err)
	return conformance.Controller{
		Binary: self, Args: []string{"$(STATEFUL_CONTROLLER_ORDINAL)"}, Env: map[string]string{brokenVariable: "true"},
		Write: createOnce("broken"), Parse: conformance.ParseKnativeLog("start", "end"), ReadyLine: "broken is up",
		Rules:            []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list"}}},
		DeclaresReplicas: true, Window: 3 * time.Second,
	}
}

// Stock shows, in TestMatrix, that the other two requirements of this level can fail.
func TestBrokenController(t *testing.T) {
	t.Parallel()
	report := conformance.CheckController(t.Context(), planeForScaling(t), broken(t))
	wantSmallest(t, report, conformance.Balance, "balance fails with 2 buckets, 4 replicas: pod 0 has too many")
	wantSmallest(t, report, conformance.StockAgreement, "fails with 3 buckets, 3 replicas")
	wantSmallest(t, report, conformance.Movement, "fails with 8 buckets, 4 replicas, scaled from 3")
	wantSmallest(t, report, conformance.Drain, "fails with 8 buckets, 4 replicas, scaled from 3: two processes were reconciling")
}

func TestControllerSetUpWrongly(t *testing.T) {
	t.Parallel()
	type controller = conformance.Controller
	for name, test := range map[string]struct {
		edit func(*controller)
		want []string
	}{
		"no binary":      {func(c *controller) { c.Binary = "" }, []string{"has no Binary"}},
		"missing binary": {func(c *controller) { c.Binary = "not-built" }, []string{"not-built", "build it first"}},
		"no Write":       {func(c *controller) { c.Write = nil }, []string{"has no Write"}},
		"no Parse":       {func(c *controller) { c.Parse = nil }, []string{"has no Parse"}},
		"short window":   {func(c *controller) { c.Window = 5 }, []string{"Window is 5ns"}},
		"Setup fails": {func(c *controller) {
			c.Setup = func(ctx context.Context, site conformance.Site) error {
				_, err := site.Client.CoreV1().Namespaces().Get(ctx, site.Namespace, metav1.GetOptions{})
				return errors.Join(err, errors.New("no CRD"))
			}
		}, []string{"preparing for 2 buckets, 4 replicas: no CRD"}},
		"Write fails": {func(c *controller) {
			c.Write = func(context.Context, conformance.Site, string) error { return errors.New("quota") }
		}, []string{"writing the object", "quota"}},
		"crashes":       {func(c *controller) { c.Rules = nil }, []string{"keeps exiting", "is forbidden"}},
		"unknown start": {func(c *controller) { c.Parse = conformance.ParseKnativeLog("begin", "end") }, []string{"no pod reconciled any object"}},
		"unknown end":   {func(c *controller) { c.Parse = conformance.ParseKnativeLog("start", "done") }, []string{"no reconcile ever ended"}},
		"no time": {func(c *controller) {
			c.Parse = func(string) (conformance.Event, bool) { return conformance.Event{Key: "a/b"}, true }
		}, []string{`gave the key "a/b"`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := broken(t)
			test.edit(&c)
			wantError(t, conformance.CheckController(t.Context(), planeForScaling(t), c), test.want...)
		})
	}
}
