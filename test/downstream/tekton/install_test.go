package tekton

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/downstream"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// work is the namespace of the runs and the requests.
const work = "work"

// program is one of Tekton's.
type program struct {
	// binary is its name in the folder of a build, and election that of its leader-election ConfigMap.
	binary, namespace, name, election string
	args                              []string
	manifests                         []string
}

var (
	controller = program{
		binary: "controller", namespace: "tekton-pipelines", name: "tekton-pipelines-controller", election: "config-leader-election-controller",
		args: []string{
			"-entrypoint-image=unused", "-nop-image=unused", "-sidecarlogresults-image=unused", "-workingdirinit-image=unused", "-shell-image=unused", "-shell-image-win=unused",
		},
		manifests: []string{"config/20[01]-*.yaml", "config/config-*.yaml"},
	}
	resolvers = program{
		binary: "resolvers", namespace: "tekton-pipelines-resolvers", name: "tekton-pipelines-resolvers", election: "config-leader-election-resolvers",
		manifests: []string{"config/resolvers/20[01]-*.yaml", "config/resolvers/*config*.yaml"},
	}
)

// setup describes the workload. A StatefulSet is as `everyshard enable` leaves it.
type setup struct {
	buckets, replicas int
	statefulSet       bool
	// image is the first, if it is not the trial's.
	image string
}

// install gives the program a control plane of its own, since it watches every namespace. No webhook of Tekton's runs.
func (p program) install(t *downstream.Trial, builds downstream.Builds, s setup) {
	w := rig.Workload{
		Namespace: p.namespace, Name: p.name, Image: t.Image, Buckets: s.buckets, Replicas: int32(s.replicas),
		Deployment: !s.statefulSet, ReadsStatefulSet: s.statefulSet, NoLeases: true,
		Env: map[string]string{
			"CONFIG_LEADERELECTION_NAME": p.election, "METRICS_DOMAIN": "tekton.dev/pipeline", "KUBE_API_QPS": "50", "KUBE_API_BURST": "50",
			// The pods share one network.
			"PROBES_PORT": "0", "PROFILING_PORT": "-1", "METRICS_PROMETHEUS_PORT": "0",
		},
		Edit: func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Args = p.args },
	}
	if s.image != "" {
		w.Image = s.image
	}
	images := map[string]string{}
	for image, folder := range builds.Paths {
		images[image] = filepath.Join(folder, p.binary)
	}
	t.Start(controlplane.ForTest(t.T, controlplane.Options{}), w, kubelet.Options{Images: images, ReadyLine: rig.ReadyLine})

	crds := t.Read(builds.Checkout, "config/300-crds/*.yaml")
	for _, crd := range crds {
		withoutWebhook(t, crd)
	}
	t.Apply(crds)
	t.Apply(t.Decode(strings.NewReader("{apiVersion: v1, kind: Namespace, metadata: {name: " + work + "}}")))
	t.Apply(slices.DeleteFunc(t.Read(builds.Checkout, p.manifests...), func(o unstructured.Unstructured) bool {
		return o.GetNamespace() != "" && o.GetNamespace() != p.namespace
	}))
	for configMap, data := range map[string]string{p.election: fmt.Sprintf(`{"buckets":"%d"}`, s.buckets), "config-observability": `{"metrics-protocol":"none"}`} {
		_, err := t.Plane.Client().CoreV1().ConfigMaps(p.namespace).Patch(t.Context(), configMap, types.MergePatchType, []byte(`{"data":`+data+`}`), metav1.PatchOptions{})
		t.Must(err)
	}
}

// withoutWebhook takes out of a CRD its conversion, and the required fields of its status, which a failure's report lacks.
func withoutWebhook(t *downstream.Trial, crd unstructured.Unstructured) {
	unstructured.RemoveNestedField(crd.Object, "spec", "conversion")
	versions, _, err := unstructured.NestedSlice(crd.Object, "spec", "versions")
	t.Must(err)
	for _, version := range versions {
		unstructured.RemoveNestedField(version.(map[string]any), "schema", "openAPIV3Schema", "properties", "status", "required")
	}
	t.Must(unstructured.SetNestedSlice(crd.Object, versions, "spec", "versions"))
}

func withImage(image string) rig.Change {
	return func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Image = image }
}

func isWork(r *http.Request) bool { return strings.Contains(r.URL.Path, "/namespaces/"+work+"/") }

// succeeded returns the status and the reason of an object's one condition.
func succeeded(object *unstructured.Unstructured) (status, reason string) {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	if len(conditions) == 0 {
		return "", ""
	}
	condition := &unstructured.Unstructured{Object: conditions[0].(map[string]any)}
	return downstream.Text(condition, "status"), downstream.Text(condition, "reason")
}

func isFinal(status string) bool { return status == "True" || status == "False" }

// under makes something at each tick while the changes are made.
func under(tick time.Duration, create, changes func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-time.After(tick):
				create()
			}
		}
	}()
	defer func() { <-stopped }()
	defer close(stop)
	changes()
}
