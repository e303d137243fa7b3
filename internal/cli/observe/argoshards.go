package observe

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// isOneShardOfSeveral recognises a workload of an install that has one for each shard.
func isOneShardOfSeveral(template instance, replicas int) bool {
	settings, _ := compat.ReadArgoSettings(template.env.Get, "")
	shard, err := strconv.Atoi(strings.TrimSpace(template.env.Get(compat.ArgoShardVariable)))
	return err == nil && shard >= 0 && replicas <= 1 && settings.Replicas > 1
}

// observeShards judges all of a namespace's workloads of that kind as one fleet, under the
// name of the first that it is asked about. For the others it returns nil.
func (o *Observer) observeShards(ctx context.Context, es *elections, sources *workload.Sources, f *Fleet, template instance) (*Fleet, error) {
	if slices.Contains(es.withShards, f.Namespace) {
		return nil, nil
	}
	es.withShards = append(es.withShards, f.Namespace)
	a, err := newArgo(ctx, es, f, template)
	if err != nil {
		return nil, err
	}
	sets, err := workload.ListAll[*appsv1.StatefulSet](ctx, o.Connection.Client.AppsV1().StatefulSets(f.Namespace).List, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		f.Error = fmt.Sprintf("%s gives this workload shard %d of %d, and the others cannot be looked for: %v",
			compat.ArgoShardVariable, a.template.Shard, a.template.Replicas, o.Connection.Explain(err))
		return f, nil
	} else if err != nil {
		return nil, err
	}

	f.Replicas = 0
	var stopped []string
	add := func(part *Fleet, c *corev1.Container, template instance, instances func() ([]instance, error)) error {
		if c == nil || part.Namespace != f.Namespace || !isOneShardOfSeveral(template, part.Replicas) {
			return nil
		}
		if f.Workloads, f.Replicas = append(f.Workloads, part.object()), f.Replicas+part.Replicas; part.Replicas == 0 {
			stopped = append(stopped, part.scale(1))
		}
		pods, err := instances()
		if err != nil {
			return err
		}
		return a.addPods(pods, c.Name)
	}
	for _, set := range slices.DeleteFunc(sets, func(set *appsv1.StatefulSet) bool { return !runsArgoCD(set) }) {
		t, c := target{set: set, sources: sources}, argoContainer(&set.Spec.Template.Spec, workload.IsArgoCD)
		if err := add(newFleet(set, ""), c, t.templateInstance(ctx, c.Name, 0), func() (_ []instance, err error) {
			t.pods, err = workload.Pods(ctx, o.Connection.Client, set)
			return t.instances(ctx, c.Name), err
		}); err != nil {
			return nil, err
		}
	}
	for _, d := range es.deployments {
		if c := argoContainer(&d.Spec.Template.Spec, workload.NamesArgoCD); c != nil {
			if err := add(newDeploymentFleet(d, ""), c, deploymentTemplate(ctx, sources, d, c), func() ([]instance, error) { return o.deploymentInstances(ctx, sources, d, c.Name) }); err != nil {
				return nil, err
			}
		}
	}

	oneEach := fmt.Sprintf("run one workload for each shard from 0 to %d, each with its own %s", a.inUse().Replicas-1, compat.ArgoShardVariable)
	ifUnclaimed := oneEach
	if len(stopped) > 0 {
		ifUnclaimed = "scale up the workloads that have no replica (" + strings.Join(stopped, " && ") + ")"
	}
	a.addShards(a.inUse().Replicas, compat.ArgoReplicasVariable)
	a.checkAgreement("give every workload the same " + compat.ArgoReplicasVariable + " and algorithm, and let their rollouts finish")
	a.checkShards(oneEach, ifUnclaimed)
	return f, o.checkClusters(ctx, a)
}

func argoContainer(spec *corev1.PodSpec, is func(corev1.Container) bool) *corev1.Container {
	if i := slices.IndexFunc(spec.Containers, is); i >= 0 {
		return &spec.Containers[i]
	}
	return nil
}
