package ordinal

import "slices"

// Cause is why a [Finding] was made.
type Cause string

// Causes of buckets without a known owner.
const (
	// NoMember: the bucket is kept for a pod that is not in the record. That pod is unpatched or missing.
	NoMember Cause = "no-member"
	// Departed: the bucket is kept for a pod that has left or is silent.
	Departed Cause = "departed"
	// AwaitingGrace: as Departed, and the bucket is kept only until the absence grace is over.
	AwaitingGrace Cause = "awaiting-grace"
	// NoBorrower: the buckets have no pod of their own, and no member may take them.
	NoBorrower Cause = "no-borrower"
	// NewRecord: loans wait out [Record.LoanWait].
	NewRecord Cause = "settling"
	// InTransit: the holder is draining the buckets, or the next has not claimed them yet.
	InTransit Cause = "in-transit"
)

// Causes that leave no bucket unowned.
const (
	// StaleCount: a declared count contradicts the fleet.
	StaleCount Cause = "stale-count"
	// NamesDiffer: a member is configured with other names than the active ones.
	NamesDiffer Cause = "names-differ"
)

// Finding is something that the operator should know. [Explain] puts it into words.
type Finding struct {
	Cause Cause
	// Buckets are those that the cause leaves without a known owner.
	Buckets []int
	// Member is one whose settings disagree, for StaleCount and NamesDiffer.
	Member *Member
	// Replicas is the count that the fleet shows, for StaleCount.
	Replicas int
}

// Survey lists the buckets without a known owner, grouped by cause, and then the
// settings that disagree. The plan is the record's.
func (r *Record) Survey(plan *Plan) []Finding {
	var findings []Finding
	for b, holder := range r.Holders {
		var cause Cause
		switch member := r.Member(holder); {
		case member == nil || !member.Live():
			cause = r.whyUnowned(b, plan)
		case slices.Contains(member.Draining, b):
			cause = InTransit
		default:
			continue
		}
		i := slices.IndexFunc(findings, func(f Finding) bool { return f.Cause == cause })
		if i < 0 {
			i, findings = len(findings), append(findings, Finding{Cause: cause})
		}
		findings[i].Buckets = append(findings[i].Buckets, b)
	}
	return append(findings, r.disagreements(plan)...)
}

func (r *Record) whyUnowned(b int, plan *Plan) Cause {
	if !plan.Reserved(b) {
		switch {
		case plan.Targets[b] == Nobody:
			return NoBorrower
		case r.LoanWait() != 0:
			return NewRecord
		}
		return InTransit
	}
	pod := r.Member(b)
	if pod != nil && pod.Live() {
		return InTransit
	}
	// The grace decides only for an ordinal that no live member's count or own ordinal shows to be in use.
	vouched := slices.ContainsFunc(r.Members, func(m Member) bool {
		return m.Live() && (m.Ordinal > b || m.Count.Range.Has(b) || m.Count.Source == Declared && m.Count.Declared > b)
	})
	switch {
	case !vouched || plan.Source == Failover:
		return AwaitingGrace
	case pod == nil:
		return NoMember
	}
	return Departed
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
		findings = append(findings, Finding{Cause: StaleCount, Member: stale, Replicas: replicas})
	}
	if differing != nil {
		findings = append(findings, Finding{Cause: NamesDiffer, Member: differing})
	}
	return findings
}
