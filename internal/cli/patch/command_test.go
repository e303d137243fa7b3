package patch_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/cli"
	"github.com/everyshard/everyshard/internal/cli/exit"
)

func TestPatchCommandLine(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module m\n\nrequire knative.dev/pkg v0.1.0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for _, test := range []struct {
		args           string
		status         int
		stdout, stderr string
	}{
		{"--undo", 0, "There is no patch to undo.\n", ""},
		{"--check", exit.Problem, "", "error: not patched; run everyshard patch\n"},
		{"--diff .", exit.Problem, "", "has no vendor directory"},
		{"--check --undo", exit.Problem, "", "none of the others can be"},
		{"nowhere", exit.Problem, "", "nowhere is not a directory"},
		{"a b", exit.Problem, "", "at most 1 arg"},
	} {
		var stdout, stderr strings.Builder
		status := cli.Run(t.Context(), strings.Fields("everyshard patch "+test.args), nil, &stdout, &stderr)
		if status != test.status || stdout.String() != test.stdout || !strings.Contains(stderr.String(), test.stderr) {
			t.Errorf("got status %d, stdout %q, stderr %q; want %+v", status, &stdout, &stderr, test)
		}
	}
}
