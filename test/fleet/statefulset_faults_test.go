package fleet_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// wantNoChangeFromARestart shows the patched pods an API server that restarts: it is away, and then
// forbids everything. Leases come back before the StatefulSet, which is the worst order.
func wantNoChangeFromARestart(f *fleet.Fleet, layout fleet.Layout, patched ...int) {
	f.Helper()
	since := time.Now()
	f.Proxy.Set(proxy.Unavailable, f.Pods(patched...)...)
	f.AwaitHeartbeats(1, since)
	f.Proxy.Set(proxy.Forbid, f.Pods(patched...)...)
	f.AwaitLogOf(fleet.Warning, `can no longer read its StatefulSet`, patched...)
	f.AwaitHeartbeats(3, time.Now())
	f.Proxy.Set(proxy.When(proxy.IsStatefulSet, proxy.Forbid), f.Pods(patched...)...)
	f.AwaitHeartbeats(3, time.Now())
	f.Proxy.Set(nil, f.Pods(patched...)...)
	f.AwaitLogOf(fleet.Info, `can read its StatefulSet again`, patched...)

	f.Keep(layout.Unchanged())
	f.WantNoHandoff(since)
	f.WantNoPause(since, rig.LeaseDuration/2)
}

func TestServerRestartBesideStockPods(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Image: images.Stock, Buckets: 8, Replicas: 4, Source: fleet.StatefulSet, Timings: longLease})
	f.Reach(stockAt8On4)
	f.Update(f.WithImage(images.Patched), rig.OnDelete)
	f.Evict(0)
	f.Revive(0)
	wantNoChangeFromARestart(f, f.Reach(fleet.Like("0 1 2 3 0 0 0 0")), 0)
}

func TestServerRestartWithOrdinalsFromTwo(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Buckets: 4, Replicas: 2, Source: fleet.StatefulSet, Timings: longLease, Edit: rig.WithStart(2)})
	f.Plane.RequireControllerManager(t)
	f.Launch().Keep(fleet.SpreadOver(2, 3))
	wantNoChangeFromARestart(f, f.Reach(fleet.SpreadOver(2, 3)), 2, 3)
}

// Where etcd cannot report progress, a watch with no resource version blocks and then fails.
// Here it blocks for good, so a pod that made one would never learn its count, and borrow nothing.
func TestEtcdWithoutWatchProgress(t *testing.T) {
	t.Parallel()
	f := fleet.Prepare(t, fleet.Spec{Buckets: 10, Replicas: 3, Source: fleet.StatefulSet})
	unversioned := func(r *http.Request) bool {
		return proxy.IsShardingWatch(r) && r.URL.Query().Get("resourceVersion") == ""
	}
	f.Proxy.Set(proxy.When(unversioned, proxy.BlackHole), f.Pods(0, 1, 2, 3, 4)...)
	f.Launch().Reach(fleet.Balanced(3))
	f.Scale(5)
	f.Reach(fleet.Balanced(5))
	for _, r := range f.Proxy.Requests(journal.Ever, unversioned) {
		t.Errorf("%s asked for %s", r.Pod, r.URL)
	}
}
