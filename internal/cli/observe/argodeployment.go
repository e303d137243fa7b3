package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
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

func deploymentTemplate(ctx context.Context, sources *workload.Sources, d *appsv1.Deployment, c *corev1.Container) instance {
	pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
	pod.Namespace = d.Namespace
	return instance{status: missing, pod: pod, env: sources.Env(ctx, pod, c)}
}

func (o *Observer) deploymentInstances(ctx context.Context, sources *workload.Sources, d *appsv1.Deployment, container string) (instances []instance, _ error) {
	pods, err := workload.DeploymentPods(ctx, o.Connection.Client, d)
	for _, pod := range pods {
		if c := workload.Container(&pod.Spec, container); c != nil {
			s := instance{name: pod.Name, ordinal: pod.Ordinal, pod: pod.Pod, env: sources.Env(ctx, pod.Pod, c)}
			s.status, s.running = pod.State(container)
			instances = append(instances, s)
		}
	}
	return instances, err
}

// observeDeployment judges Argo CD's controller where it runs as a Deployment. The StatefulSets
// are those found with it. It returns nil for one that another fleet includes.
func (o *Observer) observeDeployment(ctx context.Context, sources *workload.Sources, es *elections, d *appsv1.Deployment, sets []*appsv1.StatefulSet) (*Fleet, error) {
	f, c := newDeploymentFleet(d, ArgoCD), argoContainer(&d.Spec.Template.Spec, workload.NamesArgoCD)
	f.Container = c.Name
	template := deploymentTemplate(ctx, sources, d, c)
	dynamic := isDynamic(template)
	if !dynamic && isOneShardOfSeveral(template, f.Replicas) {
		return o.observeShards(ctx, es, sources, f, template)
	}
	a, err := newArgo(ctx, es, f, template)
	if err != nil {
		return nil, err
	}
	instances, err := o.deploymentInstances(ctx, sources, d, c.Name)
	if err == nil {
		err = a.addPods(instances, c.Name)
	}
	if err != nil {
		return nil, err
	}

	finishRollout := "let the rollout finish (" + f.kubectl("rollout status", f.object()) + ")"
	ifContested, ifUnclaimed := finishRollout, "get the pods running ("+f.kubectl("describe", f.object())+")"
	switch {
	case f.Replicas == 0:
		f.problem("no-replicas", "no cluster has an owner: the Deployment has 0 replicas", f.scaleUp(d, 1))
		return f, nil
	case dynamic:
		f.addShards(f.Replicas, "deployment")
		if err := o.readDynamicShards(ctx, a); err != nil {
			return nil, err
		}
		f.checkLeftStatefulSet(sets)
		ifContested = "leave one entry for each shard in ConfigMap " + argoShardConfigMap
		ifUnclaimed = "wait for a pod to take it in ConfigMap " + argoShardConfigMap + "; if this lasts, check that the pods have a readiness probe and may write that ConfigMap, and read their logs"
	case f.Replicas > 1 || a.template.Replicas > 1:
		f.problem("no-ordinal",
			fmt.Sprintf("Deployment %s has %s and %s, but its pods have no ordinal to take a shard from. Unpatched, they all manage the same shard, and any other has no owner; patched, they do that or manage nothing",
				d.Name, counted(f.Replicas, "replica"), counted(a.template.Replicas, "shard")),
			f.orAtSource(d, "run the controller as a StatefulSet, or install Argo CD's dynamic cluster distribution. Until then, run one replica",
				f.scale(1)+" && "+f.kubectl("set env", f.object(), "-c", c.Name, compat.ArgoReplicasVariable+"=1", compat.ArgoShardVariable+"-")))
		return f, nil
	default:
		f.addShards(1, compat.ArgoReplicasVariable)
		for i := range a.pods {
			a.pods[i].Shard, a.pods[i].Replicas = 0, 1
		}
	}
	a.checkAgreement(finishRollout)
	a.checkShards(ifContested, ifUnclaimed)
	return f, o.checkClusters(ctx, a)
}

// readDynamicShards gives each pod that is no member the shard under which it has written its name.
func (o *Observer) readDynamicShards(ctx context.Context, a *argo) error {
	var mapping []struct {
		ShardNumber    int
		ControllerName string
	}
	configMap, err := o.Connection.Client.CoreV1().ConfigMaps(a.Namespace).Get(ctx, argoShardConfigMap, metav1.GetOptions{})
	if err == nil {
		err = json.Unmarshal([]byte(cmp.Or(configMap.Data[argoShardKey], "[]")), &mapping)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading %s of ConfigMap %s: %w", argoShardKey, argoShardConfigMap, err)
	}
	for i := range a.pods {
		p := &a.pods[i]
		if p.member != nil {
			continue
		}
		// Argo CD leaves the ConfigMap alone for a sole replica.
		if p.Shard, p.Replicas = compat.ArgoNoShard, a.Replicas; a.Replicas == 1 {
			p.Shard = 0
		}
		for _, entry := range mapping {
			if a.Replicas > 1 && workload.ShortHost(entry.ControllerName) == workload.Host(p.pod) {
				p.Shard = entry.ShardNumber
			}
		}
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
