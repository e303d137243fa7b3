// Package report tells the operator what a process does: in the log, in metrics and in Events.
// Its words are for someone who has not read about the protocol.
package report

import "time"

// Logger takes finished lines.
type Logger struct {
	Info, Warn, Error func(line string)
	// Event, if set, takes a Kubernetes Event. It must not block.
	Event func(reason, message string)
}

// The reasons of the Events that every mode raises.
const (
	ReasonNoOwner    = "NoKnownOwner"
	reasonDrainStuck = "DrainStuck"
	reasonStalled    = "Stalled"
)

// eventInterval is the least time between two Events of one process with one reason.
const eventInterval = 10 * time.Minute

// Log is a logger that does not repeat itself too often. It is not safe for concurrent use.
type Log struct {
	Logger
	interval time.Duration
	// loggedAt has the time of each topic's last line, and raisedAt that of each reason's last Event.
	loggedAt, raisedAt map[string]time.Duration
}

// NewLog returns a log that gives a topic at most one line in each interval.
func NewLog(logger Logger, interval time.Duration) Log {
	return Log{logger, interval, map[string]time.Duration{}, map[string]time.Duration{}}
}

// Repeat logs a line at a level, unless its topic has had a line within the interval.
func (l Log) Repeat(now time.Duration, topic string, level func(string), line string) {
	if last, logged := l.loggedAt[topic]; !logged || now-last >= l.interval {
		l.loggedAt[topic] = now
		level(line)
	}
}

// Resolve lets a topic be logged again at once, and reports whether it had been logged.
func (l Log) Resolve(topic string) bool {
	_, logged := l.loggedAt[topic]
	delete(l.loggedAt, topic)
	return logged
}

// Raise creates an Event, unless its reason has had one of late.
func (l Log) Raise(now time.Duration, reason, message string) {
	if last, raised := l.raisedAt[reason]; l.Event != nil && (!raised || now-last >= eventInterval) {
		l.raisedAt[reason] = now
		l.Event(reason, message)
	}
}
