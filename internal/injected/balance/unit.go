package balance

import (
	"cmp"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// claimed is the phase of a unit that waits for proof that no rival group is running. To the gates it is idle.
const claimed = machine.Lapsed + 1

// unit is the process's part in one Lease.
type unit struct {
	*claims.Entry
	group *group
	phase machine.Phase
	// stuck means that a task has outlasted a drain. The unit is not given up until the task returns.
	stuck bool
	// holdup names that task.
	holdup string
	// Once the unit is no longer wanted, its drain lapses at cancelAt. Its tasks are then waited for until abandonAt.
	cancelAt, abandonAt time.Duration
	// nextHolder is the member that the unit is being given up for, and target the member that placement names.
	nextHolder, target string

	// written is the last write of the claim that succeeded, which was sent at writtenAt.
	written   claims.Lease
	writtenAt time.Duration
	// vouchedAt is the send time of that write, or of a later heartbeat that covers it.
	vouchedAt time.Duration
	// expiresAt is the earliest that an unpatched process can find the Lease expired.
	expiresAt time.Duration
}

// hasClaim reports whether the unit has a claim that must be kept good.
func (u *unit) hasClaim() bool { return u.phase != machine.Idle && u.phase != machine.Lapsed }

// goodUntil is when a claim lapses. Cancelled tasks then have the lease duration
// less the renew deadline to end, before anyone else may take the Lease.
func (m *Machine) goodUntil(u *unit) time.Duration {
	return min(u.vouchedAt+m.RenewDeadline, u.expiresAt-(m.LeaseDuration-m.RenewDeadline), m.NotAfter)
}

func (m *Machine) lapseIfExpired(u *unit) {
	if u.hasClaim() && m.Now >= m.goodUntil(u) {
		u.loseClaim()
	}
}

func (u *unit) loseClaim() {
	if u.phase == claimed {
		u.phase = machine.Idle
	} else {
		u.phase = machine.Lapsed
	}
}

// updatePhase gives up a unit whose Lease names another holder, or that the process no longer wants.
func (m *Machine) updatePhase(u *unit) {
	m.Review(u.Entry)
	m.limitDrain(u)
	if !u.hasClaim() {
		return
	}
	if m.HeartbeatCovers(u.Entry, u.written.Claim) {
		u.vouchedAt = max(u.vouchedAt, m.BeatAt())
	}
	switch {
	case !m.Holds(u.Entry):
		u.loseClaim()
	case m.wanted(u.group):
	case u.phase == claimed:
		u.phase = machine.Idle
	default:
		u.phase = machine.Draining
	}
}

// limitDrain bounds the wait for the tasks of a unit that the process no longer wants, whose other
// keys are stopped meanwhile. An unpatched process would not wait at all. The bound holds even if the unit is wanted again.
func (m *Machine) limitDrain(u *unit) {
	if m.wanted(u.group) && (u.cancelAt == 0 || u.phase == machine.Active) || u.phase == machine.Idle {
		// The task of an idle unit was cancelled when the claim lapsed.
		u.cancelAt, u.abandonAt, u.stuck = 0, 0, u.stuck && m.wanted(u.group)
		return
	}
	if u.cancelAt = cmp.Or(u.cancelAt, m.Now+m.RetryPeriod); !m.DueElseWake(u.cancelAt) {
		return
	}
	if u.phase == machine.Draining {
		u.phase = machine.Lapsed
	}
	if u.abandonAt = cmp.Or(u.abandonAt, m.Now+m.WatchDelay()); m.DueElseWake(u.abandonAt) {
		u.phase, u.stuck = machine.Idle, false
	}
}

func (m *Machine) noteDrained(u *unit) {
	if u.stuck = false; u.phase == machine.Draining || u.phase == machine.Lapsed {
		u.phase = machine.Idle
	} else {
		// The key that was in the way is being held back for the next drain.
		m.rebalanceAt = m.Now
	}
}

// noteStuck has the unit served again, because one stuck task must not stop the rest of its
// unit. That is at once if the claim is still good, and otherwise under a new claim.
func (m *Machine) noteStuck(u *unit, task string) {
	m.lapseIfExpired(u)
	u.stuck, u.holdup, u.nextHolder = true, task, ""
	switch {
	case !m.wanted(u.group):
	case u.phase == machine.Lapsed:
		// The claim may have lapsed in this very step, and the unit's tasks must still be cancelled.
		u.phase, m.Out.Lapsed = machine.Idle, append(m.Out.Lapsed, u.Name)
		m.WakeBy(m.Now + m.WatchDelay())
	case u.phase == machine.Draining:
		u.phase = machine.Active
	}
}

// writeIfNeeded claims, renews or releases a unit's Lease.
func (m *Machine) writeIfNeeded(u *unit) {
	switch {
	case u.hasClaim():
		u.NeededBy = m.goodUntil(u)
		m.WakeBy(u.NeededBy)
		if m.renewalDue(u) {
			m.claim(u)
		}
	case u.phase == machine.Lapsed:
	case m.Holds(u.Entry):
		if successor := m.chooseSuccessor(u); successor == "" && m.mayStart(u.group) {
			m.claim(u)
		} else {
			m.Release(u.Entry, successor)
		}
	case m.handsOn(u):
		m.Release(u.Entry, m.chooseHeir(u))
	case (m.TriedToJoin() || m.SavesRoom) && m.mayStart(u.group) && m.shouldTake(u):
		u.nextHolder = ""
		m.claim(u)
	}
}

// lacksLease reports whether a unit's Lease is missing, and this process may be the one to create it.
func (m *Machine) lacksLease(u *unit) bool {
	return !u.Exists() && m.mayStart(u.group) && (m.Holds(u.Entry) || m.FreeElseWake(u.Entry))
}

func (m *Machine) renewalDue(u *unit) bool {
	if u.Claim != u.written.Claim || u.Holder != m.Identity() {
		return true
	}
	if u.Duration <= m.RoundedLease() {
		return m.DueElseWake(u.writtenAt + m.RenewalPeriod())
	}
	return !m.mayWriteLongLease(u.group) || m.DueElseWake(min(u.vouchedAt+m.RenewalPeriod(), u.expiresAt-m.LeaseDuration))
}

// mayWriteLongLease reports whether a member would be left to free this process's Leases if it
// died. Without one, a long Lease would keep unpatched processes waiting longer than their own do.
func (m *Machine) mayWriteLongLease(g *group) bool {
	return m.Joined() && m.Now >= m.LeaseDuration && slices.ContainsFunc(m.Slots, func(e *claims.Entry) bool { return m.IsPeer(e) && g.runBy(e.Member) })
}

func (m *Machine) claim(u *unit) {
	claim := m.NextClaim(u.Entry)
	if claim.Group = u.group.GroupID; m.mayWriteLongLease(u.group) {
		claim.Duration *= claims.LongLeaseFactor
	}
	if m.Write(u.Entry, claim, nil) {
		// A write that shortens the Lease may be applied though no answer comes.
		u.expiresAt = min(u.expiresAt, m.Now+claim.Duration)
	}
}

func (m *Machine) noteClaimWritten(sent claims.Attempt, written claims.Lease) {
	u := m.unit(written.Name)
	u.written, u.writtenAt, u.vouchedAt, u.expiresAt = written, sent.At, max(u.vouchedAt, sent.At), sent.At+written.Duration
	if u.phase == machine.Idle && u.nextHolder == "" && m.Now < m.goodUntil(u) {
		u.phase = claimed
	}
}
