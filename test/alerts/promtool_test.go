package alerts

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// promtool returns the one on PATH, or else unpacks Debian's into the user's cache. If it
// can do neither it skips the test; with $CI set, that is a failure.
func promtool(t *testing.T) string {
	t.Helper()
	if path, err := exec.LookPath("promtool"); err == nil {
		return path
	}
	if testing.Short() {
		t.Skip("may download promtool, which -short leaves out")
	}
	path, err := cachedPromtool(t.Context())
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("put promtool on PATH:", err)
	} else if err != nil {
		t.Fatal("CI is set, so this is not skipped; put promtool on PATH:", err)
	}
	return path
}

// cachedPromtool gives apt lists of its own, so that it needs no root and installs nothing. conda-forge's prometheus has no promtool.
func cachedPromtool(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "everyshard-promtool")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(cache, "everyshard-promtool-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	apt := func(args ...string) error {
		return run(ctx, dir, "apt-get", append([]string{"-o", "Dir::State::Lists=" + dir, "-o", "Dir::Cache=" + dir}, args...)...)
	}
	if err := apt("update"); err != nil {
		return "", err
	}
	// Later releases of Debian have moved it to a package of its own.
	if apt("download", "promtool") != nil {
		if err := apt("download", "prometheus"); err != nil {
			return "", err
		}
	}
	if err := run(ctx, dir, "sh", "-c", "dpkg-deb --extract ./*.deb unpacked"); err != nil {
		return "", err
	}
	return path, os.Rename(filepath.Join(dir, "unpacked", "usr", "bin", "promtool"), path)
}

func run(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
