package argocd

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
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
	// Destination returns the cluster of the app with a queue's key, which is nil if
	// it does not resolve, and whether there is such an app.
	Destination(key string) (cluster *sharding.Cluster, exists bool)
	// Deployment returns the controller's size, if dynamic distribution is on and the size is known.
	Deployment() (Size, bool)
	// ListApps returns a request for the apps that the informer watches.
	ListApps() *rest.Request
	// Version returns the resource version of the informer's copy of an app, or "".
	Version(key string) string
	// Forget drops what the replica remembers of apps, such as their diffs, since another may have worked on them meanwhile.
	Forget()
	// Requeue queues a refresh and an operation for this replica's apps that are aimed
	// at one of the servers, or at no known cluster.
	Requeue(ctx context.Context, servers map[string]bool)
	// Evict drops the caches of the clusters that are not managed.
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

	mu sync.Mutex
	// queues has those that [Owner.Gate] was given.
	queues []Queue
	// promoted has the Leases under which work may start. held also has those that are draining.
	promoted map[string]*tenure
	held     map[string]bool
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
	}
	o.gate = o.gates.Add(gated{o})
	r.owner.Store(o)
	return o
}

func leaseOf(cluster *sharding.Cluster) string {
	if cluster == nil {
		return fencename.Strays
	}
	return fencename.Of(cluster.Server)
}

func (o *Owner) manages(lease string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.promoted[lease] != nil || o.held[lease]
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
	notify(g.replica.changed)
	return nil
}

func (g gated) Demote(lease string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.promoted, lease)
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
	if len(before) > 0 {
		o.drained = true
		notify(o.replica.changed)
	}
}
