// Package argocd runs a sharding.Cache inside Argo CD's application
// controller. It is injected there, behind wrappers that only convert types.
//
// The controller's events cannot be trusted to add up to the same state on
// every replica: a deletion names only a server, and a replica hears only of
// its own apps. So the truth is what [Replica.Follow] lists, and events mostly
// say when to list again.
package argocd

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/everyshard/everyshard/compat"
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
	cache     *sharding.Cache
	algorithm sharding.Algorithm
	log       Logger
	// misconfigured says what is wrong with the settings, if anything.
	misconfigured error
	replicas      atomic.Int64 // At least 1.
	wake          chan struct{}

	mu sync.Mutex
	// announced is the ownership for which apps have been queued.
	announced ownership
	// warned holds the warnings of the last assignment, which have been logged.
	warned map[sharding.Warning]bool
}

// Disabled reports whether Argo CD's own sharding is to run in place of ours.
func Disabled() bool {
	disabled, _ := compat.ArgoDisabled(os.Getenv) // A Replica reports a malformed value.
	return disabled
}

// FromEnvironment returns the replica that Argo CD's variables and the host
// name describe. The algorithm is the value of --sharding-method.
func FromEnvironment(log Logger, algorithm string, getenv func(string) string, hostname string) *Replica {
	settings, err := compat.ReadArgoSettings(func(name string) string {
		if name == compat.ArgoAlgorithmVariable {
			return algorithm
		}
		return getenv(name)
	}, hostname)
	_, disableErr := compat.ArgoDisabled(getenv)
	return newReplica(log, settings, errors.Join(err, disableErr))
}

// New returns a replica whose shard and count Argo CD has worked out itself.
func New(log Logger, algorithm string, shard, replicas int) *Replica {
	name, err := compat.ParseArgoAlgorithm(algorithm)
	return newReplica(log, compat.ArgoSettings{Algorithm: name, Shard: shard, Replicas: max(1, replicas)}, err)
}

func newReplica(log Logger, settings compat.ArgoSettings, misconfigured error) *Replica {
	algorithm := sharding.Algorithm(settings.Algorithm)
	cache, err := sharding.NewCache(algorithm, settings.Shard, settings.Replicas)
	if err != nil {
		ownsNothing := compat.ArgoSettings{Algorithm: string(sharding.Legacy), Shard: compat.ArgoNoShard, Replicas: 1}
		return newReplica(log, ownsNothing, errors.Join(misconfigured, fmt.Errorf("this pod owns no cluster: %w", err)))
	}
	r := &Replica{cache: cache, algorithm: algorithm, log: log, misconfigured: misconfigured, wake: make(chan struct{}, 1)}
	r.replicas.Store(int64(settings.Replicas))
	if misconfigured != nil {
		log.Errorf("everyshard: %v", misconfigured)
	}
	log.Infof("everyshard: shard %d of %d, algorithm %s", settings.Shard, settings.Replicas, algorithm)
	return r
}

// Init takes the first list. Argo CD calls it before it starts the informer
// that queues every app, so what it assigns needs no requeue.
func (r *Replica) Init(clusters []sharding.Cluster, apps []sharding.App) {
	r.cache.Init(clusters, apps)
	r.announce()
}

// ClusterAdded takes a new cluster. It applies at once, since Argo CD asks
// straight afterwards whether to start watching the cluster.
func (r *Replica) ClusterAdded(cluster sharding.Cluster) {
	// An entry without a Secret exists only while no Secret has its server, which only a list can tell.
	if cluster.ID != "" {
		r.cache.Add(cluster)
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
	if r.algorithm.UsesApps() {
		r.Relist()
	}
}

// Relist asks Follow to list again soon. It does not block.
func (r *Replica) Relist() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// UpdateShard takes the shard that dynamic distribution gave this pod, and reports whether it is new.
func (r *Replica) UpdateShard(shard int) bool {
	changed := r.cache.UpdateShard(shard)
	if changed {
		r.log.Infof("everyshard: now shard %d", shard)
		r.Relist()
	}
	return changed
}

// IsManagedCluster reports whether this replica is to reconcile the cluster.
// A sole replica has nobody to disagree with, so it does not wait to learn of a cluster.
func (r *Replica) IsManagedCluster(cluster *sharding.Cluster) bool {
	if r.replicas.Load() > 1 || r.cache.Shard() != 0 {
		return r.cache.IsManagedCluster(cluster)
	}
	if cluster == nil {
		return true
	}
	managed, known := r.cache.IsManagedClusterByServer(cluster.Server)
	return (managed || !known) && !cluster.SkipReconcile
}

// IsManagedClusterByServer answers for a server that a cluster has in exactly
// this spelling. Argo CD resolves no other, so any other goes with the nil cluster.
func (r *Replica) IsManagedClusterByServer(server string) (managed, known bool) {
	if a := r.cache.Assignment(); a == nil || !a.Registered(server) {
		return r.IsManagedCluster(nil), false
	}
	return r.cache.IsManagedClusterByServer(server)
}

// GetDistribution returns the shard of each server.
func (r *Replica) GetDistribution() map[string]int { return r.cache.GetDistribution() }

// GetAppDistribution returns the number of apps aimed at each server, as last listed.
func (r *Replica) GetAppDistribution() map[string]int { return r.cache.GetAppDistribution() }
