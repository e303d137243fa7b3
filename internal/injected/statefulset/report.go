package statefulset

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
)

const stopPruning = "find what deletes it, such as a GitOps tool or a clean-up job, and exempt " + report.OurLeases

// missedHeartbeats is how many retry periods a holder may go unheard before its buckets count as unowned.
const missedHeartbeats = 3

// reporter adds the lines of StatefulSet mode to those of every mode.
type reporter struct {
	*report.Reporter[int]
	pod   ordinal.Config
	lease string
	// meanwhile says what the pod does for as long as it cannot write.
	meanwhile string

	// record is the newest record, or nil if this pod has not written of late. plan and findings are worked out from it.
	record   *ordinal.Record
	plan     *ordinal.Plan
	findings []ordinal.Finding
	// losses counts the lost records that have been logged. A loss before lostAgainBy is a
	// repeat, and until prunedUntil the repeats are taken to be going on.
	losses                   int
	lostAgainBy, prunedUntil time.Duration
}

func newReporter(c Config, logger report.Logger, metrics report.Metrics) *reporter {
	r := &reporter{
		pod: c.Pod, lease: c.Fleet.LeaseName(), meanwhile: "Until then this pod reconciles only its own bucket, and buckets without a pod may have no owner",
		Reporter: report.New[int](report.Config{
			Timings: c.Pod.Timings, Output: logger, Metrics: metrics, Namespace: c.Namespace,
			Unit: "bucket", WhileStuck: "A key's bucket is not handed over while that key is being reconciled",
		}),
	}
	if c.Pod.Failover {
		r.meanwhile = "Until then this pod reconciles nothing, because EVERYSHARD_FAILOVER is on"
	}
	return r
}

func (r *reporter) leasePath() string { return r.Namespace + "/" + r.lease }

func (r *reporter) ReportRequest(now time.Duration, _ ordinal.Request, _ machine.Outcome, err error) {
	if err != nil {
		r.RequestFailed(now, r.lease, err, report.OurLeases, r.meanwhile)
	}
}

func (r *reporter) reportDefect(now time.Duration, lease ordinal.Snapshot) {
	switch lease.Content {
	case ordinal.UnknownVersion:
		r.Metrics.RequestFailed()
		r.Repeat(now, "version", r.Error, fmt.Sprintf("this pod will not write Lease %s: %v; "+
			"upgrade this pod, or delete the Lease once no newer pod runs. Until then this pod takes no bucket", r.leasePath(), lease.Defect))
	case ordinal.Corrupt:
		r.Repeat(now, "corrupt", r.Error, fmt.Sprintf("replacing the record in Lease %s: %v; find out what else writes to it", r.leasePath(), lease.Defect))
	}
}

func (r *reporter) reportStep(now time.Duration, names ordinal.Names, grant machine.Grant[int], status ordinal.Status) {
	record := status.Lease.Record
	if record == nil || !status.Renewed {
		r.record, r.plan, r.findings = nil, nil, nil
	} else if record != r.record {
		r.record, r.plan = record, record.Plan()
		r.findings = record.Survey(r.plan)
	}
	if lapsed := r.BeginStep(now, grant); len(lapsed) > 0 {
		r.Lapsed("owns "+ordinal.FormatBuckets(lapsed), "has cancelled the reconciles under way")
	}
	r.CountHandoffs(func(b int) bool {
		return b >= len(status.Phases) || record == nil || record.Names != names || status.Phases[b] == machine.Idle && record.Holders[b] != r.pod.Ordinal
	})
	unowned := r.countUnowned(len(grant.Active), status)
	r.Metrics.Units(len(grant.Active), unowned)
	r.Metrics.Starved(status.Starved)
	// With no record and no failover, the other pods are running their own buckets unseen.
	if r.record != nil || r.pod.Failover {
		r.Unowned(unowned)
	}
	r.reportIncidents(status)
	r.reportFindings()
	if grant.AdmitUntil > 0 {
		r.Summarize(r.summary(grant.Active, status), 0)
	}
}

// countUnowned counts the buckets that this pod knows nobody to be reconciling. For the buckets that
// the pod holds, it goes by their phases, since the record lags behind the pod's drains.
func (r *reporter) countUnowned(active int, status ordinal.Status) int {
	if r.record == nil && !status.Superseded {
		return len(status.Phases) - active
	}
	unowned := map[int]bool{}
	for _, f := range r.findings {
		for _, b := range f.Buckets {
			unowned[b] = true
		}
	}
	for _, b := range r.unheardOf(status) {
		unowned[b] = true
	}
	for b, phase := range status.Phases {
		switch phase {
		case machine.Active:
			delete(unowned, b)
		case machine.Draining, machine.Lapsed:
			unowned[b] = true
		}
	}
	return len(unowned)
}

