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
	root, err := run(ctx, ".", "go", "list", "-m", "-f", "{{.Dir}}", modulePath)
	if err != nil {
		return "", fmt.Errorf("run this from a checkout of %s: %w", modulePath, err)
	}
	return root, nil
}

// Build compiles the main package in dir to the file binary.
func Build(ctx context.Context, dir, binary string) error {
	// With -trimpath the build cache does not depend on where a temporary module lies.
	_, err := run(ctx, dir, "go", "build", "-trimpath", "-buildvcs=false", "-o", binary, ".")
	return err
}

// Patch builds the checkout's everyshard command and runs `everyshard patch` in module, as a user would.
func Patch(ctx context.Context, checkout, module string) error {
	cli := filepath.Join(module, "everyshard")
	if err := Build(ctx, filepath.Join(checkout, "cmd", "everyshard"), cli); err != nil {
		return err
	}
	defer os.Remove(cli)
	_, err := run(ctx, module, cli, "patch")
	return err
}

func run(ctx context.Context, dir, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s, in %s: %w\n%s", cmd, dir, err, stderr.Bytes())
	}
	return strings.TrimSpace(string(out)), nil
}
