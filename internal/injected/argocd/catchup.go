package argocd

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// A cluster's last owner may have written to its apps a moment ago. An old copy of an app names an
// old commit, which auto-sync would deploy. So after a gain the replica lists the apps'
// versions, and works on each app only once its informer has that version. Writing fresh copies
// to the informer's store would not do, since a late watch would overwrite them with old ones.

const (
	// gainSpacing lets one list serve many gains, which come in bursts.
	gainSpacing = 100 * time.Millisecond
	// listRetry is the wait after a list of the apps has failed.
	listRetry = time.Second
)

// tenure is one spell of holding a cluster. The Owner's mutex guards it.
type tenure struct {
	// ready means that the apps have been listed since the tenure began, and that what the replica remembered is gone.
	ready bool
}

// gains is the work that is due before the replica can serve some clusters.
type gains struct {
	// tenures is indexed by Lease.
	tenures map[string]*tenure
	// requeue has the Leases whose apps are to be queued.
	requeue map[string]bool
}

func newGains() gains { return gains{tenures: map[string]*tenure{}, requeue: map[string]bool{}} }

// awaited is the version of an app that the informer must reach, and when to stop waiting for that.
type awaited struct {
	version uint64
	until   time.Time
}

func (o *Owner) addGains(more gains) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.Copy(o.due.tenures, more.tenures)
	maps.Copy(o.due.requeue, more.requeue)
	notify(o.gainsDue)
}

// catchUp serves the gains until the context ends. No app waits for longer than the bound.
func (o *Owner) catchUp(ctx context.Context, bound time.Duration) {
	review := time.NewTicker(listRetry)
	defer review.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-review.C:
			o.endWaits(bound)
		case <-o.gainsDue:
			o.mu.Lock()
			due := o.due
			o.due = newGains()
			o.mu.Unlock()
			o.prepare(ctx, due, bound)
			select {
			case <-ctx.Done():
			case <-time.After(gainSpacing):
			}
		}
	}
}

func (o *Owner) prepare(ctx context.Context, due gains, bound time.Duration) {
	until := time.Now().Add(bound)
	versions, err := o.listVersions(ctx, bound)
	if ctx.Err() != nil {
		return
	} else if err != nil {
		o.metrics.staleStarts.Add(float64(len(due.tenures)))
		o.replica.log.Warnf("everyshard: this pod has not been able to list the Applications for %s, so it starts on the clusters that it has gained "+
			"with what may be old copies of their apps; check its connection to the API server. The error: %v", bound, err)
	}
	behind := map[string]awaited{}
	for key, version := range versions {
		if o.storedVersion(key) >= version {
			continue
		}
		target, known := o.controller.Target(key)
		if whole, part := target.leases(); !known || due.tenures[whole] != nil || due.tenures[part] != nil {
			behind[key] = awaited{version, until}
		}
	}
	o.controller.Forget()

	o.mu.Lock()
	maps.Copy(o.behind, behind)
	for _, t := range due.tenures {
		t.ready = true
	}
	o.mu.Unlock()
	if len(due.requeue) > 0 {
		o.requeue(due.requeue)
	}
}

// requeue queues the apps under some Leases, and the strays.
func (o *Owner) requeue(leases map[string]bool) {
	o.controller.Requeue(func(t Target) bool {
		whole, part := t.leases()
		return t.Cluster == nil || leases[whole] || leases[part]
	})
}

// listVersions returns each app's resource version by its key, as the API server has it now.
func (o *Owner) listVersions(ctx context.Context, bound time.Duration) (_ map[string]uint64, err error) {
	var list metav1.PartialObjectMetadataList
	_ = wait.PollUntilContextTimeout(ctx, listRetry, bound, true, func(ctx context.Context) (bool, error) {
		// A try that begins just at the bound would hide the last real error.
		if deadline, _ := ctx.Deadline(); err != nil && !time.Now().Before(deadline) {
			return false, nil
		}
		var body []byte
		// The rate limiter would put this behind the refreshes' writes.
		request := o.controller.ListApps().Throttle(nil).SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
		if body, err = request.DoRaw(ctx); err == nil {
			err = json.Unmarshal(body, &list)
		}
		return err == nil, nil
	})
	versions := make(map[string]uint64, len(list.Items))
	for i := range list.Items {
		app := &list.Items[i]
		versions[app.Namespace+"/"+app.Name] = machine.ParseVersion(app.ResourceVersion)
	}
	return versions, err
}

func (o *Owner) storedVersion(key string) uint64 {
	return machine.ParseVersion(o.controller.Version(key))
}

// mayStart reports whether work may start on an app. If the informer is behind, its event queues the app again.
func (o *Owner) mayStart(key, lease string) bool {
	o.mu.Lock()
	t, wanted := o.promoted[lease], o.behind[key].version
	ready := t != nil && t.ready
	o.mu.Unlock()
	return ready && (wanted == 0 || o.storedVersion(key) >= wanted)
}

// endWaits forgets the waits that are over, and queues the apps whose wait has reached its bound.
func (o *Owner) endWaits(bound time.Duration) {
	o.mu.Lock()
	behind := maps.Clone(o.behind)
	o.mu.Unlock()

	var late []string
	leases := map[string]bool{}
	maps.DeleteFunc(behind, func(key string, a awaited) bool {
		if o.storedVersion(key) >= a.version {
			return true
		} else if time.Now().Before(a.until) {
			return false
		}
		if target, known := o.controller.Target(key); known && o.managesApp(target) {
			late, leases[o.leaseFor(target)] = append(late, key), true
		}
		return true
	})
	o.mu.Lock()
	o.behind = behind
	o.mu.Unlock()

	if len(late) > 0 {
		o.metrics.staleStarts.Add(float64(len(leases)))
		o.replica.log.Warnf("everyshard: this pod's watch of Applications has not shown the last change to %d apps, such as %q, %s after it gained their cluster, "+
			"so it starts on them with old copies; check its CPU and its connection to the API server", len(late), slices.Min(late), bound)
		o.requeue(leases)
	}
}
