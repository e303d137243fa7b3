package fleet

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// Severities of log lines, as regular expressions.
const (
	Info    = "INFO"
	Warning = "WARNING|ERROR"
	Error   = "ERROR"
)

// Poll reports whether a condition came true in time.
func (f *Fleet) Poll(timeout time.Duration, done func() bool) bool {
	return wait.PollUntilContextTimeout(f.Context(), rig.PollPeriod, timeout, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}

// Await fails the test unless a condition comes true.
func (f *Fleet) Await(what string, done func() bool) {
	f.Helper()
	patience := 90 * time.Second
	if len(f.Timings) == 0 {
		patience = 5 * time.Minute
	}
	if !f.Poll(patience, done) {
		f.Fatalf("timed out waiting for %s; the layout is %v", what, f.Layout())
	}
}

// AwaitHeartbeats waits until every running process has shown progress n times after the given moment,
// in different halves of a retry period. It is what makes "nothing happened" mean something on a busy machine.
func (f *Fleet) AwaitHeartbeats(n int, after time.Time) {
	f.Helper()
	for range n {
		f.Await("every pod to show progress", func() bool {
			return !slices.ContainsFunc(f.Kubelet.Processes(), func(p *kubelet.Process) bool {
				_, exited := p.Exit()
				return !exited && !f.progressed(p, after)
			})
		})
		after = time.Now().Add(rig.RetryPeriod / 2)
	}
}

// progressed goes by a process's requests for a Lease, answered or not; or, if it makes none, by its reconciles.
func (f *Fleet) progressed(p *kubelet.Process, after time.Time) bool {
	for _, r := range slices.Backward(f.Proxy.Requests(p.Started, proxy.IsHeartbeat)) {
		if r.Pod == p.Pod {
			return r.Time.After(after)
		}
	}
	return len(f.ReconcilesOf(p, after)) > 0
}

// Logged returns the lines after since whose severity and message match the regular expressions.
func (f *Fleet) Logged(since time.Time, severity, message string) []journal.Line {
	wantSeverity, wantMessage := regexp.MustCompile(severity), regexp.MustCompile(message)
	return slices.DeleteFunc(f.Journal.Lines(since), func(line journal.Line) bool {
		return !wantSeverity.MatchString(line.Severity) || !wantMessage.MatchString(line.Message)
	})
}

// LoggedBy is Logged for one process.
func (f *Fleet) LoggedBy(p *kubelet.Process, severity, message string) []journal.Line {
	return slices.DeleteFunc(f.Logged(p.Started, severity, message), func(line journal.Line) bool { return line.Process != p })
}

// AwaitLog waits for such a line from any pod.
func (f *Fleet) AwaitLog(since time.Time, severity, message string) {
	f.Helper()
	f.Await(fmt.Sprintf("a log line of severity %q like %q", severity, message), func() bool { return len(f.Logged(since, severity, message)) > 0 })
}

// AwaitLogOf waits for such a line from the running process of each of the pods.
func (f *Fleet) AwaitLogOf(severity, message string, ordinals ...int) {
	f.Helper()
	for _, ordinal := range ordinals {
		f.Await(fmt.Sprintf("pod %d to log a line of severity %q like %q", ordinal, severity, message), func() bool {
			return len(f.LoggedBy(f.Process(ordinal), severity, message)) > 0
		})
	}
}

// WantNoLog checks that no pod has logged such a line.
func (f *Fleet) WantNoLog(since time.Time, severity, message string) {
	f.Helper()
	if lines := f.Logged(since, severity, message); len(lines) > 0 {
		f.Errorf("%s logged: %s", lines[0].Process.Pod, lines[0].Message)
	}
}

// WantNoHandoff checks that no bucket has been promoted or demoted after since.
func (f *Fleet) WantNoHandoff(since time.Time) {
	f.Helper()
	for _, e := range f.Journal.Events(since, probe.Promoted, probe.Demoted) {
		f.Errorf("%s %s bucket %d, want no handoff", e.Process.Pod, e.Kind, f.Bucket(e))
	}
}

// WantHomesKept checks that no pod has demoted its own home after since.
func (f *Fleet) WantHomesKept(since time.Time) {
	f.Helper()
	for _, e := range f.Journal.Events(since, probe.Demoted) {
		if f.Bucket(e) == f.Ordinal(e.Process) {
			f.Errorf("%s demoted its home", e.Process.Pod)
		}
	}
}

// WantNoPause checks that, after since, no key has gone for longer than the limit without a reconcile.
func (f *Fleet) WantNoPause(since time.Time, limit time.Duration) {
	f.Helper()
	now, reconciles := time.Now(), f.Journal.Reconciles(journal.Ever)
	pause := func(work journal.Work) time.Duration { return judge.LongestPause(reconciles, work, since, now) }
	worst := slices.MaxFunc(f.Work(), func(a, b journal.Work) int { return cmp.Compare(pause(a), pause(b)) })
	f.Logf("the longest pause was %v, of %s in bucket %d", pause(worst).Round(time.Millisecond), worst.Key, f.BucketOf[worst.Key])
	if pause(worst) > limit {
		f.Errorf("a key was stopped for longer than %v", limit)
	}
}

// Bucket is the index of an event's.
func (f *Fleet) Bucket(e journal.Event) int { return slices.Index(f.names, e.Bucket) }

// ReconcilesOf returns those of one process that started after since.
func (f *Fleet) ReconcilesOf(p *kubelet.Process, since time.Time) []journal.Reconcile {
	return slices.DeleteFunc(f.Journal.Reconciles(since), func(r journal.Reconcile) bool { return r.Process != p })
}

// Handoffs returns those that ended after since.
func (f *Fleet) Handoffs(since time.Time) []judge.Handoff {
	return judge.Handoffs(f.Journal.Events(since, probe.Promoted), f.Journal.Reconciles(journal.Ever))
}

// Overlaps leaves out only the reconciles that were already running when their process was frozen.
func (f *Fleet) Overlaps() []judge.Overlap {
	reconciles := f.Journal.Reconciles(journal.Ever)
	for i, r := range reconciles {
		if at, frozen := f.frozenAt[r.Process]; frozen && r.Start.Before(at) && r.End.After(at) {
			reconciles[i].End = at
		}
	}
	return judge.Overlaps(reconciles)
}
