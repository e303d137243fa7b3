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
	p.Source, p.Range = r.count()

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
		reserved = slices.Compact(reserved)
	}

	p.Targets, p.reserved = Place(r.Names.Buckets, reserved, borrowers), reserved
	return p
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

// agreed returns the names to switch to, if any. A silent member blocks a switch
// until its entry is deleted, for it may be running its bucket under the old names.
func (r *Record) agreed() *Names {
	var wanted *Names
	for i := range r.Members {
		m := &r.Members[i]
		if m.State == Left {
			continue
		}
		if m.State == Silent || m.Wants == r.Names || wanted != nil && m.Wants != *wanted {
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
