package adoption

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyshard/everyshard"
)

const (
	root     = "../.."
	copyPath = "third_party/knative.dev/pkg"
	// engineSymbol starts the name of every function of the injected engine.
	engineSymbol = "knative.dev/pkg/internal/everyshard/knative."
)

// run returns the standard output of a command that must succeed.
func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", name, strings.Join(args, " "), err, out, &stderr)
	}
	return string(out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func commitAll(t *testing.T, dir string, gitFlags ...string) {
	t.Helper()
	git := append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}, gitFlags...)
	run(t, dir, "git", append(git, "add", "--all")...)
	run(t, dir, "git", append(git, "commit", "--quiet", "--message=Test")...)
}

// install runs `go install` in a checkout, and returns the path of the command.
func install(t *testing.T, checkout string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("builds other modules")
	}
	bin := t.TempDir()
	run(t, checkout, "env", "GOBIN="+bin, "go", "install", "-trimpath", "./cmd/everyshard")
	return filepath.Join(bin, "everyshard")
}

// example returns a git repository that holds the example controller.
func example(t *testing.T) string { return repository(t, "examples/checksum") }

// repository returns one that holds a copy of a module of the checkout.
func repository(t *testing.T, module string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my controller")
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, module))))
	run(t, dir, "git", "init", "--quiet")
	commitAll(t, dir)
	return dir
}

func wantEngineLinked(t *testing.T, dir string) { wantLinked(t, dir, engineSymbol) }

func wantLinked(t *testing.T, dir string, symbol string) {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "controller")
	run(t, dir, "go", "build", "-trimpath", "-o", binary, ".")
	if !strings.Contains(run(t, dir, "go", "tool", "nm", binary), symbol) {
		t.Errorf("the controller has no symbol %s*", symbol)
	}
}

func wantUnchanged(t *testing.T, dir string) {
	t.Helper()
	if status := run(t, dir, "git", "status", "--porcelain"); status != "" {
		t.Errorf("changed since the last commit:\n%s", status)
	}
}

func wantCheckToFail(t *testing.T, cli, dir string) {
	t.Helper()
	var failed *exec.ExitError
	if err := exec.CommandContext(t.Context(), cli, "patch", "--check", dir).Run(); !errors.As(err, &failed) || failed.ExitCode() != 1 {
		t.Errorf("--check: %v, want exit status 1", err)
	}
}

func TestAdoption(t *testing.T) {
	cli := install(t, root)

	t.Run("replace", func(t *testing.T) {
		dir := example(t)
		wantCheckToFail(t, cli, dir)

		run(t, dir, cli, "patch")
		if got := run(t, dir, "git", "diff", "--numstat"); got != "2\t0\tgo.mod\n" {
			t.Errorf("more than a replace was written:\n%s", run(t, dir, "git", "diff"))
		}
		commitAll(t, dir)
		run(t, dir, cli, "patch")
		wantUnchanged(t, dir)
		wantEngineLinked(t, dir)
		if unformatted := run(t, dir, filepath.Join(strings.TrimSpace(run(t, dir, "go", "env", "GOROOT")), "bin/gofmt"), "-l", "."); unformatted != "" {
			t.Errorf("gofmt lists:\n%s", unformatted)
		}

		clone := t.TempDir()
		run(t, dir, "git", "clone", "--quiet", "--config=core.autocrlf=true", ".", clone)
		run(t, clone, cli, "patch", "--check")

		run(t, dir, "go", "mod", "tidy")
		run(t, dir, "git", "diff", "--exit-code", "go.mod")
		run(t, dir, cli, "patch", "--check")
		run(t, dir, cli, "patch", "--undo")
		run(t, dir, "git", "diff", "--exit-code", "--stat", "HEAD^")
	})

	t.Run("upstream's tests pass on the copy", func(t *testing.T) {
		dir := example(t)
		run(t, dir, cli, "patch")
		t.Log(run(t, filepath.Join(dir, copyPath), "go", "test", "-trimpath", "-count=1", "./leaderelection", "./controller", "./hash", "./injection/sharedmain"))
	})

	t.Run("vendor", func(t *testing.T) {
		dir := example(t)
		run(t, dir, "go", "mod", "vendor")
		commitAll(t, dir)

		diff := filepath.Join(t.TempDir(), "everyshard.patch")
		must(t, os.WriteFile(diff, []byte(run(t, dir, "env", "GOPROXY=off", "GOMODCACHE="+t.TempDir(), cli, "patch", "--diff")), 0o600))
		wantUnchanged(t, dir)
		run(t, dir, "git", "apply", "--whitespace=error", diff)
		run(t, dir, cli, "patch", "--check")
		wantEngineLinked(t, dir)
		run(t, dir, cli, "patch", "--undo")
		wantUnchanged(t, dir)

		run(t, dir, cli, "patch")
		commitAll(t, dir)
		run(t, dir, "go", "mod", "vendor")
		wantUnchanged(t, dir)
	})

	t.Run("installed from a clone", func(t *testing.T) {
		// The working tree is committed to a repository of its own, so that this tests it and not HEAD.
		origin, clone := t.TempDir(), t.TempDir()
		run(t, origin, "git", "init", "--quiet", "--bare")
		commitAll(t, root, "--git-dir="+origin, "--work-tree=.")
		run(t, clone, "git", "clone", "--quiet", "file://"+origin, ".")
		cloned := install(t, clone)
		must(t, os.RemoveAll(clone))

		dir := example(t)
		if got := run(t, dir, cloned, "version"); !strings.HasPrefix(got, "everyshard "+everyshard.Version+" ") {
			t.Errorf("version printed %q", got)
		}
		run(t, dir, cloned, "patch")
		run(t, dir, cli, "patch", "--check")
	})
}
