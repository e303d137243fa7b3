package statefulset

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
)

const releasedCommit = "921e62dbbadb7d5317c1ad76368c740114377a4d"

// withReleased runs one of the tests in testdata, which has the state machine of the
// first release, read from git's history, beside today's.
func withReleased(t *testing.T, test string) (string, error) {
	t.Helper()
	if testing.Short() {
		t.Skip("compiles the released state machine")
	}
	listing, err := exec.CommandContext(t.Context(), "git", "ls-tree", "--full-tree", "--name-only", releasedCommit, "internal/protocol/", "internal/bucket/").Output()
	if err != nil {
		t.Skipf("commit %s is not in this clone's history: run `git fetch --unshallow` (%v)", releasedCommit, err)
	}
	tests, err := os.ReadFile("testdata/released_test.go.txt")
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{"overlaid_test.go": string(tests)}
	for _, name := range strings.Fields(string(listing)) {
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			text, err := exec.CommandContext(t.Context(), "git", "show", releasedCommit+":"+name).Output()
			if err != nil {
				t.Fatal(err)
			}
			files["../../../"+name] = string(text)
		}
	}
	return seeds.Overlaid(t, files, "-v", "-run", "^"+test+"$", "-schedules", "200")
}

func TestFirstReleaseIsWorseThanStock(t *testing.T) {
	if output, _ := withReleased(t, "TestReleasedAlone"); !strings.Contains(output, "FAILED: stopped") {
		t.Fatalf("want a schedule in which a bucket stops, got:\n%s", output)
	}
}

func TestFirstReleaseSharesAFleet(t *testing.T) {
	if output, err := withReleased(t, "TestReleasesMixed"); err != nil || !strings.Contains(output, "--- PASS: TestReleasesMixed") {
		t.Fatalf("%v:\n%s", err, output)
	}
}
