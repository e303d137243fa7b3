package ordinal

import (
	"fmt"
	"strconv"
	"strings"
)

// Explain puts into words a finding of the record's survey. The caller may have left out some of its buckets.
func Explain(r *Record, plan *Plan, f Finding) (problem, fix string) {
	switch f.Cause {
	case StaleCount:
		return fmt.Sprintf("pod %q has a stale STATEFUL_REPLICA_COUNT=%d: the fleet has %d replicas", f.Member.Pod, f.Member.Count.Declared, f.Replicas),
			"set it to the StatefulSet's replicas, or remove it"
	case NamesDiffer:
		return fmt.Sprintf("pod %q is configured for %s and the fleet runs %s", f.Member.Pod, FormatNames(f.Member.Wants), FormatNames(r.Names)),
			"the names switch once every pod has restarted with the same settings"
	}
	why, fix := whyUnowned(r, plan, f)
	return fmt.Sprintf("no known owner for %s: %s", FormatBuckets(f.Buckets), why), fix
}

func whyUnowned(r *Record, plan *Plan, f Finding) (why, fix string) {
	// say chooses the wording for one bucket or for several.
	say := func(one, several string) string {
		if len(f.Buckets) == 1 {
			return one
		}
		return several
	}
	pods := say("pod ", "pods ") + podNames(r, f.Buckets)

	switch f.Cause {
	case AwaitingGrace:
		var grace Duration
		for i := range r.Members {
			grace = max(grace, r.Members[i].Timings.AbsenceGrace)
		}
		return pods + say(" is gone. It", " are gone. They") + " could restart with an unpatched image, so no other pod takes " + say("its bucket", "their buckets") + " for " + grace.String(),
			"wait, or make scale-downs immediate: let the pods watch their StatefulSet (everyshard enable) or set EVERYSHARD_FAILOVER=true"
	case NoBorrower:
		return "no pod can take another bucket: each is shutting down, has a malformed variable, or is waiting for the StatefulSet's status to match its spec",
			"correct what the pods' logs name, and check that the StatefulSet has finished scaling"
	case NewRecord:
		return fmt.Sprintf("the Lease is new, so for %s each pod takes only its own bucket, in case another pod still has the rest", r.LoanWait()), "wait"
	case InTransit:
		if plan.Agreed != nil {
			return "the pods are switching to a new bucket count or new bucket names", "wait for every pod's running reconciles to return"
		}
		return "a handoff is under way", "if this lasts, check that every pod can write the Lease"
	case NoMember:
		why = pods + say(" is not listed in the Lease. Either it is unpatched and reconciles its bucket, or it is not running",
			" are not listed in the Lease. Either they are unpatched and reconcile their buckets, or they are not running")
	default:
		why = pods + say(" has", " have") + " shut down or stopped writing the Lease"
	}

	fix = "finish the rollout or start " + say("that pod", "those pods") + ", or set EVERYSHARD_FAILOVER=true once every pod is patched"
	switch plan.Source {
	case Declared:
		fix += "; if the StatefulSet was scaled down, set STATEFUL_REPLICA_COUNT to its replicas or let the pods watch it (everyshard enable)"
	case Inferred:
		fix += "; if the StatefulSet's ordinals start above 0, let the pods watch it (everyshard enable)"
	}
	return why, fix
}

// podNames lists the pods with the given ordinals. They need not be in the record, since all share a stem.
func podNames(r *Record, ordinals []int) string {
	var stem string
	if len(r.Members) > 0 {
		stem = strings.TrimRight(r.Members[0].Pod, "0123456789")
	}
	return join(stem, ordinals)
}

// FormatNames describes a set of bucket names.
func FormatNames(n Names) string {
	return fmt.Sprintf("%d buckets named %q", n.Buckets, n.Prefix+"N"+n.Suffix)
}

// FormatBuckets writes ascending buckets as "bucket 2", "buckets 2, 3" or "no bucket".
func FormatBuckets(buckets []int) string {
	switch len(buckets) {
	case 0:
		return "no bucket"
	case 1:
		return "bucket " + join("", buckets)
	}
	return "buckets " + join("", buckets)
}

func join(prefix string, numbers []int) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = prefix + strconv.Itoa(n)
	}
	return strings.Join(texts, ", ")
}
