package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const modulePath = "github.com/everyshard/everyshard"

// Checkout returns the root of the everyshard checkout that holds the working directory.
func Checkout(ctx context.Context) (string, error) {
	root, err := Command(ctx, ".", "go", "list", "-m", "-f", "{{.Dir}}", modulePath)
	if err != nil {
		return "", fmt.Errorf("run this from a checkout of %s: %w", modulePath, err)
	}
	return root, nil
}

// Build compiles the main package in dir to the file binary, with any further flags of `go build`.
func Build(ctx context.Context, dir, binary string, flags ...string) error {
	// With -trimpath the build cache does not depend on where a temporary module lies.
	_, err := Command(ctx, dir, "go", append([]string{"build", "-trimpath", "-buildvcs=false", "-o", binary}, flags...)...)
	return err
}

// Patch builds the checkout's everyshard command and runs `everyshard patch` in module, as a user would.
func Patch(ctx context.Context, checkout, module string) error {
	cli := filepath.Join(module, "everyshard")
	if err := Build(ctx, filepath.Join(checkout, "cmd", "everyshard"), cli); err != nil {
		return err
	}
	defer os.Remove(cli)
	_, err := Command(ctx, module, cli, "patch")
	return err
}

// Command runs a program in dir, outside any Go workspace, and returns its trimmed output.
func Command(ctx context.Context, dir, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s, in %s: %w\n%s%s", cmd, dir, err, out, stderr.Bytes())
	}
	return strings.TrimSpace(string(out)), nil
}
