// Package fleet is the vocabulary of the scenarios in test/fleet: it deploys probes on the rig,
// acts on them, and fails the test on what they report.
package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/network"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// Source is where the pods get the replica count, by the name that they log.
type Source string

// The sources.
const (
	Inferred    Source = "inferred"
	Declared    Source = "declared"
	StatefulSet Source = "statefulset"
	Failover    Source = "failover"
)

// Spec describes a fleet. Only Buckets and Replicas are required.
type Spec struct {
	Buckets, Replicas int
	Image             string // images.Patched by default
	Source            Source // Inferred by default
	Env               map[string]string
	Probe             probe.Settings
	KeysPerBucket     int
	Edit              rig.Change
	Pending           []int // ordinals that are held from the start

	// These are rig.Workload's.
	LeaseMode, Deployment, NoLeases, CreatesEvents bool
	LeaseVerbs                                     []string
	// Timings are entries of the leader-election ConfigMap: rig.ShortTimings if nil, and Knative's own if empty.
	Timings map[string]string
	// Metrics has the pods serve them, for AwaitMetric.
	Metrics bool
	// Unproxied saves a measurement the proxy's delay. Such a fleet shows no heartbeats.
	Unproxied bool

	// MayOverlap turns off the check that ends every test. Only stock and the listed limits have cause for it.
	MayOverlap bool
	// MayAbortStartup allows the failure with which sharedmain answers a SIGTERM while it starts.
	MayAbortStartup bool
}

// Fleet is a StatefulSet or a Deployment of probes in a namespace of its own.
type Fleet struct {
	testing.TB
	Spec
	*rig.Run
	Client kubernetes.Interface
	Proxy  *proxy.Proxy
	// BucketOf has, for each key that layouts take into account, its bucket under stock's hash.
	BucketOf map[string]int
	// Controllers are those that layouts take into account.
	Controllers []string

	// names are the bucket names by the ordinal whose home they are.
	names    []string
	frozenAt map[*kubelet.Process]time.Time
	faults   map[string]probe.Fault
	// portPrefix, followed by a pod's ordinal, is the port of its metrics.
	portPrefix string
}

var namespaces atomic.Int32

// Deploy starts a fleet, in parallel with other tests.
func Deploy(t *testing.T, s Spec) *Fleet {
	t.Parallel()
	return Prepare(t, s).Launch()
}

// Prepare makes everything but the StatefulSet.
func Prepare(tb testing.TB, s Spec) *Fleet {
	s.Image, s.Source = cmp.Or(s.Image, images.Patched), cmp.Or(s.Source, Inferred)
	s.KeysPerBucket = cmp.Or(s.KeysPerBucket, 2)
	s.Probe.Controllers = cmp.Or(s.Probe.Controllers, 1)
	s.Probe.Duration = cmp.Or(s.Probe.Duration, 250*time.Millisecond)
	if s.Timings == nil {
		s.Timings = rig.ShortTimings()
	}
	s.Deployment = s.Deployment || images.IsOperator(s.Image)
	plane := plane.Get(tb)
	if s.Deployment {
		plane.RequireControllerManager(tb)
	}
	builder.Probe(tb, s.Image)
	f := &Fleet{TB: tb, Spec: s, Client: plane.Client(), frozenAt: map[*kubelet.Process]time.Time{}, faults: map[string]probe.Fault{}}
	for i := range s.Probe.Controllers {
		f.Controllers = append(f.Controllers, probe.ControllerName(i))
	}

	opts := kubelet.Options{Images: builder.Paths(), ReadyLine: rig.ReadyLine}
	var err error
	if !s.Unproxied {
		f.Proxy, err = proxy.New(plane.Config())
		f.Must(err)
		tb.Cleanup(f.Proxy.Close)
		opts.Route = f.Proxy.Route
	}
	f.Run, err = f.describe().Start(tb.Context(), plane, opts, probe.Parse)
	f.Must(err)
	tb.Cleanup(f.finish)
	f.Kubelet.Hold(f.Pods(s.Pending...)...)
	if s.Image == images.Argo {
		f.registerClusters()
	} else {
		f.UseNames(s.Buckets, 80)
	}
	if s.Metrics {
		f.serveMetrics()
	}
	return f
}

// Launch creates the workload.
func (f *Fleet) Launch() *Fleet {
	f.Must(f.Workload.Launch(f.Context(), f.Plane))
	return f
}

func (f *Fleet) describe() rig.Workload {
	w := rig.Workload{
		Namespace: fmt.Sprint("fleet-", namespaces.Add(1)), Name: "probe", Image: f.Image,
		Buckets: f.Buckets, Replicas: int32(f.Replicas), Timings: f.Timings, Edit: f.Edit,
		LeaseMode: f.LeaseMode, Deployment: f.Deployment, LeaseVerbs: f.LeaseVerbs, NoLeases: f.NoLeases, CreatesEvents: f.CreatesEvents, ReadsStatefulSet: f.Source == StatefulSet,
		Env: map[string]string{probe.SettingsVariable: f.Probe.Variable(), "CLUSTER_DOMAIN": network.GetClusterDomainName()},
	}
	switch f.Source {
	case Declared:
		w.Env[compat.EnvReplicaCount] = fmt.Sprint(f.Replicas)
	case Failover:
		w.Env[compat.EnvFailover] = "true"
	}
	if f.Image == images.Argo {
		f.describeArgo(&w)
	}
	if images.IsOperator(f.Image) {
		f.describeOperator(&w)
	}
	maps.Copy(w.Env, f.Env)
	return w
}

// UseNames judges by the given bucket names from now on, and creates keys until each bucket has its share.
func (f *Fleet) UseNames(buckets, port int) {
	ring := f.Workload.Ring(buckets, port)
	if f.Deployment {
		ring = rig.LeaseRing(probe.Component, probe.ControllerName(0), buckets)
	}
	f.names, f.BucketOf = ring.BucketList(), map[string]int{}
	have := make([]int, buckets)
	for i := 0; len(f.BucketOf) < buckets*f.KeysPerBucket; i++ {
		key := types.NamespacedName{Namespace: f.Workload.Namespace, Name: fmt.Sprint("key-", i)}
		bucket := slices.Index(f.names, ring.Owner(key.String()))
		if have[bucket] == f.KeysPerBucket {
			continue
		}
		have[bucket]++
		f.BucketOf[key.String()] = bucket
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: key.Name, Labels: map[string]string{probe.KeyLabel: ""}}}
		if _, err := f.configMaps().Create(f.Context(), object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			f.Must(err)
		}
	}
}

// Must ends the test on an error.
func (f *Fleet) Must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}
