package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// LeaseMode follows one process in Lease mode. It is not safe for concurrent use.
type LeaseMode struct {
	tracker
	metrics Metrics
	status  func() leases.Status
}

// NewLeaseMode returns the reporter of a process that is starting. Its fleet has no StatefulSet.
func NewLeaseMode(logger Logger, namespace string, fleet ordinal.FleetID, timings leases.Timings, status func() leases.Status) *LeaseMode {
	return &LeaseMode{newTracker(logger, namespace, timings), NewMetrics(fleet), status}
}

// Failed reports a request for a Lease that failed, otherwise than in a conflict.
func (r *LeaseMode) Failed(now time.Duration, request leases.Request, err error) {
	r.metrics.RenewalFailed()
	exempt, meanwhile := "the Leases of namespace "+r.namespace, "Until then this pod cannot keep or take that bucket"
	if leases.IsSlot(request.Lease.Name) {
		exempt, meanwhile = ourLeases, "Until then other pods give this one no share of the buckets"
	}
	r.failed(now, request.Lease.Name, err, exempt, meanwhile)
}

// ListFailed reports a list of the Leases that failed.
func (r *LeaseMode) ListFailed(now time.Duration, err error) {
	r.metrics.RenewalFailed()
	r.voice.repeat(now, "list", r.voice.Error, fmt.Sprintf("this pod cannot list the Leases of namespace %s, so it keeps its buckets and may take no others; "+
		"check its connection to the API server, and its RBAC permission to list and watch leases. The error: %v", r.namespace, err))
}

// Released reports a Lease that this process has given up.
func (r *LeaseMode) Released(now time.Duration, lease string) {
	if began, timed := r.leaving[lease]; timed {
		r.metrics.Handoff(now - began)
		delete(r.leaving, lease)
	}
}

// StartedBehind reports a bucket whose wait for the informers of some scopes reached its bound.
func (r *LeaseMode) StartedBehind(now time.Duration, scopes []string) {
	r.metrics.StartedBehind()
	r.voice.repeat(now, "behind", r.voice.Warn, startedBehind(scopes))
}

// Holdups reports the work that has outlasted a drain's patience and still runs.
func (r *LeaseMode) Holdups(now time.Duration, holdups []gate.Holdup) {
	r.metrics.Stuck(len(holdups))
	r.voice.holdups(now, holdups, bucketIsKept)
}

// Update reports the state after a step of the machine.
func (r *LeaseMode) Update(now time.Duration, out leases.Output) {
	status := r.status()
	r.metrics.Buckets(len(out.Active), len(status.Unowned))
	r.voice.unowned(now, len(status.Unowned), "buckets")
	lapsed, unowned := r.track(now, out, status.Unowned)
	if len(lapsed) > 0 {
		r.voice.Error("this pod can no longer be sure that it holds " + formatLeases(lapsed) + ", and has cancelled the reconciles under way; " +
			"check that it can reach the API server and is not starved of CPU")
	}
	r.displaced(now, status.Displaced, "bucket")
	for _, w := range status.Waiting {
		r.voice.repeat(now, "rival", r.voice.Info, fmt.Sprintf("this pod has %d buckets for %q, and stands by until no pod with %d holds any",
			w.Size, strings.TrimRight(w.Family, ".-"), w.RivalSize))
	}
	if len(unowned) > 0 {
		r.voice.repeat(now, "unowned", r.voice.Error, "no known owner for "+formatLeases(unowned)+
			", so those keys are not reconciled; look in the pods' logs for a write that fails or a reconcile that has not returned")
	}
	r.summarize(now, fmt.Sprintf("Lease mode, holding %d of %d Leases, beside %d other patched pods", len(out.Active), status.Units, status.Peers))
}

// Close reports that the process has stopped.
func (r *LeaseMode) Close() { reportStopped(r.metrics) }
