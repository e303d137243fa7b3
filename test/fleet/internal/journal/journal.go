// Package journal collects what a fleet of probes reports. It knows nothing of the Lease or of the protocol.
package journal

import (
	"slices"
	"sync"
	"time"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/fleet/internal/probe"
	"github.com/everyshard/everyshard/test/internal/judge"
)

// Line is a line of output that is no event.
type Line struct {
	Process *kubelet.Process
	Time    time.Time
	Text    string
}

// Event is an event other than the start or end of a reconcile.
type Event struct {
	probe.Event
	Process *kubelet.Process
}

type openKey struct {
	judge.Work
	process *kubelet.Process
}

// Journal is safe for concurrent use. The zero value is empty and ready.
type Journal struct {
	mu       sync.Mutex
	lines    []Line
	events   []Event
	finished []judge.Reconcile
	open     map[openKey]time.Time
}

// Read takes a line of a probe's output.
func (j *Journal) Read(p *kubelet.Process, line string) {
	event, isEvent := probe.ParseEvent(line)
	j.mu.Lock()
	defer j.mu.Unlock()
	key := openKey{judge.Work{Controller: event.Controller, Key: event.Key}, p}
	switch {
	case !isEvent:
		j.lines = append(j.lines, Line{p, time.Now(), line})
	case event.Kind == probe.Started:
		if j.open == nil {
			j.open = map[openKey]time.Time{}
		}
		j.open[key] = event.Time
	case event.Kind == probe.Ended || event.Kind == probe.Cancelled:
		j.finished = append(j.finished, judge.Reconcile{Work: key.Work, Process: p, Start: j.open[key], End: event.Time, Cancelled: event.Kind == probe.Cancelled})
		delete(j.open, key)
	default:
		j.events = append(j.events, Event{event, p})
	}
}

// Lines returns the log lines so far.
func (j *Journal) Lines() []Line {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

// Events returns the events of one kind that happened after since.
func (j *Journal) Events(kind probe.Kind, since time.Time) []Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.events), func(e Event) bool { return e.Kind != kind || e.Time.Before(since) })
}

// Reconciles returns those that started after since, in order of start.
func (j *Journal) Reconciles(since time.Time) []judge.Reconcile {
	j.mu.Lock()
	var all []judge.Reconcile
	for _, r := range j.finished {
		if !r.Start.Before(since) {
			all = append(all, r)
		}
	}
	now := time.Now()
	for key, start := range j.open {
		r := judge.Reconcile{Work: key.Work, Process: key.process, Start: start, End: now, Running: true}
		if exit, exited := key.process.Exit(); exited {
			r.End = exit.Time
		}
		if !start.Before(since) {
			all = append(all, r)
		}
	}
	j.mu.Unlock()
	slices.SortFunc(all, func(a, b judge.Reconcile) int { return a.Start.Compare(b.Start) })
	return all
}
