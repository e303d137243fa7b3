package render

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/everyshard/everyshard/internal/cli/report"
)

// A report has points in time, so that it stays the same while nothing changes. People are shown how far off those are.

var outageHeader = []string{"UNOWNED FOR", "TAKEOVER"}

// outageCells returns a cell for each of outageHeader.
func outageCells(o report.Outage, now time.Time) []string {
	var age, takeover string
	if !o.Since.IsZero() {
		age = duration.HumanDuration(max(0, now.Sub(o.Since)))
	}
	if o.TakeoverAt.After(now) {
		takeover = "in " + duration.HumanDuration(o.TakeoverAt.Sub(now))
	} else if !o.TakeoverAt.IsZero() {
		takeover = "due"
	}
	return []string{age, takeover}
}

func describeOutage(o report.Outage, now time.Time) string {
	cells := outageCells(o, now)
	var parts []string
	if age := cells[0]; age != "" {
		parts = append(parts, "it began "+age+" ago")
	}
	if o.TakeoverAt.After(now) {
		parts = append(parts, "a takeover is due "+cells[1])
	} else if !o.TakeoverAt.IsZero() {
		parts = append(parts, "a takeover is due now")
	}
	return strings.Join(parts, "; ")
}
