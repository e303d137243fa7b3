// Package journal collects what the processes of a workload print. It knows nothing of Leases or of the protocol.
package journal

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
)

// Ever is before the start of every journal.
var Ever time.Time

// Kind is the kind of an Event.
type Kind string

// The kinds of event that make a Reconcile. A program may report others of its own.
const (
	Started   Kind = "started"
	Ended     Kind = "ended"
	Cancelled Kind = "cancelled" // in place of Ended
)

// Work is one controller's key: the unit that must have exactly one owner.
type Work struct{ Controller, Key string }

// Event is one thing that a process says it did. All processes share a machine, so their times compare.
type Event struct {
	Kind Kind
	Time time.Time
	Work
	Bucket  string           `json:",omitempty"`
	Keys    []string         `json:",omitempty"`
	URL     string           `json:",omitempty"`
	Process *kubelet.Process `json:"-"`
}

// Parser reads a line of output, and reports whether it is an event. Calls are concurrent.
type Parser func(line string) (Event, bool)

// Reconcile is one call of a reconciler on a key that it believed its own.
type Reconcile struct {
	Work
	Process    *kubelet.Process
	Start, End time.Time
	// Running is set if the process has not reported the end. End is then now, or the process's own.
	Running   bool
	Cancelled bool
}

// Line is a line of output that is no event.
type Line struct {
	Process *kubelet.Process
	// Time is when it was read.
	Time time.Time
	// Severity is DEBUG, INFO, WARNING, ERROR or worse. A line that is not from Knative's logger has none,
	// and all its text is the Message.
	Severity, Message string
}

// Journal is safe for concurrent use.
type Journal struct {
	parse Parser

	mu         sync.Mutex
	lines      []Line
	events     []Event
	reconciles []Reconcile
	// running has the indexes of the reconciles that have not ended, oldest first.
	running map[task][]int
}

type task struct {
	Work
	process *kubelet.Process
}

// New returns an empty journal.
func New(parse Parser) *Journal { return &Journal{parse: parse, running: map[task][]int{}} }

// Read takes a line of a process's output.
func (j *Journal) Read(p *kubelet.Process, line string) {
	event, isEvent := j.parse(line)
	j.mu.Lock()
	defer j.mu.Unlock()
	if !isEvent {
		entry := parseLog(line)
		j.lines = append(j.lines, Line{p, time.Now(), entry.Severity, entry.Message})
		return
	}
	switch id := (task{event.Work, p}); event.Kind {
	case Started:
		j.running[id] = append(j.running[id], len(j.reconciles))
		j.reconciles = append(j.reconciles, Reconcile{Work: event.Work, Process: p, Start: event.Time, Running: true})
	case Ended, Cancelled:
		if running := j.running[id]; len(running) > 0 {
			r := &j.reconciles[running[0]]
			r.End, r.Running, r.Cancelled = event.Time, false, event.Kind == Cancelled
			j.running[id] = running[1:]
		}
	default:
		event.Process = p
		j.events = append(j.events, event)
	}
}

// Lines returns those that were read after since.
func (j *Journal) Lines(since time.Time) []Line {
	return collect(j, &j.lines, func(line Line) bool { return !line.Time.Before(since) })
}

// Tail returns the latest lines, for an error message.
func (j *Journal) Tail() string {
	const kept = 10
	text, lines := []string{"The latest output:"}, j.Lines(Ever)
	for _, line := range lines[max(0, len(lines)-kept):] {
		text = append(text, fmt.Sprintf("  %s: %.500q", line.Process.Pod, line.Message))
	}
	return strings.Join(text, "\n")
}

// Events returns those of the given kinds that happened after since, in order of time.
func (j *Journal) Events(since time.Time, kinds ...Kind) []Event {
	events := collect(j, &j.events, func(e Event) bool { return slices.Contains(kinds, e.Kind) && !e.Time.Before(since) })
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events
}

// Reconciles returns those that started after since, in order of start.
func (j *Journal) Reconciles(since time.Time) []Reconcile {
	now := time.Now()
	reconciles := collect(j, &j.reconciles, func(r Reconcile) bool { return !r.Start.Before(since) })
	for i, r := range reconciles {
		if exit, exited := r.Process.Exit(); r.Running && exited {
			reconciles[i].End = exit.Time
		} else if r.Running {
			reconciles[i].End = now
		}
	}
	slices.SortFunc(reconciles, func(a, b Reconcile) int { return a.Start.Compare(b.Start) })
	return reconciles
}

func collect[T Line | Event | Reconcile](j *Journal, list *[]T, wanted func(T) bool) (found []T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, item := range *list {
		if wanted(item) {
			found = append(found, item)
		}
	}
	return found
}
