package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/network"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const fleetObjects = 96

// fleet is one StatefulSet or Deployment of the controller, in a namespace of its own.
type fleet struct {
	Controller
	*rig.Run
	size    Size
	site    Site
	objects []string
	// timings are entries of the leader-election ConfigMap, and route is the kubelet's option.
	timings map[string]string
	route   func(pod string, direct *rest.Config) (*rest.Config, error)
	// misread is set once Parse has given an event that cannot be used.
	misread atomic.Pointer[error]
}

// step changes a fleet, and returns the Case of its results.
type step func(context.Context, *fleet) (string, error)

func newFleet(plane *controlplane.ControlPlane, c Controller, size Size, objects int) *fleet {
	f := &fleet{Controller: c, size: size, site: Site{Namespace: "conformance-" + rand.String(8), Config: plane.Config(), Client: plane.Client()}}
	for i := range objects {
		// A controller that watches all namespaces also sees the objects of earlier fleets.
		f.objects = append(f.objects, fmt.Sprint(f.site.Namespace, "-", i))
	}
	return f
}

func (f *fleet) stop() error {
	if f.Run == nil {
		return nil
	}
	return f.Kubelet.Stop()
}

func runFleet(ctx context.Context, plane *controlplane.ControlPlane, c Controller, size Size, changes []step) (results []Result, err error) {
	f := newFleet(plane, c, size, fleetObjects)
	f.timings = rig.ShortTimings()
	defer func() { err = errors.Join(err, f.stop()) }()
	if err := f.prepare(ctx, plane); err != nil {
		return nil, fmt.Errorf("preparing for %v: %w", size, err)
	}

	var before moment
	for _, change := range append([]step{launch}, changes...) {
		var verdict []Result
		if verdict, before, err = f.take(ctx, change, before); err != nil {
			return results, fmt.Errorf("with %v: %w\n%s", f.size, err, f.Journal.Tail())
		}
		results = append(results, verdict...)
	}
	return results, nil
}

func (f *fleet) prepare(ctx context.Context, plane *controlplane.ControlPlane) (err error) {
	env := map[string]string{
		"CLUSTER_DOMAIN": network.GetClusterDomainName(),
		// At client-go's default rate, a reconciler that writes could not keep up.
		"KUBE_API_QPS": "200", "KUBE_API_BURST": "200",
		// The profiling server would bind every interface; with an invalid port it gives up.
		"PROFILING_PORT": "-1",
	}
	if f.DeclaresReplicas {
		env[compat.EnvReplicaCount] = strconv.Itoa(f.size.Replicas)
	}
	if len(f.Operator) > 0 {
		env["EVERYSHARD_CONTROLLERS"], env["EVERYSHARD_SHARD_BY"], env["EVERYSHARD_BUCKETS"] = strings.Join(f.Operator, ","), "key", strconv.Itoa(f.size.Buckets)
	}
	maps.Copy(env, f.Env)
	w := rig.Workload{
		Namespace: f.site.Namespace, Name: setName, Image: "under-test", Buckets: f.size.Buckets, Replicas: int32(f.size.Replicas),
		Env: env, Deployment: f.Deployment, ReadsStatefulSet: f.ReadsStatefulSet, Timings: f.timings, CreatesEvents: len(f.Operator) > 0,
		Edit: func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Args = f.Args },
	}
	// RBAC takes effect in order, and Start waits for its own grants.
	if err := f.grantRules(ctx); err != nil {
		return err
	}
	f.Run, err = w.Start(ctx, plane, kubelet.Options{Images: map[string]string{w.Image: f.Binary}, ReadyLine: f.ReadyLine, Route: f.route}, f.parse)
	if err != nil || f.Setup == nil {
		return err
	}
	return f.Setup(ctx, f.site)
}

func (f *fleet) grantRules(ctx context.Context) error {
	if len(f.Rules) == 0 {
		return nil
	}
	rbac, meta := f.site.Client.RbacV1(), metav1.ObjectMeta{Name: f.site.Namespace}
	if _, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: f.Rules}, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: f.site.Namespace, Name: setName}},
	}, metav1.CreateOptions{})
	return err
}

func launch(ctx context.Context, f *fleet) (string, error) {
	return f.size.String(), f.Workload.Launch(ctx, f.Plane)
}

func scaleTo(replicas int) step {
	return func(ctx context.Context, f *fleet) (string, error) {
		from, changes := f.size.Replicas, []rig.Change{rig.WithReplicas(replicas)}
		if f.DeclaresReplicas {
			changes = append(changes, rig.WithVar(compat.EnvReplicaCount, strconv.Itoa(replicas)))
		}
		f.size.Replicas = replicas
		return fmt.Sprintf("%v, scaled from %d", f.size, from), f.Update(ctx, changes...)
	}
}

func deleteFirstPod(ctx context.Context, f *fleet) (string, error) {
	pod := f.Pod(0)
	old, err := f.Kubelet.Running(pod)
	if err != nil {
		return "", err
	}
	deleted := time.Now()
	if err := f.DeletePod(ctx, pod); err != nil {
		return "", err
	}
	return f.size.String() + ", after pod 0 was deleted", f.Await(ctx, "the replacement of pod 0", func(context.Context) (bool, error) {
		_, exited := old.Exit()
		return exited && slices.ContainsFunc(f.Kubelet.Processes(), func(p *kubelet.Process) bool { return p.Started.After(deleted) }), nil
	})
}
