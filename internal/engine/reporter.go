package engine

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/everyshard/everyshard/internal/protocol"
)

// reporter tells the operator what a membership does, in the log and in metrics.
type reporter struct {
	logger  *zap.SugaredLogger
	metrics Metrics
	config  protocol.Config
	// lease is the Lease's namespace and name.
	lease string

	// summary is the last summary line, and losses the lost records already logged.
	summary string
	losses  int
	// loggedAt has, per topic, when it was last logged.
	loggedAt map[string]protocol.Time

	// surveyed is the record that plan and findings were made from. since has, per
	// cause among those findings, when it first appeared.
	surveyed *protocol.Record
	plan     *protocol.Plan
	findings []protocol.Finding
	since    map[protocol.Cause]protocol.Time

	// leaving has the buckets being given up, with the start of their drain.
	leaving map[int]protocol.Time
	lapsed  []int

	// wakeAt is when update next has something to log, even if nothing happens.
	wakeAt protocol.Time
}

func newReporter(e *Engine) *reporter {
	return &reporter{
		logger: e.logger, metrics: NewMetrics(e.fleet), config: e.config, lease: e.namespace + "/" + e.fleet.LeaseName(),
		loggedAt: map[string]protocol.Time{}, since: map[protocol.Cause]protocol.Time{}, leaving: map[int]protocol.Time{},
		wakeAt: protocol.Never,
	}
}

func (r *reporter) close() { r.metrics.Buckets(0, 0) }

// due limits each topic to one line per lease duration.
func (r *reporter) due(now protocol.Time, topic string) bool {
	if last, logged := r.loggedAt[topic]; logged && now-last < protocol.Time(r.config.Timings.LeaseDuration) {
		return false
	}
	r.loggedAt[topic] = now
	return true
}

// answered reports what went wrong with a request, if anything.
func (r *reporter) answered(now protocol.Time, a answer) {
	const meanwhile = "meanwhile this pod takes no bucket, gives up its loans, and keeps a home that it runs unless failover is on"
	var topic, line string
	switch {
	case a.outcome == protocol.Conflict:
		return
	case a.outcome == protocol.Forbidden:
		topic = "forbidden"
		line = fmt.Sprintf("may not use Lease %s, so buckets without a pod have no owner; grant this ServiceAccount get, create, update and watch on leases (everyshard enable): %v", r.lease, a.err)
	case apierrors.IsInvalid(a.err) || apierrors.IsRequestEntityTooLargeError(a.err):
		topic = "refused"
		line = fmt.Sprintf("the API server refuses Lease %s, which may have grown too large; remove what was added to it, or delete it; %s: %v", r.lease, meanwhile, a.err)
	case a.outcome == protocol.Failed || a.outcome == protocol.Throttled:
		topic = "failed"
		line = fmt.Sprintf("cannot reach Lease %s, and keeps trying; check the connection to the API server; %s: %v", r.lease, meanwhile, a.err)
	case a.lease.snapshot.Content == protocol.UnknownVersion:
		topic = "version"
		line = fmt.Sprintf("will not write Lease %s: %v; upgrade this pod, or delete the Lease once no newer pod runs; %s", r.lease, a.lease.defect, meanwhile)
	case a.lease.snapshot.Content == protocol.Corrupt:
		if r.due(now, "corrupt") {
			r.logger.Errorf("everyshard: replacing the record in Lease %s: %v; find out what else writes to it", r.lease, a.lease.defect)
		}
		return
	default:
		return
	}
	r.metrics.RenewalFailed()
	if r.due(now, topic) {
		r.logger.Error("everyshard: " + line)
	}
}

// update reports the state after a step.
func (r *reporter) update(now protocol.Time, out protocol.Output, status protocol.Status) {
	record := status.Lease.Record
	if !status.Renewed {
		// What this pod last saw of the others is too old to repeat.
		record = nil
	}
	if record != r.surveyed {
		r.survey(now, record)
	}

	held := bucketsIn(out.Phases, protocol.Active)
	r.metrics.Buckets(len(held), r.countUnowned(out, status, len(held)))
	r.timeHandoffs(now, out, status.Lease.Record)
	r.logIncidents(now, out, status)
	r.logFindings(now)
	if out.AdmitUntil > 0 {
		r.logSummary(out.Names, status, held)
	}
}

func (r *reporter) survey(now protocol.Time, record *protocol.Record) {
	r.surveyed, r.plan, r.findings = record, nil, nil
	if record != nil {
		r.plan = record.Plan()
		r.findings = record.Survey(r.plan)
	}
	maps.DeleteFunc(r.since, func(cause protocol.Cause, _ protocol.Time) bool {
		return !slices.ContainsFunc(r.findings, func(f protocol.Finding) bool { return f.Cause == cause })
	})
	for _, f := range r.findings {
		if _, known := r.since[f.Cause]; !known {
			r.since[f.Cause] = now
		}
	}
}

