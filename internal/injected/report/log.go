package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

const stopPruning = "find what deletes it, such as a GitOps tool or a clean-up job, and exempt " + ourLeases

// log decides what is worth a line, and when.
type log struct {
	voice
	pod ordinal.Config
	// lease is the Lease's namespace and name.
	lease string

	// summary is the last summary line, and lapsed has the buckets whose lapse is logged.
	summary string
	lapsed  []int
	// losses counts the lost records already logged. A loss before lostAgainBy is a
	// repeat, and until prunedUntil repeats are taken to be going on.
	losses                   int
	lostAgainBy, prunedUntil ordinal.Time
	// since has, per cause among the findings, when it first appeared.
	since  map[ordinal.Cause]ordinal.Time
	wakeAt ordinal.Time
}

func newLog(logger Logger, lease string, pod ordinal.Config) *log {
	return &log{
		voice: newVoice(logger, time.Duration(pod.Timings.LeaseDuration)), pod: pod, lease: lease,
		since: map[ordinal.Cause]ordinal.Time{}, wakeAt: ordinal.Never,
	}
}

// meanwhile says what a pod does for as long as it cannot write.
func (l *log) meanwhile() string {
	if l.pod.Failover {
		return "Until then this pod reconciles nothing, because EVERYSHARD_FAILOVER is on"
	}
	return "Until then this pod reconciles only its own bucket, and buckets without a pod may have no owner"
}

func (l *log) answered(now ordinal.Time, a Attempt) {
	switch {
	case a.Err != nil && a.Outcome != ordinal.Conflict:
		problem, fix := whyFailed(a.Err, l.lease, ourLeases)
		l.repeat(time.Duration(now), problem, l.Error, fmt.Sprintf("%s; %s. %s. The error: %v", problem, fix, l.meanwhile(), a.Err))
	case a.Content == ordinal.UnknownVersion:
		l.repeat(time.Duration(now), "version", l.Error, fmt.Sprintf("this pod will not write Lease %s: %v; "+
			"upgrade this pod, or delete the Lease once no newer pod runs. Until then this pod takes no bucket", l.lease, a.Defect))
	case a.Content == ordinal.Corrupt:
		l.repeat(time.Duration(now), "corrupt", l.Error, fmt.Sprintf("replacing the record in Lease %s: %v; find out what else writes to it", l.lease, a.Defect))
	}
}

func (l *log) update(now ordinal.Time, out ordinal.Output, status ordinal.Status, s survey) {
	l.incidents(now, out, status)
	l.staleCount(now, status.CountStale)
	l.findings(now, s)
	// With no record and no failover, the other pods are running their own buckets unseen.
	unowned := 0
	if s.record != nil || l.pod.Failover {
		unowned = countUnowned(out, status, s)
	}
	l.unowned(time.Duration(now), unowned, "buckets")
	if out.AdmitUntil > 0 {
		l.summarize(out, status, s)
	}
}

func (l *log) lostRecord(now ordinal.Time) {
	// Losses closer together than this keep a departed pod's bucket waiting for ever.
	window := ordinal.Time(l.pod.Timings.AbsenceGrace + l.pod.Timings.LeaseDuration)
	if now < l.lostAgainBy {
		l.prunedUntil = now + window
		l.repeat(time.Duration(now), "pruned", l.Error, fmt.Sprintf("Lease %s has been deleted or replaced repeatedly, and each time delays handoffs; %s", l.lease, stopPruning))
	} else {
		l.Warn(fmt.Sprintf("the record in Lease %s was deleted or replaced; pods keep the buckets that they have, and take over no other for %s",
			l.lease, l.pod.Timings.LeaseDuration))
	}
	l.lostAgainBy = now + window
}

func (l *log) incidents(now ordinal.Time, out ordinal.Output, status ordinal.Status) {
	if status.Losses > l.losses {
		l.lostRecord(now)
	}
	l.losses = status.Losses

	if status.Starved {
		l.repeat(time.Duration(now), "starved", l.Error, fmt.Sprintf("this pod's writes to Lease %s are starved: another pod's write gets there first every time, as happens when writes are slow; "+
			"look for a slow admission webhook on Leases, or a slow etcd. %s", l.lease, l.meanwhile()))
	}
	if status.Superseded {
		l.repeat(time.Duration(now), "superseded", l.Error, fmt.Sprintf("another process has joined Lease %s as pod %q, so this one reconciles nothing; "+
			"stop it, or if both are containers of one pod, give each its own EVERYSHARD_GROUP", l.lease, l.pod.Pod))
	}

	lapsed := bucketsIn(out.Phases, ordinal.Lapsed)
	if fresh := slices.DeleteFunc(slices.Clone(lapsed), func(b int) bool { return slices.Contains(l.lapsed, b) }); len(fresh) > 0 {
		l.Error(fmt.Sprintf("this pod can no longer be sure that it owns %s, and has cancelled the reconciles under way; "+
			"check that it can reach the API server and is not starved of CPU", FormatBuckets(fresh)))
	}
	l.lapsed = lapsed
}

func (l *log) staleCount(now ordinal.Time, stale bool) {
	const topic = "statefulset"
	if stale {
		l.repeat(time.Duration(now), topic, l.Warn, "this pod can no longer read its StatefulSet, so it goes by the replicas that it last saw, and after a scale-down some buckets may have no owner; "+
			"if this lasts, check that the StatefulSet exists and that the pod has RBAC permission to get and watch it (everyshard enable), or restart the pod to do without it")
	} else if _, warned := l.loggedAt[topic]; warned {
		delete(l.loggedAt, topic)
		l.Info("this pod can read its StatefulSet again")
	}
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
		if now < l.prunedUntil && (f.Cause == ordinal.AwaitingGrace || f.Cause == ordinal.NewRecord) {
			fix = "that wait starts again each time the Lease is deleted, so " + stopPruning
		}
		l.repeat(time.Duration(now), string(f.Cause), level, problem+"; "+fix)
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
