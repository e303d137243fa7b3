package conformance_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/test/conformance"
)

type recorder struct {
	testing.TB
	errors []string
}

func (r *recorder) Error(args ...any) {
	r.errors = append(r.errors, strings.TrimSpace(fmt.Sprintln(args...)))
}

func TestAssert(t *testing.T) {
	pass := conformance.Result{Requirement: conformance.Coverage, Case: "one"}
	small := conformance.Result{Requirement: conformance.Coverage, Case: "two", CounterExample: "small"}
	large := conformance.Result{Requirement: conformance.Coverage, Case: "three", CounterExample: "large"}
	known := []conformance.Requirement{conformance.Coverage}
	for name, test := range map[string]struct {
		results []conformance.Result
		err     error
		known   []conformance.Requirement
		want    []string
	}{
		"pass":          {results: []conformance.Result{pass}},
		"failure":       {results: []conformance.Result{pass, small, large}, want: []string{"coverage fails with two: small"}},
		"known failure": {results: []conformance.Result{pass, small}, known: known},
		"stale list": {results: []conformance.Result{pass}, known: known,
			want: []string{"coverage is listed as a known failure and did not fail: take it off the list"}},
		"incomplete": {results: []conformance.Result{small}, err: errors.New("no server"), known: known,
			want: []string{"the conformance check was not completed: no server"}},
		"empty": {want: []string{"the conformance check has no results"}},
	} {
		r := &recorder{TB: t}
		conformance.Report{Results: test.results, Err: test.err}.Assert(r, test.known...)
		if diff := cmp.Diff(test.want, r.errors); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
