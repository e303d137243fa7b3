package simulation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// mutations each take one safety rule out of the protocol's source.
var mutations = []struct{ rule, file, old, new, symptom string }{
	{"a bucket is run only once its claim is committed", "machine.go",
		"m.pacer.conflicted(now, ", "m.activateAll(sent); m.pacer.conflicted(now, ", "two owners"},
	{"a starting pod runs unclaimed only if Leases are forbidden", "machine.go",
		"m.failed(now, sent, false)", "m.failed(now, sent, false); m.runHomeUnclaimed()", "two owners"},
	{"with failover, no home runs unclaimed", "machine.go",
		"if m.config.Failover || m.renewedUntil != 0", "if m.config.Failover && m.fenceNothing() || m.renewedUntil != 0", "two owners"},
	{"another member's claim is respected", "propose.go",
		"case holder != self && holder != ordinal.Nobody:", "case holder != self && holder != ordinal.Nobody && b != self:", "two owners"},
	{"only the home pod claims a reserved bucket", "plan.go",
		"if p.Source != Failover {", "if false {", "two owners"},
	{"nothing is lendable before the StatefulSet answers", "plan.go",
		"(m.Count.Source != Pending || p.Source == Failover)", "true", "two owners"},
	{"the range shrinks only when the StatefulSet has settled", "machine.go",
		"case e.Settled:", "case true:", "two owners"},
	{"a declared count reserves its ordinals", "plan.go",
		"reserved = reserved.cover(Range{End: m.Count.Declared})", "", "two owners"},
	{"a member that left stays for the absence grace", "propose.go",
		"!member.Live() && reached(", "member.State == Left || !member.Live() && reached(", "two owners"},
	{"a silent member stays for the absence grace", "propose.go",
		"!member.Live() && reached(", "member.State == Silent || !member.Live() && reached(", "two owners"},
	{"a silent member is dismissed only when its pod is gone", "propose.go",
		"if !m.settled || present <", "if m.count.Source != StatefulSet || false && present <", "two owners"},
	{"a loan lapses at the renew deadline", "machine.go",
		"if phase != Idle && m.fenced(b) {\n\t\t\tm.phases[b] = Lapsed", "if phase != Idle && m.fenced(b) {\n\t\t\tm.renewedUntil = now + 1e9", "two owners"},
	{"with failover, the home is fenced too", "machine.go",
		"b != m.config.Ordinal || m.config.Failover", "b != m.config.Ordinal", "two owners"},
	{"a loan counts from the write's send time", "machine.go",
		"m.renewedUntil = sent.at.add(", "m.renewedUntil = now.add(", "two owners"},
	{"a read is no renewal", "machine.go",
		"case sent.write != nil:", "case sent.write != nil || m.extend(sent):", "two owners"},
	{"a thawed pod admits nothing on a loan", "machine.go",
		"return m.renewedUntil", "return Never", "two owners"},
	{"a thawed pod tries a write before it runs its home", "machine.go",
		"return m.triedUntil", "return Never", "two owners"},
	{"a claim is released only after its drain", "propose.go",
		"case sameNames && m.phases[b] != Idle:", "case sameNames && m.phases[b] == Active:", "two owners"},
	{"a stopping pod leaves only after its drain", "propose.go",
		"if m.idle() {\n\t\t\tself.State = Left", "if true {\n\t\t\tself.State = Left", "two owners"},
	{"a draining bucket is never taken back", "machine.go",
		"if phase == Active && (m.stopping", "if phase == Draining && plan != nil && !m.unwanted(b, plan) && !m.stopping {\nm.phases[b] = Active\n}\nif phase == Active && (m.stopping", "took back"},
	{"eviction waits for a lease duration", "view.go",
		".add(member.Timings.LeaseDuration)", ".add(member.Timings.RenewDeadline / 2)", "two owners"},
	{"eviction goes by the holder's own timings", "propose.go",
		"reached(m.view.silentAt(member))", "reached(m.view.stillSince(member).add(m.config.Timings.LeaseDuration))", "two owners"},
	{"a pod gives up what the record no longer lists", "machine.go",
		"entry := record.Member(m.config.Ordinal)\n\ttaken", "if m.joined {\nreturn\n}\nentry := record.Member(m.config.Ordinal)\n\ttaken", "two owners"},
	{"names switch only when no bucket is held", "propose.go",
		" && !heldByOthers(draft, m.config.Ordinal)", "", "two owners"},
	{"the record's names win", "propose.go",
		"base.copyTo(draft)", "base.copyTo(draft)\nif draft.Member(m.config.Ordinal) == nil && draft.Names != m.config.Wants {\ndraft.rename(m.config.Wants)\n}", "two owners"},
	{"a new record makes no loan for a retry period", "propose.go",
		"Settling: m.config.Timings.RetryPeriod,", "", "two owners"},
	{"a pod that saw the lost record extends the wait", "propose.go",
		"if m.view.losses == 0 && !m.unclaimed {", "if true {", "two owners"},
	{"a home that was lent in the lost record waits", "propose.go",
		"return lost == nil || ", "return true || ", "two owners"},
	{"a record of an unknown version is never overwritten", "machine.go",
		"case m.view.lease.Content == UnknownVersion:", "case false:", "unknown version"},
}

// helpers are appended to machine.go for the mutations that need them.
const helpers = `
func (m *Machine) activateAll(sent attempt) {
	m.renewedUntil = sent.at.add(m.config.Timings.RenewDeadline)
	m.triedUntil = m.renewedUntil
	for _, b := range sent.gains {
		if m.names == sent.write.Names {
			m.phases[b] = Active
		}
	}
}

func (m *Machine) extend(sent attempt) bool {
	m.renewedUntil = sent.at.add(m.config.Timings.RenewDeadline)
	return false
}

func (m *Machine) fenceNothing() bool {
	m.renewedUntil = m.triedUntil
	return false
}
`

var failureLine = regexp.MustCompile(`seed \d+ at .*`)

// TestRemovingASafetyRuleIsCaught compiles the protocol with each mutation, laid
// over the source by the go command, and requires the schedules to fail.
func TestRemovingASafetyRuleIsCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles the protocol once per rule")
	}
	source, err := filepath.Abs("../protocol")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range mutations {
		t.Run(m.rule, func(t *testing.T) {
			path := filepath.Join(source, m.file)
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if n := strings.Count(string(text), m.old); n != 1 {
				t.Fatalf("%s has %q %d times, want once: update the mutation", m.file, m.old, n)
			}
			mutant := strings.Replace(string(text), m.old, m.new, 1) + helpers

			overlay, err := json.Marshal(map[string]map[string]string{"Replace": {path: writeTemp(t, mutant)}})
			if err != nil {
				t.Fatal(err)
			}
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-trimpath", "-vet=off", "-count=1",
				"-overlay", writeTemp(t, string(overlay)), "-run", "^TestSchedules$", ".", "-schedules", "10000").CombinedOutput()
			failure := failureLine.FindString(string(output))
			if !strings.Contains(failure, m.symptom) {
				t.Fatalf("want a schedule that fails with %q, got %q in:\n%.2000s", m.symptom, failure, output)
			}
			t.Log(failure)
		})
	}
}

func writeTemp(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
