package fence

import (
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// window is how many requests for units may be outstanding. A fence can have thousands of Leases, so it paces them together.
const window = 16

// ifRoom calls a function that may send a request, unless the window is full.
func (m *Machine) ifRoom(send func()) {
	if before := len(m.Out.Requests); m.room > 0 && m.HasListed {
		send()
		m.room -= len(m.Out.Requests) - before
	}
}

// noteAnswer puts the requests that fail in one queue, which moves slowly until a retry succeeds.
func (m *Machine) noteAnswer(sent claims.Attempt, a claims.Answered) {
	if a.Outcome == machine.OK && sent.Verb == machine.Write && sent.IsRetry {
		m.lastRetryAt = 0
		for _, u := range m.units {
			u.NotBefore = 0
		}
	}
	if claims.IsSlot(a.Name) {
		return
	}
	m.room++
	switch u := m.unit(a.Name); {
	case a.Outcome == machine.OK && sent.IsClaim():
		m.noteClaimWritten(sent, a.Lease)
	case a.Outcome == machine.OK || a.Outcome == machine.Conflict:
	case sent.Verb == machine.Delete:
		u.deleteAt = m.Now + m.deletionDelay()
	default:
		m.lastRetryAt = max(m.lastRetryAt, m.Now) + m.WatchDelay()
		u.NotBefore = max(u.NotBefore, m.lastRetryAt)
	}
}

// noteList slows down lists that stay forbidden, as they do for good in many installs. The first
// few come quickly, since an API server that is starting forbids everything. The rest come often
// enough that, once Leases are granted, every process has joined before it can be found missing.
func (m *Machine) noteList(outcome machine.Outcome) {
	const quickTries = 6
	if outcome == machine.OK {
		m.firstListAt = min(m.firstListAt, m.Now)
	}
	forbidden := outcome == machine.Forbidden
	if m.neverAllowed = !m.HasListed && (m.neverAllowed || forbidden); m.neverAllowed && forbidden && m.ListPacer.Failures > quickTries {
		m.ListPacer.NotBefore = m.Now + m.LeaseDuration/2
	}
}
