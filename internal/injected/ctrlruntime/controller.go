package ctrlruntime

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
)

// Shardable is a runnable that is a controller.
type Shardable interface {
	EveryshardName() string
	Everyshard() Controller
}

// Controller is what everyshard needs of one of controller-runtime's. A key stands for a reconcile.Request.
type Controller interface {
	Name() string
	Workers() int
	// Unshardable says why the controller, with the sources that it has so far, cannot be sharded.
	Unshardable() error
	// Start runs the controller, which passes each of its sources and each request to the hooks.
	Start(context.Context, Hooks) error
	// Running reports whether the sources have synced. The methods below may be called only then, or from a hook.
	Running() bool
	Enqueue(key types.NamespacedName, priority int)
	Queued() int
	// Forget ends a key's back-off.
	Forget(types.NamespacedName)
}

// Hooks are called by a sharded controller.
type Hooks interface {
	// Watch is given each source before that starts. Refuse is called instead for one that is no [Source].
	Watch(Source)
	Refuse(error)
	// Handle calls reconcile if the key is this pod's. That reports whether the key is done with, and has not been queued again.
	Handle(key types.NamespacedName, priority int, reconcile func(context.Context) (done bool))
}

// Source is a source.Kind, whose events reach every pod.
type Source interface {
	// Replay queues again the keys that the source would queue if it started now, through a filter.
	Replay(context.Context, Filter) error
	// OnDelete puts a filter before the keys that the source queues because an object was deleted.
	OnDelete(Filter)
}

// Filter reports whether a key may go into the work queue. delayed means that it is to be reconciled only after some time.
type Filter func(key types.NamespacedName, delayed bool) bool

// These are reasons for [Controller.Unshardable].
var (
	ErrTypedRequests = errors.New("its requests are not reconcile.Request, and so have no namespace or name to go by")
	ErrUnelected     = errors.New("it does not need the leader election, and so is meant to see every key on every pod")
)

// ErrSource returns the reason for a source that is no [Source].
func ErrSource(description string) error {
	return fmt.Errorf("its source %s is not a source.Kind, and may have events that reach only one pod", description)
}
