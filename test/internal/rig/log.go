package rig

import "encoding/json"

// LogEntry is a line of a Knative controller's log.
type LogEntry struct {
	// Severity is DEBUG, INFO, WARNING or ERROR, or a worse one.
	Severity string `json:"severity"`
	Message  string `json:"message"`
	// Key is set in what a reconcile logs.
	Key string `json:"knative.dev/key"`
}

// ParseLog reads a line of output. One that is not from Knative's logger becomes a bare message.
func ParseLog(line string) LogEntry {
	var entry LogEntry
	if json.Unmarshal([]byte(line), &entry) != nil {
		return LogEntry{Message: line}
	}
	return entry
}
