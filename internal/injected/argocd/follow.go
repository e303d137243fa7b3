package argocd

import (
	"context"
	"time"

	"github.com/everyshard/everyshard/sharding"
)

const (
	// settleTime lets the informer behind the list catch up with the one that
	// sent an event, and gathers a burst of events into one list.
	settleTime = 500 * time.Millisecond
	// relistPeriod heals a missed event or a list that lagged.
	relistPeriod = 10 * time.Second
	// reminderPeriod keeps the reason why a pod owns nothing in its recent log.
	reminderPeriod = 5 * time.Minute
)

// Controller is what a Replica needs of the application controller.
type Controller interface {
	// Synced reports whether Apps is complete.
	Synced() bool
	// Clusters lists every cluster, duplicates included.
	Clusters(context.Context) ([]sharding.Cluster, error)
	// Apps lists every app, whoever owns it.
	Apps() []sharding.App
	// Replicas returns the current count, if it can change while the pod runs and is known.
	Replicas() (count int, ok bool)
	// Requeue queues this replica's apps that are aimed at one of the servers, or at no known cluster.
	Requeue(ctx context.Context, servers map[string]bool)
}

// Follow keeps the replica in step with the controller until ctx ends.
func (r *Replica) Follow(ctx context.Context, controller Controller) {
	relist, remind := time.NewTicker(relistPeriod), time.NewTicker(reminderPeriod)
	defer relist.Stop()
	defer remind.Stop()

	r.Relist()
	for {
		select {
		case <-ctx.Done():
			return
		case <-remind.C:
			r.remind()
		case <-relist.C:
			r.Relist()
		case <-r.wake:
			// An event during the wait leaves a new token, and so gets a full wait of its own.
			select {
			case <-ctx.Done():
			case <-time.After(settleTime):
				r.sync(ctx, controller)
			}
		}
	}
}

// sync lists once, and queues the apps that this replica has gained.
func (r *Replica) sync(ctx context.Context, controller Controller) {
	if !controller.Synced() {
		r.Relist()
		return
	}
	clusters, err := controller.Clusters(ctx)
	if err != nil {
		r.log.Errorf("everyshard: cannot list the clusters, so their shards stay as they are: %v", err)
		return
	}
	if count, ok := controller.Replicas(); ok {
		r.resize(count)
	}
	r.cache.Init(clusters, controller.Apps())
	if gained, requeue := r.announce(); requeue {
		controller.Requeue(ctx, gained)
	}
}

func (r *Replica) resize(count int) {
	changed, err := r.cache.UpdateReplicas(count)
	if err != nil {
		r.log.Errorf("everyshard: the replica count stays %d: %v", r.replicas.Load(), err)
	}
	if changed {
		r.replicas.Store(int64(max(1, count)))
		r.log.Infof("everyshard: now %d replicas", count)
		r.remind()
	}
}

func (r *Replica) remind() {
	shard, replicas := int64(r.cache.Shard()), r.replicas.Load()
	switch {
	case r.misconfigured != nil:
		r.log.Errorf("everyshard: %v", r.misconfigured)
	case shard < 0 || shard >= replicas:
		r.log.Warnf("everyshard: this pod has shard %d of %d, so it owns no cluster until dynamic distribution gives it a free shard", shard, replicas)
	}
}
