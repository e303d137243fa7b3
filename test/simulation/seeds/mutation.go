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

// Mutation takes one rule out of a state machine's source. Symptom is part of the
// failure that must follow.
type Mutation struct{ Rule, File, Old, New, Symptom string }

var failureLine = regexp.MustCompile(`FAILED: .*|too many excuses.*`)

// Mutants compiles the package in a folder with each mutation, and requires the
// calling package's TestPromises or, after that, its TestSchedules to fail.
func Mutants(t *testing.T, folder string, mutations []Mutation) {
	if testing.Short() {
		t.Skip("compiles the state machine once per rule")
	}
	for _, m := range mutations {
		t.Run(m.Rule, func(t *testing.T) {
			path := filepath.Join(folder, m.File)
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if n := strings.Count(string(text), m.Old); n != 1 {
				t.Fatalf("%s has %q %d times, want once: update the mutation", m.File, m.Old, n)
			}
			output, _ := Overlaid(t, map[string]string{path: strings.Replace(string(text), m.Old, m.New, 1)}, "-failfast", "-run", "^(TestPromises|TestSchedules)$")
			failure := failureLine.FindString(output)
			if !strings.Contains(failure, m.Symptom) {
				t.Fatalf("want a failure with %q, got %q in:\n%.2000s", m.Symptom, failure, output)
			}
			t.Log(failure)
		})
	}
}

// Overlaid runs the calling package's tests as if some files had other texts, and
// returns what they print.
func Overlaid(t *testing.T, texts map[string]string, args ...string) (string, error) {
	t.Helper()
	write := func(text []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	for path, text := range texts {
		replace[path] = write([]byte(text))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	args = append([]string{"test", "-trimpath", "-vet=off", "-count=1", "-overlay", write(overlay), "."}, args...)
	output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	return string(output), err
}
