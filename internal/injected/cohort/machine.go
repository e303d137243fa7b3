package cohort

import (
	"cmp"
	"time"

	"github.com/everyshard/everyshard/internal/injected/balance"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Machine is one process's side of a cohort. It is not safe for concurrent use.
type Machine struct {
	Names
	machine.Alarm
	units  *balance.Machine
	shares bool

	// leader is the Lease as the last answer had it, which was first seen so at since.
	leader claims.Lease
	since  time.Duration
	// answeredAt is the send time of that answer's request, and renewedAfter a time before the Lease's last change. Each is long past until it is known.
	answeredAt, renewedAfter time.Duration
	pacer                    machine.Pacer
	sent                     machine.Verb
	sentAt                   time.Duration

	// until is when the process's claims lapse, and startAt when it may work after a stranger.
	until, startAt time.Duration
	// holdsSince is when the process last went from no unit to some, or Never. confirmed means that a read since then has allowed work.
	holdsSince time.Duration
	confirmed  bool
	// stranger is the last one to have led, until the cohort does. followed is set in the step that learns of that.
	stranger string
	followed bool
}

// Share says whether every controller that the cohort shares is ready to share its work in this process.
type Share struct {
	machine.Input
	Ready bool
}

// New returns the machine of a process that has just started. From then on, only it may step the machine of the units.
func New(names Names, units *balance.Machine) *Machine {
	longAgo := -units.LeaseDuration
	return &Machine{Names: names, units: units, answeredAt: longAgo, renewedAfter: longAgo, holdsSince: machine.Never}
}

// Stranger returns the leader that does all the work because it is not of the cohort, or "".
func (m *Machine) Stranger() string {
	if h := ParseHolder(m.leader.Holder); m.isStranger(h) {
		return h.Identity
	}
	return ""
}

// HasJustFollowedStranger reports whether the last step has shown that the cohort leads, after a stranger
// that may have been working a moment ago.
func (m *Machine) HasJustFollowedStranger() bool { return m.followed }

// Step applies an event at the given time, which never goes back. It takes the events of package balance too.
func (m *Machine) Step(now time.Duration, event machine.Event) claims.Output {
	m.Alarm, m.followed = machine.NewAlarm(now), false
	event = m.apply(event)

	holder := ParseHolder(m.leader.Holder)
	// A Lease that is missing, released or closed names no stranger yet, so work goes on for as long as it safely can.
	wanted := !m.units.StandsBy
	if m.allowsWork(holder) {
		wanted = m.shares || holder.Identity == m.Self
	}
	m.units.NotAfter, m.units.StandsBy = m.until, !wanted || m.DueElseWake(m.until)
	out := m.units.Step(now, event)

	holds := len(out.Active)+len(out.Draining) > 0
	if m.holdsSince = min(m.holdsSince, now); !holds {
		m.holdsSince, m.confirmed = machine.Never, false
	} else if !m.confirmed || !m.DueElseWake(m.startAt) {
		out.AdmitUntil = 0
	}
	if request, due := m.nextRequest(m.allowsWork(holder) && (holds || wanted && !m.units.Stopping)); due {
		m.pacer.Outstanding, m.sent, m.sentAt = true, request.Verb, now
		out.Requests = append(out.Requests, request)
	}
	out.WakeAt = min(out.WakeAt, m.WakeAt)
	return out
}

// apply takes in an event, and returns the one for the machine of the units.
func (m *Machine) apply(event machine.Event) machine.Event {
	switch event := event.(type) {
	case Share:
		m.shares = event.Ready
		return machine.Tick{}
	case claims.Watched:
		m.pacer.MustRead = m.pacer.MustRead || event.Lease.Name == m.Lease && event.Lease.Holder != m.leader.Holder
	case claims.Answered:
		if event.Name == m.Lease {
			m.noteAnswer(event)
			return machine.Tick{}
		}
	}
	return event
}

// readPeriod leaves time for two more reads, and then for a write, before claims lapse.
func (m *Machine) readPeriod() time.Duration { return m.units.RenewDeadline / 5 }

// nextRequest returns the read or the extension of the leader's Lease that is due. needed means that work depends on the Lease.
func (m *Machine) nextRequest(needed bool) (_ claims.Request, due bool) {
	if m.pacer.Outstanding || !m.DueElseWake(m.pacer.NotBefore) {
		return claims.Request{}, false
	}
	if needed && !m.pacer.MustRead && m.DueElseWake(m.renewedAfter+3*m.readPeriod()) {
		extended := m.leader
		extended.Bare, extended.Transitions = true, extended.Transitions+1
		// A slow write must not hold up the reads, which will show it if it is applied.
		return claims.Request{Verb: machine.Write, Name: m.Lease, Lease: extended, Base: m.leader.Object, Timeout: m.readPeriod()}, true
	}
	due = m.pacer.MustRead || m.answeredAt < m.holdsSince && m.holdsSince != machine.Never || m.DueElseWake(m.answeredAt+m.readPeriod())
	m.pacer.MustRead = m.pacer.MustRead && !due
	return claims.Request{Verb: machine.Read, Name: m.Lease, Timeout: m.units.RenewDeadline / 2}, due
}

func (m *Machine) noteAnswer(a claims.Answered) {
	m.pacer.Outstanding = false
	if a.Outcome != machine.OK {
		m.pacer.MustRead = true
		if a.Outcome != machine.Conflict || m.pacer.Failures > 0 {
			m.pacer.NotBefore = m.Now + m.waitAfterFailure()
		}
		m.pacer.Failures++
		return
	}

	holder := ParseHolder(a.Lease.Holder)
	if m.allowsWork(holder) && m.stranger != "" {
		// A leader that has become ready to share is no stranger, and one whose Lease has expired stopped long ago.
		if m.followed = holder.Identity != m.stranger && m.Now < m.since+m.units.RenewDeadline; m.followed {
			m.startAt = m.Now + m.units.Turn()
		}
		m.stranger = ""
	}
	if m.isNews(a.Lease.Claim) {
		m.renewedAfter, m.since, m.pacer.Failures = m.answeredAt, m.Now, 0
	}
	if m.sent == machine.Write {
		m.renewedAfter = m.sentAt
	}
	m.leader, m.answeredAt = a.Lease, m.sentAt
	switch {
	case m.allowsWork(holder):
		m.until, m.confirmed = max(m.until, m.renewedAfter+m.units.RenewDeadline), m.confirmed || m.sentAt >= m.holdsSince
	case m.isStranger(holder):
		m.until, m.stranger = 0, cmp.Or(holder.Identity, m.stranger)
	}
}

// waitAfterFailure is short only while some work can still be saved.
func (m *Machine) waitAfterFailure() time.Duration {
	if m.Now < m.until {
		return m.units.WatchDelay()
	}
	return m.units.Turn()
}

// isNews reports whether client-go's elector, which compares times to the second, would take a claim for a change.
func (m *Machine) isNews(claim claims.Claim) bool {
	second, last := time.Second.Microseconds(), m.leader.Claim
	return claim.Holder != last.Holder || claim.Transitions != last.Transitions || claim.Renewed/second != last.Renewed/second
}
