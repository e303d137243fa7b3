package argocd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/internal/injected/argocd/env"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/runner"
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

// fleet is one list of the clusters and the apps. It is immutable.
type fleet struct {
	clusters  []sharding.Cluster
	apps      []sharding.App
	directory sharding.Directory
	replicas  int
}

// follower is the state that belongs to the goroutine of [Owner.Run].
type follower struct {
	*Owner
	cache *sharding.Cache
	log   Logger
	fence *fenceMode
	// unlisted logs that the clusters cannot be listed. The fence's own log belongs to another goroutine.
	unlisted report.Log
	// malformed says what is wrong with everyshard's own variables.
	malformed error
	// listed means that the cache has had a list since the informers synced. sized means that the wait for the StatefulSet is over.
	// planned means that the wait for a plan is over, if the algorithm has one.
	listed, sized, planned bool
	// last is the last list.
	last fleet
	// complete means that a list of the clusters has succeeded, so the cache no longer goes by the apps.
	complete bool
	// found has, by ID, every cluster that an app has led to until then. A lookup picks among duplicates at random, so none is forgotten.
	found map[string]sharding.Cluster
	size  Size
	// byStatefulSet means that the size has come from the StatefulSet. It never goes back to the variable.
	byStatefulSet bool

	announcer
	// assignments has the latest assignment that the fence has yet to take, and stopped is closed when the fence has ended.
	assignments chan machine.Event
	stopped     chan struct{}
}

// Run keeps the replica in step with the controller until ctx ends or, in a context from
// [Stoppable], until SIGTERM. It then lets the work under way finish, and gives up the clusters.
func (o *Owner) Run(ctx context.Context) {
	ctx, stopController := untilSignal(ctx)
	defer stopController()
	f := o.newFollower()
	sets := f.watchStatefulSet(ctx)
	var plans <-chan sharding.Plan
	if f.planned = sharding.Algorithm(o.replica.settings.Algorithm) != sharding.Balanced; !f.planned {
		plans = o.followPlan(ctx, f.fence.Timings, f.unlisted.Logger)
	}
	go o.catchUp(ctx, f.fence.LeaseDuration)
	relist, remind := time.NewTicker(relistPeriod), time.NewTicker(reminderPeriod)
	defer relist.Stop()
	defer remind.Stop()

	// The first list needs no time to settle.
	settled, unsized := time.After(0), time.After(f.fence.RetryPeriod)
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
		case plan := <-plans:
			f.planned = true
			f.cache.Follow(plan)
		case <-unsized:
			f.sized = true
		case <-o.replica.changed:
		}
		if f.listed && f.sized && f.planned {
			f.announce(ctx)
			f.shareFleet()
		}
	}
}

func (o *Owner) newFollower() *follower {
	r := o.replica
	options, malformed := env.ReadOptions(o.pod.Getenv)
	to := func(logf func(string, ...any)) func(string) {
		return func(line string) { logf("everyshard: %s", line) }
	}
	logger := runner.WithEvents(report.Logger{Info: to(r.log.Infof), Warn: to(r.log.Warnf), Error: to(r.log.Errorf)}, o.pod.Client)
	return &follower{
		Owner: o, cache: r.cache, log: r.log, malformed: malformed, size: Size{Replicas: r.settings.Replicas}, found: map[string]sharding.Cluster{},
		fence: newFenceMode(o, logger, options), unlisted: report.NewLog(logger, options.LeaseDuration),
	}
}

func (f *follower) watchStatefulSet(ctx context.Context) <-chan *appsv1.StatefulSet {
	name, _, ok := env.SplitPodName(f.pod.Hostname)
	if f.sized = !ok || name == "" || !f.replica.byOrdinal; f.sized {
		return nil
	}
	sets := make(chan *appsv1.StatefulSet)
	go runner.WatchStatefulSet(ctx, f.pod.Client.AppsV1().StatefulSets(f.pod.Namespace), name, f.fence.RetryPeriod,
		func(ctx context.Context, set *appsv1.StatefulSet) { runner.Send(ctx, sets, set) })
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
		f.reportUnlisted(len(clusters), err)
		if len(clusters) == 0 && !f.listed {
			// No fence runs yet to count the clusters, and how many there are is not known.
			f.metrics.unowned.Set(1)
			return
		}
	}
	if size, ok := f.controller.Deployment(); ok {
		f.resize(size)
	}
	f.last = fleet{clusters: clusters, apps: f.controller.Apps(), directory: sharding.NewDirectory(clusters)}
	f.cache.Init(clusters, f.last.apps)
	f.listed, f.rebuild, f.unwatched = true, f.unwatched, nil
}

// shareFleet passes a new list or count on to the planner and the metrics, unless the list may lack clusters.
func (f *follower) shareFleet() {
	if f.complete && f.last.replicas != f.size.Replicas {
		f.last.replicas = f.size.Replicas
		shared := f.last
		f.fleet.Store(&shared)
	}
}

// reportUnlisted reports a replica that has never been able to list the clusters, and has found so many through the apps.
func (f *follower) reportUnlisted(found int, err error) {
	reason, state := report.ReasonNoOwner, "manages no cluster"
	if found > 0 {
		reason, state = "ClustersUnlisted", "knows only the clusters that apps are aimed at"
	}
	now, line := f.gates.Now(), "this pod cannot list the clusters, so it "+state+"; check argocd-cm, argocd-secret and the cluster Secrets"
	f.unlisted.Repeat(now, "clusters", f.unlisted.Error, fmt.Sprintf("%s. The error: %v", line, err))
	if now >= f.fence.LeaseDuration {
		f.unlisted.Raise(now, reason, line)
	}
}

// clustersOfApps stands in for a list. Argo CD can look a cluster up where it cannot list them,
// as in 3.0 while argocd-secret has no key, and an unpatched replica then goes on working.
func (f *follower) clustersOfApps() []sharding.Cluster {
	for _, app := range f.controller.Apps() {
		if target, _ := f.controller.Target(app.Namespace + "/" + app.Name); target.Cluster != nil {
			f.found[target.Cluster.ID] = *target.Cluster
		}
	}
	return slices.Collect(maps.Values(f.found))
}

// assign passes an assignment to the fence. The first call starts the fence.
func (f *follower) assign(a fence.Assign) {
	if f.assignments == nil {
		f.assignments, f.stopped = make(chan machine.Event, 1), make(chan struct{})
		go func() {
			defer close(f.stopped)
			f.fence.run(a, f.assignments)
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
	case <-time.After(f.fence.RetryPeriod):
		f.log.Warnf("everyshard: stopping after %s, though a refresh or a sync step has not returned or Leases are still being released", f.fence.RetryPeriod)
	}
}

// remind logs again why this pod may own nothing.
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
