package ordinal

import "slices"

// rename switches to other names, with every bucket Idle.
func (m *Machine) rename(names Names) {
	m.names, m.phases, m.stuck = names, make([]Phase, names.Buckets), make([]bool, names.Buckets)
}

// fenced reports whether a bucket may be run only under a claim that is being renewed.
func (m *Machine) fenced(b int) bool { return b != m.config.Ordinal || m.config.Failover }

func (m *Machine) holdsFenced(phase Phase) bool {
	for b, p := range m.phases {
		if p == phase && m.fenced(b) {
			return true
		}
	}
	return false
}

func (m *Machine) idle() bool {
	return !slices.ContainsFunc(m.phases, func(p Phase) bool { return p != Idle })
}

// vacant reports whether a bucket is neither being run nor worth waiting for.
func (m *Machine) vacant(b int) bool {
	return m.phases[b] == Idle || m.phases[b] == Lapsed && m.stuck[b]
}

func (m *Machine) allVacant() bool {
	for b := range m.phases {
		if !m.vacant(b) {
			return false
		}
	}
	return true
}

func (m *Machine) lapse(now Time) {
	if now < m.renewedUntil {
		return
	}
	for b, phase := range m.phases {
		if phase != Idle && m.fenced(b) {
			m.phases[b] = Lapsed
		}
	}
}

func (m *Machine) abandonAll() {
	for b, phase := range m.phases {
		if phase != Idle {
			m.phases[b] = Lapsed
		}
	}
}

// drainUnwanted starts the planned handoffs. It goes by what is committed and by
// this member's own entry, never by verdicts that it has yet to write: a pod that
// is cut off would find everyone else dead.
func (m *Machine) drainUnwanted(now Time) {
	var plan *Plan
	if record := m.view.lease.Record; record != nil && record.Names == m.names {
		standing := record.clone()
		standing.put(m.entry(record))
		plan = standing.Plan()
	}
	for b, phase := range m.phases {
		if phase == Active && (m.stopping || plan != nil && !m.stuck[b] && m.unwanted(b, plan)) {
			m.phases[b] = Draining
		}
	}
	if m.stopping && m.exitBy == Never && m.idle() {
		m.exitBy = now.add(min(maxFarewell, m.config.Timings.RenewDeadline))
		m.pacer.hurry()
	}
}

func (m *Machine) unwanted(b int, plan *Plan) bool {
	if plan.Agreed != nil {
		// A pod that cannot write cannot take part in the switch either.
		return !m.runsUnclaimed()
	}
	// A loan that placement gives to nobody is better kept than dropped.
	target := plan.Targets[b]
	return target != m.config.Ordinal && target != Nobody
}

func (m *Machine) admitUntil() Time {
	switch {
	case m.holdsFenced(Active):
		return m.renewedUntil
	case slices.Contains(m.phases, Active):
		return m.triedUntil
	case m.triedUntil == 0:
		// An unpatched pod promotes its bucket before its first reconcile. So do we, if we can.
		return 0
	}
	return Never
}
