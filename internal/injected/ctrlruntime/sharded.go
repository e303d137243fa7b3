package ctrlruntime

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/everyshard/everyshard/internal/injected/backlog"
	"github.com/everyshard/everyshard/internal/injected/gate"
)

const (
	// lowPriority is what controller-runtime gives the objects of an informer's first list.
	lowPriority = -100
	// startPoll is the time between two looks at a controller that is starting.
	startPoll = 10 * time.Millisecond
)

// request is a key with its priority in the work queue.
type request struct {
	key      types.NamespacedName
	priority int
}

// sharded is a controller behind a gate. Its buckets go by the names of their Leases.
type sharded struct {
	Controller
	member  *member
	backlog *backlog.Backlog[types.NamespacedName, request]
	// ctx is the controller's. gate is set before joined is closed, unless the manager is stopping by then.
	ctx    context.Context
	gate   *gate.Gate[string]
	joined chan struct{}
	// gained wakes the goroutine that replays the sources.
	gained chan struct{}
	// handling is held for reading by each call of Handle. closing means that the queue is about to be shut down.
	handling sync.RWMutex
	closing  atomic.Bool

	mu      sync.Mutex
	sources []Source
	tenures map[string]*tenure
}

// tenure is a controller's part in one bucket.
type tenure struct {
	owned bool
	// ctx is that of the bucket's reconciles. It outlasts each of them, as it does in an unpatched pod.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// gain is set from a Promote until the sources have been replayed, or until the Demote.
	gain *gain
	owed owed
}

func newSharded(c Controller, m *member) *sharded {
	s := &sharded{Controller: c, member: m, joined: make(chan struct{}), gained: make(chan struct{}, 1), tenures: map[string]*tenure{}}
	s.backlog = backlog.New[types.NamespacedName](backlog.Queue[request]{Add: func(r request) { c.Enqueue(r.key, r.priority) }, Len: s.queueLength, Workers: c.Workers()})
	for _, bucket := range m.buckets.Units {
		s.tenures[bucket] = &tenure{}
	}
	m.update(func() { m.starting, m.controllers = m.starting+1, append(m.controllers, s) })
	return s
}

func (s *sharded) bucketOf(key types.NamespacedName) string {
	return s.member.buckets.Units[s.member.operator.settings.Of(key)]
}

// run is the controller's Start. It returns when the reconciles have, and the gate has let go of the buckets.
//
// Before v0.25, the priority queue can keep its lock for ever once it is shut down (controller-runtime issue 3538).
// So the queue is not asked its length from then on, and workers that are in no reconcile are not waited for.
func (s *sharded) run(ctx context.Context) error {
	s.ctx = ctx
	serving, stopServing := context.WithCancel(ctx)
	running, stopRunning := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(serving, func() {
		s.closing.Store(true)
		// Only the backlog asks the queue, and it holds this call's lock meanwhile.
		s.backlog.Len()
		stopRunning()
	})
	returned := make(chan error, 1)
	go func() {
		defer stopServing()
		returned <- s.Start(running, s)
	}()

	s.serve(serving)
	s.handling.Lock()
	defer s.handling.Unlock()
	if s.gate != nil {
		s.member.gates.Remove(s.gate)
	}
	select {
	case err := <-returned:
		return err
	default:
		return nil
	}
}

func (s *sharded) queueLength() int {
	if s.closing.Load() {
		return 0
	}
	return s.Controller.Queued()
}

// serve puts the controller behind a gate once it runs, and stops the gate when the context ends.
func (s *sharded) serve(ctx context.Context) {
	m := s.member
	if wait.PollUntilContextCancel(ctx, startPoll, true, func(context.Context) (bool, error) { return s.Running(), nil }) == nil {
		s.gate = m.gates.Add(s)
	}
	if close(s.joined); s.gate == nil {
		return
	}
	m.update(func() {
		m.starting, m.awaited = m.starting-1, slices.DeleteFunc(m.awaited, func(name string) bool { return strings.EqualFold(name, s.Name()) })
	})
	go s.replayGains(ctx)
	<-ctx.Done()
	m.gates.Stop(s.gate)
}

func (s *sharded) Watch(source Source) {
	source.OnDelete(func(key types.NamespacedName, _ bool) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tenures[s.bucketOf(key)].owed.note(key, debt{deleted: true})
		return true
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources = append(s.sources, source)
}

func (s *sharded) Refuse(why error) { s.member.withdraw(s.Name(), why) }

// reconcile is a gate's task.
type reconcile struct {
	key    types.NamespacedName
	bucket string
}

func (r reconcile) In(bucket string) bool { return r.bucket == bucket }
func (r reconcile) String() string {
	return fmt.Sprintf("the reconcile of key %q", strings.TrimPrefix(r.key.String(), "/"))
}

func (s *sharded) Handle(key types.NamespacedName, priority int, work func(context.Context) bool) {
	s.handling.RLock()
	defer s.handling.RUnlock()
	// From Take to Begin the backlog keeps a replay from queueing the key again, and from then on the gain does.
	// So no wait comes before Take, and Begin shares the lock under which the gain learns of the key.
	if !s.backlog.Take(key) {
		return
	}
	if <-s.joined; s.gate == nil {
		return
	}
	task := reconcile{key, s.bucketOf(key)}
	ticket, admitted := s.gate.Enter(task, func(cause error) { s.cancel(task.bucket, cause) })
	if !admitted {
		return
	}
	defer s.gate.Exit(ticket)

	s.mu.Lock()
	s.backlog.Begin(key)
	t := s.tenures[task.bucket]
	ctx, owned, before := t.ctx, t.owned, t.owed.debts[key]
	if !owned {
		t.owed.note(key, debt{priority: priority})
	} else if t.gain != nil {
		t.gain.covered[key] = true
	}
	s.mu.Unlock()
	if !owned {
		s.Forget(key)
		return
	}

	done := work(ctx)
	if s.backlog.Finish(); done && ctx.Err() == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.owed.settle(key, before)
	}
}

// cancel ends the work on a bucket whose claim has lapsed.
func (s *sharded) cancel(bucket string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tenures[bucket]; t.ctx != nil {
		t.owned = false
		t.cancel(cause)
	}
}

func (s *sharded) Units() []string { return s.member.buckets.Units }
func (*sharded) Confined() bool    { return true }
func (s *sharded) Queued() int     { return s.backlog.Len() }

// Promote queues the keys that the pod owes the bucket at once, and has the sources replayed for the rest.
//
// There is no rest while each key of the first list is still queued or owed. A replay
// would then race the workers, and queue again the keys that they have just taken.
func (s *sharded) Promote(bucket string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenures[bucket]
	heldBefore := t.ctx != nil
	if t.owned = true; !heldBefore || t.ctx.Err() != nil {
		t.ctx, t.cancel = context.WithCancelCause(s.ctx)
	}
	covered := map[types.NamespacedName]bool{}
	for _, key := range t.owed.latestFirst() {
		covered[key] = true
		s.backlog.Add(bucket, key, request{key, t.owed.debts[key].priority})
	}
	if heldBefore || t.owed.forgot {
		t.gain = &gain{covered: covered}
		select {
		case s.gained <- struct{}{}:
		default:
		}
	}
	return nil
}

// PromoteFailed is never called.
func (*sharded) PromoteFailed(string, error, time.Duration) {}

func (s *sharded) Demote(bucket string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tenures[bucket].owned, s.tenures[bucket].gain = false, nil
	s.backlog.Drop(bucket)
}
