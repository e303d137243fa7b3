package argocd

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/everyshard/everyshard/internal/injected/argocd/env"
	"github.com/everyshard/everyshard/sharding"
)

// Logger is the part of logrus that a Replica uses.
type Logger interface {
	Infof(format string, args ...any)
	Warnf(format string, args ...any)
	Errorf(format string, args ...any)
}

// Replica is one application controller's view of the fleet. It is safe for concurrent use.
type Replica struct {
	cache *sharding.Cache
	log   Logger
	// settings are those that the replica started with. misplaced is the error in their
	// shard or count, and misspelt is the error in their algorithm.
	settings            env.Settings
	misplaced, misspelt error
	// name is the Host of the replica's [Name]. It is empty in a replica from [New].
	name string
	// byOrdinal means that the shard comes from the pod's name.
	byOrdinal bool

	// relist and changed each hold a token while there is reason to list, or to look at the cache.
	relist, changed chan struct{}
	// owner is nil in the commands that only ask where clusters are.
	owner atomic.Pointer[Owner]
}

// Disabled reports whether Argo CD's own sharding is to run in place of ours.
func Disabled() bool {
	disabled, _ := env.Disabled(os.Getenv) // An Owner reports a malformed value.
	return disabled
}

// FromEnvironment returns the replica that Argo CD's variables and the pod's
// name describe. The algorithm is the value of --sharding-method.
func FromEnvironment(log Logger, algorithm string, getenv func(string) string, name Name) *Replica {
	host := name.Host
	if sole, _ := env.ReadSettings(getenv, ""); sole.Shard == 0 && !name.Confirmed {
		// A node's name may end in a number, and that must not leave a sole replica without a shard.
		host = ""
	}
	settings, misplaced := env.ReadSettings(func(variable string) string {
		if variable == env.AlgorithmVariable {
			return ""
		}
		return getenv(variable)
	}, host)
	r := newReplica(log, algorithm, settings, misplaced)
	r.name, r.byOrdinal = name.Host, !env.ShardIsSet(getenv(env.ShardVariable))
	return r
}

// New returns a replica whose shard and count Argo CD has worked out itself.
func New(log Logger, algorithm string, shard, replicas int) *Replica {
	return newReplica(log, algorithm, env.Settings{Shard: shard, Replicas: max(1, replicas)}, nil)
}

func newReplica(log Logger, algorithm string, settings env.Settings, misplaced error) *Replica {
	var misspelt error
	settings.Algorithm, misspelt = env.ParseAlgorithm(algorithm)
	cache, err := sharding.NewCache(sharding.Algorithm(settings.Algorithm), settings.Shard, settings.Replicas)
	if err != nil {
		ownsNothing := env.Settings{Shard: env.NoShard, Replicas: 1}
		return newReplica(log, algorithm, ownsNothing, errors.Join(misplaced, fmt.Errorf("this pod owns no cluster: %w", err)))
	}
	if misspelt != nil {
		log.Errorf("everyshard: %v", misspelt)
	}
	return &Replica{
		cache: cache, log: log, settings: settings, misplaced: misplaced, misspelt: misspelt,
		relist: make(chan struct{}, 1), changed: make(chan struct{}, 1),
	}
}

func notify(token chan<- struct{}) {
	select {
	case token <- struct{}{}:
	default:
	}
}

// Init takes the first list.
func (r *Replica) Init(clusters []sharding.Cluster, apps []sharding.App) {
	r.cache.Init(clusters, apps)
}

// ClusterAdded takes a new cluster. It applies at once, as it does in an unpatched replica.
func (r *Replica) ClusterAdded(cluster sharding.Cluster) {
	// An entry without a Secret exists only while no Secret has its server, which only a list can tell.
	if cluster.ID != "" {
		r.cache.Add(cluster)
		notify(r.changed)
	}
	r.Relist()
}

// ClusterUpdated takes a modified cluster. An unknown server waits for the list:
// Argo CD sends updates of the in-cluster Secret even while that is disabled.
func (r *Replica) ClusterUpdated(cluster sharding.Cluster) {
	if _, known := r.cache.IsManagedClusterByServer(cluster.Server); known {
		r.ClusterAdded(cluster)
	} else {
		r.Relist()
	}
}

// AppsChanged notes that an app appeared, went or changed its destination.
func (r *Replica) AppsChanged() {
	if sharding.Algorithm(r.settings.Algorithm).UsesApps() {
		r.Relist()
	}
}

// Relist asks for another list soon. It does not block.
func (r *Replica) Relist() { notify(r.relist) }

// CacheDropped notes that Argo CD has stopped watching a server, because one of its
// Secrets was deleted. If another remains, its apps are queued, which starts the watch again.
func (r *Replica) CacheDropped(server string) {
	if o := r.owner.Load(); o != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.dropped = append(o.dropped, server)
	}
	r.Relist()
}

// UpdateShard takes the shard that dynamic distribution gave this pod, and reports whether it is new.
func (r *Replica) UpdateShard(shard int) bool {
	changed := r.cache.UpdateShard(shard)
	if changed {
		r.Relist()
	}
	return changed
}

// IsManagedCluster reports whether this replica is to queue a cluster's apps, or
// those that [Replica.IsManagedApp] allows. That lasts until a cluster which it gives up has drained. A nil cluster
// stands for a destination that does not resolve.
func (r *Replica) IsManagedCluster(cluster *sharding.Cluster) bool {
	o := r.owner.Load()
	if o == nil {
		return r.cache.IsManagedCluster(cluster)
	}
	return !r.skips(cluster) && o.managesAnyOf(leaseOf(cluster))
}

func (r *Replica) skips(cluster *sharding.Cluster) bool {
	a := r.cache.Assignment()
	return cluster != nil && (cluster.SkipReconcile || a != nil && a.Skipped(cluster.Server))
}

// IsManagedClusterByServer answers for a server that a cluster has in exactly
// this spelling. Argo CD resolves no other, so any other goes with the nil cluster.
func (r *Replica) IsManagedClusterByServer(server string) (managed, known bool) {
	if a := r.cache.Assignment(); a == nil || !a.Registered(server) {
		return r.IsManagedCluster(nil), false
	}
	return r.IsManagedCluster(&sharding.Cluster{Server: server}), true
}

// GetDistribution returns the shard of each server.
func (r *Replica) GetDistribution() map[string]int { return r.cache.GetDistribution() }

// GetAppDistribution returns the number of apps aimed at each server, as last listed.
func (r *Replica) GetAppDistribution() map[string]int { return r.cache.GetAppDistribution() }
