package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/internal/injected/drain"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Config describes a process to its reporter.
type Config struct {
	machine.Timings
	Output    Logger
	Metrics   Metrics
	Namespace string
	// Unit is what the operator calls a unit, such as "bucket". WhileStuck says what a stuck task holds up.
	Unit, WhileStuck string
}

// Reporter follows the steps of one state machine, and reports what can happen in any mode.
// Each mode adds lines of its own. It is not safe for concurrent use.
type Reporter[U comparable] struct {
	Config
	Log
	// Alarm has the time of the current step, and the time when there is next something to log.
	machine.Alarm

	// drainingSince has the units that are being given up, and lapsed those of the last grant.
	drainingSince map[U]time.Duration
	lapsed        sets.Set[U]
	// since has the start of each condition that holds in this step, and sinceBefore that of each in the last.
	since, sinceBefore map[string]time.Duration
	summary            string
}

// New returns the reporter of a process that is starting.
func New[U comparable](c Config) *Reporter[U] {
	return &Reporter[U]{Config: c, Log: NewLog(c.Output, c.LeaseDuration), Alarm: machine.NewAlarm(0), drainingSince: map[U]time.Duration{}}
}

// BeginStep takes a step's grant, and returns the units that have just lapsed.
func (r *Reporter[U]) BeginStep(now time.Duration, grant machine.Grant[U]) (lapsed []U) {
	r.Alarm = machine.NewAlarm(now)
	r.since, r.sinceBefore = make(map[string]time.Duration, len(r.since)), r.since
	for _, unit := range grant.Active {
		delete(r.drainingSince, unit)
	}
	for _, unit := range grant.Draining {
		if _, timed := r.drainingSince[unit]; !timed {
			r.drainingSince[unit] = now
		}
	}
	before := r.lapsed
	r.lapsed = sets.New(grant.Lapsed...)
	return slices.DeleteFunc(slices.Clone(grant.Lapsed), before.Has)
}

// Since notes that a condition holds in this step, and returns since when it has held in every step.
func (r *Reporter[U]) Since(condition string) time.Duration {
	since, held := r.sinceBefore[condition]
	if !held {
		since = r.Now
	}
	r.since[condition] = since
	return since
}

// CountHandoffs counts each unit that was being given up, and that has now left this process.
func (r *Reporter[U]) CountHandoffs(hasLeft func(U) bool) {
	for unit, since := range r.drainingSince {
		if hasLeft(unit) {
			r.Metrics.Handoff(r.Now - since)
			delete(r.drainingSince, unit)
		}
	}
}

// Summarize logs a new summary of what the process holds, once that has stayed the same for the given time.
func (r *Reporter[U]) Summarize(line string, steadyFor time.Duration) {
	if line != r.summary && r.DueElseWake(r.Since(line)+steadyFor) {
		r.summary = line
		r.Info(line)
	}
}

// Lapsed logs that the process has lost its claims on some units, and what it has done about that.
func (r *Reporter[U]) Lapsed(units, reaction string) {
	r.Error("this pod can no longer be sure that it " + units + ", and " + reaction + "; check that it can reach the API server and is not starved of CPU")
}

// Unowned raises an Event once some units have lacked an owner for longer than any restart explains.
func (r *Reporter[U]) Unowned(count int) {
	if count == 0 {
		return
	}
	if lasted := r.Now - r.Since(ReasonNoOwner); lasted >= r.LeaseDuration {
		r.Raise(r.Now, ReasonNoOwner, fmt.Sprintf("This pod knows no owner for %d of the fleet's %ss, as for the last %s. Unless an unpatched pod has them, "+
			"nothing works on them. Its log names the cause, and everyshard status gives the fix.", count, r.Unit, lasted.Round(time.Second)))
	}
}

// UnownedLeases calls [Reporter.Unowned], and returns the Leases that have had no owner for longer than a handoff takes.
func (r *Reporter[U]) UnownedLeases(names []string) []string {
	r.Unowned(len(names))
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !r.DueElseWake(r.Since(name) + 2*r.RetryPeriod) })
}

// Displaced logs the Leases that were deleted or edited under their holders.
func (r *Reporter[U]) Displaced(names []string) {
	if len(names) > 0 {
		r.Repeat(r.Now, "displaced", r.Warn, "something other than a leader election deleted or edited "+FormatLeases(names)+
			"; the holder keeps the "+r.Unit+" if it is running. If that recurs, exempt these Leases from whatever prunes them")
	}
}

// ReportHoldups reports the tasks that have outlasted a drain's longest patience and still run. It names only
// the oldest few, since one hung dependency can stop every worker.
func (r *Reporter[U]) ReportHoldups(now time.Duration, holdups []drain.Holdup) {
	const topic, most = "holdups", 5
	if r.Metrics.Stuck(len(holdups)); len(holdups) == 0 {
		r.Resolve(topic)
		return
	}
	slices.SortFunc(holdups, func(a, b drain.Holdup) int { return cmp.Compare(b.Age, a.Age) })
	var names []string
	for _, h := range holdups[:min(len(holdups), most)] {
		names = append(names, fmt.Sprintf("in controller %q, %s has been running for %s", h.Controller, h.Name, h.Age.Round(time.Second)))
	}
	if len(holdups) > most {
		names = append(names, fmt.Sprintf("and %d more", len(holdups)-most))
	}
	line := "a handoff was held up by work that has not returned: " + strings.Join(names, "; ") +
		". " + r.WhileStuck + "; find what the work is waiting for, or restart this pod"
	r.Repeat(now, topic, r.Error, line)
	r.Raise(now, reasonDrainStuck, line)
}

// ReportStalls reports the controllers that have had keys queued, and have finished none, for a lease duration.
func (r *Reporter[U]) ReportStalls(now time.Duration, stalls []gate.Stall) {
	const topic = "stalled"
	stalls = slices.DeleteFunc(stalls, func(s gate.Stall) bool { return now-s.Since < r.LeaseDuration })
	if r.Metrics.Stalled(len(stalls) > 0); len(stalls) == 0 {
		r.Resolve(topic)
		return
	}
	s := slices.MinFunc(stalls, func(a, b gate.Stall) int { return cmp.Compare(a.Since, b.Since) })
	line := fmt.Sprintf("this pod holds %ss, but controller %q has %d keys queued and has finished no reconcile for %s; "+
		"find what its workers are waiting for, or restart this pod", r.Unit, s.Controller, s.Queued, (now - s.Since).Round(time.Second))
	r.Repeat(now, topic, r.Error, line)
	r.Raise(now, reasonStalled, line)
}

// StartedBehind reports a unit whose wait for the informers of some scopes reached its bound.
func (r *Reporter[U]) StartedBehind(now time.Duration, scopes []string) {
	r.Metrics.StartedBehind()
	r.Repeat(now, "behind", r.Warn, fmt.Sprintf("this pod has started a %s after waiting as long as it may for its watches of %q to show what the last owner wrote, "+
		"so it may reconcile old copies of those objects; check its CPU and its connection to the API server, or lengthen the election's timings", r.Unit, scopes))
}

// Close sets the gauges of a process that has stopped.
func (r *Reporter[U]) Close() {
	r.Metrics.Units(0, 0)
	r.Metrics.Stuck(0)
	r.Metrics.Stalled(false)
	r.Metrics.Starved(false)
}

// FormatLeases names the first of some Leases, and counts the rest.
func FormatLeases(names []string) string {
	if len(names) == 1 {
		return "Lease " + names[0]
	}
	return fmt.Sprintf("Lease %s and %d more", names[0], len(names)-1)
}
