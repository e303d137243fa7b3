package argocd

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/sharding"
)

// Listing a large cluster takes minutes. So a replica fills its cache while the last
// owner still works, and asks for the cluster, or for its parts, only after that.

// warmLeases is for how many lease durations a replica fills a cache before it asks all the same.
const warmLeases = 2

// warmth is a cache that the replica keeps whether or not it holds the cluster. The Owner's mutex guards it.
type warmth struct {
	// ready means that the cache has been filled, or has been given its time.
	ready bool
}

// KeepsCache reports whether this replica is to cache and watch a cluster: one that it manages, is about to ask for, or shares.
func (r *Replica) KeepsCache(cluster *sharding.Cluster) bool {
	o := r.owner.Load()
	if managed := r.IsManagedCluster(cluster); managed || o == nil || r.skips(cluster) {
		return managed
	}
	lease := leaseOf(cluster)
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.warm[lease] != nil
}

// noteWarming takes the clusters that the fence is waiting to ask for.
func (o *Owner) noteWarming(leases []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.Equal(leases, o.warming) {
		o.warming = leases
		notify(o.replica.changed)
	}
}

// tendCaches starts to fill the caches that the fence waits for, and lets go of those that the assignment no longer calls for.
// It returns the Leases of the clusters that the replica is ready for, and whether it has let go of any.
func (f *follower) tendCaches(ctx context.Context, a fence.Assign) (ready map[string]bool, dropped bool) {
	isDue := func(lease string) bool {
		shard, known := a.ShardOf[lease]
		return known && (shard == a.Shard || a.Split[lease])
	}
	started := map[string]*warmth{}
	f.mu.Lock()
	before := len(f.warm)
	maps.DeleteFunc(f.warm, func(lease string, _ *warmth) bool { return !isDue(lease) })
	dropped = len(f.warm) < before
	for _, lease := range f.warming {
		if f.warm[lease] == nil && isDue(lease) {
			f.warm[lease] = new(warmth)
			started[lease] = f.warm[lease]
		}
	}
	for lease := range a.Split {
		// The cache must outlast the moments in which a replica holds neither the whole nor a part.
		if f.warm[lease] == nil && (f.promoted[lease] != nil || f.inPart[lease]) {
			f.warm[lease] = &warmth{ready: true}
		}
	}
	ready = map[string]bool{}
	for lease, w := range f.warm {
		if w.ready {
			ready[lease] = true
		}
	}
	f.mu.Unlock()

	if len(started) > 0 {
		apps := f.anAppOfEachSpelling()
		for lease, w := range started {
			go f.fill(ctx, w, apps[lease], warmLeases*f.fence.LeaseDuration)
		}
	}
	return ready, dropped
}

// anAppOfEachSpelling returns apps' keys by their cluster's Lease. Argo CD has a cache for each spelling of a server, if an app is aimed at it.
func (f *follower) anAppOfEachSpelling() map[string][]string {
	keys, seen := map[string][]string{}, map[string]bool{}
	for _, app := range f.last.apps {
		if server, found := f.last.directory.Resolve(app); found && !seen[server] {
			seen[server], keys[f.leaseOf[server]] = true, append(keys[f.leaseOf[server]], app.Namespace+"/"+app.Name)
		}
	}
	return keys
}

// fill fills the caches of some apps' cluster. A failure counts as done, since the apps' refreshes will report it.
func (o *Owner) fill(ctx context.Context, w *warmth, apps []string, bound time.Duration) {
	var filling sync.WaitGroup
	for _, key := range apps {
		filling.Add(1)
		go func() {
			defer filling.Done()
			o.controller.FillCache(key)
		}()
	}
	done := make(chan struct{})
	go func() {
		filling.Wait()
		close(done)
	}()
	select {
	case <-ctx.Done():
	case <-done:
	case <-time.After(bound):
		o.replica.log.Warnf("everyshard: this pod has not finished listing the cluster of app %q in %s, and takes it over all the same, so its apps will wait; "+
			"check that cluster's API server, or raise the lease duration", apps[0], bound)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	w.ready = true
	notify(o.replica.changed)
}
