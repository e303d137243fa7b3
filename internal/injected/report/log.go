package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// Logger takes finished lines.
type Logger struct{ Info, Warn, Error func(line string) }

// log decides what is worth a line, and when.
type log struct {
	Logger
	pod ordinal.Config
	// lease is the Lease's namespace and name.
	lease string

	// summary is the last summary line, losses the lost records already logged, and
	// lapsed the buckets whose lapse is.
	summary string
	losses  int
	lapsed  []int
	// loggedAt has, per topic, when it was last logged.
	loggedAt map[string]ordinal.Time
	// since has, per cause among the findings, when it first appeared.
	since  map[ordinal.Cause]ordinal.Time
	wakeAt ordinal.Time
}

func newLog(logger Logger, lease string, pod ordinal.Config) *log {
	return &log{
		Logger: logger, pod: pod, lease: lease,
		loggedAt: map[string]ordinal.Time{}, since: map[ordinal.Cause]ordinal.Time{}, wakeAt: ordinal.Never,
	}
}

// repeat logs a line, unless its topic has had one within a lease duration.
func (l *log) repeat(now ordinal.Time, topic string, level func(string), line string) {
	if last, logged := l.loggedAt[topic]; !logged || now-last >= ordinal.Time(l.pod.Timings.LeaseDuration) {
		l.loggedAt[topic] = now
		level(line)
	}
}

func (l *log) answered(now ordinal.Time, a Attempt) {
	meanwhile := "Until then this pod takes no new bucket, and of those it has it keeps only its own"
	if l.pod.Failover {
		meanwhile = "Until then this pod reconciles nothing, because EVERYSHARD_FAILOVER is on"
	}
	switch {
	case a.Outcome == ordinal.Forbidden:
		l.repeat(now, "forbidden", l.Error, fmt.Sprintf("this pod may not use Lease %s, so buckets without a pod are not reconciled; "+
			"grant its ServiceAccount get, create, update and watch on leases (everyshard enable): %v", l.lease, a.Err))
	case apierrors.IsInvalid(a.Err) || apierrors.IsRequestEntityTooLargeError(a.Err):
		l.repeat(now, "refused", l.Error, fmt.Sprintf("the API server refuses Lease %s, which may have grown too large; "+
			"remove what was added to it, or delete it. %s: %v", l.lease, meanwhile, a.Err))
	case a.Outcome == ordinal.Failed || a.Outcome == ordinal.Throttled:
		l.repeat(now, "failed", l.Error, fmt.Sprintf("this pod cannot reach Lease %s, and keeps trying; "+
			"check its connection to the API server. %s: %v", l.lease, meanwhile, a.Err))
	case a.Content == ordinal.UnknownVersion:
		l.repeat(now, "version", l.Error, fmt.Sprintf("this pod will not write Lease %s: %v; "+
			"upgrade this pod, or delete the Lease once no newer pod runs. %s", l.lease, a.Defect, meanwhile))
	case a.Content == ordinal.Corrupt:
		l.repeat(now, "corrupt", l.Error, fmt.Sprintf("replacing the record in Lease %s: %v; find out what else writes to it", l.lease, a.Defect))
	}
}

func (l *log) update(now ordinal.Time, out ordinal.Output, status ordinal.Status, s survey) {
	l.incidents(now, out, status)
	l.findings(now, s)
	if out.AdmitUntil > 0 {
		l.summarize(out, status, s)
	}
}

func (l *log) slowDrains(now ordinal.Time, leaving map[int]ordinal.Time) {
	for b, began := range leaving {
		if now-began > ordinal.Time(l.pod.Timings.LeaseDuration) {
			l.repeat(now, "slow drain", l.Error, fmt.Sprintf("this pod has been handing bucket %d over for %s, and nobody reconciles its keys; "+
				"find the reconcile or Promote that does not return, or restart this pod", b, time.Duration(now-began).Round(time.Second)))
		}
	}
}

func (l *log) incidents(now ordinal.Time, out ordinal.Output, status ordinal.Status) {
	if status.Losses > l.losses {
		l.repeat(now, "lost", l.Warn, fmt.Sprintf("the record in Lease %s was deleted or replaced; "+
			"pods keep the buckets that they have, and take over no other for %s", l.lease, l.pod.Timings.LeaseDuration))
	}
	l.losses = status.Losses

	if status.Superseded {
		l.repeat(now, "superseded", l.Error, fmt.Sprintf("another process has joined Lease %s as pod %q, so this one reconciles nothing; "+
			"stop it, or if both are containers of one pod, give each its own EVERYSHARD_GROUP", l.lease, l.pod.Pod))
	}

	lapsed := bucketsIn(out.Phases, ordinal.Lapsed)
	if fresh := slices.DeleteFunc(slices.Clone(lapsed), func(b int) bool { return slices.Contains(l.lapsed, b) }); len(fresh) > 0 {
		l.Error(fmt.Sprintf("this pod can no longer be sure that it owns %s, and has cancelled the reconciles under way; "+
			"check that it can reach the API server and is not starved of CPU", FormatBuckets(fresh)))
	}
	l.lapsed = lapsed
}

// findings logs those that have lasted, since every restart causes some.
func (l *log) findings(now ordinal.Time, s survey) {
	maps.DeleteFunc(l.since, func(cause ordinal.Cause, _ ordinal.Time) bool {
		return !slices.ContainsFunc(s.findings, func(f ordinal.Finding) bool { return f.Cause == cause })
	})
	l.wakeAt = ordinal.Never
	for _, f := range s.findings {
		if _, known := l.since[f.Cause]; !known {
			l.since[f.Cause] = now
		}
		patience := l.pod.Timings.RetryPeriod
		if f.Cause == ordinal.NewRecord || f.Cause == ordinal.InTransit {
			patience *= 2
		}
		if at := l.since[f.Cause] + ordinal.Time(patience); now < at {
			l.wakeAt = min(l.wakeAt, at)
			continue
		}
		level := l.Error
		if len(f.Buckets) == 0 {
			level = l.Warn
		}
		problem, fix := Explain(s.record, s.plan, f)
		l.repeat(now, string(f.Cause), level, problem+"; "+fix)
	}
}

func (l *log) summarize(out ordinal.Output, status ordinal.Status, s survey) {
	source, count := status.Count.Source, 0
	switch {
	case s.plan != nil:
		source, count = s.plan.Source, s.replicas()
	case source == ordinal.StatefulSet:
		count = status.Count.Range.Len()
	case source == ordinal.Declared:
		count = status.Count.Declared
	}
	replicas := strconv.Itoa(count)
	if source == ordinal.Pending || source == ordinal.Inferred && s.plan == nil {
		replicas = "an unknown number of"
	}
	summary := fmt.Sprintf("StatefulSet mode, %s replicas (source: %s), %d buckets, holding %s",
		replicas, source, out.Names.Buckets, FormatBuckets(bucketsIn(out.Phases, ordinal.Active)))
	if status.Unclaimed {
		summary += ", which it could not record in the Lease"
	}
	if summary != l.summary {
		l.summary = summary
		l.Info(summary)
	}
}

func (s survey) replicas() (replicas int) {
	if s.plan.Source != ordinal.Failover {
		return s.plan.Range.Len()
	}
	for i := range s.record.Members {
		if s.record.Members[i].Live() {
			replicas++
		}
	}
	return replicas
}
