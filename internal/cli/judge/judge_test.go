package judge

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// findings is a fleet's report in short. In a wanted one, "…" stands for any text,
// and the fields before Problems are compared only if they are set.
type findings struct {
	Mode, Count, Buckets, Pods, Lookup string
	// Outage has the first problem's times, as durations from now. Builds has each pod's version and bucket count. Progress has the moves and what is under way, or else "settled".
	Outage, Builds, Progress string
	// A problem is "CODE: MESSAGE; FIX".
	Problems, Notes texts
	Error           string
}

type texts = []string

func summarize(f *report.Fleet) findings {
	got := findings{Mode: string(f.Mode), Notes: f.Notes, Error: f.Error}
	if f.Count != nil {
		got.Count = fmt.Sprint(f.Count.Value, " ", f.Count.Source)
	}
	buckets, key := f.Buckets, f.Key
	for _, r := range f.Reconcilers {
		buckets, key = slices.Concat(buckets, r.Buckets), r.Key
	}
	if key != nil {
		got.Lookup = fmt.Sprint(key.Key, " ", key.Bucket, " ", key.Owners)
	} else if c := f.Cluster; c != nil {
		got.Lookup = fmt.Sprint(c.Server, " ", c.Shard, " ", c.Owners, " ", c.Source)
	}
	row := func(cells texts, counts ...*int) string {
		for _, count := range counts {
			if count != nil {
				cells = append(cells, strconv.Itoa(*count))
			}
		}
		return strings.Join(strings.Fields(strings.Join(cells, " ")), " ")
	}
	got.Buckets = strings.Join(words.Each(buckets, func(b report.Bucket) string {
		return row(append(texts{string(b.State)}, b.Owners...), b.Clusters, b.Apps)
	}), ", ")
	got.Pods = strings.Join(words.Each(f.Pods, func(p report.Pod) string { return row(texts{p.Status, string(p.Role)}, p.Load) }), ", ")
	got.Builds = strings.Join(words.Each(f.Pods, func(p report.Pod) string { return row(texts{p.Revision, p.Version}, &p.BucketCount) }), ", ")
	if got.Progress = "settled"; !f.Settled {
		got.Progress = strings.Join(append(words.Each(f.Moves, func(m report.Move) string { return row(texts{m.What, m.From, m.To, m.WaitsFor}) }), f.Unsettled...), "; ")
	}
	if len(f.Problems) > 0 {
		got.Outage = strings.Join(words.Each([]time.Time{f.Problems[0].Since, f.Problems[0].TakeoverAt}, func(at time.Time) string {
			if at.IsZero() {
				return "?"
			}
			return at.Sub(now).String()
		}), " ")
	}
	for _, p := range f.Problems {
		got.Problems = append(got.Problems, string(p.Code)+": "+p.Message+"; "+p.Fix)
	}
	return got
}

// abridge returns the pattern in place of a text that matches it.
func abridge(text, pattern string) string {
	if regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), "…", ".*") + "$").MatchString(text) {
		return pattern
	}
	return text
}

func (got findings) abridged(want findings) findings {
	for field, wanted := range map[*string]string{
		&got.Mode: want.Mode, &got.Count: want.Count, &got.Buckets: want.Buckets, &got.Pods: want.Pods, &got.Lookup: want.Lookup,
		&got.Outage: want.Outage, &got.Builds: want.Builds, &got.Progress: want.Progress,
	} {
		if wanted == "" {
			*field = ""
		}
	}
	for i := range min(len(got.Problems), len(want.Problems)) {
		got.Problems[i] = abridge(got.Problems[i], want.Problems[i])
	}
	for i := range min(len(got.Notes), len(want.Notes)) {
		got.Notes[i] = abridge(got.Notes[i], want.Notes[i])
	}
	got.Error = abridge(got.Error, want.Error)
	return got
}

// table has cases with one fleet each.
type table map[string]struct {
	given []step
	want  findings
}

func (cases table) run(t *testing.T) {
	for name, tt := range cases {
		t.Run(name, func(t *testing.T) { expect(t, tt.given, tt.want) })
	}
}

func expect(t *testing.T, steps []step, want ...findings) {
	t.Helper()
	s := take(t, steps)
	judged, err := Report(s)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := Report(s); !cmp.Equal(judged, again) {
		t.Error("the same snapshot gave another report:", cmp.Diff(judged, again))
	}
	var got []findings
	for i, f := range judged.Fleets {
		if got = append(got, summarize(f)); strings.Contains(fmt.Sprint(got[i]), password) {
			t.Error("a credential is in the report:", got[i])
		}
		if i < len(want) {
			got[i] = got[i].abridged(want[i])
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestVerdicts(t *testing.T) {
	type verdicts = []report.Verdict
	for name, tt := range map[string]struct {
		given []step
		// want has the report's verdict, and then each fleet's.
		want verdicts
	}{
		"an unread fleet hides no other": {given(set(1), buckets("1")), verdicts{report.Unknown, report.Unknown, report.Covered}},
		"a problem outweighs it":         {given(set(1), buckets("2")), verdicts{report.Faulty, report.Unknown, report.Faulty}},
	} {
		s := take(t, tt.given)
		s.Workloads = slices.Insert(s.Workloads, 0, snapshot.Workload{Workload: s.Workloads[0].Workload, Err: errRefused})
		judged, err := Report(s)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(tt.want, verdicts{judged.Verdict, judged.Fleets[0].Verdict, judged.Fleets[1].Verdict}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestNoFleet(t *testing.T) {
	named := func(c *cluster) { c.query.Name = "ctl" }
	for want, s := range map[string]*snapshot.Snapshot{
		"no StatefulSet runs … in namespace ci: choose another with -n, or all with -A. Note: no Lease leads to Deployment ci/ctl…": take(t, given(deployment(1))),
		"… in any namespace. The controller may be a Deployment, which this account may not read":                                   {DeploymentsErr: errRefused},
		`StatefulSet or Deployment "ctl" not found in namespace ci…`:                                                                take(t, given(named)),
		`Deployment "ctl" not found…`: {Query: snapshot.Query{Name: "ctl", Kind: workload.Deployment}},
		"no Lease of a Knative bucket leads to Deployment ci/ctl…": take(t, given(named, deployment(1), func(c *cluster) {
			for _, name := range []string{"ctl", "5a1b2c3d.example.com", "shard-01-of-04", "ctl.queue.1-of-2", "ctl.queue.02-of-02", "ctl.queue.00-of-9999", "everyshard-member-.00-of-01"} {
				c.addLease(name, stock(podB))
			}
		})),
		"…10001…": take(t, given(named, argoDeployment(1, dynamic), scaled(10_001))),
	} {
		_, err := Report(s)
		if diff := cmp.Diff(want, abridge(fmt.Sprint(err), want)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}
