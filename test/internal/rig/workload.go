// Package rig builds Knative controllers and runs them on a test control plane.
// The conformance suite, the demo and the real-server tests share it.
package rig

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/hash"
	"knative.dev/pkg/network"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
)

// ReadyLine is what sharedmain logs once its informers have synced.
const ReadyLine = "Starting controllers..."

// LeaderElectionConfigMap is the name that Knative reads the bucket count and the timings from.
const LeaderElectionConfigMap = "config-leader-election"

// The timings of the tests: short, with room for a pod to be starved of CPU for seconds. Pods take
// a write that lasts half a retry period for a slow one, and a busy machine's can last half a second.
const (
	LeaseDuration = 12 * time.Second
	RenewDeadline = 9 * time.Second
	RetryPeriod   = 2 * time.Second
)

// ShortTimings returns them as a Workload's Timings.
func ShortTimings() map[string]string {
	return map[string]string{"lease-duration": LeaseDuration.String(), "renew-deadline": RenewDeadline.String(), "retry-period": RetryPeriod.String()}
}

// Workload is a sharedmain controller in a StatefulSet, alone in its namespace. Its ServiceAccount
// may read and update the namespace's ConfigMaps and, unless told otherwise, use Leases; nothing else.
type Workload struct {
	Namespace string
	// Name is that of the StatefulSet, its service and its ServiceAccount.
	Name     string
	Image    string
	Buckets  int
	Replicas int32
	// Timings are further entries of the leader-election ConfigMap.
	Timings map[string]string
	// Env is added to the container's variables.
	Env map[string]string
	// LeaseMode leaves out the STATEFUL_* variables that select StatefulSet mode.
	LeaseMode bool
	// Deployment makes it one, in Lease mode.
	Deployment bool
	// ArgoCD lets the ServiceAccount read Secrets and Deployments, as that controller's may, and adds delete to its verbs on Leases.
	ArgoCD bool
	// CreatesEvents lets it do that.
	CreatesEvents bool
	// LeaseVerbs, if any, replace those that GrantLeases gives.
	LeaseVerbs []string
	// ReadsStatefulSet lets the ServiceAccount get, list and watch its own StatefulSet.
	ReadsStatefulSet bool
	// NoLeases withholds the use of Leases until GrantLeases.
	NoLeases bool
	// Edit, if set, changes the StatefulSet before it is created.
	Edit Change
}

// Prepare creates the namespace, the ConfigMaps and the RBAC.
func (w Workload) Prepare(ctx context.Context, plane *controlplane.ControlPlane) error {
	client := plane.Client()
	if _, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	election := map[string]string{"buckets": strconv.Itoa(w.Buckets)}
	maps.Copy(election, w.Timings)
	for name, data := range map[string]map[string]string{
		LeaderElectionConfigMap: election,
		// By default Knative drops most of a message's repeats, and the logs are evidence here.
		"config-logging": {"zap-logger-config": `{"sampling": null, "disableStacktrace": true}`},
	} {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
		if _, err := client.CoreV1().ConfigMaps(w.Namespace).Create(ctx, configMap, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return w.grantAll(ctx, client)
}

// Launch creates the StatefulSet; and, where there is no controller manager to do it, its pods.
func (w Workload) Launch(ctx context.Context, plane *controlplane.ControlPlane) error {
	if w.Deployment {
		return w.launchDeployment(ctx, plane.Client())
	}
	set, err := plane.Client().AppsV1().StatefulSets(w.Namespace).Create(ctx, w.statefulSet(), metav1.CreateOptions{})
	if err != nil || plane.HasControllerManager() {
		return err
	}
	for ordinal := range int(w.Replicas) {
		pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		pod.Name = w.Pod(ordinal)
		if _, err := plane.Client().CoreV1().Pods(w.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// Pod is the name of the pod with that ordinal.
func (w Workload) Pod(ordinal int) string { return fmt.Sprintf("%s-%d", w.Name, ordinal) }

// Ordinal is the inverse of Pod.
func (w Workload) Ordinal(pod string) int {
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(pod, w.Name+"-")) // The StatefulSet controller names them.
	return ordinal
}

// PodURL is the address of the pod with that ordinal, after which Knative names a bucket.
func (w Workload) PodURL(ordinal, port int) string {
	return fmt.Sprintf("http://%s.%s.%s.svc.%s:%d", w.Pod(ordinal), w.Name, w.Namespace, network.GetClusterDomainName(), port)
}

// LeaseRing is stock's hash over the buckets of one controller in Lease mode.
func LeaseRing(component, controller string, buckets int) *hash.BucketSet {
	names := sets.New[string]()
	for bucket := range buckets {
		names.Insert(fmt.Sprintf("%s.%s.%02d-of-%02d", component, controller, bucket, buckets))
	}
	return hash.NewBucketSet(names)
}

// Ring is stock's hash over that many buckets. The pod with ordinal i has the i-th name of its BucketList,
// which above ten buckets is not always its own.
func (w Workload) Ring(buckets, port int) *hash.BucketSet {
	names := sets.New[string]()
	for ordinal := range buckets {
		names.Insert(w.PodURL(ordinal, port))
	}
	return hash.NewBucketSet(names)
}

func (w Workload) statefulSet() *appsv1.StatefulSet {
	env := []corev1.EnvVar{
		FieldVar("SYSTEM_NAMESPACE", "metadata.namespace"),
		// Knative asks for a newer Kubernetes than the test control plane.
		{Name: "KUBERNETES_MIN_VERSION", Value: "v1.30.0"},
	}
	if !w.LeaseMode && !w.Deployment {
		env = append(env, FieldVar("STATEFUL_CONTROLLER_ORDINAL", "metadata.name"), corev1.EnvVar{Name: "STATEFUL_SERVICE_NAME", Value: w.Name})
	}
	labels := map[string]string{"app": w.Name}
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec: appsv1.StatefulSetSpec{
			Replicas:            &w.Replicas,
			ServiceName:         w.Name,
			PodManagementPolicy: appsv1.ParallelPodManagement,
			Selector:            &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{
					ServiceAccountName: w.Name,
					Containers:         []corev1.Container{{Name: "controller", Image: w.Image, Env: env}},
				},
			},
		},
	}
	for _, name := range slices.Sorted(maps.Keys(w.Env)) {
		WithVar(name, w.Env[name])(set)
	}
	if w.Edit != nil {
		w.Edit(set)
	}
	return set
}
