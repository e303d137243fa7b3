package adoption

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
)

const (
	operatorModule = "sigs.k8s.io/controller-runtime"
	operatorSymbol = operatorModule + "/internal/everyshard/ctrlruntime."
)

func operator(t *testing.T) string { return repository(t, "examples/operator") }

// operatorAt returns the example on another release, with the requirements that this has itself.
func operatorAt(t *testing.T, version string) string {
	t.Helper()
	dir := operator(t)
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/operator\n\ngo 1.26.0\n\nrequire "+operatorModule+" "+version+"\n"), 0o600))
	run(t, dir, "go", "list", "-mod=mod", "-deps", ".")
	commitAll(t, dir)
	return dir
}

// notes runs a command that may fail, and returns what it says on standard error.
func notes(t *testing.T, dir, cli string, args ...string) string {
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), cli, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	_ = cmd.Run() // The caller judges by the text.
	return stderr.String()
}

// tetheredServers returns a folder for KUBEBUILDER_ASSETS whose servers end when the test does. Upstream's tests leave some running.
func tetheredServers(t *testing.T) string {
	t.Helper()
	servers, assets := filepath.Dir(controlplane.ForTest(t, controlplane.Options{}).Kubectl()), t.TempDir()
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		// The subshell ends the server once this script has been deleted.
		script := `#!/bin/sh
(while [ -e "$0" ] && kill -0 $$; do sleep 1; done; [ -e "$0" ] || kill -9 $$) >/dev/null 2>&1 &
exec "$0.real" "$@"
`
		must(t, os.WriteFile(filepath.Join(assets, name), []byte(script), 0o700))
		must(t, os.Symlink(filepath.Join(servers, name), filepath.Join(assets, name+".real")))
	}
	return assets
}

func TestOperatorAdoption(t *testing.T) {
	cli := install(t, root)

	t.Run("replace", func(t *testing.T) {
		dir := operator(t)
		wantCheckToFail(t, cli, dir)
		run(t, dir, cli, "patch")
		wantLinked(t, dir, operatorSymbol)
		run(t, dir, "go", "mod", "tidy")
		if got := run(t, dir, "git", "diff", "--numstat", "go.mod"); got != "2\t0\tgo.mod\n" {
			t.Errorf("more than a replace was written:\n%s", run(t, dir, "git", "diff", "go.mod"))
		}
		run(t, dir, cli, "patch", "--check")
		run(t, dir, cli, "patch", "--undo")
		wantUnchanged(t, dir)
	})

	t.Run("vendor", func(t *testing.T) {
		dir := operator(t)
		run(t, dir, "go", "mod", "vendor")
		commitAll(t, dir)

		diff := filepath.Join(t.TempDir(), "everyshard.patch")
		must(t, os.WriteFile(diff, []byte(run(t, dir, "env", "GOPROXY=off", "GOMODCACHE="+t.TempDir(), cli, "patch", "--diff")), 0o600))
		run(t, dir, "git", "apply", "--whitespace=error", diff)
		run(t, dir, cli, "patch", "--check")
		wantLinked(t, dir, operatorSymbol)
		run(t, dir, cli, "patch", "--undo")
		wantUnchanged(t, dir)

		run(t, dir, cli, "patch")
		commitAll(t, dir)
		run(t, dir, "go", "mod", "vendor")
		wantUnchanged(t, dir)
		clone := t.TempDir()
		run(t, dir, "git", "clone", "--quiet", "--config=core.autocrlf=true", ".", clone)
		run(t, clone, cli, "patch", "--check")
		run(t, dir, cli, "patch", "--undo")
		run(t, dir, "git", "diff", "--exit-code", "--stat", "HEAD^")
	})

	t.Run("the oldest release", func(t *testing.T) {
		dir := operatorAt(t, "v0.21.0")
		run(t, dir, cli, "patch")
		run(t, dir, "go", "vet", "-trimpath", ".")
	})

	t.Run("an older one", func(t *testing.T) {
		dir := operatorAt(t, "v0.20.4")
		if said := notes(t, dir, cli, "patch"); !strings.Contains(said, "this version is not supported") || !strings.Contains(said, "The oldest is v0.21.0") {
			t.Errorf("the command said: %s", said)
		}
		wantUnchanged(t, dir)
	})

	t.Run("upstream's tests pass on the copy", func(t *testing.T) {
		assets := tetheredServers(t)
		dir := operator(t)
		run(t, dir, cli, "patch")
		// From the example's module they use its client-go, which is compiled already.
		t.Log(run(t, dir, "env", "KUBEBUILDER_ASSETS="+assets, "TMPDIR="+assets, "go", "test", "-mod=mod", "-trimpath", "-count=1", "-p=1",
			operatorModule+"/pkg/manager", operatorModule+"/pkg/internal/controller", operatorModule+"/pkg/internal/source"))
	})
}
