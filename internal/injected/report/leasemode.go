package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// LeaseMode follows one process in Lease mode. It is not safe for concurrent use.
type LeaseMode struct {
	voice     voice
	metrics   Metrics
	namespace string
	timings   leases.Timings

	// leaving has the Leases being given up, with the start of their drain, and
	// unownedSince those with no known owner.
	leaving, unownedSince map[string]time.Duration
	lapsed                []string
	// summary is the last summary line, and next the one that has stood since nextSince.
	summary, next string
	nextSince     time.Duration
	wakeAt        time.Duration
}

// NewLeaseMode returns the reporter of a process that is starting. Its fleet has no StatefulSet.
func NewLeaseMode(logger Logger, namespace string, fleet ordinal.FleetID, timings leases.Timings) *LeaseMode {
	return &LeaseMode{
		voice: newVoice(logger, timings.LeaseDuration), metrics: NewMetrics(fleet), namespace: namespace, timings: timings,
		leaving: map[string]time.Duration{}, unownedSince: map[string]time.Duration{}, wakeAt: leases.Never,
	}
}

// Failed reports a request for a Lease that failed, otherwise than in a conflict.
func (r *LeaseMode) Failed(now time.Duration, lease string, err error) {
	r.metrics.RenewalFailed()
	exempt, meanwhile := "the Leases of namespace "+r.namespace, "Until then this pod cannot keep or take that bucket"
	if leases.IsSlot(lease) {
		exempt, meanwhile = ourLeases, "Until then other pods give this one no share of the buckets"
	}
	// Many Leases fail together, so the topic leaves out the name.
	topic, _ := whyFailed(err, exempt, exempt)
	problem, fix := whyFailed(err, r.namespace+"/"+lease, exempt)
	r.voice.repeat(ordinal.Time(now), topic, r.voice.Error, fmt.Sprintf("%s; %s. %s. The error: %v", problem, fix, meanwhile, err))
}

// ListFailed reports a list of the Leases that failed.
func (r *LeaseMode) ListFailed(now time.Duration, err error) {
	r.metrics.RenewalFailed()
	r.voice.repeat(ordinal.Time(now), "list", r.voice.Error, fmt.Sprintf("this pod cannot list the Leases of namespace %s, so it keeps its buckets and may take no others; "+
		"check its connection to the API server, and its RBAC permission to list and watch leases. The error: %v", r.namespace, err))
}

// Released reports a Lease that this process has given up.
func (r *LeaseMode) Released(now time.Duration, lease string) {
	if began, timed := r.leaving[lease]; timed {
		r.metrics.Handoff(now - began)
		delete(r.leaving, lease)
	}
}

// Holdups reports the work that has outlasted a drain's patience and still runs.
func (r *LeaseMode) Holdups(now time.Duration, holdups []gate.Holdup) {
	r.metrics.Stuck(len(holdups))
	r.voice.holdups(ordinal.Time(now), holdups)
}

// Update reports the state after a step of the machine.
func (r *LeaseMode) Update(now time.Duration, out leases.Output, status leases.Status) {
	r.metrics.Buckets(len(out.Active), len(status.Unowned))
	maps.DeleteFunc(r.leaving, func(lease string, _ time.Duration) bool { return slices.Contains(out.Active, lease) })
	noteSince(r.leaving, out.Draining, now)

	r.wakeAt = leases.Never
	r.incidents(ordinal.Time(now), out, status)
	r.unowned(now, status.Unowned)
	r.summarize(now, out, status)
}

// WakeAt is when [LeaseMode.Update] next has something to log, even if nothing happens.
func (r *LeaseMode) WakeAt() time.Duration { return r.wakeAt }

// Close reports that the process has stopped.
func (r *LeaseMode) Close() { reportStopped(r.metrics) }

func (r *LeaseMode) incidents(now ordinal.Time, out leases.Output, status leases.Status) {
	if fresh := slices.DeleteFunc(slices.Clone(out.Lapsed), func(lease string) bool { return slices.Contains(r.lapsed, lease) }); len(fresh) > 0 {
		r.voice.Error("this pod can no longer be sure that it holds " + formatLeases(fresh) + ", and has cancelled the reconciles under way; " +
			"check that it can reach the API server and is not starved of CPU")
	}
	r.lapsed = out.Lapsed

	if len(status.Displaced) > 0 {
		r.voice.repeat(now, "displaced", r.voice.Warn, "something other than a leader election deleted or edited "+formatLeases(status.Displaced)+
			"; the holder keeps the bucket if it is running. If that recurs, exempt these Leases from whatever prunes them")
	}
	for _, w := range status.Waiting {
		r.voice.repeat(now, "rival", r.voice.Info, fmt.Sprintf("this pod has %d buckets for %q, and stands by until no pod with %d holds any",
			w.Size, strings.TrimRight(w.Family, ".-"), w.RivalSize))
	}
}

// unowned logs the Leases that have had no owner for longer than a handoff takes.
func (r *LeaseMode) unowned(now time.Duration, unowned []string) {
	maps.DeleteFunc(r.unownedSince, func(lease string, _ time.Duration) bool { return !slices.Contains(unowned, lease) })
	noteSince(r.unownedSince, unowned, now)
	lasting := slices.DeleteFunc(slices.Clone(unowned), func(lease string) bool { return !r.reached(now, r.unownedSince[lease]+2*r.timings.RetryPeriod) })
	if len(lasting) > 0 {
		r.voice.repeat(ordinal.Time(now), "unowned", r.voice.Error, "no known owner for "+formatLeases(lasting)+
			", so those keys are not reconciled; look in the pods' logs for a write that fails or a reconcile that has not returned")
	}
}

// summarize waits for a change to end, since many Leases move at once.
func (r *LeaseMode) summarize(now time.Duration, out leases.Output, status leases.Status) {
	line := fmt.Sprintf("Lease mode, holding %d of %d Leases, beside %d other patched pods", len(out.Active), status.Units, status.Peers)
	if line != r.next {
		r.next, r.nextSince = line, now
	}
	if line != r.summary && r.reached(now, r.nextSince+r.timings.RetryPeriod/10) {
		r.summary = line
		r.voice.Info(line)
	}
}

func (r *LeaseMode) reached(now, at time.Duration) bool {
	if at > now {
		r.wakeAt = min(r.wakeAt, at)
	}
	return at <= now
}

func noteSince(since map[string]time.Duration, names []string, now time.Duration) {
	for _, name := range names {
		if _, known := since[name]; !known {
			since[name] = now
		}
	}
}

func formatLeases(names []string) string {
	if len(names) == 1 {
		return "Lease " + names[0]
	}
	return fmt.Sprintf("Lease %s and %d more", names[0], len(names)-1)
}
