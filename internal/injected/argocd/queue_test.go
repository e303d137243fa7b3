package argocd

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/everyshard/everyshard/sharding"
)

func (p *pod) queue(t *testing.T, keys ...string) Queue {
	queue := p.owner.Gate("a step", workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]()))
	t.Cleanup(queue.ShutDown)
	for _, key := range keys {
		queue.Add(key)
	}
	return queue
}

func first(queue Queue) string {
	key, _ := queue.Get()
	queue.Done(key)
	return key
}

func (p *pod) repin(shard int64) {
	p.with(func() { p.clusters = []sharding.Cluster{cluster("red", shard)} })
	p.ClusterUpdated(cluster("red", shard))
	synctest.Wait()
}

func TestGetPassesOverAppsThatAreNotOwned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		theirs := sharding.Cluster{ID: "theirs", Server: "https://theirs", Shard: new(int64(0))}
		skipped := sharding.Cluster{ID: "skipped", Server: "https://skipped", Shard: new(int64(1)), SkipReconcile: true}
		p := start(t, "legacy", 1, 2, cluster("red", 1), theirs, skipped)
		if key := first(p.queue(t, theirs.Server, skipped.Server, "https://unheard-of", "deleted", "stray", c1)); key != c1 {
			t.Errorf("shard 1 got %q", key)
		}
		if key := first(start(t, "legacy", 0, 2, cluster("red", 1)).queue(t, c1, "stray")); key != "stray" {
			t.Errorf("shard 0 got %q", key)
		}
	})
}

func TestALostClusterStaysManagedUntilItsStepIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, "legacy", 1, 2, cluster("red", 1))
		queue := p.queue(t, c1)
		queue.Get()
		if p.repin(0); !p.manages(c1) {
			t.Error("it is not managed while a step runs")
		}
		evictions := p.evictions.Load()
		queue.Done(c1)
		if synctest.Wait(); p.manages(c1) || p.evictions.Load() == evictions {
			t.Error("its cache is kept after the step")
		}
		p.repin(1)
		p.wantRequeues(t, time.Second, []string{c1})
	})
}

func TestADroppedCacheIsRebuiltOnlyIfADuplicateRemains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, "legacy", 1, 2, cluster("red", 1), cluster("blue", 1))
		for _, remaining := range [][]sharding.Cluster{{cluster("red", 1)}, nil} {
			p.with(func() { p.clusters = remaining })
			p.CacheDropped(c1)
			if remaining == nil {
				p.wantRequeues(t, time.Second)
			} else {
				p.wantRequeues(t, time.Second, []string{c1})
			}
		}
	})
}

func TestReplicaThatFinishesNothingSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stalled = "has 1 keys queued and has finished no reconcile"
		p := start(t, "legacy", 1, 2, cluster("red", 1))
		queue := p.queue(t, c1, "stray")
		key, _ := queue.Get()
		defer queue.Done(key)
		if time.Sleep(50 * time.Second); p.logged(stalled) != 0 {
			t.Error("it said so within a lease duration")
		}
		if time.Sleep(time.Minute); p.logged(stalled) != 1 {
			t.Errorf("it said so %d times, want once", p.logged(stalled))
		}
	})
}
