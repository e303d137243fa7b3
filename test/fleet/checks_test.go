package fleet

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/fleet/internal/journal"
	"github.com/everyshard/everyshard/test/fleet/internal/probe"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// ever is the start of every journal.
var ever time.Time

// Severities of log lines.
const (
	info        = "INFO"
	warning     = "WARNING|ERROR"
	errorLevel  = "ERROR"
	anySeverity = ""
)

func (f *fleet) poll(done func() bool) bool {
	if f.defaultTimings {
		return f.pollFor(5*time.Minute, done)
	}
	return f.pollFor(90*time.Second, done)
}

func (f *fleet) pollFor(timeout time.Duration, done func() bool) bool {
	return wait.PollUntilContextTimeout(f.Context(), 200*time.Millisecond, timeout, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}

func (f *fleet) await(what string, done func() bool) {
	f.Helper()
	if !f.poll(done) {
		f.Fatalf("timed out waiting for %s; the layout is [%v]", what, f.layout())
	}
}

// logged returns the lines after since whose severity and message match the regular expressions.
func (f *fleet) logged(since time.Time, severity, message string) []journal.Line {
	wantSeverity, wantMessage := regexp.MustCompile(severity), regexp.MustCompile(message)
	return slices.DeleteFunc(f.journal.Lines(), func(line journal.Line) bool {
		if line.Time.Before(since) {
			return true
		}
		entry := rig.ParseLog(line.Text)
		return !wantSeverity.MatchString(entry.Severity) || !wantMessage.MatchString(entry.Message)
	})
}

func (f *fleet) hasLogged(ordinal int, severity, message string) bool {
	return slices.ContainsFunc(f.logged(ever, severity, message), func(line journal.Line) bool { return ordinalOf(line.Process) == ordinal })
}

func (f *fleet) awaitLog(since time.Time, severity, message string) {
	f.Helper()
	f.await(fmt.Sprintf("a log line of severity %q like %q", severity, message), func() bool { return len(f.logged(since, severity, message)) > 0 })
}

func (f *fleet) wantNoLog(since time.Time, severity, message string) {
	f.Helper()
	if lines := f.logged(since, severity, message); len(lines) > 0 {
		f.Errorf("%s logged: %s", lines[0].Process.Pod, lines[0].Text)
	}
}

// wantNoHandoff checks that no bucket has been promoted or demoted after since.
func (f *fleet) wantNoHandoff(since time.Time) {
	f.Helper()
	for _, e := range slices.Concat(f.journal.Events(probe.Promoted, since), f.journal.Events(probe.Demoted, since)) {
		f.Errorf("%s %s bucket %d, want no handoff", e.Process.Pod, e.Kind, f.bucket(e))
	}
}

// wantHomesKept checks that no pod has demoted its own home after since.
func (f *fleet) wantHomesKept(since time.Time) {
	f.Helper()
	for _, e := range f.journal.Events(probe.Demoted, since) {
		if f.bucket(e) == ordinalOf(e.Process) {
			f.Errorf("%s demoted its home", e.Process.Pod)
		}
	}
}

func (f *fleet) wantLeases(want int) {
	f.Helper()
	if got := len(f.listLeases()); got != want {
		f.Errorf("the namespace has %d Leases, want %d", got, want)
	}
}

func (f *fleet) bucket(e journal.Event) int { return slices.Index(f.names, e.Bucket) }

func (f *fleet) reconcilesOf(p *kubelet.Process, since time.Time) []judge.Reconcile {
	return slices.DeleteFunc(f.journal.Reconciles(since), func(r judge.Reconcile) bool { return r.Process != p })
}

func lastEnd(reconciles []judge.Reconcile) time.Time {
	return slices.MaxFunc(reconciles, func(a, b judge.Reconcile) int { return a.End.Compare(b.End) }).End
}

// overlaps leaves out only the reconciles that were already running when their process was frozen.
func (f *fleet) overlaps() []judge.Overlap {
	reconciles := f.journal.Reconciles(ever)
	for i, r := range reconciles {
		if at, frozen := f.frozenAt[r.Process]; frozen && r.Start.Before(at) && r.End.After(at) {
			reconciles[i].End = at
		}
	}
	return judge.Overlaps(reconciles)
}

// finish stops the fleet and checks what must hold in every test.
func (f *fleet) finish() {
	if err := f.kubelet.Stop(); err != nil {
		f.Error(err)
	}
	if overlaps := f.overlaps(); len(overlaps) > 0 && !f.mayOverlap {
		f.Errorf("%d pairs of reconciles overlapped, the first being %v", len(overlaps), overlaps[0])
	}
	started := f.logged(ever, anySeverity, rig.ReadyLine)
	for _, p := range f.kubelet.Processes() {
		aborted := f.mayAbortStartup && !slices.ContainsFunc(started, func(line journal.Line) bool { return line.Process == p })
		if exit, _ := p.Exit(); exit.Code > 0 && !aborted {
			f.Errorf("%s exited with status %d", p.Pod, exit.Code)
		}
	}
	f.checkPromotions()
	if f.Failed() {
		f.Log("what the pods reported:\n" + f.story())
	}
}

// checkPromotions holds Promote and Demote to their contract with reconcilers.
func (f *fleet) checkPromotions() {
	type promotion struct {
		process            *kubelet.Process
		controller, bucket string
	}
	keys := map[promotion][]string{}
	for _, e := range f.events(probe.Promoted, probe.Demoted) {
		id := promotion{e.Process, e.Controller, e.Bucket}
		promoted, isPromoted := keys[id]
		switch {
		case e.Bucket == "":
			f.Errorf("%s %s the universal bucket", e.Process.Pod, e.Kind)
		case e.Kind == probe.Promoted:
			keys[id] = e.Keys
		case isPromoted && slices.ContainsFunc(promoted, func(key string) bool { return !slices.Contains(e.Keys, key) }):
			f.Errorf("on %s, %s had the keys %v in Promote and %v in Demote", e.Process.Pod, e.Bucket, promoted, e.Keys)
		}
	}
}

// events returns those of the given kinds in order of time.
func (f *fleet) events(kinds ...probe.Kind) (events []journal.Event) {
	for _, kind := range kinds {
		events = append(events, f.journal.Events(kind, ever)...)
	}
	slices.SortFunc(events, func(a, b journal.Event) int { return a.Time.Compare(b.Time) })
	return events
}

var boilerplate = regexp.MustCompile(`^$|Error while running server|maxprocs|Registering \d|vcs.revision|(Starting|Started) (controller and )?workers|Starting (informers|configmap)`)

// story is the latest of what happened, for reading after a failure.
func (f *fleet) story() string {
	var lines []string
	add := func(at time.Time, p *kubelet.Process, text string) {
		lines = append(lines, fmt.Sprintf("%s %s %.400s", at.Format("15:04:05.000"), p.Pod, text))
	}
	for _, p := range f.kubelet.Processes() {
		exit, _ := p.Exit()
		add(p.Started, p, "== started, image "+p.Image)
		add(exit.Time, p, fmt.Sprint("== exited with ", exit.Code))
	}
	for _, e := range f.events(probe.Promoted, probe.PromoteFailed, probe.Demoted) {
		add(e.Time, e.Process, fmt.Sprintf("== %s %s bucket %d", e.Controller, e.Kind, f.bucket(e)))
	}
	for _, line := range f.journal.Lines() {
		if entry := rig.ParseLog(line.Text); !boilerplate.MatchString(entry.Message) {
			add(line.Time, line.Process, entry.Severity+" "+entry.Message)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines[max(0, len(lines)-300):], "\n")
}
