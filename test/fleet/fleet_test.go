package fleet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/hash"
	"knative.dev/pkg/network"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/fleet/internal/journal"
	"github.com/everyshard/everyshard/test/fleet/internal/probe"
	"github.com/everyshard/everyshard/test/fleet/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// The tests' timings: short, with room for a pod to be starved of CPU for seconds.
const (
	leaseDuration = 12 * time.Second
	renewDeadline = 9 * time.Second
	retryPeriod   = time.Second
)

// The variables that tests set.
const (
	countVar    = "STATEFUL_REPLICA_COUNT"
	failoverVar = "EVERYSHARD_FAILOVER"
	graceVar    = "EVERYSHARD_ABSENCE_GRACE"
	disableVar  = "EVERYSHARD_DISABLE"
)

// source is where the pods get the replica count, by the name that they log.
type source string

const (
	inferred    source = "inferred"
	declared    source = "declared"
	statefulSet source = "statefulset"
	failover    source = "failover"
)

var countSources = []source{inferred, declared, statefulSet}

type env = map[string]string

// spec describes a fleet. Only buckets and replicas are required.
type spec struct {
	buckets, replicas int
	image             string // patched by default
	source            source // inferred by default
	env               env
	probe             probe.Settings
	keysPerBucket     int
	edit              func(*appsv1.StatefulSet)
	pending           []int // ordinals that are held from the start

	leaseMode      bool
	noLeases       bool
	defaultTimings bool
	proxied        bool
	// mayOverlap turns off the check that ends every test. Only stock has cause for it.
	mayOverlap bool
	// mayAbortStartup allows the failure with which sharedmain answers a SIGTERM while it starts.
	mayAbortStartup bool
}

// fleet is a StatefulSet of probes in a namespace of its own.
type fleet struct {
	testing.TB
	spec
	plane    *controlplane.ControlPlane
	workload rig.Workload
	kubelet  *kubelet.Kubelet
	proxy    *proxy.Proxy
	journal  journal.Journal

	// names are the bucket names by the ordinal whose home they are, and bucketOf the index of each
	// key's. Both come from stock's hash.
	names    []string
	bucketOf map[string]int
	// controllers are those that layouts take into account.
	controllers []string
	frozenAt    map[*kubelet.Process]time.Time
}

var namespaces atomic.Int32

// deploy starts a fleet, in parallel with other tests.
func deploy(t *testing.T, s spec) *fleet {
	t.Parallel()
	return prepare(t, s).launch()
}

// prepare makes everything but the StatefulSet.
func prepare(tb testing.TB, s spec) *fleet {
	s.image, s.source = cmp.Or(s.image, patched), cmp.Or(s.source, inferred)
	s.keysPerBucket = cmp.Or(s.keysPerBucket, 2)
	s.probe.Controllers = cmp.Or(s.probe.Controllers, 1)
	s.probe.Duration = cmp.Or(s.probe.Duration, 250*time.Millisecond)
	f := &fleet{TB: tb, spec: s, plane: shared.Get(tb), frozenAt: map[*kubelet.Process]time.Time{}}
	f.must(builds[s.image]())
	for i := range s.probe.Controllers {
		f.controllers = append(f.controllers, probe.ControllerName(i))
	}
	f.workload = f.describe()
	f.must(f.workload.Prepare(tb.Context(), f.plane))
	f.useNames(s.buckets, 80)

	opts := kubelet.Options{Namespace: f.workload.Namespace, Images: binaries(), ReadyLine: rig.ReadyLine, OnLine: f.journal.Read}
	var err error
	if s.proxied {
		f.proxy, err = proxy.New(f.plane.Config())
		f.must(err)
		tb.Cleanup(f.proxy.Close)
		opts.Route = f.proxy.Route
	}
	f.kubelet, err = kubelet.Start(f.plane, opts)
	f.must(err)
	tb.Cleanup(f.finish)
	f.kubelet.Hold(f.pods(s.pending...)...)
	return f
}

func (f *fleet) launch() *fleet {
	f.must(f.workload.Launch(f.Context(), f.plane))
	return f
}

func (f *fleet) describe() rig.Workload {
	settings, err := json.Marshal(f.probe)
	f.must(err)
	w := rig.Workload{
		Namespace: fmt.Sprint("fleet-", namespaces.Add(1)), Name: "probe", Image: f.image,
		Buckets: f.buckets, Replicas: int32(f.replicas), Edit: f.edit,
		LeaseMode: f.leaseMode, NoLeases: f.noLeases, ReadsStatefulSet: f.source == statefulSet,
		Env: env{probe.SettingsVariable: string(settings), "CLUSTER_DOMAIN": network.GetClusterDomainName()},
	}
	switch f.source {
	case declared:
		w.Env[countVar] = fmt.Sprint(f.replicas)
	case failover:
		w.Env[failoverVar] = "true"
	}
	maps.Copy(w.Env, f.env)
	if !f.defaultTimings {
		w.Timings = map[string]string{"lease-duration": leaseDuration.String(), "renew-deadline": renewDeadline.String(), "retry-period": retryPeriod.String()}
	}
	return w
}

// useNames judges by the given bucket names from now on, and creates keys until each bucket has its share.
func (f *fleet) useNames(buckets, port int) {
	names := sets.New[string]()
	for ordinal := range buckets {
		names.Insert(f.podURL(ordinal, port))
	}
	ring := hash.NewBucketSet(names)
	f.names, f.bucketOf = ring.BucketList(), map[string]int{}
	index := map[string]int{}
	for i, name := range f.names {
		index[name] = i
	}
	have := make([]int, buckets)
	for i := 0; len(f.bucketOf) < buckets*f.keysPerBucket; i++ {
		key := types.NamespacedName{Namespace: f.workload.Namespace, Name: fmt.Sprint("key-", i)}
		bucket := index[ring.Owner(key.String())]
		if have[bucket] == f.keysPerBucket {
			continue
		}
		have[bucket]++
		f.bucketOf[key.String()] = bucket
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: key.Name, Labels: map[string]string{probe.KeyLabel: ""}}}
		if _, err := f.configMaps().Create(f.Context(), object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			f.must(err)
		}
	}
}

func (f *fleet) podURL(ordinal, port int) string {
	w := f.workload
	return fmt.Sprintf("http://%s.%s.%s.svc.%s:%d", w.Pod(ordinal), w.Name, w.Namespace, network.GetClusterDomainName(), port)
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// eachSource runs a subtest for each of the sources.
func eachSource(t *testing.T, sources []source, test func(*testing.T, source)) {
	t.Parallel()
	for _, s := range sources {
		t.Run(string(s), func(t *testing.T) { test(t, s) })
	}
}

// eachRoute runs a subtest for the patch route and one for the library route.
func eachRoute(t *testing.T, test func(t *testing.T, image string)) {
	t.Parallel()
	for _, image := range []string{patched, library} {
		t.Run(image, func(t *testing.T) { test(t, image) })
	}
}
