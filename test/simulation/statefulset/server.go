package statefulset

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// lease is a fleet's Lease on the API server, and its past.
type lease struct {
	ordinal.Snapshot
	// states has every state that it has been in, oldest first.
	states []state
}

type state struct {
	ordinal.Snapshot
	at time.Duration
	// lost: the record before was deleted, corrupted or replaced by an older one.
	lost bool
	// writer is the process that wrote it, if any did, and sentAt when that sent the write.
	writer *process
	sentAt time.Duration
}

// at returns a state by its index. Before the first, the Lease is missing.
func (l *lease) at(index int) state {
	if index < 0 {
		return state{}
	}
	return l.states[index]
}

// store changes a Lease and tells the watches.
func (c *cluster) store(l *lease, content ordinal.Content, record *ordinal.Record, lost bool) {
	c.revision++
	l.Snapshot = ordinal.Snapshot{Content: content, Record: record}
	if content != ordinal.Missing {
		// Kubernetes promises only that versions differ, so these are no numbers and are in no order.
		l.ResourceVersion = "v" + strconv.FormatUint(uint64(bits.Reverse32(uint32(c.revision))), 36)
	}
	l.states = append(l.states, state{Snapshot: l.Snapshot, at: c.Now, lost: lost})
	for _, p := range c.processes {
		if p.lease == l {
			p.notify(len(l.states) - 1)
		}
	}
}

// send carries a request to the server and its answer back.
func (p *process) send(request ordinal.Request) {
	c, record, sentAt := p.cluster, request.Lease.Record, p.cluster.Now
	if record != nil {
		var err error
		if record, err = throughCodec(record); err != nil {
			c.Fail(p.Name + " writes a bad record: " + err.Error())
		}
	}
	if p.isTurnedAway() {
		p.After(c.Latency(), func() {
			p.triedAt = sentAt
			p.step(ordinal.Answered{Outcome: machine.Throttled, RetryAfter: retryPeriod / 10})
		})
		return
	}
	p.Call(record != nil, request.Timeout, func() func() {
		answer, index := p.serve(request.Lease.ResourceVersion, record, sentAt), len(p.lease.states)-1
		return func() {
			if p.triedAt = sentAt; answer.Outcome == machine.OK {
				p.noteRead(index)
			}
			p.step(answer)
		}
	}, func(why world.Refusal) {
		p.triedAt = sentAt
		p.step(ordinal.Answered{Outcome: why.Outcome(), RetryAfter: time.Second})
	})

	// A freeze at a random time would almost never fall between a claim and its answer.
	if base := p.lease.at(p.learnt).Record; base != nil && record != nil && !slices.Equal(base.Holders, record.Holders) && c.Mishap(0.01) {
		c.Note("freeze with a write in flight")
		p.Freeze(c.Between(0, 2*leaseDuration))
	}
}

// isTurnedAway reports whether a busy server answers the next request with 429, as it does four in five.
// No pacing that obeys Retry-After can outlast every run of bad luck, so a run has at most 20.
func (p *process) isTurnedAway() bool {
	if c := p.cluster; c.Now < c.busyUntil && !p.CutOff() && p.turnedAway < 20 && c.Chance(0.8) {
		p.turnedAway++
		return true
	}
	p.turnedAway = 0
	return false
}

// throughCodec returns a record as others will read it. JSON would take most of a
// schedule's time, so all but a sample are only validated.
func throughCodec(record *ordinal.Record) (*ordinal.Record, error) {
	if record.Serial%64 != 8 {
		return record, record.Validate()
	}
	text, err := record.Encode()
	if err != nil {
		return nil, err
	}
	return ordinal.Decode(text)
}

func (p *process) serve(base string, record *ordinal.Record, sentAt time.Duration) ordinal.Answered {
	c, l := p.cluster, p.lease
	switch {
	case record == nil:
		return ordinal.Answered{Lease: l.Snapshot}
	case base != l.ResourceVersion:
		return ordinal.Answered{Outcome: machine.Conflict}
	case l.Content == ordinal.UnknownVersion:
		c.Fail(p.Name + " overwrote a record of an unknown version")
	}
	if c.Tracing() {
		if text := describe(record); text != describe(l.Record) {
			c.Log(p.Name + " writes " + text)
		}
	}
	p.wroteAt, p.beats[record.Member(p.pod.ordinal).Beat] = c.Now, c.Now
	c.store(l, ordinal.Valid, record, false)
	written := &l.states[len(l.states)-1]
	written.writer, written.sentAt = p, sentAt
	p.stuckLeaving = p.stuckLeaving || p.pod.terminating && slices.ContainsFunc(p.buckets, (*world.Hold).IsStuck)
	return ordinal.Answered{Lease: l.Snapshot}
}

// notify is the watch. Its events keep their order unless the connection is flaky.
func (p *process) notify(index int) {
	c := p.cluster
	if p.engine == nil || !p.Hears() {
		return
	}
	p.watchedAt = max(p.watchedAt, c.Now+c.Latency())
	delay := p.watchedAt - c.Now
	if c.Now < p.FlakyUntil {
		delay = c.Between(0, 2*retryPeriod)
	}
	p.After(delay, func() {
		p.noteWatched(index)
		p.step(ordinal.Watched{Lease: p.lease.states[index].Snapshot})
	})
}

func describe(record *ordinal.Record) string {
	if record == nil {
		return "nothing"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "epoch %s, port %s, holders %v", record.Epoch, record.Names.Suffix, record.Holders)
	if record.LoanWait() != 0 {
		fmt.Fprintf(&text, ", settling %s, gathering %s", record.Settling, record.Gathering)
	}
	for i := range record.Members {
		m := &record.Members[i]
		fmt.Fprintf(&text, " | %d %s %s", m.Ordinal, m.State, m.Count.Source)
		if m.Count.Source == ordinal.StatefulSet {
			fmt.Fprintf(&text, " %v", m.Count.Range)
		}
		if m.Wants != record.Names {
			text.WriteString(" wants others")
		}
	}
	return text.String()
}
