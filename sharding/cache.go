package sharding

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Cache tells one replica which clusters are its own, with the operations of
// Argo CD's ClusterShardingCache. It is safe for concurrent use, and neither
// changes nor keeps its arguments.
//
// It owns nothing before Init, and nothing while its shard is negative or not
// below the replica count. Every replica must be told of every cluster, and under
// [ConsistentHashing] of every app, not only of its own. Under [Balanced] too, unless it follows a [Plan].
//
// A change to an input of the algorithm discards the assignment, and the next
// query computes it again, so a burst of changes costs one computation. Other
// queries take constant time and no lock.
type Cache struct {
	shard atomic.Int64
	// current is nil before Init, and from a change until the next query. It is stored only under mu.
	current atomic.Pointer[Assignment]

	mu          sync.Mutex
	planner     *planner
	initialised bool
	clusters    map[clusterKey]Cluster
	apps        map[appKey]destination
	appCounts   map[string]int // The servers of apps, counted; no count is zero.
}

// clusterKey identifies a cluster by its ID or, lacking one, by its Server.
type clusterKey struct{ id, server string }

func keyOf(cluster Cluster) clusterKey {
	if cluster.ID == "" {
		return clusterKey{server: cluster.Server}
	}
	return clusterKey{id: cluster.ID}
}

type appKey struct{ namespace, name string }

type destination struct{ server, clusterName string }

// NewCache returns an empty cache for the replica that has the given shard.
// As in Argo CD, zero replicas means one.
func NewCache(algorithm Algorithm, shard, replicas int) (*Cache, error) {
	p, err := newPlanner(algorithm, replicas)
	if err != nil {
		return nil, err
	}
	c := &Cache{
		planner:   p,
		clusters:  make(map[clusterKey]Cluster),
		apps:      make(map[appKey]destination),
		appCounts: make(map[string]int),
	}
	c.shard.Store(int64(shard))
	return c, nil
}

// Init replaces all clusters and apps in one step. It may be called again after
// each relist: if no input of the algorithm differs, nothing is recomputed.
func (c *Cache) Init(clusters []Cluster, apps []App) {
	newClusters := make(map[clusterKey]Cluster, len(clusters))
	for _, cluster := range clusters {
		newClusters[keyOf(cluster)] = detach(cluster)
	}
	newApps := make(map[appKey]destination, len(apps))
	for _, app := range apps {
		newApps[appKey{app.Namespace, app.Name}] = destination{app.Server, app.ClusterName}
	}
	newCounts := make(map[string]int, len(clusters))
	for _, to := range newApps {
		newCounts[to.server]++
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	appsDiffer := c.planner.usesApps() && (!maps.Equal(c.appCounts, newCounts) || c.countsByName() && !maps.Equal(c.apps, newApps))
	if appsDiffer || !maps.EqualFunc(c.clusters, newClusters, c.sameInputs) {
		c.current.Store(nil)
	}
	c.initialised, c.clusters, c.apps, c.appCounts = true, newClusters, newApps, newCounts
}

// Add records a cluster, replacing any with its ID.
func (c *Cache) Add(cluster Cluster) {
	c.Update(cluster, cluster)
}

// Update replaces one cluster with another, which may have another ID.
func (c *Cache) Update(oldCluster, newCluster Cluster) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := keyOf(newCluster)
	if oldKey := keyOf(oldCluster); oldKey != key {
		c.remove(oldKey)
	}
	if known, ok := c.clusters[key]; !ok || !c.sameInputs(known, newCluster) {
		c.current.Store(nil)
	}
	c.clusters[key] = detach(newCluster)
}

// Delete forgets the cluster with this ID, and keeps its duplicates. Argo CD's
// Delete takes a server, which cannot say which duplicate is gone.
func (c *Cache) Delete(cluster Cluster) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(keyOf(cluster))
}

func (c *Cache) remove(key clusterKey) {
	if _, ok := c.clusters[key]; ok {
		delete(c.clusters, key)
		c.current.Store(nil)
	}
}

// AddApp records an app, replacing any with its namespace and name.
func (c *Cache) AddApp(app App) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, to := appKey{app.Namespace, app.Name}, destination{app.Server, app.ClusterName}
	if old, ok := c.apps[key]; ok {
		if old == to {
			return
		}
		c.countApp(old.server, -1)
	}
	c.apps[key] = to
	c.countApp(app.Server, +1)
}

// UpdateApp is the same as AddApp.
func (c *Cache) UpdateApp(app App) {
	c.AddApp(app)
}

