package journal

import (
	"encoding/json"
	"time"
)

// logEntry is a line from Knative's logger.
type logEntry struct {
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

func parseLog(line string) (entry logEntry) {
	if json.Unmarshal([]byte(line), &entry) != nil || entry.Message == "" {
		return logEntry{Message: line}
	}
	return entry
}

// KnativeLog reads a reconciler that logs these two messages, first and last, with the logger of its context.
func KnativeLog(started, ended string) Parser {
	kinds := map[string]Kind{started: Started, ended: Ended}
	return func(line string) (Event, bool) {
		var entry struct {
			logEntry
			Key  string    `json:"knative.dev/key"`
			Time time.Time `json:"timestamp"`
		}
		if json.Unmarshal([]byte(line), &entry) != nil || kinds[entry.Message] == "" {
			return Event{}, false
		}
		return Event{Kind: kinds[entry.Message], Time: entry.Time, Work: Work{Key: entry.Key}}, true
	}
}
