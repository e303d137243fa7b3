package report

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/leases"
)

// FenceObserver is told how a fence fares, from one goroutine.
type FenceObserver interface {
	// Stepped gives the fence's output and state after each step.
	Stepped(leases.Output, leases.FenceStatus)
	// Handoff counts a cluster given up, with the time that its drain took.
	Handoff(took time.Duration)
	// Stuck gives the number of tasks that have outlasted a drain's patience and still run.
	Stuck(tasks int)
}

// Fence follows one of Argo CD's application controllers. It is not safe for concurrent use.
type Fence struct {
	tracker
	observer FenceObserver
	status   func() leases.FenceStatus
	// meanwhile says what the pod does for as long as it cannot write.
	meanwhile string
	// saidForbidden: the log has said so, which it need not repeat. Many installs mean it.
	saidForbidden bool
}

const unfenced = "Until then this pod manages its own clusters without waiting for their last owner to finish"

// NewFence returns the reporter of a process that is starting.
func NewFence(logger Logger, namespace string, timings leases.Timings, failover bool, observer FenceObserver, status func() leases.FenceStatus) *Fence {
	r := &Fence{
		tracker: newTracker(logger, namespace, timings), observer: observer, status: status,
		meanwhile: unfenced,
	}
	if failover {
		r.meanwhile = "Until then this pod may manage no cluster, because EVERYSHARD_FAILOVER is on"
	}
	return r
}

// Failed reports a request for a Lease that failed, otherwise than in a conflict.
func (r *Fence) Failed(now time.Duration, request leases.Request, err error) {
	if request.Delete {
		r.voice.repeat(now, "delete", r.voice.Warn, fmt.Sprintf("Lease %s/%s is of a cluster that was removed, and this pod cannot delete it; "+
			"grant its ServiceAccount RBAC permission to delete leases (everyshard enable). The error: %v", r.namespace, request.Lease.Name, err))
		return
	}
	r.failed(now, request.Lease.Name, err, ourLeases, r.meanwhile)
}

// ListFailed reports a list of the Leases that failed.
func (r *Fence) ListFailed(now time.Duration, err error) {
	if !r.status().Forbidden {
		r.voice.repeat(now, "list", r.voice.Error, fmt.Sprintf("this pod cannot list the Leases of namespace %s; "+
			"check its connection to the API server, and its RBAC permission to list and watch leases. %s. The error: %v", r.namespace, r.meanwhile, err))
	}
}

// Released has nothing to report: a handoff ends with its drain, since there may be no Lease to release.
func (*Fence) Released(time.Duration, string) {}

// Holdups reports the work that has outlasted a drain's patience and still runs.
func (r *Fence) Holdups(now time.Duration, holdups []gate.Holdup) {
	r.observer.Stuck(len(holdups))
	r.voice.holdups(now, holdups, "An app's cluster is not handed over until then")
}

// Update reports the state after a step of the fence.
func (r *Fence) Update(now time.Duration, out leases.Output) {
	status := r.status()
	r.observer.Stepped(out, status)
	r.voice.unowned(now, len(status.Unowned), "clusters")
	lapsed, unowned := r.track(now, out, status.Unowned)
	for lease, began := range r.leaving {
		if !slices.Contains(out.Draining, lease) {
			r.observer.Handoff(now - began)
			delete(r.leaving, lease)
		}
	}
	if len(lapsed) > 0 {
		r.voice.Error("this pod can no longer be sure that it holds " + formatLeases(lapsed) + ", and starts no more work on those clusters; " +
			"check that it can reach the API server and is not starved of CPU")
	}
	r.displaced(now, status.Displaced, "cluster")
	if len(unowned) > 0 {
		cause := "look in the pods' logs for a write that fails or for work that has not returned"
		if len(status.Memberless) > 0 {
			cause = fmt.Sprintf("no pod with Leases has the shards %v, so they are down, missing or unpatched; run everyshard status", slices.Sorted(maps.Keys(status.Memberless)))
		}
		r.voice.repeat(now, "unowned", r.voice.Error, "no known owner for "+formatLeases(unowned)+", so those clusters may not be managed; "+cause)
	}
	if status.Forbidden && !r.saidForbidden {
		r.voice.Warn(fmt.Sprintf("this pod may not use the Leases of namespace %s, so it runs without the fence; "+
			"grant its ServiceAccount RBAC permission for leases (everyshard enable). %s, and there is no failover", r.namespace, unfenced))
	}
	r.saidForbidden = status.Forbidden
}

// Unlisted follows a replica that has never been able to list its clusters.
type Unlisted struct{ voice voice }

// NewUnlisted returns the reporter of a replica that is starting.
func NewUnlisted(logger Logger, leaseDuration time.Duration) *Unlisted {
	return &Unlisted{newVoice(logger, leaseDuration)}
}

// Failed reports one more list that failed, and how many clusters the apps have led to instead.
func (r *Unlisted) Failed(now time.Duration, found int, err error) {
	reason, state := reasonNoOwner, "manages no cluster"
	if found > 0 {
		reason, state = reasonUnlisted, "knows only the clusters that apps are aimed at"
	}
	line := "this pod cannot list the clusters, so it " + state + "; check argocd-cm, argocd-secret and the cluster Secrets"
	r.voice.repeat(now, "clusters", r.voice.Error, fmt.Sprintf("%s. The error: %v", line, err))
	if now >= r.voice.interval {
		r.voice.raise(now, reason, line)
	}
}
