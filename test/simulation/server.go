package simulation

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// server is the API server, as far as the Lease goes.
type server struct {
	lease     ordinal.Snapshot
	revisions int
	// losses has the times at which the record was taken away.
	losses []time.Duration

	forbidden bool
	// fullUntil: the Lease is too large to write.
	fullUntil time.Duration
}

// store changes the Lease and tells the watches.
func (w *world) store(content ordinal.Content, record *ordinal.Record) {
	w.server.revisions++
	lease := ordinal.Snapshot{Content: content, Record: record}
	if content != ordinal.Missing {
		lease.Revision = strconv.Itoa(w.server.revisions)
	}
	w.server.lease = lease
	for _, p := range w.processes {
		p.notify(lease)
	}
}

// send carries a request to the server and its answer back.
func (p *process) send(request *ordinal.Request) {
	w, sentAt := p.world, p.world.now
	reply := func(delay time.Duration, answer ordinal.Answered) {
		w.after(delay, func() { p.deliver(func() { p.answered(request, sentAt, answer) }) })
	}
	failed := ordinal.Answered{Outcome: ordinal.Failed}

	switch {
	case p.cutOff() && p.hangs:
		reply(request.Timeout, failed)
	case p.cutOff():
		reply(w.latency(), failed)
	case w.now < p.flakyUntil && w.chance(0.5):
		// The answer is lost, and the request arrives late or never.
		if w.chance(0.7) {
			w.after(w.between(0, 2*request.Timeout), func() { p.serve(request, sentAt) })
		}
		reply(w.between(time.Millisecond, request.Timeout), failed)
	case w.now < p.throttledUntil && w.chance(0.5):
		reply(w.latency(), ordinal.Answered{Outcome: ordinal.Throttled, RetryAfter: time.Second})
	default:
		there, back := w.latency(), w.latency()
		if w.now < p.throttledUntil {
			there, back = w.between(0, request.Timeout/2), w.between(0, request.Timeout/2)
		}
		w.after(there, func() { reply(back, p.serve(request, sentAt)) })
	}
}

func (p *process) serve(request *ordinal.Request, sentAt time.Duration) ordinal.Answered {
	w := p.world
	switch {
	case w.server.forbidden:
		return ordinal.Answered{Outcome: ordinal.Forbidden}
	case request.Write == nil:
		return ordinal.Answered{Lease: w.server.lease}
	case request.Base.Revision != w.server.lease.Revision:
		return ordinal.Answered{Outcome: ordinal.Conflict}
	case w.now < w.server.fullUntil:
		return ordinal.Answered{Outcome: ordinal.Failed}
	case w.server.lease.Content == ordinal.UnknownVersion:
		w.fail(p.name() + " overwrote a record of an unknown version")
	}

	if w.trace != nil {
		if text := describe(request.Write); text != describe(w.server.lease.Record) {
			w.log(p.name() + " writes " + text)
		}
	}
	w.lastWrite[p.pod.ordinal] = sentAt
	p.wroteAfterLoss = len(w.server.losses)
	w.store(ordinal.Valid, request.Write)
	return ordinal.Answered{Lease: w.server.lease}
}

// notify is the watch. Its events keep their order unless the connection is flaky.
func (p *process) notify(lease ordinal.Snapshot) {
	w := p.world
	if p.machine == nil || p.cutOff() || w.now < p.deafUntil || w.server.forbidden {
		return
	}
	p.watchedAt = max(p.watchedAt, w.now+w.latency())
	delay := p.watchedAt - w.now
	if w.now < p.flakyUntil {
		delay = w.between(0, 2*retryPeriod)
	}
	w.after(delay, func() { p.deliver(func() { p.step(ordinal.Watched{Lease: lease}) }) })
}

func describe(record *ordinal.Record) string {
	if record == nil {
		return "nothing"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "epoch %s, holders %v", record.Epoch, record.Holders)
	if record.Settling != 0 {
		fmt.Fprintf(&text, ", settling %s", record.Settling)
	}
	for i := range record.Members {
		m := &record.Members[i]
		fmt.Fprintf(&text, " | %d %s %s", m.Ordinal, m.State, m.Count.Source)
		if m.Count.Source == ordinal.StatefulSet {
			fmt.Fprintf(&text, " %v", m.Count.Range)
		}
	}
	return text.String()
}
