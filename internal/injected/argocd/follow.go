package argocd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/internal/injected/member"
	"github.com/everyshard/everyshard/internal/injected/report"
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

// follower is the state that belongs to the goroutine of [Owner.Run].
type follower struct {
	*Owner
	cache    *sharding.Cache
	log      Logger
	fence    member.FenceConfig
	unlisted *report.Unlisted
	// malformed says what is wrong with everyshard's own variables.
	malformed error
	// listed: the cache has had a list since the informers synced. sized: the StatefulSet has been asked for.
	listed, sized bool
	// complete: a list of the clusters has succeeded, so the cache no longer goes by the apps.
	complete bool
	// found has, by ID, every cluster that an app has led to until then. A lookup picks among duplicates at random, so none is forgotten.
	found map[string]sharding.Cluster
	size  Size
	// byStatefulSet: the size has come from there, and stays so.
	byStatefulSet bool

	announcer
	// assignments has the latest one that the running fence has yet to take, and stopped is closed when it has ended.
	assignments chan leases.Event
	stopped     chan struct{}
}

// Run keeps the replica in step with the controller until ctx ends or, in a context from
// [Stoppable], until SIGTERM. It then lets the work under way finish, and gives up the clusters.
func (o *Owner) Run(ctx context.Context) {
	ctx, stopController := untilSignal(ctx)
	defer stopController()
	f := o.newFollower()
	sets := f.watchStatefulSet(ctx)
	go o.catchUp(ctx, f.fence.Timings.LeaseDuration)
	relist, remind := time.NewTicker(relistPeriod), time.NewTicker(reminderPeriod)
	defer relist.Stop()
	defer remind.Stop()

	// The first list needs no time to settle.
	settled, unsized := time.After(0), time.After(f.fence.Timings.RetryPeriod)
	for {
		// An event during the wait leaves a token, and so gets a full wait of its own.
		due := o.replica.relist
		if settled != nil {
			due = nil
		}
		select {
		case <-ctx.Done():
			f.leave()
			return
		case <-remind.C:
			f.remind()
		case <-relist.C:
			o.replica.Relist()
		case <-due:
			settled = time.After(settleTime)
			f.takeDropped()
		case <-settled:
			settled = nil
			f.list(ctx)
		case set := <-sets:
			f.followStatefulSet(ctx, set)
		case <-unsized:
			f.sized = true
		case <-o.replica.changed:
		}
		if f.listed && f.sized {
			f.announce()
		}
	}
}

func (o *Owner) newFollower() *follower {
	r := o.replica
	options, malformed := compat.ReadArgoOptions(o.pod.Getenv)
	to := func(logf func(string, ...any)) func(string) {
		return func(line string) { logf("everyshard: %s", line) }
	}
	f := &follower{
		Owner: o, cache: r.cache, log: r.log, malformed: malformed, size: Size{Replicas: r.settings.Replicas}, found: map[string]sharding.Cluster{},
		fence: member.FenceConfig{
			Client: o.pod.Client, Namespace: o.pod.Namespace, Host: o.pod.Hostname, Observer: gated{o}, Failover: options.Failover,
			Logger:  report.Logger{Info: to(r.log.Infof), Warn: to(r.log.Warnf), Error: to(r.log.Errorf)},
			Timings: timingsOf(options),
		},
	}
	f.unlisted = report.NewUnlisted(member.WithEvents(f.fence.Logger, o.pod.Client), options.LeaseDuration)
	if _, _, ok := compat.ArgoPod(o.pod.Hostname); ok {
		// The name may be a node's, which pods with different shards can share.
		f.fence.Name = o.pod.Hostname + " " + o.pod.Getenv(compat.ArgoShardVariable)
	}
	return f
}

func timingsOf(options compat.ArgoOptions) leases.Timings {
	lease := options.LeaseDuration
	return leases.Timings{LeaseDuration: lease, RenewDeadline: lease * 2 / 3, RetryPeriod: lease / 6}
}

func (f *follower) watchStatefulSet(ctx context.Context) <-chan *appsv1.StatefulSet {
	name, _, ok := compat.ArgoPod(f.pod.Hostname)
	if f.sized = !ok || name == "" || !f.replica.byOrdinal; f.sized {
		return nil
	}
	sets := make(chan *appsv1.StatefulSet)
	go member.WatchStatefulSet(ctx, f.pod.Client.AppsV1().StatefulSets(f.pod.Namespace), name, f.fence.Timings.RetryPeriod,
		func(ctx context.Context, set *appsv1.StatefulSet) {
			select {
			case sets <- set:
			case <-ctx.Done():
			}
		})
	return sets
}

func (f *follower) list(ctx context.Context) {
	if !f.controller.Synced() {
		f.replica.Relist()
		return
	}
	clusters, err := f.controller.Clusters(ctx)
	switch {
	case err == nil:
		f.complete = true
		f.metrics.unlisted.Set(0)
	case f.complete:
		f.metrics.unlisted.Set(1)
		f.log.Errorf("everyshard: cannot list the clusters, so their shards stay as they are: %v", err)
		return
	default:
		f.metrics.unlisted.Set(1)
		clusters = f.clustersOfApps()
		f.unlisted.Failed(f.gates.Now(), len(clusters), err)
		if len(clusters) == 0 && !f.listed {
			// No fence runs yet to count the clusters, and how many there are is not known.
			f.metrics.unowned.Set(1)
			return
		}
	}
	if size, ok := f.controller.Deployment(); ok {
		f.resize(size)
	}
	f.cache.Init(clusters, f.controller.Apps())
	f.listed, f.rebuild, f.unwatched = true, f.unwatched, nil
}

// clustersOfApps stands in for a list. Argo CD can look a cluster up where it cannot list them,
// as in 3.0 while argocd-secret has no key, and an unpatched replica then goes on working.
func (f *follower) clustersOfApps() []sharding.Cluster {
	for _, app := range f.controller.Apps() {
		if cluster, _ := f.controller.Destination(app.Namespace + "/" + app.Name); cluster != nil {
			f.found[cluster.ID] = *cluster
		}
	}
	return slices.Collect(maps.Values(f.found))
}

// assign passes a view to the fence, which begins with the first.
func (f *follower) assign(a leases.Assign) {
	if f.assignments == nil {
		f.assignments, f.stopped = make(chan leases.Event, 1), make(chan struct{})
		go func() {
			defer close(f.stopped)
			member.RunFence(f.fence, f.gates, a, f.assignments)
		}()
		return
	}
	select {
	case <-f.assignments:
	default:
	}
	f.assignments <- a
}

// leave does not wait long for stuck work, because all this replica's clusters wait for its
// restart. The exit ends that work, and its cluster's Lease stays claimed until then.
func (f *follower) leave() {
	f.gates.Stop(f.gate)
	if f.stopped == nil {
		return
	}
	select {
	case <-f.stopped:
	case <-time.After(f.fence.Timings.RetryPeriod):
		f.log.Warnf("everyshard: stopping after %s, though a refresh or a sync step has not returned or Leases are still being released", f.fence.Timings.RetryPeriod)
	}
}

func (f *follower) remind() {
	shard, misplaced := f.cache.Shard(), f.replica.misplaced
	if f.byStatefulSet {
		misplaced = nil
	}
	if err := errors.Join(misplaced, f.replica.misspelt, f.malformed); err != nil {
		f.log.Errorf("everyshard: %v", err)
	}
	if misplaced == nil && (shard < 0 || shard >= f.size.Replicas) {
		f.log.Warnf("everyshard: this pod has shard %d of %d, so it takes no cluster until it has a shard below that count", shard, f.size.Replicas)
	}
}
