package argocd

import (
	"fmt"
	"sync"

	"k8s.io/client-go/util/workqueue"

	"github.com/everyshard/everyshard/internal/injected/gate"
)

// Queue is one of the controller's queues of apps.
type Queue = workqueue.TypedRateLimitingInterface[string]

// Gate returns a queue whose Get passes over the apps that this replica does not own, and
// which counts an app as being worked on from Get until Done. What it passes over is
// queued again by whichever replica gains the cluster. work says what the queue is for.
func (o *Owner) Gate(work string, queue Queue) Queue {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queues = append(o.queues, queue)
	return &gatedQueue{Queue: queue, owner: o, work: work, tickets: map[string]gate.Ticket{}}
}

type gatedQueue struct {
	Queue
	owner *Owner
	work  string

	mu sync.Mutex
	// tickets has one for each key under way. A queue gives a key to one worker at a time.
	tickets map[string]gate.Ticket
}

// task has the Lease as it was at Get, because an app's destination can change.
type task struct{ work, app, lease string }

func (t task) In(lease string) bool { return t.lease == lease }
func (t task) String() string       { return fmt.Sprintf("%s of app %q", t.work, t.app) }

func (q *gatedQueue) Get() (key string, shutdown bool) {
	for {
		if key, shutdown = q.Queue.Get(); shutdown || q.admit(key) {
			return key, shutdown
		}
		q.Queue.Done(key)
	}
}

func (q *gatedQueue) admit(key string) bool {
	target, exists := q.owner.controller.Target(key)
	if !exists || q.owner.replica.skips(target.Cluster) {
		return false
	}
	lease := q.owner.leaseFor(target)
	// Argo CD's workers take no context, so there is nothing to cancel.
	ticket, open := q.owner.gate.Enter(task{q.work, key, lease}, func(error) {})
	if !open {
		return false
	}
	// Asked only once the task counts, so that a drain which begins now waits for it.
	if !q.owner.mayStart(key, lease) {
		q.owner.gate.Exit(ticket)
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tickets[key] = ticket
	return true
}

func (q *gatedQueue) Done(key string) {
	q.mu.Lock()
	ticket, admitted := q.tickets[key]
	delete(q.tickets, key)
	q.mu.Unlock()
	if admitted {
		q.owner.gate.Exit(ticket)
	}
	q.Queue.Done(key)
}
