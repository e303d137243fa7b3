package conformance

import (
	"fmt"
	"slices"
	"testing"
)

// Result is the outcome of one requirement in one case.
type Result struct {
	Requirement Requirement
	// Case says what was tried, as in "8 buckets, 4 replicas".
	Case string
	// CounterExample is empty if the requirement held. Its text is for people, and may change.
	CounterExample string
}

// String names the requirement and the case, and gives any counter-example.
func (r Result) String() string {
	if r.CounterExample == "" {
		return fmt.Sprintf("%s holds with %s", r.Requirement, r.Case)
	}
	return fmt.Sprintf("%s fails with %s: %s", r.Requirement, r.Case, r.CounterExample)
}

// Report is the outcome of a check.
type Report struct {
	// Results has the smaller cases of a requirement first. A requirement that does not apply has none.
	Results []Result
	// Err says why the check could not be completed. It is no verdict on a requirement.
	Err error
}

// Failures returns the smallest failing case of each requirement that has one, in the order of [Requirements].
func (r Report) Failures() []Result {
	var failures []Result
	for _, requirement := range Requirements() {
		if i := slices.IndexFunc(r.Results, func(result Result) bool {
			return result.Requirement == requirement && result.CounterExample != ""
		}); i >= 0 {
			failures = append(failures, r.Results[i])
		}
	}
	return failures
}

// Assert fails the test unless the check was completed and every requirement held.
// Any knownFailures must fail instead, so that such a list cannot go stale.
func (r Report) Assert(tb testing.TB, knownFailures ...Requirement) {
	tb.Helper()
	failures := r.Failures()
	for _, failure := range failures {
		if !slices.Contains(knownFailures, failure.Requirement) {
			tb.Error(failure)
		}
	}
	if r.Err != nil {
		tb.Error("the conformance check was not completed:", r.Err)
		return
	}
	if len(r.Results) == 0 {
		tb.Error("the conformance check has no results")
	}
	for _, known := range knownFailures {
		if !slices.ContainsFunc(failures, func(failure Result) bool { return failure.Requirement == known }) {
			tb.Error(known, "is listed as a known failure and did not fail: take it off the list")
		}
	}
}
