package route

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// Diff returns the changes as `git apply` reads them.
func (p Proposal) Diff() (string, error) {
	prefix, err := pathInRepository(p.Root)
	return p.Changes.Under(prefix).Diff(), err
}

// pathInRepository returns the path to dir from the top of its git work tree,
// or "." outside one. git apply reads a diff's paths from the top, and skips
// without a word those that are not under the directory it runs in.
func pathInRepository(dir string) (string, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	for top := dir; ; top = filepath.Dir(top) {
		if _, err := os.Stat(filepath.Join(top, ".git")); err == nil {
			path, err := filepath.Rel(top, dir)
			return filepath.ToSlash(path), err
		}
		if top == filepath.Dir(top) {
			return ".", nil
		}
	}
}

// isIgnored reports whether git would leave a path under dir out of a commit,
// even once the .gitignore of the copy is there: only an ignored directory can do that.
func isIgnored(ctx context.Context, dir, subdirectory string) bool {
	return exec.CommandContext(ctx, "git", "-C", dir, "check-ignore", "--quiet", subdirectory+"/").Run() == nil
}
