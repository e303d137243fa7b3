package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"knative.dev/pkg/network"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const (
	fleetObjects = 96
	// rolloutTimeout allows for a loaded machine, and for each pod to use up its termination grace period.
	rolloutTimeout = 4 * time.Minute
	pollPeriod     = 100 * time.Millisecond
)

// fleet is one StatefulSet of the controller, in a namespace of its own.
type fleet struct {
	Controller
	size     Size
	plane    *controlplane.ControlPlane
	site     Site
	workload rig.Workload
	kubelet  *kubelet.Kubelet
	objects  []string
	journal  *journal
}

// step changes a fleet, and returns the Case of its results.
type step func(context.Context, *fleet) (string, error)

func runFleet(ctx context.Context, plane *controlplane.ControlPlane, c Controller, size Size, changes []step) (results []Result, err error) {
	f := newFleet(plane, c, size)
	if err := f.prepare(ctx); err != nil {
		return nil, fmt.Errorf("preparing for %v: %w", size, err)
	}
	f.kubelet, err = kubelet.Start(plane, kubelet.Options{
		Namespace: f.site.Namespace, Images: map[string]string{f.workload.Image: c.Binary}, ReadyLine: c.ReadyLine, OnLine: f.journal.read,
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.kubelet.Stop()) }()

	var before moment
	for _, change := range append([]step{launch}, changes...) {
		var verdict []Result
		if verdict, before, err = f.take(ctx, change, before); err != nil {
			return results, fmt.Errorf("with %v: %w\n%s", f.size, err, f.journal.latestOutput())
		}
		results = append(results, verdict...)
	}
	return results, nil
}

func newFleet(plane *controlplane.ControlPlane, c Controller, size Size) *fleet {
	namespace := "conformance-" + rand.String(8)
	env := map[string]string{
		"CLUSTER_DOMAIN": network.GetClusterDomainName(),
		// At client-go's default rate, a reconciler that writes could not keep up.
		"KUBE_API_QPS": "200", "KUBE_API_BURST": "200",
		// The profiling server would bind every interface; with an invalid port it gives up.
		"PROFILING_PORT": "-1",
	}
	if c.DeclaresReplicas {
		env[compat.EnvReplicaCount] = strconv.Itoa(size.Replicas)
	}
	maps.Copy(env, c.Env)
	f := &fleet{
		Controller: c, size: size, plane: plane,
		site: Site{Namespace: namespace, Config: plane.Config(), Client: plane.Client()},
		workload: rig.Workload{
			Namespace: namespace, Name: setName, Image: "under-test", Buckets: size.Buckets, Replicas: int32(size.Replicas),
			Env: env, ReadsStatefulSet: c.ReadsStatefulSet,
			// Short, with room for a pod to be starved of CPU for seconds.
			Timings: map[string]string{"lease-duration": "12s", "renew-deadline": "9s", "retry-period": "1s"},
			Edit:    func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Args = c.Args },
		},
	}
	for i := range fleetObjects {
		// A controller that watches all namespaces also sees the objects of earlier fleets.
		f.objects = append(f.objects, fmt.Sprint(namespace, "-", i))
	}
	f.journal = newJournal(c.Parse, f.objects)
	return f
}

func (f *fleet) prepare(ctx context.Context) error {
	// RBAC takes effect in order, and Prepare waits for its own grants.
	if err := f.grantRules(ctx); err != nil {
		return err
	}
	if err := f.workload.Prepare(ctx, f.plane); err != nil || f.Setup == nil {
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
	return f.size.String(), f.workload.Launch(ctx, f.plane)
}

func scaleTo(replicas int) step {
	return func(ctx context.Context, f *fleet) (string, error) {
		from, sets := f.size, f.site.Client.AppsV1().StatefulSets(f.site.Namespace)
		f.size.Replicas = replicas
		return fmt.Sprintf("%v, scaled from %d", f.size, from.Replicas), retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			set, err := sets.Get(ctx, setName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			set.Spec.Replicas = new(int32(replicas))
			if f.DeclaresReplicas {
				rig.SetVar(set, corev1.EnvVar{Name: compat.EnvReplicaCount, Value: strconv.Itoa(replicas)})
			}
			_, err = sets.Update(ctx, set, metav1.UpdateOptions{})
			return err
		})
	}
}

func deleteFirstPod(ctx context.Context, f *fleet) (string, error) {
	pod := f.workload.Pod(0)
	old, err := f.kubelet.Running(pod)
	if err != nil {
		return "", err
	}
	if err := f.site.Client.CoreV1().Pods(f.site.Namespace).Delete(ctx, pod, metav1.DeleteOptions{}); err != nil {
		return "", err
	}
	return f.size.String() + ", after pod 0 was deleted", f.await(ctx, "the replacement of pod 0", func(context.Context) (bool, error) {
		running, err := f.kubelet.Running(pod)
		return err == nil && running != old, nil
	})
}

func (f *fleet) awaitRollout(ctx context.Context) error {
	return f.await(ctx, fmt.Sprintf("every pod to print the ReadyLine %q", f.ReadyLine), func(ctx context.Context) (bool, error) {
		set, err := f.site.Client.AppsV1().StatefulSets(f.site.Namespace).Get(ctx, setName, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		want, status := *set.Spec.Replicas, set.Status
		return status.ObservedGeneration == set.Generation && status.Replicas == want && status.ReadyReplicas == want && status.UpdatedReplicas == want, nil
	})
}

// await polls, and gives up at once on a program that cannot stay up.
func (f *fleet) await(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	err := wait.PollUntilContextTimeout(ctx, pollPeriod, rolloutTimeout, true, func(ctx context.Context) (bool, error) {
		if err := f.crashLoop(); err != nil {
			return false, err
		}
		return done(ctx)
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

func (f *fleet) crashLoop() error {
	// The steps themselves end one pod's process three times at most.
	const most = 3
	exits := map[string]int{}
	for _, p := range f.kubelet.Processes() {
		if exit, exited := p.Exit(); exited {
			if exits[p.Pod]++; exits[p.Pod] > most {
				return fmt.Errorf("the program keeps exiting, last in pod %s with status %d", p.Pod, exit.Code)
			}
		}
	}
	return nil
}
