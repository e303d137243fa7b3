package argocd

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/sharding"
)

// Controller is what an Owner needs of the application controller.
type Controller interface {
	// Synced reports whether Apps is complete.
	Synced() bool
	// Clusters lists every cluster, duplicates included.
	Clusters(context.Context) ([]sharding.Cluster, error)
	// Apps lists every app, whoever owns it.
	Apps() []sharding.App
	// Target returns the app with a queue's key, and whether there is such an app.
	Target(key string) (target Target, exists bool)
	// Deployment returns the controller's size, if dynamic distribution is on and the size is known.
	Deployment() (Size, bool)
	// ListApps returns a request for the apps that the informer watches.
	ListApps() *rest.Request
	// Version returns the resource version of the informer's copy of an app, or "".
	Version(key string) string
	// Forget drops what the replica remembers of apps, such as their diffs, since another may have worked on them meanwhile.
	Forget()
	// Requeue queues a refresh and an operation for those of this replica's apps that are due.
	Requeue(due func(Target) bool)
	// FillCache returns once the cache of an app's cluster is filled, or that has failed.
	FillCache(key string)
	// Evict drops the caches that [Replica.KeepsCache] does not want.
	Evict()
}

// Pod is where the controller runs.
type Pod struct {
	Client    kubernetes.Interface
	Namespace string
	// Hostname gives way to the [Name] of a replica that has one.
	Hostname string
	Getenv   func(string) string
}

// Owner holds a replica's clusters. It is safe for concurrent use.
type Owner struct {
	replica    *Replica
	pod        Pod
	controller Controller
	gates      *gate.Group[string]
	gate       *gate.Gate[string]
	metrics    *metrics
	// gainsDue holds a token while due is not empty.
	gainsDue chan struct{}
	// fleet is the last complete list, for the planner and the metrics.
	fleet atomic.Pointer[fleet]

	mu sync.Mutex
	// queues has those that [Owner.Gate] was given.
	queues []Queue
	// promoted has the Leases under which work may start. held also has those that are draining.
	promoted map[string]*tenure
	held     map[string]bool
	// inPart has the clusters of which either has a part, by the whole's Lease.
	inPart map[string]bool
	// warming has the clusters that the fence is waiting to ask for, and warm the caches that are kept for that or for a split.
	warming []string
	warm    map[string]*warmth
	// due is the work that catchUp has yet to take, and behind has the apps that wait for the informer, by their keys.
	due    gains
	behind map[string]awaited
	// What has happened since Run last looked: the Leases promoted, the servers whose
	// cache was dropped, and whether a Lease has drained.
	gained  map[string]*tenure
	dropped []string
	drained bool
	// granted is the last grant of the fence.
	granted machine.Grant[string]
}

// Own makes the replica manage only the clusters that it holds, which are none until [Owner.Run].
func (r *Replica) Own(pod Pod, controller Controller) *Owner {
	pod.Hostname = cmp.Or(r.name, pod.Hostname)
	o := &Owner{
		replica: r, pod: pod, controller: controller, gates: gate.NewGroup[string](), metrics: newMetrics(),
		gainsDue: make(chan struct{}, 1), promoted: map[string]*tenure{}, gained: map[string]*tenure{}, due: newGains(), behind: map[string]awaited{},
		inPart: map[string]bool{}, warm: map[string]*warmth{},
	}
	o.gate = o.gates.Add(gated{o})
	// Until a plan is read, the replica must not balance by its own count of the apps.
	r.cache.Follow(sharding.Plan{})
	r.owner.Store(o)
	return o
}

// gated is the Owner as its gate sees it.
type gated struct{ *Owner }

func (gated) Name() string                               { return "application-controller" }
func (gated) Units() []string                            { return nil }
func (gated) Confined() bool                             { return true }
func (gated) PromoteFailed(string, error, time.Duration) {}

func (g gated) Queued() (apps int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, queue := range g.queues {
		apps += queue.Len()
	}
	return apps
}

func (g gated) Promote(lease string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := new(tenure)
	g.promoted[lease], g.gained[lease] = t, t
	g.noteIfPart(lease)
	notify(g.replica.changed)
	return nil
}

func (g gated) Demote(lease string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.promoted, lease)
	if _, part := fence.WholeOf(lease); part >= 0 {
		g.findParts()
	}
	notify(g.replica.changed)
}

// noteGrant keeps track of the Leases that are held, so that a cluster's cache is dropped once it has drained.
func (o *Owner) noteGrant(next machine.Grant[string]) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if next.SameUnits(o.granted) {
		return
	}
	before := o.held
	o.granted, o.held = next, make(map[string]bool, len(before)+1)
	for _, lease := range slices.Concat(next.Active, next.Draining, next.Lapsed) {
		o.held[lease] = true
		delete(before, lease)
	}
	o.findParts()
	if len(before) > 0 {
		o.drained = true
		notify(o.replica.changed)
	}
}

// findParts brings inPart up to date. mu is held.
func (o *Owner) findParts() {
	clear(o.inPart)
	for lease := range o.held {
		o.noteIfPart(lease)
	}
	for lease := range o.promoted {
		o.noteIfPart(lease)
	}
}

func (o *Owner) noteIfPart(lease string) {
	if whole, part := fence.WholeOf(lease); part >= 0 {
		o.inPart[whole] = true
	}
}
