package caches

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/proxy"
)

// process has an informer of a namespace's ConfigMaps that have the label "watched".
type process struct {
	caches.Tap
	configMaps typedcorev1.ConfigMapInterface
	store      cache.Store
	stop       context.CancelFunc
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), caches.PollPeriod, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatal("timed out waiting for ", what)
	}
}

func TestTheNewOwnerWaitsForEveryKindOfWrite(t *testing.T) {
	plane := controlplane.ForTest(t, controlplane.Options{})
	link, err := proxy.New(plane.Config())
	must(t, err)
	defer link.Close()
	const lag, blindWait = time.Second, time.Minute
	link.Lag(proxy.IsInformerWatch).Set(lag)

	// The informers of both processes are late. One asks for a streamed list, which needs etcd 3.4.31 or later.
	for i, contentType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(contentType, func(t *testing.T) {
			ctx, namespace := t.Context(), fmt.Sprint("ns-", i)
			_, err := plane.Client().CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
			must(t, err)
			start := func(streamsList bool) *process {
				featurestesting.SetFeatureDuringTest(t, features.WatchListClient, streamsList)
				config, err := link.Route("pod", plane.Config())
				must(t, err)
				config.ContentType, config.AcceptContentTypes = contentType, contentType
				p := new(process)
				p.Follow(config)
				client := kubernetes.NewForConfigOrDie(config)
				informer := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace),
					informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = "watched" })).Core().V1().ConfigMaps().Informer()
				running, stop := context.WithCancel(ctx)
				go informer.RunWithContext(running)
				await(t, "the informer", informer.HasSynced)
				p.configMaps, p.store, p.stop = client.CoreV1().ConfigMaps(namespace), informer.GetStore(), stop
				return p
			}
			taker, giver := start(true), start(false)

			createNamed := func(name string) error {
				_, err := giver.configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"watched": ""}}}, metav1.CreateOptions{})
				return err
			}
			// An informer has synced a moment before its watch begins.
			must(t, createNamed("first"))
			await(t, "both watches", func() bool { return len(taker.store.List()) == 1 && len(giver.store.List()) == 1 })

			create := func() error { return createNamed("a") }
			remove := func() error { return giver.configMaps.Delete(ctx, "a", metav1.DeleteOptions{}) }
			patch := func(metadata string) func() error {
				return func() error {
					_, err := giver.configMaps.Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":`+metadata+`}`), metav1.PatchOptions{})
					return err
				}
			}
			for _, step := range []struct {
				name  string
				write func() error
				// stored: the object is then in the scope.
				stored bool
			}{
				{"a creation", create, true},
				{"leaving the selector", patch(`{"labels":null}`), false},
				{"entering it", patch(`{"labels":{"watched":""}}`), true},
				{"a deletion", remove, false},
				{"another creation", create, true},
				{"an update", patch(`{"finalizers":["example.com/f"]}`), true},
				{"a deletion that the finalizer holds", remove, true},
				{"removing the finalizer", patch(`{"finalizers":null}`), false},
			} {
				before := giver.Marks(ctx, blindWait).String()
				must(t, step.write())
				marks := giver.Marks(ctx, blindWait)
				if marks.String() == before {
					t.Errorf("%s: the marks are still %s", step.name, before)
				}
				if await(t, step.name+" to be marked", func() bool {
					marks = giver.Marks(ctx, blindWait)
					return marks.WaitMillis == 0
				}); marks.String() == before {
					t.Errorf("%s: nothing is left of it in the marks", step.name)
				}
				await(t, "the taker to catch up with "+step.name, func() bool { return len(taker.Behind(marks)) == 0 })
				await(t, "its store to show "+step.name, func() bool { return len(taker.store.List()) == 2 == step.stored })
			}

			unreachable := giver.Marks(ctx, blindWait)
			for id := range unreachable.Versions {
				unreachable.Versions[id] += 1e6
			}
			if behind := taker.Behind(unreachable); len(behind) != 1 || behind[0] != "configmaps in namespace "+namespace+" with watched" {
				t.Errorf("behind in %q", behind)
			}
			// At shutdown the informers stop, and the last reconciles go on.
			giver.stop()
			taker.stop()
			await(t, "a stopped informer to be forgotten", func() bool { return len(taker.Behind(unreachable)) == 0 })
			before := giver.Marks(ctx, blindWait).String()
			must(t, create())
			if after := giver.Marks(ctx, blindWait); len(after.Versions) != 1 || after.String() == before {
				t.Errorf("a write after the informer had stopped left the marks %s", after)
			}
		})
	}
}
