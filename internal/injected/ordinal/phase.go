package ordinal

import (
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// A bucket goes from Idle to Active, to Draining or Lapsed, and back to Idle. Only a
// [Stuck] lets it skip Idle. An idle bucket that the record still lists is being released.

// rename switches to other names, with every bucket idle.
func (m *Machine) rename(names Names) {
	m.names, m.phases, m.holdups = names, make([]machine.Phase, names.Buckets), nil
}

func (m *Machine) stuck(b int) bool {
	return slices.ContainsFunc(m.holdups, func(h Holdup) bool { return h.Bucket == b })
}

// needsClaim reports whether a bucket may be run only under a claim that is being renewed.
func (m *Machine) needsClaim(b int) bool { return b != m.Ordinal || m.Failover }

// needsRenewal reports whether any bucket that needs a claim is in the given phase.
func (m *Machine) needsRenewal(phase machine.Phase) bool {
	for b, p := range m.phases {
		if p == phase && m.needsClaim(b) {
			return true
		}
	}
	return false
}

func (m *Machine) allIdle() bool {
	return !slices.ContainsFunc(m.phases, func(p machine.Phase) bool { return p != machine.Idle })
}

// vacant reports whether a bucket is idle, or is lapsed with a reconcile that is stuck and so not worth waiting for.
func (m *Machine) vacant(b int) bool {
	return m.phases[b] == machine.Idle || m.phases[b] == machine.Lapsed && m.stuck(b)
}

func (m *Machine) allVacant() bool {
	for b := range m.phases {
		if !m.vacant(b) {
			return false
		}
	}
	return true
}

func (m *Machine) lapseIfExpired(now time.Duration) {
	if now < m.renewedUntil {
		return
	}
	for b, phase := range m.phases {
		if phase != machine.Idle && m.needsClaim(b) {
			m.phases[b] = machine.Lapsed
		}
	}
}

func (m *Machine) lapseAll() {
	for b, phase := range m.phases {
		if phase != machine.Idle {
			m.phases[b] = machine.Lapsed
		}
	}
}

// abandonLoans keeps a slow reconcile from holding up a stopping pod's loans until the pod is killed. It
// cancels their reconciles, gives those a moment to return, and releases the loans in any case.
// The pod's own bucket waits for its reconciles, as an unpatched pod's would.
func (m *Machine) abandonLoans(now time.Duration) {
	var next machine.Phase
	switch {
	case now >= m.lapseLoansAt:
		next, m.lapseLoansAt, m.releaseLoansAt = machine.Lapsed, machine.Never, now+m.RetryPeriod/10
	case now >= m.releaseLoansAt:
		next, m.releaseLoansAt = machine.Idle, machine.Never
	default:
		return
	}
	for b, phase := range m.phases {
		if phase != machine.Idle && b != m.Ordinal {
			m.phases[b] = next
		}
	}
}

func (m *Machine) noteDrained(b int) {
	m.holdups = slices.DeleteFunc(m.holdups, func(h Holdup) bool { return h.Bucket == b })
	if m.phases[b] != machine.Active {
		m.phases[b] = machine.Idle
	}
}

func (m *Machine) noteStuck(event Stuck) {
	b := event.Unit
	if !m.stuck(b) {
		m.holdups = append(m.holdups, Holdup{b, strings.ToValidUTF8(event.Task[:min(len(event.Task), maxTaskLength)], "")})
	}
}

// drainUnwanted starts the planned handoffs. It goes by what is committed and by
// this member's own entry, never by verdicts that it has yet to write: a pod that
// is cut off would find everyone else dead.
func (m *Machine) drainUnwanted(now time.Duration) {
	var plan *Plan
	if record := m.view.lease.Record; record != nil && record.Names == m.names {
		if self, listed := m.entry(now, record), record.Member(m.Ordinal); listed == nil || !listed.equivalent(&self) {
			record = record.clone()
			record.put(self)
		}
		plan = m.planner.planOf(record)
	}
	for b, phase := range m.phases {
		// A stuck bucket cannot be handed over, and its other keys must not stop.
		serveAgain := m.stuck(b) && !m.stopping && (plan == nil || !m.mayHaveUnpatchedOwner(b, m.view.lease.Record, plan))
		switch {
		case phase == machine.Draining && serveAgain:
			m.phases[b] = machine.Active
		case phase == machine.Active && (m.stopping || plan != nil && !serveAgain && m.unwanted(b, plan)):
			m.phases[b] = machine.Draining
		}
	}
	if m.stopping && m.exitBy == machine.Never && m.allIdle() {
		m.exitBy, m.pacer.NotBefore = now+min(machine.MaxFarewell, m.RenewDeadline), 0
	}
}

// mayHaveUnpatchedOwner reports whether a loan's own pod may exist and be unpatched. Such a pod waits for no release.
func (m *Machine) mayHaveUnpatchedOwner(b int, record *Record, plan *Plan) bool {
	owner := record.Member(b)
	return b != m.Ordinal && plan.Reserved(b) && (owner == nil || owner.State == Left)
}

func (m *Machine) unwanted(b int, plan *Plan) bool {
	if plan.Agreed != nil {
		// A pod that cannot write cannot take part in the switch of names either.
		return !m.runsUnclaimed()
	}
	// A loan that placement gives to nobody is better kept than dropped.
	target := plan.Targets[b]
	return target != m.Ordinal && target != Nobody
}

// grant has the pod's own bucket promoted first.
func (m *Machine) grant() machine.Grant[int] {
	g := machine.Grant[int]{AdmitUntil: m.admitUntil()}
	for b, phase := range m.phases {
		if b == m.Ordinal && phase == machine.Active {
			g.Active = slices.Insert(g.Active, 0, b)
		} else {
			g.Add(b, phase)
		}
	}
	if m.Wants != m.names {
		// A switch of names needs every pod drained at once, so this pod's slow keys must wait for those of the others.
		g.Due = g.Active
	}
	return g
}

func (m *Machine) admitUntil() time.Duration {
	switch {
	case m.needsRenewal(machine.Active):
		return m.renewedUntil
	case slices.Contains(m.phases, machine.Active):
		return m.ownAdmittedUntil
	case m.ownAdmittedUntil == 0:
		// An unpatched pod promotes its bucket before its first reconcile, so the workers wait for the first request.
		return 0
	}
	return machine.Never
}
