package argocd

import (
	"maps"
	"slices"

	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/sharding"
)

// view is all that decides which clusters a replica wants.
type view struct {
	assignment *sharding.Assignment
	shard      int
	size       Size
}

// announcer is what the fence, the queues and the log have been told.
type announcer struct {
	view view
	// leaseOf has the Lease of each server of the view, as its clusters spell it.
	leaseOf map[string]string
	warned  map[sharding.Warning]bool
	// serving has the servers whose apps have been queued, and are let through.
	serving map[string]bool
	// unwatched has the servers whose cache Argo CD has dropped. The next list shows whether a
	// Secret is left for them, and moves them to rebuild, which has their apps queued again.
	unwatched, rebuild []string
}

func (f *follower) takeDropped() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unwatched, f.dropped = append(f.unwatched, f.dropped...), nil
}

// announce acts on what has changed since its last call.
func (f *follower) announce() {
	before := f.leaseOf
	if now := (view{f.cache.Assignment(), f.cache.Shard(), f.size}); now != f.view {
		f.adopt(now)
	}

	f.mu.Lock()
	promoted, gained, evict := maps.Clone(f.promoted), f.gained, f.drained
	f.gained, f.drained = map[string]*tenure{}, false
	f.mu.Unlock()

	serving, requeue := map[string]bool{}, map[string]bool{}
	for server, lease := range f.leaseOf {
		if promoted[lease] == nil || f.view.assignment.Skipped(server) {
			continue
		}
		// A cluster that went and came back since the last call has had work passed over too.
		if serving[server] = true; !f.serving[server] || gained[lease] != nil || slices.Contains(f.rebuild, server) {
			requeue[server] = true
		}
		if !f.serving[server] {
			f.log.Infof("everyshard: this pod now manages %q", sharding.RedactServer(server))
		}
	}
	for server := range f.serving {
		if !serving[server] {
			evict = true
			f.log.Infof("everyshard: this pod no longer manages %q", sharding.RedactServer(server))
		}
	}
	f.serving, f.rebuild = serving, nil

	// The apps of a cluster that is removed become strays.
	strays := gained[fencename.Strays] != nil
	for server := range before {
		strays = strays || promoted[fencename.Strays] != nil && f.leaseOf[server] == ""
	}
	if strays || len(requeue)+len(gained) > 0 {
		f.addGains(gains{gained, requeue, strays})
	}
	if evict {
		f.controller.Evict()
	}
}

func (f *follower) adopt(v view) {
	if f.view.assignment == nil || v.shard != f.view.shard || v.size.Replicas != f.view.size.Replicas {
		f.log.Infof("everyshard: shard %d of %d, algorithm %s", v.shard, v.size.Replicas, f.replica.settings.Algorithm)
		f.remind()
	}
	warned := map[sharding.Warning]bool{}
	for _, warning := range v.assignment.Warnings() {
		if warned[warning] = true; !f.warned[warning] {
			f.log.Warnf("everyshard: %s", warning.Message)
		}
	}

	f.view, f.warned, f.leaseOf = v, warned, map[string]string{}
	shardOf := map[string]int{fencename.Strays: 0}
	for server, shard := range v.assignment.Distribution() {
		f.leaseOf[server] = fencename.Of(server)
		shardOf[f.leaseOf[server]] = shard
	}
	f.assign(fence.Assign{Shard: v.shard, Shards: v.size.Replicas, ShardOf: shardOf, AllPatched: v.size.Uniform})
}
