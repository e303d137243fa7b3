package seeds

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Mutation takes one rule out of a state machine's source.
type Mutation struct{ rule, file, old, mutant, symptom string }

// Rule replaces the one place where a file has the old text. The symptom is part of the failure that must follow.
func Rule(rule, file, old, mutant, symptom string) Mutation {
	return Mutation{rule, file, old, mutant, symptom}
}

// failureLine is a broken promise. A ceiling does not count, since any change of the random draws may tip one.
var failureLine = regexp.MustCompile(`FAILED: .*`)

// Mutants compiles the files under a folder with each mutation, and requires the
// calling package's TestPromises, TestSchedules or TestLimits to fail, tried in that order.
func Mutants(t *testing.T, folder string, mutations []Mutation) {
	if testing.Short() {
		t.Skip("compiles the state machine once per rule")
	}
	for _, m := range mutations {
		t.Run(m.rule, func(t *testing.T) {
			path := filepath.Join(folder, m.file)
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if n := strings.Count(string(text), m.old); n != 1 {
				t.Fatalf("%s has %q %d times, want once: update the mutation", m.file, m.old, n)
			}
			mutant := strings.Replace(string(text), m.old, m.mutant, 1)
			output := testWith(t, path, mutant, "-failfast", "-run", "^(TestPromises|TestSchedules)$")
			if !failureLine.MatchString(output) {
				output = testWith(t, path, mutant, "-failfast", "-run", "^TestLimits$")
			}
			failure := failureLine.FindString(output)
			if !strings.Contains(failure, m.symptom) {
				t.Fatalf("want a failure with %q, got %q in:\n%.2000s", m.symptom, failure, output)
			}
			t.Log(failure)
		})
	}
}

// testWith runs the calling package's tests as if a file had another text, and returns what they print.
func testWith(t *testing.T, path, text string, args ...string) string {
	t.Helper()
	write := func(text []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {path: write([]byte(text))}})
	if err != nil {
		t.Fatal(err)
	}
	args = append([]string{"test", "-trimpath", "-vet=off", "-count=1", "-overlay", write(overlay), "."}, args...)
	// The command is meant to fail, and its output says how.
	output, _ := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	return string(output)
}
