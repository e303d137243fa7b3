package argocd

import (
	"context"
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
	// assigned is the view as the fence takes it, and ready has the Leases that the fence has been told are not cold.
	assigned fence.Assign
	ready    map[string]bool
	// serving has the servers whose apps have been queued and are let through, each with the log's words for how.
	serving map[string]string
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
func (f *follower) announce(ctx context.Context) {
	before := f.leaseOf
	now := view{f.cache.Assignment(), f.cache.Shard(), f.size}
	adopted := now != f.view
	if adopted {
		f.adopt(now)
	}
	ready, cooled := f.tendCaches(ctx, f.assigned)
	if adopted || !maps.Equal(ready, f.ready) {
		a := f.assigned
		f.ready, a.Cold = ready, make(map[string]bool, len(f.leaseOf))
		for _, lease := range f.leaseOf {
			a.Cold[lease] = !ready[lease]
		}
		f.assign(a)
	}

	f.mu.Lock()
	promoted, inPart, gained, drained := maps.Clone(f.promoted), maps.Clone(f.inPart), f.gained, f.drained
	f.gained, f.drained = map[string]*tenure{}, false
	f.mu.Unlock()

	// A cluster that went and came back since the last call has had work passed over too.
	requeue := map[string]bool{}
	for lease := range gained {
		requeue[lease] = true
	}
	lost := f.noteServing(promoted, inPart, requeue)
	// The apps of a cluster that is removed become strays.
	for server := range before {
		if promoted[fencename.Strays] != nil && f.leaseOf[server] == "" {
			requeue[fencename.Strays] = true
		}
	}
	if len(requeue) > 0 {
		f.addGains(gains{gained, requeue})
	}
	if drained || lost || cooled {
		f.controller.Evict()
	}
}

// noteServing logs the servers that this replica has gained or lost, and reports whether it has lost any.
// It adds to requeue the Leases of those that are new to it, or have lost their cache.
func (f *follower) noteServing(promoted map[string]*tenure, inPart, requeue map[string]bool) (lost bool) {
	serving := map[string]string{}
	for server, lease := range f.leaseOf {
		switch {
		case f.view.assignment.Skipped(server):
			continue
		case promoted[lease] != nil:
			serving[server] = "manages"
		case inPart[lease]:
			serving[server] = "shares the apps of"
		default:
			continue
		}
		if f.serving[server] == "" || slices.Contains(f.rebuild, server) {
			requeue[lease] = true
		}
		if serving[server] != f.serving[server] {
			f.log.Infof("everyshard: this pod now %s %q", serving[server], sharding.RedactServer(server))
		}
	}
	for server := range f.serving {
		if serving[server] == "" {
			lost = true
			f.log.Infof("everyshard: this pod no longer manages %q", sharding.RedactServer(server))
		}
	}
	f.serving, f.rebuild = serving, nil
	return lost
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
	f.assigned = fence.Assign{
		Shard: v.shard, Shards: v.size.Replicas, AllPatched: v.size.Uniform,
		ShardOf: map[string]int{fencename.Strays: 0}, Split: map[string]bool{}, PartShards: sharding.DealParts(v.size.Replicas),
	}
	for server, shard := range v.assignment.Distribution() {
		lease := fencename.Of(server)
		f.leaseOf[server], f.assigned.ShardOf[lease] = lease, shard
		if v.assignment.Split(server) {
			f.assigned.Split[lease] = true
		}
	}
}
