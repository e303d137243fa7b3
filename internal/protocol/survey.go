package protocol

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/internal/bucket"
)

// Cause is why a [Finding] was made.
type Cause string

// Causes of buckets without a known owner.
const (
	// NoMember: the home pod is reserved and not in the record. It is stock or missing.
	NoMember Cause = "no-member"
	// Departed: the home pod has left or is silent, and its home stays reserved.
	Departed Cause = "departed"
	// AwaitingGrace: as Departed, and only the absence grace keeps the home reserved.
	AwaitingGrace Cause = "awaiting-grace"
	// NoBorrower: the buckets are lendable and no member may borrow.
	NoBorrower Cause = "no-borrower"
	// NewRecord: loans wait for the settling period of a new record.
	NewRecord Cause = "settling"
	// InTransit: a member should hold the buckets and has not claimed them yet.
	InTransit Cause = "in-transit"
)

// Causes that leave no bucket unowned.
const (
	// StaleCount: a declared count contradicts the fleet.
	StaleCount Cause = "stale-count"
	// NamesDiffer: a member is configured with other names than the active ones.
	NamesDiffer Cause = "names-differ"
)

// Finding is something that the operator should know, with its fix.
type Finding struct {
	Cause Cause
	// Buckets are those that the cause leaves without a known owner.
	Buckets []int
	Problem string
	Fix     string
}

func (f Finding) String() string { return f.Problem + "; " + f.Fix }

// Survey lists the buckets without a known owner, grouped by cause, and then the
// settings that disagree. The plan is the record's.
func (r *Record) Survey(plan *Plan) []Finding {
	var findings []Finding
	for b, holder := range r.Holders {
		if holder != bucket.Nobody && r.Member(holder).Live() {
			continue
		}
		cause := r.whyUnowned(b, plan)
		i := slices.IndexFunc(findings, func(f Finding) bool { return f.Cause == cause })
		if i < 0 {
			i, findings = len(findings), append(findings, Finding{Cause: cause})
		}
		findings[i].Buckets = append(findings[i].Buckets, b)
	}
	for i := range findings {
		f := &findings[i]
		var why string
		why, f.Fix = r.explain(f.Cause, plan)
		f.Problem = fmt.Sprintf("no known owner for %s: %s", FormatBuckets(f.Buckets), why)
	}
	return append(findings, r.disagreements(plan)...)
}

func (r *Record) whyUnowned(b int, plan *Plan) Cause {
	if !plan.Reserved(b) {
		switch {
		case plan.Targets[b] == bucket.Nobody:
			return NoBorrower
		case r.Settling != 0:
			return NewRecord
		}
		return InTransit
	}
	home := r.Member(b)
	if home != nil && home.Live() {
		return InTransit
	}
	// The grace matters above every ordinal that a live member vouches for.
	vouched := slices.ContainsFunc(r.Members, func(m Member) bool {
		return m.Live() && (m.Ordinal > b || m.Count.Range.Has(b) || m.Count.Source == Declared && m.Count.Declared > b)
	})
	switch {
	case !vouched || plan.Source == Failover:
		return AwaitingGrace
	case home == nil:
		return NoMember
	}
	return Departed
}

func (r *Record) explain(cause Cause, plan *Plan) (why, fix string) {
	switch cause {
	case AwaitingGrace:
		var grace Duration
		for i := range r.Members {
			grace = max(grace, r.Members[i].Timings.AbsenceGrace)
		}
		return fmt.Sprintf("the home pod has gone and may come back as stock, so its home waits out the absence grace of %s", grace),
			"wait, or make scale-downs immediate: let the pods watch their StatefulSet (everyshard enable) or set EVERYSHARD_FAILOVER=true"
	case NoBorrower:
		return "no member may borrow: each is shutting down, has a malformed variable, or has no settled answer from its StatefulSet",
			"correct what the pods' logs name, and check that the StatefulSet has finished scaling"
	case NewRecord:
		return fmt.Sprintf("the Lease is new, and loans wait %s for earlier holders to speak up", r.Settling), "wait"
	case InTransit:
		if plan.Agreed != nil {
			return "the bucket names are being switched", "wait for every pod's running reconciles to return"
		}
		return "a handoff is under way", "if this lasts, check that every pod can write the Lease"
	}

	why = "the home pod has left or stopped writing"
	if cause == NoMember {
		why = "the home pod is not a member: it is stock, and then all is well, or it is missing"
	}
	fix = "finish the rollout or start that pod, or set EVERYSHARD_FAILOVER=true once every pod is patched"
	switch plan.Source {
	case Declared:
		fix += "; if the StatefulSet was scaled down, set STATEFUL_REPLICA_COUNT to its replicas or let the pods watch it (everyshard enable)"
	case Inferred:
		fix += "; if the StatefulSet's ordinals start above 0, let the pods watch it (everyshard enable)"
	}
	return why, fix
}

func (r *Record) disagreements(plan *Plan) []Finding {
	var stale, differing *Member
	replicas := 0
	for i := range r.Members {
		if r.Members[i].Live() {
			replicas = r.Members[i].Ordinal + 1
		}
	}
	if plan.Source == StatefulSet {
		replicas = plan.Range.Len()
	}
	for i := range r.Members {
		m := &r.Members[i]
		if !m.Live() {
			continue
		}
		if declared := m.Count.Declared; declared != 0 && (declared < replicas || declared > replicas && plan.Source == StatefulSet) {
			stale = m
		}
		if m.Wants != r.Names {
			differing = m
		}
	}

	var findings []Finding
	if stale != nil {
		findings = append(findings, Finding{
			Cause:   StaleCount,
			Problem: fmt.Sprintf("pod %q has a stale STATEFUL_REPLICA_COUNT=%d: the fleet has %d replicas", stale.Pod, stale.Count.Declared, replicas),
			Fix:     "set it to the StatefulSet's replicas, or remove it",
		})
	}
	if differing != nil {
		findings = append(findings, Finding{
			Cause:   NamesDiffer,
			Problem: fmt.Sprintf("pod %q is configured for %s and the fleet runs %s", differing.Pod, differing.Wants, r.Names),
			Fix:     "the names switch once every pod has restarted with the same settings",
		})
	}
	return findings
}

func (n Names) String() string {
	return fmt.Sprintf("%d buckets named %q", n.Buckets, n.Prefix+"N"+n.Suffix)
}

// FormatBuckets writes ascending buckets as "bucket 2", "buckets 2, 3" or "no bucket".
func FormatBuckets(buckets []int) string {
	numbers := make([]string, len(buckets))
	for i, b := range buckets {
		numbers[i] = strconv.Itoa(b)
	}
	switch len(numbers) {
	case 0:
		return "no bucket"
	case 1:
		return "bucket " + numbers[0]
	}
	return "buckets " + strings.Join(numbers, ", ")
}
