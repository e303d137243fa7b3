package gomod

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/mod/module"
)

// goCommand runs the go command in dir and returns its output, also when it fails.
func goCommand(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	cmd.WaitDelay = time.Second // a git that it started may hold the pipes open
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("interrupted: %w", context.Cause(ctx))
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("the go command is not on PATH; install Go from https://go.dev/dl")
	case err != nil:
		return out, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

// WorkFile returns the go.work that the go command uses in dir, or "". It
// refuses settings under which that command would not read go.mod.
func WorkFile(ctx context.Context, dir string) (string, error) {
	// Any toolchain can answer this, so none is fetched for it.
	out, err := goCommand(ctx, dir, []string{"GOTOOLCHAIN=local"}, "env", "-json", "GOWORK", "GOFLAGS")
	if err != nil {
		return "", err
	}
	var env struct{ GOWORK, GOFLAGS string }
	if err := json.Unmarshal(out, &env); err != nil {
		return "", fmt.Errorf("cannot read the output of go env: %w", err)
	}
	if strings.Contains(env.GOFLAGS, "-modfile=") {
		return "", fmt.Errorf("GOFLAGS is %q, and with -modfile a build does not read the go.mod that everyshard works on; take -modfile out of GOFLAGS", env.GOFLAGS)
	}
	if env.GOWORK == "off" {
		return "", nil
	}
	return env.GOWORK, nil
}

// Download fetches a module into the module cache, unless it is there, and
// returns its directory and its lines for go.sum. The go command verifies it
// against known, which is in the format of go.sum.
//
// It works in a module of its own, because the user's may replace the module
// and must not have its go.sum written.
func (b Build) Download(ctx context.Context, m module.Version, known []byte) (dir string, sums []string, err error) {
	scratch, err := os.MkdirTemp("", "everyshard-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(scratch)
	if err := errors.Join(
		os.WriteFile(filepath.Join(scratch, "go.mod"), []byte("module scratch\n\ngo "+b[0].Go+"\n"), 0o600),
		os.WriteFile(filepath.Join(scratch, "go.sum"), known, 0o600),
	); err != nil {
		return "", nil, err
	}

	out, err := goCommand(ctx, scratch, []string{"GOWORK=off"}, "mod", "download", "-json", m.String())
	var result struct{ Dir, Sum, GoModSum, Error string }
	if undecodable := json.Unmarshal(out, &result); result.Error != "" {
		err = errors.New(result.Error)
	} else if err == nil {
		err = undecodable
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot download %s: %w", m, err)
	}
	name := m.Path + " " + m.Version
	return result.Dir, []string{name + " " + result.Sum, name + "/go.mod " + result.GoModSum}, nil
}

// goCommand runs the go command on this build, whatever workspace the environment names.
func (b Build) goCommand(ctx context.Context, args ...string) ([]byte, error) {
	work := "off"
	if b.IsWorkspace() {
		work = b[0].Path
	}
	return goCommand(ctx, b.Dir(), []string{"GOWORK=" + work}, args...)
}

// Vendor writes into out what `go mod vendor` or `go work vendor` makes of the build as it is on disk.
func (b Build) Vendor(ctx context.Context, out string) error {
	command := "mod"
	if b.IsWorkspace() {
		command = "work"
	}
	_, err := b.goCommand(ctx, command, "vendor", "-o", out)
	return err
}

// ImportsOfPrograms lists the packages that the main packages of the build's own modules import, directly or not.
func (b Build) ImportsOfPrograms(ctx context.Context) ([]string, error) {
	args := []string{"list", "-f", `{{if eq .Name "main"}}{{join .Deps " "}}{{end}}`}
	for _, m := range b {
		if m.Module != "" {
			args = append(args, filepath.Join(m.Dir(), "..."))
		}
	}
	out, err := b.goCommand(ctx, args...)
	if err != nil {
		return nil, err
	}
	return strings.Fields(string(out)), nil
}
