package leases

import "time"

// unit is the process's part in one Lease.
type unit struct {
	*entry
	group *group
	phase phase
	// stuck: work on it has outlasted a drain, so it is not given up until that returns.
	stuck bool
	// heir is the member that it is being given up for, and target the one that placement names.
	heir, target string

	// written is the last write of its claim that succeeded, which was sent at writtenAt.
	written   Lease
	writtenAt time.Duration
	// vouchedAt is the send time of that write, or of a later heartbeat that covers it.
	vouchedAt time.Duration
	// expiresAt is the earliest that stock can find the Lease expired.
	expiresAt time.Duration
}

// standing reports whether the unit has a claim that must be kept good.
func (u *unit) standing() bool { return u.phase != idle && u.phase != lapsed }

// goodUntil is when a claim lapses. That leaves the lease duration less the renew
// deadline, for cancelled work to end, before anyone else may take the Lease.
func (m *Machine) goodUntil(u *unit) time.Duration {
	return min(u.vouchedAt+m.config.RenewDeadline, u.expiresAt-(m.config.LeaseDuration-m.config.RenewDeadline))
}

func (m *Machine) lapse(u *unit) {
	if u.standing() && m.now >= m.goodUntil(u) {
		u.lose()
	}
}

func (u *unit) lose() {
	if u.phase == claimed {
		u.phase = idle
	} else {
		u.phase = lapsed
	}
}

// check brings a unit up to date with the view.
func (m *Machine) check(u *unit) {
	m.review(u.entry)
	if !u.standing() {
		return
	}
	if m.heartbeatCovers(u.entry, u.written.Claim) {
		u.vouchedAt = max(u.vouchedAt, m.slot.beatAt)
	}
	switch {
	case !m.holds(u.entry):
		u.lose()
	case m.wanted(u.group):
	case u.phase == claimed:
		u.phase = idle
	default:
		u.phase = draining
	}
}

func (m *Machine) wanted(g *group) bool { return g.served && !m.stopping }

func (m *Machine) unit(name string) *unit {
	for _, g := range m.groups {
		for _, u := range g.units {
			if u.Name == name {
				return u
			}
		}
	}
	return nil
}

func (u *unit) drained() {
	if u.stuck = false; u.phase == draining || u.phase == lapsed {
		u.phase = idle
	}
}

// One stuck task must not stop the rest of its unit, so the unit is served again:
// at once under a claim that stands, and otherwise under a new one.
func (m *Machine) stuck(u *unit) {
	m.lapse(u)
	u.stuck, u.heir = true, ""
	switch {
	case u.phase == lapsed:
		// It may have lapsed in this very step, and its work must still be cancelled.
		u.phase, m.out.Lapsed = idle, append(m.out.Lapsed, u.Name)
		m.reached(m.now + m.config.moment())
	case u.phase == draining && m.wanted(u.group):
		u.phase = active
	}
}

// act makes the write that a unit needs, if any.
func (m *Machine) act(u *unit) {
	switch {
	case u.standing():
		m.reached(m.goodUntil(u))
		if m.renewalDue(u) {
			m.claim(u)
		}
	case u.phase == lapsed:
	case m.holds(u.entry):
		if heir := m.heirOf(u); heir == "" && m.mayStart(u.group) {
			m.claim(u)
		} else if !u.stuck {
			m.release(u.entry, heir)
		}
	case m.slot.tried && m.mayStart(u.group) && m.shouldTake(u):
		m.claim(u)
	}
}

func (m *Machine) renewalDue(u *unit) bool {
	if u.Claim != u.written.Claim || u.Holder != m.identity() {
		return true
	}
	if u.Duration <= m.config.silence() {
		return m.reached(u.writtenAt + m.config.renewal())
	}
	return !m.mayHoldLong(u.group) || m.reached(min(u.vouchedAt+m.config.renewal(), u.expiresAt-m.config.LeaseDuration))
}

// mayHoldLong reports whether a member would be left to free this process's Leases if
// it died. Otherwise stock processes would wait for longer than they do for each other.
func (m *Machine) mayHoldLong(g *group) bool {
	return m.slot.joined() && m.now >= m.config.LeaseDuration && m.hasPeer(g)
}

func (m *Machine) claim(u *unit) {
	claim := m.nextClaim(u.entry)
	if claim.Group = u.group.GroupID; m.mayHoldLong(u.group) {
		claim.Duration *= longLeases
	}
	if m.write(u.entry, claim, nil) {
		// A write that shortens the Lease may be applied though no answer comes.
		u.expiresAt, u.heir = min(u.expiresAt, m.now+claim.Duration), ""
	}
}

func (m *Machine) claimWritten(sent attempt, written Lease) {
	u := m.unit(written.Name)
	u.written, u.writtenAt, u.vouchedAt, u.expiresAt = written, sent.at, max(u.vouchedAt, sent.at), sent.at+written.Duration
	if u.phase == idle && u.heir == "" && m.now < m.goodUntil(u) {
		u.phase = claimed
	}
}
