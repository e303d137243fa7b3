package leasemode

import (
	"fmt"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/runner"
)

func newReporter(c Config) *report.Reporter[string] {
	return report.New[string](report.Config{
		Timings: c.Timings, Output: runner.WithEvents(c.Logger, c.Client), Metrics: c.Metrics, Namespace: c.Namespace,
		Unit: "bucket", WhileStuck: "A key's bucket is not handed over while that key is being reconciled",
	})
}

func (m *mode) Report(now time.Duration) (again time.Duration) {
	r, status := m.Reporter, m.machine.Status()
	r.Metrics.Units(len(m.granted.Active), len(status.Unowned))
	if lapsed := r.BeginStep(now, m.granted); len(lapsed) > 0 && m.machine.Stopping {
		r.Warn("this pod is shutting down, and has cancelled the reconciles that still hold up " + report.FormatLeases(lapsed))
	} else if len(lapsed) > 0 {
		r.Lapsed("holds "+report.FormatLeases(lapsed), "has cancelled the reconciles under way")
	}
	r.Displaced(status.Displaced)
	for _, w := range status.Waiting {
		r.Repeat(now, "rival", r.Info, fmt.Sprintf("this pod has %d buckets for %q, and stands by until no pod with %d holds any",
			w.Size, strings.TrimRight(w.Family, ".-"), w.RivalSize))
	}
	if unowned := r.UnownedLeases(status.Unowned); len(unowned) > 0 {
		r.Repeat(now, "unowned", r.Error, "no known owner for "+report.FormatLeases(unowned)+
			", so those keys are not reconciled; look in the pods' logs for a write that fails or a reconcile that has not returned")
	}
	// Many Leases move at once, so the summary waits for the moves to end.
	r.Summarize(fmt.Sprintf("Lease mode, holding %d of %d Leases, beside %d other patched pods", len(m.granted.Active), status.Units, status.Peers), m.machine.WatchDelay())
	return r.WakeAt
}

func (m *mode) ReportRequest(now time.Duration, request claims.Request, outcome machine.Outcome, err error) {
	switch r := m.Reporter; {
	case outcome == machine.OK && isRelease(request):
		r.CountHandoffs(func(lease string) bool { return lease == request.Name })
	case err == nil:
	case request.Verb == machine.List:
		r.Metrics.RequestFailed()
		r.Repeat(now, "list", r.Error, fmt.Sprintf("this pod cannot list the Leases of namespace %s, so it keeps its buckets and may take no others; "+
			"check its connection to the API server, and its RBAC permission to list and watch leases. The error: %v", r.Namespace, err))
	case request.Verb == machine.Delete:
		r.Repeat(now, "delete", r.Warn, fmt.Sprintf("a ResourceQuota has no room for a bucket's Lease, and this pod cannot delete Lease %s/%s to make some; "+
			"raise the quota's count/leases.coordination.k8s.io, or grant its ServiceAccount RBAC permission to delete leases. The error: %v", r.Namespace, request.Name, err))
	case claims.IsSlot(request.Name):
		r.RequestFailed(now, request.Name, err, report.OurLeases, "Until then other pods give this one no share of the buckets")
	default:
		r.RequestFailed(now, request.Name, err, "the Leases of namespace "+r.Namespace, "Until then this pod cannot keep or take that bucket")
	}
}