func (r *reporter) countUnowned(out protocol.Output, status protocol.Status, held int) (unowned int) {
	if r.surveyed == nil && !status.Superseded {
		return out.Names.Buckets - held
	}
	for _, f := range r.findings {
		unowned += len(f.Buckets)
	}
	return unowned
}

func (r *reporter) timeHandoffs(now protocol.Time, out protocol.Output, record *protocol.Record) {
	for _, b := range bucketsIn(out.Phases, protocol.Draining) {
		if _, timed := r.leaving[b]; !timed {
			r.leaving[b] = now
		}
	}
	for b, began := range r.leaving {
		switch {
		case b >= len(out.Phases) || record == nil || record.Names != out.Names ||
			out.Phases[b] == protocol.Idle && record.Holders[b] != r.config.Ordinal:
			r.metrics.Handoff(time.Duration(now - began))
			delete(r.leaving, b)
		case out.Phases[b] == protocol.Active:
			delete(r.leaving, b)
		case now-began > protocol.Time(r.config.Timings.LeaseDuration) && r.due(now, "slow drain"):
			r.logger.Errorf("everyshard: bucket %d has been draining for %s and nobody reconciles its keys; find the reconcile or Promote that does not return, or restart this pod",
				b, time.Duration(now-began).Round(time.Second))
		}
	}
}

func (r *reporter) logIncidents(now protocol.Time, out protocol.Output, status protocol.Status) {
	if status.Losses > r.losses && r.due(now, "lost") {
		r.logger.Warnf("everyshard: the record in Lease %s was deleted or replaced; held buckets are kept, and new loans wait for a lease duration", r.lease)
	}
	r.losses = status.Losses

	if status.Superseded && r.due(now, "superseded") {
		r.logger.Errorf("everyshard: another process has joined Lease %s as pod %q, so this one reconciles nothing; stop it, or if both are containers of one pod, give each its own EVERYSHARD_GROUP",
			r.lease, r.config.Pod)
	}

	lapsed := bucketsIn(out.Phases, protocol.Lapsed)
	fresh := slices.DeleteFunc(slices.Clone(lapsed), func(b int) bool { return slices.Contains(r.lapsed, b) })
	if len(fresh) > 0 {
		r.logger.Errorf("everyshard: lost the claim on %s and cancelled the reconciles under way; check that this pod can reach the API server and is not starved of CPU",
			protocol.FormatBuckets(fresh))
	}
	r.lapsed = lapsed
}

// logFindings logs those that have lasted, since every restart causes some.
func (r *reporter) logFindings(now protocol.Time) {
	r.wakeAt = protocol.Never
	for _, f := range r.findings {
		patience := r.config.Timings.RetryPeriod
		if f.Cause == protocol.NewRecord || f.Cause == protocol.InTransit {
			patience *= 2
		}
		if at := r.since[f.Cause] + protocol.Time(patience); now < at {
			r.wakeAt = min(r.wakeAt, at)
			continue
		}
		if !r.due(now, string(f.Cause)) {
			continue
		}
		if len(f.Buckets) > 0 {
			r.logger.Error("everyshard: " + f.String())
		} else {
			r.logger.Warn("everyshard: " + f.String())
		}
	}
}

func (r *reporter) logSummary(names protocol.Names, status protocol.Status, held []int) {
	source, count := status.Count.Source, 0
	switch {
	case r.plan != nil:
		source, count = r.plan.Source, r.countReplicas()
	case source == protocol.StatefulSet:
		count = status.Count.Range.Len()
	case source == protocol.Declared:
		count = status.Count.Declared
	}
	replicas := strconv.Itoa(count)
	if source == protocol.Pending || source == protocol.Inferred && r.plan == nil {
		replicas = "an unknown number of"
	}
	summary := fmt.Sprintf("everyshard: ordinal mode, %s replicas (source: %s), %d buckets, holding %s",
		replicas, source, names.Buckets, protocol.FormatBuckets(held))
	if status.Unclaimed {
		summary += " without a claim"
	}
	if summary != r.summary {
		r.summary = summary
		r.logger.Info(summary)
	}
}

func (r *reporter) countReplicas() (replicas int) {
	if r.plan.Source != protocol.Failover {
		return r.plan.Range.Len()
	}
	for i := range r.surveyed.Members {
		if r.surveyed.Members[i].Live() {
			replicas++
		}
	}
	return replicas
}

func bucketsIn(phases []protocol.Phase, wanted protocol.Phase) (buckets []int) {
	for b, phase := range phases {
		if phase == wanted {
			buckets = append(buckets, b)
		}
	}
	return buckets
}
