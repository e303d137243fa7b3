package snapshot

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

const (
	// DynamicVariable turns on Argo CD's dynamic cluster distribution.
	DynamicVariable = "ARGOCD_ENABLE_DYNAMIC_CLUSTER_DISTRIBUTION"
	// ShardConfigMap is where each pod writes the shard that it has taken under dynamic distribution.
	ShardConfigMap = "argocd-app-controller-shard-cm"
)

// ArgoCD is one Argo CD's application controller. Each field that ends in Err is a failure that leaves the rest worth judging.
type ArgoCD struct {
	Workload *workload.Workload
	Layout   Layout
	// Template has the settings that a new pod would get.
	Template ArgoPod
	Pods     []ArgoPod
	// Leases is empty if LeasesErr is set.
	Leases    *Leases
	LeasesErr error

	// Parts has all the workloads in the layout PerShard.
	Parts    []*workload.Workload
	PartsErr error
	// Taken has the entries of ShardConfigMap, and Namesake is a StatefulSet with the Deployment's name, in the layout Dynamic.
	Taken    []TakenShard
	Namesake *workload.Workload

	// Secrets register the clusters, and have their credentials. After SecretsErr or SettingsErr nothing more is read.
	Secrets    []*corev1.Secret
	SecretsErr error
	// Settings is the data of Argo CD's main ConfigMap.
	Settings    map[string]string
	SettingsErr error
	// Apps are those that the controller looks at.
	Apps    []clustersecret.App
	AppsErr error
}

// TakenShard is an entry of ShardConfigMap.
type TakenShard struct {
	ShardNumber    int
	ControllerName string
}

// Layout is how the controller's pods come by their shards.
type Layout int

// The layouts. The last three have no shards, so their clusters are not read.
const (
	// ByOrdinal is a StatefulSet.
	ByOrdinal Layout = iota
	// PerShard is a workload for each shard.
	PerShard
	// Dynamic is a Deployment under dynamic distribution, and Unsharded is a Deployment with one pod and one shard.
	Dynamic
	Unsharded
	// DynamicStatefulSet is a StatefulSet under dynamic distribution, which follows a Deployment. Only its template is read.
	DynamicStatefulSet
	// Stopped is a Deployment with no replicas, and NoOrdinals is a Deployment whose pods have no way to take a shard each.
	Stopped
	NoOrdinals
)

// LayoutOf returns the layout of a workload whose template has that environment.
func LayoutOf(w *workload.Workload, env *workload.Env) Layout {
	dynamic := strings.EqualFold(env.Get(DynamicVariable), "true")
	switch {
	case dynamic && w.Kind == workload.StatefulSet:
		return DynamicStatefulSet
	case !dynamic && IsOneShardOfSeveral(w, env):
		return PerShard
	case w.Kind == workload.StatefulSet:
		return ByOrdinal
	case w.Replicas == 0:
		return Stopped
	case dynamic:
		return Dynamic
	}
	if settings, _ := compat.ReadArgoSettings(env.Get, ""); w.Replicas > 1 || settings.Replicas > 1 {
		return NoOrdinals
	}
	return Unsharded
}

// IsOneShardOfSeveral recognises a workload of an install that has one for each shard.
func IsOneShardOfSeveral(w *workload.Workload, env *workload.Env) bool {
	settings, _ := compat.ReadArgoSettings(env.Get, "")
	shard, err := strconv.Atoi(strings.TrimSpace(env.Get(compat.ArgoShardVariable)))
	return err == nil && shard >= 0 && w.Replicas <= 1 && settings.Replicas > 1
}

// ArgoPod is a pod with its own settings.
type ArgoPod struct {
	workload.Instance
	compat.ArgoSettings
	// DeclaredReplicas is the text of the variable that Replicas comes from.
	DeclaredReplicas string
	// BadAlgorithm says why the algorithm is the default.
	BadAlgorithm error
	// Edits has the keys of ConfigMaps and Secrets that supply the settings.
	Edits []workload.Edit
}

// NewArgoPod parses a pod's settings as its process would.
func NewArgoPod(i workload.Instance, env *workload.Env) (ArgoPod, error) {
	p := ArgoPod{Instance: i}
	p.ArgoSettings, _ = compat.ReadArgoSettings(env.Get, i.Name)
	p.Algorithm, p.BadAlgorithm = compat.ParseArgoAlgorithm(env.Setting("sharding-method", compat.ArgoAlgorithmVariable))
	p.DeclaredReplicas, p.Edits = env.Get(compat.ArgoReplicasVariable), env.Edits()
	if err := env.Err(); err != nil && i.Status != workload.Missing {
		return p, fmt.Errorf("pod %s: %w", i.Name, err)
	}
	return p, env.Err()
}

// NewArgoPods is NewArgoPod for each instance.
func NewArgoPods(instances []workload.Instance, sources workload.Sources) (pods []ArgoPod, _ error) {
	for _, i := range instances {
		pod, err := NewArgoPod(i, sources.Env(i))
		if err != nil {
			return nil, err
		}
		pods = append(pods, pod)
	}
	return pods, nil
}
