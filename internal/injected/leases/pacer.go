package leases

import "time"

// pacer spaces out the requests for one Lease, or the lists.
type pacer struct {
	outstanding bool
	sent        attempt
	// mustRead: a write has conflicted, and the watch has not shown with what.
	mustRead  bool
	failures  int
	notBefore time.Duration
}

// attempt is a request that has been sent.
type attempt struct {
	Request
	at   time.Duration
	step uint64
	// complete is the view's, as of then.
	complete uint64
	// retry: the attempt before it failed.
	retry bool
}

func (a attempt) claims() bool { return a.Write && a.Lease.Holder != "" }

// news ends the back-off, since the Lease has changed.
func (p *pacer) news() { p.mustRead, p.failures, p.notBefore = false, 0, 0 }

// backOff waits for a turn, halved the given number of times at first.
func (m *core) backOff(p *pacer, halvings int) {
	wait := min(m.config.turn(), m.config.renewal()) >> max(0, halvings-p.failures)
	p.failures++
	p.notBefore = m.now + wait - m.upTo(wait/5)
}

func (m *core) ready(p *pacer) bool { return !p.outstanding && m.reached(p.notBefore) }

// write sends the next state of a Lease, unless the Lease must be waited for or read first.
func (m *core) write(e *entry, claim Claim, member *Member) (sent bool) {
	request := Request{Lease: e.Lease, Write: true}
	request.Lease.Claim, request.Lease.Member = claim, member
	return m.send(e, request)
}

func (m *core) send(e *entry, request Request) (sent bool) {
	if !m.ready(&e.pacer) {
		return false
	}
	if e.mustRead {
		request.Write, request.Delete = false, false
	}
	e.outstanding, e.sent = true, attempt{request, m.now, m.steps, m.view.complete, e.failures > 0}
	m.out.Requests = append(m.out.Requests, request)
	return !e.mustRead
}

// answered takes in the end of a request, which it returns.
func (m *core) answered(a Answered) attempt {
	e := m.view.entry(a.Name)
	sent := e.sent
	e.outstanding = false
	switch a.Outcome {
	case Failed:
		// If a write was applied after all, the watch or the next conflict will show that.
		m.backOff(&e.pacer, 3)
		m.slot.tried = m.slot.tried || IsSlot(a.Name)
	case Conflict:
		if e.Revision == sent.Lease.Revision && e.UID == sent.Lease.UID {
			e.mustRead = true
			m.backOff(&e.pacer, 7)
		}
	case OK:
		e.mustRead = false
		if sent.Write && a.Lease.Revision < sent.complete {
			// The server's revisions have gone back, as after a restore of etcd.
			m.view.complete, m.listAt = 0, m.now
		}
		m.learn(a.Lease, sent.step)
		if a.Lease.Revision > m.view.complete && m.listAt == Never {
			m.awaited, m.listAt = a.Lease.Revision, m.now+m.config.moment()
		}
		if sent.Write && IsSlot(a.Name) {
			m.slotWritten(e, sent, a.Lease)
		}
	}
	return sent
}

// learn takes in a state of a Lease, unless what is known is newer. An answer is newer
// than all that was known when its request was sent, whatever the revisions say.
// What the watch brings was asked for in step 0.
func (m *core) learn(lease Lease, askedInStep uint64) {
	e := m.view.entry(lease.Name)
	if lease.Revision < e.Revision && e.learnt > askedInStep {
		return
	}
	before, since := e.Lease, e.since
	e.learnt = m.steps
	e.update(m.now, lease)

	// Only the watch skips no change.
	switch watched := askedInStep == 0; {
	case !watched && e.Exists() && e.Revision != before.Revision:
		// It may have been renewed, and then put back as it was.
		e.since = m.now
	case watched && before.Member != nil && m.view.member(before.Member.Identity) == nil:
		m.view.noteVanished(before.Member.Identity, since)
	}
	m.changed(before, e.Lease)
}

func (m *core) watched(lease Lease) {
	m.learn(lease, 0)
	m.view.complete = max(m.view.complete, lease.Revision)
	if m.awaited != 0 && m.view.complete >= m.awaited {
		m.awaited, m.listAt = 0, Never
	}
}

func (m *core) listed(l Listed) {
	m.lists.outstanding = false
	if l.Failed {
		m.backOff(&m.lists, 3)
		return
	}
	present := make(map[string]bool, len(l.Leases))
	for _, lease := range l.Leases {
		present[lease.Name] = true
		m.learn(lease, m.lists.sent.step)
	}
	m.view.listed, m.view.complete = true, l.Revision
	m.awaited, m.listAt = 0, Never
	for _, e := range m.view.leases {
		if !present[e.Name] {
			m.learn(Lease{Name: e.Name, Revision: l.Revision}, m.lists.sent.step)
		}
		if e.Exists() && e.Revision > max(l.Revision, m.awaited) {
			m.awaited, m.listAt = e.Revision, m.now+m.config.moment()
		}
	}
	m.lists.failures, m.lists.notBefore = 0, m.now+m.config.turn()
}

// list asks for a list at the start, and whenever the watch fails to bring what an answer has shown.
func (m *core) list() {
	if m.reached(m.listAt) && m.ready(&m.lists) {
		m.lists.outstanding, m.lists.sent, m.out.List = true, attempt{step: m.steps}, true
	}
}
