package probe

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"time"
)

// Kind is the kind of an Event.
type Kind string

// The kinds of event, and the fields that they set beside Time and Controller.
const (
	Started       Kind = "started"        // Key
	Ended         Kind = "ended"          // Key
	Cancelled     Kind = "cancelled"      // Key; in place of Ended
	Promoted      Kind = "promoted"       // Bucket, and its Keys
	PromoteFailed Kind = "promote-failed" // Bucket
	Demoted       Kind = "demoted"        // Bucket, and its Keys as Has tells them inside Demote
	Forwarded     Kind = "forwarded"      // Key, and the Bucket that a direct caller would dial for it
	Serving       Kind = "serving"        // URL of the admission webhook
)

// Event is one thing that a probe did. All probes share a machine, so their times compare.
type Event struct {
	Kind       Kind
	Time       time.Time
	Controller string   `json:",omitempty"`
	Key        string   `json:",omitempty"`
	Bucket     string   `json:",omitempty"`
	Keys       []string `json:",omitempty"`
	URL        string   `json:",omitempty"`
}

const eventPrefix = "probe-event "

func emit(event Event) {
	event.Time = time.Now()
	line, err := json.Marshal(event)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s%s\n", eventPrefix, line)
}

// ParseEvent reads a line of a probe's output, and reports whether it is an event.
func ParseEvent(line string) (Event, bool) {
	var event Event
	text, found := strings.CutPrefix(line, eventPrefix)
	return event, found && json.Unmarshal([]byte(text), &event) == nil
}
