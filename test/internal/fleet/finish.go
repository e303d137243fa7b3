package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// finish stops the fleet and checks what must hold in every test.
func (f *Fleet) finish() {
	if err := f.Kubelet.Stop(); err != nil {
		f.Error(err)
	}
	if overlaps := f.Overlaps(); len(overlaps) > 0 && !f.MayOverlap {
		f.Errorf("%d pairs of reconciles overlapped, the first being %v", len(overlaps), overlaps[0])
	}
	for _, p := range f.Kubelet.Processes() {
		excused := f.MayAbortStartup && len(f.LoggedBy(p, Info, rig.ReadyLine)) == 0 || len(f.LoggedBy(p, "", probe.PanicMessage)) > 0
		if exit, _ := p.Exit(); exit.Code > 0 && !excused {
			f.Errorf("%s exited with status %d", p.Pod, exit.Code)
		}
		if len(f.LoggedBy(p, "", "WARNING: DATA RACE")) > 0 {
			f.Errorf("%s had a data race", p.Pod)
			for _, line := range f.LoggedBy(p, "^$", "") {
				fmt.Fprintln(f.Output(), line.Message)
			}
		}
	}
	for _, e := range f.Journal.Events(journal.Ever, probe.SyncFailed) {
		f.Errorf("%s stopped managing %s in the middle of a step", e.Process.Pod, e.Key)
	}
	f.checkPromotions()
	if f.Failed() {
		f.Log("what the pods reported:\n" + f.story())
	}
}

// checkPromotions holds Promote and Demote to their contract with reconcilers.
func (f *Fleet) checkPromotions() {
	type promotion struct {
		process            *kubelet.Process
		controller, bucket string
	}
	keys := map[promotion][]string{}
	for _, e := range f.Journal.Events(journal.Ever, probe.Promoted, probe.Demoted) {
		id := promotion{e.Process, e.Controller, e.Bucket}
		switch {
		case e.Bucket == "":
			f.Errorf("%s %s the universal bucket", e.Process.Pod, e.Kind)
		case e.Kind == probe.Promoted:
			keys[id] = e.Keys
		case slices.ContainsFunc(keys[id], func(key string) bool { return !slices.Contains(e.Keys, key) }):
			f.Errorf("on %s, %s had the keys %v in Promote and %v in Demote", e.Process.Pod, e.Bucket, keys[id], e.Keys)
		}
	}
}

var boilerplate = regexp.MustCompile(`^$|Error while running server|maxprocs|Registering \d|vcs.revision|(Starting|Started) (controller and )?workers|Starting (informers|configmap)`)

// story is the latest of what happened, for reading after a failure.
func (f *Fleet) story() string {
	var lines []string
	add := func(at time.Time, p *kubelet.Process, text string) {
		lines = append(lines, fmt.Sprintf("%s %s %.400s", at.Format("15:04:05.000"), p.Pod, text))
	}
	for _, p := range f.Kubelet.Processes() {
		exit, _ := p.Exit()
		add(p.Started, p, "== started, image "+p.Image)
		add(exit.Time, p, fmt.Sprint("== exited with ", exit.Code))
	}
	for _, e := range f.Journal.Events(journal.Ever, probe.Promoted, probe.PromoteFailed, probe.Demoted) {
		add(e.Time, e.Process, fmt.Sprintf("== %s %s bucket %d", e.Controller, e.Kind, f.Bucket(e)))
	}
	for _, line := range f.Journal.Lines(journal.Ever) {
		if !boilerplate.MatchString(line.Message) {
			add(line.Time, line.Process, line.Severity+" "+line.Message)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines[max(0, len(lines)-300):], "\n")
}
