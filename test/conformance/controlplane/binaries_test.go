package controlplane

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// fakeMachine gives the test an empty cache and a PATH with only the given shell scripts.
// They can call `install DIR` to put servers there. It returns the home directory.
func fakeMachine(t *testing.T, tools map[string]string) string {
	home := t.TempDir()
	const prelude = `#!/bin/sh
PATH=/bin:/usr/bin
install() { mkdir -p "$1"; for s in etcd kube-apiserver; do touch "$1/$s"; chmod +x "$1/$s"; done; }
`
	for name, script := range tools {
		if err := os.WriteFile(filepath.Join(home, name), []byte(prelude+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", home)
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("KUBEBUILDER_ASSETS", "")
	return home
}

func TestConcurrentFirstRunsDownloadOnce(t *testing.T) {
	home := fakeMachine(t, map[string]string{"mamba": `echo run >>"$HOME/runs"; sleep 0.2; install "$5/bin"`})
	var finders sync.WaitGroup
	for range 4 {
		finders.Go(func() {
			if dir, err := findBinaries(t.Context(), io.Discard); err != nil || !hasServers(dir) {
				t.Errorf("findBinaries() = %q, %v", dir, err)
			}
		})
	}
	finders.Wait()
	if runs, err := os.ReadFile(filepath.Join(home, "runs")); string(runs) != "run\n" {
		t.Errorf("runs of mamba = %q, %v; want one", runs, err)
	}
}

func TestFailedCondaFallsBackToEnvtest(t *testing.T) {
	home := fakeMachine(t, map[string]string{
		"conda":         `install "$5/bin"; exit 1`,
		"setup-envtest": `install "$HOME/envtest"; echo "$HOME/envtest"`,
	})
	// The second call would take a half-made installation for a whole one.
	for range 2 {
		if dir, err := findBinaries(t.Context(), io.Discard); err != nil || dir != filepath.Join(home, "envtest") {
			t.Errorf("findBinaries() = %q, %v; want setup-envtest's directory", dir, err)
		}
	}
}

func TestNoSource(t *testing.T) {
	home := fakeMachine(t, nil)
	if _, err := findBinaries(t.Context(), io.Discard); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "install micromamba") {
		t.Errorf("with no tool: got %v, want ErrUnavailable and the fix", err)
	}
	t.Setenv("KUBEBUILDER_ASSETS", home)
	if _, err := findBinaries(t.Context(), io.Discard); err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), home) {
		t.Errorf("with a wrong KUBEBUILDER_ASSETS: got %v, want an error that names it and is not skipped", err)
	}
}

// verdict records how a test was ended.
type verdict struct {
	testing.TB
	ended string
}

func (v *verdict) Skip(...any)  { v.ended = "skipped" }
func (v *verdict) Fatal(...any) { v.ended = "failed" }

func TestMissingServerFailsInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skipped", "true": "failed"} {
		t.Setenv("CI", ci)
		got := &verdict{TB: t}
		(&ControlPlane{bin: t.TempDir()}).RequireControllerManager(got)
		if got.ended != want {
			t.Errorf("with CI=%q the test was %q, want %s", ci, got.ended, want)
		}
	}
}
