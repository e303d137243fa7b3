package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/gate"
)

// Logger takes finished lines.
type Logger struct {
	Info, Warn, Error func(line string)
	// Event, if set, takes a Kubernetes Event. It must not block.
	Event func(reason, message string)
}

// The reasons of Events.
const (
	reasonNoOwner    = "NoKnownOwner"
	reasonUnlisted   = "ClustersUnlisted"
	reasonDrainStuck = "DrainStuck"
)

// eventInterval is the least time between two Events of one process with one reason.
const eventInterval = 10 * time.Minute

// voice is a logger that does not repeat itself too often.
type voice struct {
	Logger
	interval time.Duration
	// loggedAt has, per topic, when it was last logged.
	loggedAt map[string]time.Duration
	// raisedAt has, per reason, when it last had an Event, and lastingSince since when it has applied.
	raisedAt, lastingSince map[string]time.Duration
}

func newVoice(logger Logger, interval time.Duration) voice {
	return voice{logger, interval, map[string]time.Duration{}, map[string]time.Duration{}, map[string]time.Duration{}}
}

// repeat logs a line, unless its topic has had one within the interval.
func (v voice) repeat(now time.Duration, topic string, level func(string), line string) {
	if last, logged := v.loggedAt[topic]; !logged || now-last >= v.interval {
		v.loggedAt[topic] = now
		level(line)
	}
}

func (v voice) raise(now time.Duration, reason, message string) {
	if last, raised := v.raisedAt[reason]; v.Event != nil && (!raised || now-last >= eventInterval) {
		v.raisedAt[reason] = now
		v.Event(reason, message)
	}
}

// unowned raises an Event once so many units, of the given kind, have lacked an owner for longer than any restart explains.
func (v voice) unowned(now time.Duration, count int, units string) {
	since, lasting := v.lastingSince[reasonNoOwner]
	switch {
	case count == 0:
		delete(v.lastingSince, reasonNoOwner)
	case !lasting:
		v.lastingSince[reasonNoOwner] = now
	case now-since >= v.interval:
		v.raise(now, reasonNoOwner, fmt.Sprintf("This pod knows no owner for %d of the fleet's %s, as for the last %s. Unless an unpatched pod has them, "+
			"nothing works on them. Its log names the cause, and everyshard status gives the fix.", count, units, (now-since).Round(time.Second)))
	}
}

// holdups gives the longest few a line, since one hung dependency can stop every worker.
func (v voice) holdups(now time.Duration, holdups []gate.Holdup, consequence string) {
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
	line := "a handoff was held up by work that has not returned: " + strings.Join(names, "; ") +
		". " + consequence + "; find what the work is waiting for, or restart this pod"
	v.repeat(now, "holdups", v.Error, line)
	v.raise(now, reasonDrainStuck, line)
}
