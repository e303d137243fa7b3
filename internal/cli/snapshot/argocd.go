package snapshot

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/sharding"
)

const (
	// DynamicVariable turns on Argo CD's dynamic cluster distribution.
	DynamicVariable = "ARGOCD_ENABLE_DYNAMIC_CLUSTER_DISTRIBUTION"
	// DeploymentVariable names the Deployment whose replicas are the shards under dynamic distribution.
	DeploymentVariable = "ARGOCD_APPLICATION_CONTROLLER_NAME"
	// ShardConfigMap is where each pod writes the shard that it has taken under dynamic distribution.
	ShardConfigMap = "argocd-app-controller-shard-cm"
)

// ArgoCD is one Argo CD's application controller. Each field that ends in Err is a failure that leaves the rest worth judging.
type ArgoCD struct {
	Workload *workload.Workload
	Layout   Layout
	// Namespace has the controller's Secrets, ConfigMaps and Leases. It is the workload's, unless a flag names another.
	Namespace string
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
	// Followed is the Deployment called FollowedName, whose replicas the pods count in that layout. It is nil if there is none.
	FollowedName string
	Followed     *workload.Workload
	// HeartbeatTimeout is how long an entry of ShardConfigMap stays a silent pod's.
	HeartbeatTimeout time.Duration

	// Secrets register the clusters, and have their credentials. After SecretsErr or SettingsErr nothing more is read.
	Secrets    []*corev1.Secret
	SecretsErr error
	// Settings is the data of Argo CD's main ConfigMap.
	Settings    map[string]string
	SettingsErr error
	// AppNamespaces has the patterns for further namespaces of Applications, and UnreadNamespaces those that could not be read.
	AppNamespaces, UnreadNamespaces []string
	// Apps are those that the controller looks at.
	Apps    []App
	AppsErr error
}

// NewArgoCD returns as much of a controller as its template's environment shows.
func NewArgoCD(w *workload.Workload, template workload.Instance, env *workload.Env) *ArgoCD {
	a := &ArgoCD{Workload: w, Layout: LayoutOf(w, env), Template: ArgoPod{Instance: template}, Namespace: cmp.Or(env.PosixFlag("namespace").Last(), w.Namespace)}
	if a.Layout == Dynamic {
		a.FollowedName, a.HeartbeatTimeout = cmp.Or(env.Get(DeploymentVariable), workload.ArgoProgram), 30*time.Second
		if seconds, _ := strconv.Atoi(env.Get("ARGOCD_CONTROLLER_HEARTBEAT_TIME")); seconds >= 10 && seconds <= 60 {
			a.HeartbeatTimeout = 3 * time.Duration(seconds) * time.Second
		}
	}
	return a
}

// App is an Application.
type App struct {
	sharding.App
	// Skipped means that its own annotation tells Argo CD to leave it alone.
	Skipped bool
}

// Key returns NAMESPACE/NAME.
func (a App) Key() string { return a.Namespace + "/" + a.Name }

// TakenShard is an entry of ShardConfigMap.
type TakenShard struct {
	ShardNumber    int
	ControllerName string
	HeartbeatTime  metav1.Time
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
	flag := env.PosixFlag("dynamic-cluster-distribution-enabled")
	dynamic := flag.IsOn() || len(flag) == 0 && strings.EqualFold(env.Get(DynamicVariable), "true")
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
	// These are the texts that Replicas, Shard and Algorithm come from. An unpatched pod reads them more strictly.
	DeclaredReplicas, DeclaredShard, DeclaredAlgorithm string
	// Options are everyshard's own, and BadOptions says which of them are ignored.
	Options    compat.ArgoOptions
	BadOptions error
	// BadAlgorithm says why the algorithm is the default.
	BadAlgorithm error
	// Edits has the keys of ConfigMaps and Secrets that supply the settings.
	Edits []workload.Edit
}

// NewArgoPod parses a pod's settings as its process would.
func NewArgoPod(i workload.Instance, env *workload.Env) (ArgoPod, error) {
	p := ArgoPod{Instance: i}
	p.ArgoSettings, _ = compat.ReadArgoSettings(env.Get, i.Name)
	p.DeclaredReplicas, p.DeclaredShard = env.Get(compat.ArgoReplicasVariable), env.Get(compat.ArgoShardVariable)
	p.DeclaredAlgorithm = env.Setting("sharding-method", compat.ArgoAlgorithmVariable)
	p.Algorithm, p.BadAlgorithm = compat.ParseArgoAlgorithm(p.DeclaredAlgorithm)
	p.Edits = env.Edits()
	p.Options, p.BadOptions = compat.ReadArgoOptions(env.Get)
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