// DeleteApp forgets the app with this namespace and name.
func (c *Cache) DeleteApp(app App) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := appKey{app.Namespace, app.Name}
	if old, ok := c.apps[key]; ok {
		delete(c.apps, key)
		c.countApp(old.server, -1)
	}
}

func (c *Cache) countApp(server string, change int) {
	if c.appCounts[server] += change; c.appCounts[server] == 0 {
		delete(c.appCounts, server)
	}
	if a := c.current.Load(); a != nil && c.planner.usesApps() && (c.countsByName() || a.Registered(server)) {
		c.current.Store(nil)
	}
}

// countsByName reports whether the assignment depends on the apps that are aimed at a cluster's Name.
func (c *Cache) countsByName() bool { return c.planner.algorithm == Balanced && c.planner.usesApps() }

// Follow makes a cache under [Balanced] go by a plan from now on, and no longer by the apps.
func (c *Cache) Follow(plan Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.planner.plan; c.planner.algorithm == Balanced && (old == nil || old.Replicas != plan.Replicas || !maps.Equal(old.Moved, plan.Moved)) {
		c.planner.plan = &Plan{plan.Replicas, maps.Clone(plan.Moved)}
		c.current.Store(nil)
	}
}

// UpdateShard changes this replica's shard, and reports whether it differed.
func (c *Cache) UpdateShard(shard int) bool {
	return c.shard.Swap(int64(shard)) != int64(shard)
}

// UpdateReplicas changes the replica count, and reports whether it differed.
// After an error the count is as it was.
func (c *Cache) UpdateReplicas(replicas int) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := newPlanner(c.planner.algorithm, replicas)
	if err != nil || p.replicas == c.planner.replicas {
		return false, err
	}
	p.plan, c.planner = c.planner.plan, p
	c.current.Store(nil)
	return true, nil
}

// Shard returns this replica's shard.
func (c *Cache) Shard() int {
	return int(c.shard.Load())
}

// IsManagedCluster reports whether this replica is to reconcile the cluster.
// No replica manages a server that the cache has not been told of. A nil
// cluster, which stands for a destination that does not resolve, is on shard 0.
func (c *Cache) IsManagedCluster(cluster *Cluster) bool {
	if cluster == nil {
		return c.Assignment() != nil && c.Shard() == 0
	}
	managed, _ := c.IsManagedClusterByServer(cluster.Server)
	return managed && !cluster.SkipReconcile
}

// IsManagedClusterByServer is IsManagedCluster for a server in any spelling.
// It also reports whether the cache knows the server.
func (c *Cache) IsManagedClusterByServer(server string) (managed, known bool) {
	a := c.Assignment()
	if a == nil {
		return false, false
	}
	p, known := a.find(server)
	return known && !p.skipped && p.shard == c.Shard(), known
}

// GetDistribution returns the shard of each cluster's Server. It is empty before Init.
func (c *Cache) GetDistribution() map[string]int {
	if a := c.Assignment(); a != nil {
		return a.Distribution()
	}
	return map[string]int{}
}

// GetAppDistribution returns the number of apps aimed at each server.
func (c *Cache) GetAppDistribution() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.appCounts)
}

// Assignment returns the current assignment, or nil before Init. The pointer
// stays the same until an input of the algorithm changes.
func (c *Cache) Assignment() *Assignment {
	if a := c.current.Load(); a != nil {
		return a
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.initialised && c.current.Load() == nil {
		clusters := slices.AppendSeq(make([]Cluster, 0, len(c.clusters)), maps.Values(c.clusters))
		counts := c.appCounts
		if c.countsByName() {
			apps := make([]App, 0, len(c.apps))
			for _, to := range c.apps {
				apps = append(apps, App{Server: to.server, ClusterName: to.clusterName})
			}
			counts = NewDirectory(clusters).Count(apps)
		}
		c.current.Store(c.planner.assign(clusters, counts))
	}
	return c.current.Load()
}

// sameInputs compares two versions of one cluster.
func (c *Cache) sameInputs(a, b Cluster) bool {
	samePin := a.Shard == b.Shard || a.Shard != nil && b.Shard != nil && *a.Shard == *b.Shard
	return samePin && a.Server == b.Server && a.SkipReconcile == b.SkipReconcile &&
		a.Weight == b.Weight && a.Split == b.Split && (a.Name == b.Name || !c.countsByName())
}

// detach returns a copy that shares no pin with the caller's cluster.
func detach(cluster Cluster) Cluster {
	if cluster.Shard != nil {
		pin := *cluster.Shard
		cluster.Shard = &pin
	}
	return cluster
}