// unheardOf lists the buckets whose holders have missed their heartbeats, though it is too soon to mark them silent.
func (r *reporter) unheardOf(status ordinal.Status) (buckets []int) {
	if r.record == nil {
		return nil
	}
	for i, heardAt := range status.HeardAt {
		member := &r.record.Members[i]
		if !r.DueElseWake(heardAt + missedHeartbeats*time.Duration(member.Timings.RetryPeriod)) {
			continue
		}
		for b, holder := range r.record.Holders {
			if holder == member.Ordinal {
				buckets = append(buckets, b)
			}
		}
	}
	return buckets
}

func (r *reporter) reportIncidents(status ordinal.Status) {
	if status.Losses > r.losses {
		r.losses = status.Losses
		r.reportLoss()
	}
	if status.Starved {
		r.Repeat(r.Now, "starved", r.Error, fmt.Sprintf("this pod's writes to Lease %s are starved: another pod's write gets there first every time, as happens when writes are slow; "+
			"look for a slow admission webhook on Leases, or a slow etcd. %s", r.leasePath(), r.meanwhile))
	}
	if status.Superseded {
		r.Repeat(r.Now, "superseded", r.Error, fmt.Sprintf("another process has joined Lease %s as pod %q, so this one reconciles nothing; "+
			"stop it, or if both are containers of one pod, give each its own EVERYSHARD_GROUP", r.leasePath(), r.pod.Pod))
	}
	if topic := "statefulset"; status.CountStale {
		r.Repeat(r.Now, topic, r.Warn, "this pod can no longer read its StatefulSet, so it goes by the replicas that it last saw, and after a scale-down some buckets may have no owner; "+
			"if this lasts, check that the StatefulSet exists and that the pod has RBAC permission to get and watch it (everyshard enable), or restart the pod to do without it")
	} else if r.Resolve(topic) {
		r.Info("this pod can read its StatefulSet again")
	}
}

func (r *reporter) reportLoss() {
	// Losses closer together than this keep a departed pod's bucket waiting for ever.
	window := r.pod.AbsenceGrace + r.LeaseDuration
	if r.Now < r.lostAgainBy {
		r.prunedUntil = r.Now + window
		r.Repeat(r.Now, "pruned", r.Error, fmt.Sprintf("Lease %s has been deleted or replaced repeatedly, and each time delays handoffs; %s", r.leasePath(), stopPruning))
	} else {
		r.Warn(fmt.Sprintf("the record in Lease %s was deleted or replaced; pods keep the buckets that they have, and take over no other for %s", r.leasePath(), r.LeaseDuration))
	}
	r.lostAgainBy = r.Now + window
}

// reportFindings logs only the findings that have lasted, since every restart causes some.
func (r *reporter) reportFindings() {
	for _, f := range r.findings {
		patience := r.RetryPeriod
		if f.Cause == ordinal.NewRecord || f.Cause == ordinal.InTransit {
			patience *= 2
		}
		if !r.DueElseWake(r.Since(string(f.Cause)) + patience) {
			continue
		}
		level := r.Error
		if len(f.Buckets) == 0 {
			level = r.Warn
		}
		problem, fix := ordinal.Explain(r.record, r.plan, f)
		if r.Now < r.prunedUntil && (f.Cause == ordinal.AwaitingGrace || f.Cause == ordinal.NewRecord) {
			fix = "that wait starts again each time the Lease is deleted, so " + stopPruning
		}
		r.Repeat(r.Now, string(f.Cause), level, problem+"; "+fix)
	}
}

func (r *reporter) summary(active []int, status ordinal.Status) string {
	source, count := status.Count.Source, 0
	switch {
	case r.plan != nil && r.plan.Source == ordinal.Failover:
		source = ordinal.Failover
		for i := range r.record.Members {
			if r.record.Members[i].Live() {
				count++
			}
		}
	case r.plan != nil:
		source, count = r.plan.Source, r.plan.Range.Len()
	case source == ordinal.StatefulSet:
		count = status.Count.Range.Len()
	case source == ordinal.Declared:
		count = status.Count.Declared
	}
	replicas := strconv.Itoa(count)
	if source == ordinal.Pending || source == ordinal.Inferred && r.plan == nil {
		replicas = "an unknown number of"
	}
	line := fmt.Sprintf("StatefulSet mode, %s replicas (source: %s), %d buckets, holding %s",
		replicas, source, len(status.Phases), ordinal.FormatBuckets(slices.Sorted(slices.Values(active))))
	if status.Unclaimed {
		line += ", which it could not record in the Lease"
	}
	return line
}
