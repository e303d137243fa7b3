package downstream

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// Start prepares the workload's namespace and its kubelet, whose pods reach the API server through the trial's proxy.
func (t *Trial) Start(plane *controlplane.ControlPlane, w rig.Workload, opts kubelet.Options) {
	t.Helper()
	plane.RequireControllerManager(t.T)
	var err error
	t.Proxy, err = proxy.New(plane.Config())
	t.Must(err)
	t.Cleanup(t.Proxy.Close)
	opts.Route = t.Proxy.Route
	t.Run, err = w.Start(t.Context(), plane, opts, func(string) (journal.Event, bool) { return journal.Event{}, false })
	t.Must(err)
	t.Cleanup(func() {
		t.Must(t.Kubelet.Stop())
		t.saveLogs()
	})
}

// Launch starts the pods, and waits for them.
func (t *Trial) Launch() {
	t.Helper()
	t.Must(t.Workload.Launch(t.Context(), t.Plane))
	t.RollOut()
}

// Read returns the objects in the files of a checkout that match the patterns.
func (t *Trial) Read(checkout string, patterns ...string) (objects []unstructured.Unstructured) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(checkout, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s has no %s: name the checkout that the controller was built from", checkout, pattern)
		}
		for _, path := range paths {
			file, err := os.Open(path)
			t.Must(err)
			objects = append(objects, t.Decode(file)...)
			t.Must(file.Close())
		}
	}
	return objects
}

// Decode returns the objects in some YAML.
func (t *Trial) Decode(text io.Reader) (objects []unstructured.Unstructured) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(text); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if t.Must(err); object.Object != nil {
			objects = append(objects, object)
		}
	}
}

// Apply is `kubectl apply`, and waits until any CRDs are served.
func (t *Trial) Apply(objects []unstructured.Unstructured) {
	t.Helper()
	list := unstructured.UnstructuredList{Items: objects}
	list.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: "List"})
	text, err := list.MarshalJSON()
	t.Must(err)
	dir := t.TempDir()
	t.Must(os.WriteFile(filepath.Join(dir, "objects.json"), text, 0o600))
	kubectl := func(args ...string) error {
		_, err := rig.Command(t.Context(), dir, t.Plane.Kubectl(), append(args, "--kubeconfig", t.Plane.Kubeconfig(), "--cache-dir", dir)...)
		return err
	}
	t.Must(kubectl("apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "objects.json"))
	if objects[0].GetKind() == "CustomResourceDefinition" {
		// kubectl fails, and does not wait, while a new CRD has no conditions at all.
		t.Need("the CRDs", func() bool { return kubectl("wait", "--for=condition=Established", "crd", "--all") == nil })
	}
}

// Resource returns the administrator's client for one.
func (t *Trial) Resource(resource schema.GroupVersionResource, namespace string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(t.Plane.Config()).Resource(resource).Namespace(namespace)
}

// Observe calls see with every state of a namespace's objects of one resource, in order, until the test ends.
func (t *Trial) Observe(resource schema.GroupVersionResource, namespace string, see func(object *unstructured.Unstructured, created bool)) {
	t.Helper()
	informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(t.Plane.Config()), resource, namespace, 0, nil, func(*metav1.ListOptions) {}).Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { see(object.(*unstructured.Unstructured), true) },
		UpdateFunc: func(_, object any) { see(object.(*unstructured.Unstructured), false) },
	})
	t.Must(err)
	go informer.RunWithContext(t.Context())
	t.Need("a watch of "+resource.Resource, informer.HasSynced)
}

// Text returns a string field of an object, or "".
func Text(object *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, path...)
	return text
}
