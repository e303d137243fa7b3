package report

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/leases"
)

// tracker is what the reporters of package leases' state machines share.
type tracker struct {
	voice     voice
	namespace string
	timings   leases.Timings

	// leaving has the Leases being given up, with the start of their drain, and
	// unownedSince those with no known owner.
	leaving, unownedSince map[string]time.Duration
	lapsed                []string
	// summary is the last summary line, and next the one that has stood since nextSince.
	summary, next string
	nextSince     time.Duration
	wakeAt        time.Duration
}

func newTracker(logger Logger, namespace string, timings leases.Timings) tracker {
	return tracker{
		voice: newVoice(logger, timings.LeaseDuration), namespace: namespace, timings: timings,
		leaving: map[string]time.Duration{}, wakeAt: leases.Never,
	}
}

// WakeAt is when there is next something to log, even if nothing happens.
func (r *tracker) WakeAt() time.Duration { return r.wakeAt }

func (r *tracker) failed(now time.Duration, lease string, err error, exempt, meanwhile string) {
	// Many Leases fail together, so the topic leaves out the name.
	topic, _ := whyFailed(err, exempt, exempt)
	problem, fix := whyFailed(err, r.namespace+"/"+lease, exempt)
	r.voice.repeat(now, topic, r.voice.Error, fmt.Sprintf("%s; %s. %s. The error: %v", problem, fix, meanwhile, err))
}

// track follows a step. It returns the Leases that have just lapsed, and those that
// have had no owner for longer than a handoff takes.
func (r *tracker) track(now time.Duration, out leases.Output, unowned []string) (lapsed, lasting []string) {
	r.wakeAt = leases.Never
	maps.DeleteFunc(r.leaving, func(lease string, _ time.Duration) bool { return slices.Contains(out.Active, lease) })
	for _, lease := range out.Draining {
		if _, timed := r.leaving[lease]; !timed {
			r.leaving[lease] = now
		}
	}
	lapsed = slices.DeleteFunc(slices.Clone(out.Lapsed), func(lease string) bool { return slices.Contains(r.lapsed, lease) })
	r.lapsed = out.Lapsed

	before := r.unownedSince
	r.unownedSince = make(map[string]time.Duration, len(unowned))
	for _, lease := range unowned {
		since, known := before[lease]
		if !known {
			since = now
		}
		if r.unownedSince[lease] = since; r.reached(now, since+2*r.timings.RetryPeriod) {
			lasting = append(lasting, lease)
		}
	}
	return lapsed, lasting
}

func (r *tracker) displaced(now time.Duration, names []string, unit string) {
	if len(names) > 0 {
		r.voice.repeat(now, "displaced", r.voice.Warn, "something other than a leader election deleted or edited "+formatLeases(names)+
			"; the holder keeps the "+unit+" if it is running. If that recurs, exempt these Leases from whatever prunes them")
	}
}

// summarize waits for a change to end, since many Leases move at once.
func (r *tracker) summarize(now time.Duration, line string) {
	if line != r.next {
		r.next, r.nextSince = line, now
	}
	if line != r.summary && r.reached(now, r.nextSince+r.timings.RetryPeriod/10) {
		r.summary = line
		r.voice.Info(line)
	}
}

func (r *tracker) reached(now, at time.Duration) bool {
	if at > now {
		r.wakeAt = min(r.wakeAt, at)
	}
	return at <= now
}

func formatLeases(names []string) string {
	if len(names) == 1 {
		return "Lease " + names[0]
	}
	return fmt.Sprintf("Lease %s and %d more", names[0], len(names)-1)
}
