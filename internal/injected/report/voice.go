package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// Logger takes finished lines.
type Logger struct{ Info, Warn, Error func(line string) }

// voice is a logger that does not repeat itself too often.
type voice struct {
	Logger
	interval ordinal.Time
	// loggedAt has, per topic, when it was last logged.
	loggedAt map[string]ordinal.Time
}

func newVoice(logger Logger, interval time.Duration) voice {
	return voice{logger, ordinal.Time(interval), map[string]ordinal.Time{}}
}

// repeat logs a line, unless its topic has had one within the interval.
func (v voice) repeat(now ordinal.Time, topic string, level func(string), line string) {
	if last, logged := v.loggedAt[topic]; !logged || now-last >= v.interval {
		v.loggedAt[topic] = now
		level(line)
	}
}

// holdups gives the longest few a line, since one hung dependency can stop every worker.
func (v voice) holdups(now ordinal.Time, holdups []gate.Holdup) {
	const most = 5
	if len(holdups) == 0 {
		delete(v.loggedAt, "holdups")
		return
	}
	slices.SortFunc(holdups, func(a, b gate.Holdup) int { return cmp.Compare(b.Age, a.Age) })
	var names []string
	for _, h := range holdups[:min(len(holdups), most)] {
		names = append(names, fmt.Sprintf("in controller %q, %s has been running for %s", h.Controller, h.Task, h.Age.Round(time.Second)))
	}
	if len(holdups) > most {
		names = append(names, fmt.Sprintf("and %d more", len(holdups)-most))
	}
	v.repeat(now, "holdups", v.Error, "a handoff was held up by work that has not returned: "+strings.Join(names, "; ")+
		". A key's bucket is not handed over while that key is being reconciled; find what the work is waiting for, or restart this pod")
}
