package ordinal

import "slices"

// Plan says who should hold what. It is a function of the record alone.
type Plan struct {
	// Source is the least certain source among the live members, and Range the
	// ordinals that their sources reserve together. Under failover, Range is only
	// what would be reserved without it.
	Source Source
	Range  Range
	// Targets has, per bucket, the ordinal that should hold it, or Nobody.
	// A reserved bucket's target is its own pod, member or not.
	Targets []int
	// Agreed is set when every member wants the same other names. They all drain,
	// and the names switch once no bucket is held.
	Agreed *Names
	// Awaited has the loans that a scale-up has given a pod which has yet to join. They are not
	// reserved, since that pod will be patched and will ask for its bucket.
	Awaited []int

	// reserved is ascending. Among the ordinals that have no bucket of their own, it has
	// every member, and only as many others as placement could use.
	reserved []int
}

// Reserved reports whether a bucket's own pod may exist, perhaps unpatched.
func (p *Plan) Reserved(b int) bool {
	_, found := slices.BinarySearch(p.reserved, b)
	return found
}

// Plan works out who should hold what.
func (r *Record) Plan() *Plan {
	p := &Plan{Agreed: r.agreed()}
	if p.Source, p.Range = r.count(); p.Source == StatefulSet {
		p.Awaited = r.awaited(p.Range)
	}

	reserved, borrowers := make([]int, 0, len(r.Members)+r.Names.Buckets), make([]int, 0, len(r.Members))
	for i := range r.Members {
		m := &r.Members[i]
		// Without failover, a silent member may be running its own bucket still, and one
		// that has left may have come back unpatched.
		if m.Live() || !m.Failover && (m.State == Silent || p.Range.Has(m.Ordinal)) {
			reserved = append(reserved, m.Ordinal)
		}
		if m.State == Running && !m.Misconfigured && (m.Count.Source != Pending || p.Source == Failover) {
			borrowers = append(borrowers, m.Ordinal)
		}
	}
	if p.Source != Failover {
		for i := range min(p.Range.Len(), r.Names.Buckets) {
			reserved = append(reserved, p.Range.Start+i)
		}
		slices.Sort(reserved)
		reserved = slices.DeleteFunc(slices.Compact(reserved), func(b int) bool { return slices.Contains(p.Awaited, b) })
	}

	p.Targets, p.reserved = Place(r.Names.Buckets, reserved, r.withoutCrashLoops(borrowers)), reserved
	return p
}

// planner remembers its last plan, since most steps bring only a heartbeat and placement would be most of their cost.
type planner struct {
	record *Record
	plan   *Plan
}

func (p *planner) planOf(r *Record) *Plan {
	if p.record == nil || !equivalent(p.record, r) {
		p.record, p.plan = r.clone(), r.Plan()
	}
	return p.plan
}

// awaited works out [Plan.Awaited] for the ordinals that the StatefulSet reserves.
func (r *Record) awaited(replicas Range) (buckets []int) {
	if slices.ContainsFunc(r.Members, func(m Member) bool { return m.Live() && m.Count.Source == StatefulSet && !m.OneTemplate }) {
		return nil
	}
	for b, holder := range r.Holders {
		if lent := holder != Nobody && holder != b; replicas.Has(b) && (lent || slices.Contains(r.Awaited, b)) {
			if pod := r.Member(b); pod == nil || pod.State == Left {
				buckets = append(buckets, b)
			}
		}
	}
	return buckets
}

// count joins what the live members know. If any of them cannot read the
// StatefulSet, every ordinal up to the highest in the record is reserved, whatever the others have published.
func (r *Record) count() (Source, Range) {
	var reserved Range
	var live, failover, watching, declaring, inferring int
	for i := range r.Members {
		m := &r.Members[i]
		if !m.Live() {
			continue
		}
		live++
		if m.Failover {
			failover++
		}
		switch m.Count.Source {
		case StatefulSet:
			watching++
			reserved = reserved.cover(m.Count.Range)
		case Declared:
			declaring++
			reserved = reserved.cover(Range{End: m.Count.Declared})
		case Inferred:
			inferring++
		}
	}
	if (watching == 0 || declaring+inferring > 0) && len(r.Members) > 0 {
		reserved = reserved.cover(Range{End: r.Members[len(r.Members)-1].Ordinal + 1})
	}

	switch {
	case live > 0 && failover == live:
		return Failover, reserved
	case declaring > 0:
		return Declared, reserved
	case inferring > 0 || live == 0:
		return Inferred, reserved
	case watching > 0:
		return StatefulSet, reserved
	default:
		return Pending, reserved
	}
}

// agreed returns the names to switch to, if any. Only live members have a say, since
// otherwise a dead fleet's record would hold up the next fleet for the absence grace.
func (r *Record) agreed() *Names {
	var wanted *Names
	for i := range r.Members {
		m := &r.Members[i]
		if !m.Live() {
			continue
		}
		if m.Wants == r.Names || wanted != nil && m.Wants != *wanted {
			return nil
		}
		wanted = &m.Wants
	}
	if wanted == nil || r.Settling != 0 {
		return nil
	}
	names := *wanted
	return &names
}
