package report

import (
	"fmt"
	"time"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// Reporter follows one member. It is not safe for concurrent use.
type Reporter struct {
	log   *log
	meter *meter
	// survey is kept for as long as its record is the newest.
	survey survey
}

// survey is what a record says of the fleet. It is empty if the record is too old to repeat.
type survey struct {
	record   *ordinal.Record
	plan     *ordinal.Plan
	findings []ordinal.Finding
}

// Attempt is how a request for the Lease ended.
type Attempt struct {
	Outcome ordinal.Outcome
	// Err is set unless the outcome is OK.
	Err error
	// Content is what the Lease held if it is, and Defect why that is no valid record.
	Content ordinal.Content
	Defect  error
}

// failed reports whether the attempt leaves the member unable to renew its claims.
func (a Attempt) failed() bool {
	return a.Outcome != ordinal.OK && a.Outcome != ordinal.Conflict || a.Content == ordinal.UnknownVersion
}

// New returns the reporter of a member that is starting.
func New(logger Logger, namespace string, fleet ordinal.FleetID, pod ordinal.Config) *Reporter {
	return &Reporter{log: newLog(logger, namespace+"/"+fleet.LeaseName(), pod), meter: newMeter(NewMetrics(fleet), pod.Ordinal)}
}

// Answered reports what went wrong with a request, if anything.
func (r *Reporter) Answered(now ordinal.Time, a Attempt) {
	if a.failed() {
		r.meter.RenewalFailed()
	}
	r.log.answered(now, a)
}

// Update reports the state after a step of the machine.
func (r *Reporter) Update(now ordinal.Time, out ordinal.Output, status ordinal.Status) {
	switch record := status.Lease.Record; {
	case record == nil || !status.Renewed:
		r.survey = survey{}
	case record != r.survey.record:
		plan := record.Plan()
		r.survey = survey{record, plan, record.Survey(plan)}
	}
	r.meter.update(now, out, status, r.survey)
	r.log.update(now, out, status, r.survey)
}

// StartedBehind reports a bucket whose wait for the informers of some scopes reached its bound.
func (r *Reporter) StartedBehind(now time.Duration, scopes []string) {
	r.meter.StartedBehind()
	r.log.repeat(now, "behind", r.log.Warn, startedBehind(scopes))
}

func startedBehind(scopes []string) string {
	return fmt.Sprintf("this pod has started a bucket after waiting a retry period for its watches of %q to show what the last owner wrote, "+
		"so it may reconcile old copies of those objects; check its CPU and its connection to the API server, or raise retry-period", scopes)
}

const bucketIsKept = "A key's bucket is not handed over while that key is being reconciled"

// Holdups reports the work that has outlasted a drain's patience and still runs.
func (r *Reporter) Holdups(now ordinal.Time, holdups []gate.Holdup) {
	r.meter.Stuck(len(holdups))
	r.log.holdups(time.Duration(now), holdups, bucketIsKept)
}

// WakeAt is when [Reporter.Update] next has something to log, even if nothing happens.
func (r *Reporter) WakeAt() ordinal.Time { return r.log.wakeAt }

// Close reports that the member has stopped.
func (r *Reporter) Close() { reportStopped(r.meter) }

func bucketsIn(phases []ordinal.Phase, wanted ordinal.Phase) (buckets []int) {
	for b, phase := range phases {
		if phase == wanted {
			buckets = append(buckets, b)
		}
	}
	return buckets
}
