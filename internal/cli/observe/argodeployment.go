package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/sharding"
)

// Under dynamic distribution, each pod writes the shard that it has taken here.
const (
	argoShardConfigMap = "argocd-app-controller-shard-cm"
	argoShardKey       = "shardControllerMapping"
)

func replicasOf(d *appsv1.Deployment) int { return int(ptr.Deref(d.Spec.Replicas, 1)) }

func newDeploymentFleet(d *appsv1.Deployment, mode Mode) *Fleet {
	return &Fleet{
		Namespace: d.Namespace, Deployment: d.Name, Mode: mode, Replicas: replicasOf(d),
		Buckets: []Bucket{}, Pods: []Pod{}, Problems: []Problem{},
	}
}

// observeDeployment judges Argo CD's controller where it runs as a Deployment. The StatefulSets are those found with it.
func (o *Observer) observeDeployment(ctx context.Context, sources *workload.Sources, d *appsv1.Deployment, sets []*appsv1.StatefulSet) (*Fleet, error) {
	f, spec := newDeploymentFleet(d, ArgoCD), d.Spec.Template.Spec
	c := &spec.Containers[slices.IndexFunc(spec.Containers, workload.NamesArgoCD)]
	f.Container = c.Name
	pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: spec}
	pod.Namespace = d.Namespace
	template := instance{pod: pod, env: sources.Env(ctx, pod, c)}
	algorithm := f.checkArgoAlgorithm(template)
	dynamic, shard := isDynamic(template), template.env.Get(compat.ArgoShardVariable)
	settings, _ := compat.ReadArgoSettings(template.env.Get, "")
	if err := template.env.Err(); err != nil {
		return nil, err
	}
	pods, err := workload.DeploymentPods(ctx, o.Connection.Client, d)
	if err != nil {
		return nil, err
	}
	var running []int
	for p, pod := range pods {
		status, runs := pod.State(c.Name)
		if f.Pods = append(f.Pods, Pod{Name: pod.Name, Ordinal: pod.Ordinal, Status: status, Buckets: []int{}}); runs {
			running = append(running, p)
		}
	}

	switch {
	case f.Replicas == 0:
		f.problem("no-replicas", "no cluster has an owner: the Deployment has 0 replicas", "scale it up")
		return f, nil
	case dynamic:
		f.addShards(f.Replicas, "deployment")
		if err := o.readDynamicShards(ctx, f, running); err != nil {
			return nil, err
		}
		f.checkLeftStatefulSet(sets)
	case f.isOneShardOfSeveral(shard, settings):
		return f, nil
	case f.Replicas > 1 || settings.Replicas > 1:
		f.problem("no-ordinal",
			fmt.Sprintf("Deployment %s has %s and %s, but its pods have no ordinal to take a shard from. Unpatched, they all manage the same shard, and any other has no owner; patched, they do that or manage nothing",
				d.Name, counted(f.Replicas, "replica"), counted(settings.Replicas, "shard")),
			fmt.Sprintf("run the controller as a StatefulSet, or install Argo CD's dynamic cluster distribution. Until then, run one replica (%s && %s)",
				f.scale(1), f.kubectl("set env", f.object(), "-c", c.Name, compat.ArgoReplicasVariable+"=1", compat.ArgoShardVariable+"-")))
		return f, nil
	default:
		f.addShards(1, compat.ArgoReplicasVariable)
		for _, p := range running {
			f.own(0, p, Home)
		}
		if len(running) > 1 {
			f.problem("contested", "shard 0 is managed by "+listed("pod", f.Buckets[0].Owners), "let the rollout finish ("+f.kubectl("rollout status", f.object())+")")
		}
	}

	switch unowned := f.bucketsIn(Unowned); {
	case len(unowned) == 0:
	case len(running) < f.Replicas:
		f.problem("pod-not-running", fmt.Sprintf("no owner for %s: %d of %s run", listed("shard", numbers(unowned)), len(running), counted(f.Replicas, "pod")),
			"get the pods running ("+f.kubectl("describe", f.object())+")")
	default:
		f.problem("unclaimed", fmt.Sprintf("no known owner for %s: ConfigMap %s names no running pod there", listed("shard", numbers(unowned)), argoShardConfigMap),
			"wait for a pod to take it; if this lasts, check that the pods have a readiness probe and may write that ConfigMap, and read their logs")
	}
	return f, o.checkClusters(ctx, f, sharding.Algorithm(algorithm))
}

// readDynamicShards gives each shard to the running pod that has written its name there.
func (o *Observer) readDynamicShards(ctx context.Context, f *Fleet, running []int) error {
	configMap, err := o.Connection.Client.CoreV1().ConfigMaps(f.Namespace).Get(ctx, argoShardConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	var mapping []struct {
		ShardNumber    int
		ControllerName string
	}
	if err := json.Unmarshal([]byte(cmp.Or(configMap.Data[argoShardKey], "[]")), &mapping); err != nil {
		return fmt.Errorf("reading %s of ConfigMap %s: %w", argoShardKey, argoShardConfigMap, err)
	}
	for _, entry := range mapping {
		// The name is a host name, which may be fully qualified.
		host, _, _ := strings.Cut(entry.ControllerName, ".")
		i := slices.IndexFunc(running, func(p int) bool { return f.Pods[p].Name == host })
		if i >= 0 && entry.ShardNumber >= 0 && entry.ShardNumber < len(f.Buckets) {
			f.own(entry.ShardNumber, running[i], Home)
		}
	}
	for _, shard := range f.bucketsIn(Contested) {
		f.problem("contested", fmt.Sprintf("shard %d is managed by %s", shard, listed("pod", f.Buckets[shard].Owners)),
			"leave one entry for each shard in ConfigMap "+argoShardConfigMap)
	}
	return nil
}

// checkLeftStatefulSet reports the StatefulSet that dynamic distribution replaces, if it still has pods.
func (f *Fleet) checkLeftStatefulSet(sets []*appsv1.StatefulSet) {
	for _, set := range sets {
		if _, replicas := workload.Ordinals(set); set.Namespace == f.Namespace && set.Name == f.Deployment && replicas > 0 {
			f.problem("contested", fmt.Sprintf("StatefulSet %s runs the controller too, so its pods and the Deployment's manage the same clusters", set.Name),
				"scale the StatefulSet to 0 ("+newFleet(set, "").scale(0)+")")
		}
	}
}
